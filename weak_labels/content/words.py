"""Reads glyphs as words, each with the gap before it and its emphasis."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from pagefork.formats.paragraphs import BLANK
from pagefork.formats.symbols import ACCENTS
from pagefork.weak_labels.layout.ink import BIG, UNKNOWN, Glyph
from pagefork.weak_labels.layout.lines import separator

_PLAIN = str.maketrans({char: unicodedata.normalize("NFKC", char) for char in "ﬀﬁﬂﬃﬄﬅﬆ"} | {BIG: UNKNOWN})


class Piece(NamedTuple):
    """A word or a formula, or the part of a word that has one emphasis."""

    gap: str  # Nothing, a space, or a line's end.
    text: str
    first: Glyph
    last: Glyph
    is_math: bool = False


def pieces_of(glyphs: Sequence[Glyph]) -> list[Piece]:
    """Older fonts print an accent as a separate glyph, which is combined with its letter here."""
    pieces: list[Piece] = []
    gap, text, waiting, first, previous = "", "", "", None, None

    def close() -> None:
        if first and previous:
            pieces.append(Piece(gap, unicodedata.normalize("NFC", text.translate(_PLAIN)), first, previous))

    for glyph, following in zip(glyphs, [*glyphs[1:], None], strict=False):
        if accent := ACCENTS.get(glyph.char):
            middle = (glyph.start + glyph.end) / 2
            if following and following.start < middle < following.end + 0.2 * glyph.size:
                waiting += accent
                continue
            if previous and previous.start < middle < previous.end:
                text += accent
                continue
        between = separator(previous, glyph) if previous else ""
        if between or not previous or previous.emphasis != glyph.emphasis or BLANK in (previous.char, glyph.char):
            close()
            gap, text, first = between, "", glyph
        text += glyph.char.replace("ı", "i") + waiting if waiting else glyph.char
        previous, waiting = glyph, ""
    close()
    return pieces


def words_of(glyphs: Sequence[Glyph]) -> str:
    return "".join(piece.gap + piece.text for piece in pieces_of(glyphs))
