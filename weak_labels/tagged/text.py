"""Writes glyphs as a block's content, in the notation of the labels that come from TeX."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import median

from pagefork.formats.paragraphs import UNSPACED
from pagefork.page import Mark
from pagefork.weak_labels.content.prose import Text
from pagefork.weak_labels.content.typed import URL
from pagefork.weak_labels.content.words import Piece, pieces_of, words_of
from pagefork.weak_labels.layout.direction import in_typed_order
from pagefork.weak_labels.layout.ink import EMPHASES, Glyph
from pagefork.weak_labels.layout.lines import lines, separator
from pagefork.weak_labels.layout.signs import without_leaders
from pagefork.weak_labels.mathematics.transcribe import script_of, transcribe

_WORD = re.compile(r"\w+(?:-\w+)*")


def vocabulary_of(text: str) -> set[str]:
    """The document's words, but for the halves of those that a line's end breaks."""
    return set(_WORD.findall(re.sub(r"\w+[-‐\xad] *\n\w+", " ", text).lower()))


def prose_of(glyphs: Sequence[Glyph], vocabulary: set[str]) -> Text:
    content, end, places = "", 0.0, list[tuple[int, int, int]]()
    for piece in _pieces(without_leaders(in_typed_order(glyphs))):
        if piece.gap == "\n":
            content = _joined(content, piece.text, vocabulary)
        elif piece.gap and not (_is_unspaced(content, piece.text) and piece.first.start - end < 0.4 * piece.first.size):
            content += " "
        end = piece.last.end
        places.append((len(content), len(content := content + piece.text), piece.first.emphasis))
    marks = []
    for kind, flag in EMPHASES.items():
        for is_marked, group in groupby(places, key=lambda place: bool(place[2] & flag)):
            run = list(group)
            if is_marked and any(map(str.isalnum, content[run[0][0] : run[-1][1]])):
                marks.append(Mark(run[0][0], run[-1][1], kind))
    return Text(content, tuple(marks))


def code_of(glyphs: Sequence[Glyph]) -> str:
    """The gaps on the page give a listing's indentation."""
    rows, width = list(lines(glyphs)), median(glyph.end - glyph.start for glyph in glyphs) or 1
    margin = min(row[0].start for row in rows)
    return "\n".join(" " * round((row[0].start - margin) / width) + words_of(row) for row in rows)


def _pieces(glyphs: Sequence[Glyph]) -> Iterator[Piece]:
    """Words, and the raised or lowered signs among them, which are written as mathematics."""
    previous = None
    for line in lines(glyphs) if glyphs else ():
        baseline = Counter(glyph.baseline for glyph in line).most_common(1)[0][0]
        base = max((glyph for glyph in line if glyph.baseline == baseline), key=lambda glyph: glyph.size)
        for script, group in groupby(line, key=lambda glyph: script_of(glyph, base)):
            run = list(group)
            gap = separator(previous, run[0]) if previous else ""
            if script and (latex := transcribe(run, [base])):
                yield Piece(gap, f"${latex}$", run[0], run[-1], is_math=True)
            else:
                for index, piece in enumerate(pieces_of(run)):
                    yield piece._replace(gap=piece.gap if index else gap, text=piece.text.replace("$", r"\$"))
            previous = run[-1]


def _joined(before: str, after: str, vocabulary: set[str]) -> str:
    """What the text before a line's end becomes, with any space after it.

    The PDF does not say whether a hyphen there was typed, so the document's other words decide.
    """
    left, right = re.search(r"(\w+)-$", before[-40:].lower()), re.match(r"\w+", after.lower())
    if left and right and not URL.search(before.rpartition(" ")[2]):
        is_compound = f"{left[1]}-{right[0]}" in vocabulary or {left[1], right[0]} <= vocabulary
        is_broken = left[1] + right[0] in vocabulary or (after[0].islower() and left[1].isalpha() and not is_compound)
        return before[:-1] if is_broken else before
    return before if _is_unspaced(before, after) or re.search(r"\S[–—/-]$", before[-2:]) else f"{before} "


def _is_unspaced(before: str, after: str) -> bool:
    return bool(re.fullmatch(UNSPACED * 2, before[-1:] + after[:1]))
