"""Writes the content of a listing or an algorithm, with its lines and its indentation."""

import re
import textwrap
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from pagefork.formats.katex import letters
from pagefork.weak_labels.content.prose import Prose
from pagefork.weak_labels.content.typed import KEYS
from pagefork.weak_labels.content.words import words_of
from pagefork.weak_labels.layout.ink import Glyph
from pagefork.weak_labels.layout.lines import lines, separator, split

_NARROWEST_SPACE = 0.22  # In ems. The spaces of a listing whose columns are flexible must not count as spreading.
_Row = tuple[Sequence[Glyph], Sequence[Glyph]]  # A line's number, if it has one, and the rest of it.


def code_of(glyphs: Sequence[Glyph], environment: str, prose: Prose) -> str:
    """A listing is taken from the source, where it is found there. Otherwise the gaps on the page give its spaces."""
    is_listing = not environment.startswith("algorithm")
    if is_listing:  # The listings package sets some signs in math mode.
        glyphs = [
            glyph._replace(char=glyph.char.translate(KEYS), math=0) if _is_key(glyph) else glyph for glyph in glyphs
        ]
        glyphs = [glyph for glyph in glyphs if glyph.char != " "] or glyphs
    # That package may also spread letters over fixed columns, where only a much wider gap is a space.
    spread = sum(0.03 < (b.start - a.end) / a.size < _NARROWEST_SPACE for a, b in pairwise(glyphs))
    if environment == "lstlisting" and spread > 0.25 * len(glyphs):
        glyphs = [glyph._replace(end=glyph.end + 0.32 * glyph.size) for glyph in glyphs]
    rows = [_number_and_rest(line) for line in lines(glyphs)]
    plain: list[_Row] = [((), line) for line in lines(glyphs)]
    for attempt in (plain, rows) if is_listing else ():
        if typed := prose.typed.listing(["".join(words_of(rest).split()) for _, rest in attempt]):
            return _as_typed(attempt, typed)
    return _as_printed(rows if sum(bool(number) for number, _ in rows) >= max(len(rows) / 2, 2) else plain, prose)


def _is_key(glyph: Glyph) -> bool:
    return glyph.char.translate(KEYS).isascii() and not letters(glyph.char) and (not glyph.math or glyph.char in "−∗∼")


def _as_typed(rows: list[_Row], typed: list[tuple[str, int]]) -> str:
    column = max(len(number) + bool(number) for number, _ in rows)
    texts = textwrap.dedent("\n".join(text for text, _ in typed)).split("\n")
    return "\n".join(
        "\n" * blanks + (words_of(number).ljust(column) + text).rstrip()
        for (number, _), text, (_, blanks) in zip(rows, texts, typed, strict=True)
    )


def _as_printed(rows: list[_Row], prose: Prose) -> str:
    width = median(glyph.end - glyph.start for row in rows for part in row for glyph in part) or 1
    margin = min((rest[0].start for _, rest in rows if rest), default=0)
    column = max(len(number) + bool(number) for number, _ in rows)
    return "\n".join(
        words_of(number).ljust(column + round((rest[0].start - margin) / width)) + prose.text(rest, dollar="$").content
        if rest
        else words_of(number)
        for number, rest in rows
    )


def _number_and_rest(line: Sequence[Glyph]) -> _Row:
    word = next(split(line, separator))
    is_number = re.fullmatch(r"\d+[:.]?", words_of(word))
    return (word, line[len(word) :]) if is_number else ((), line)
