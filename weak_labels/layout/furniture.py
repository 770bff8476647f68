"""Finds running heads and feet, page numbers and line numbers. TeX gives them no structure, so gaps separate them."""

import re
from collections.abc import Iterator, Sequence

from pagefork.weak_labels.layout.ink import Glyph, bounds_of, far_apart
from pagefork.weak_labels.layout.lines import lines, new_phrase, separator, split

_PAGE_NUMBER = re.compile(r"[-–—]?(((\d+|XX):)?\d+|[ivxlc]+)[-–—]?|(Page)?\d+(of|/)\d+")

Glyphs = Sequence[Glyph]


def furniture(
    glyphs: Glyphs, line_numbers: Glyphs, page_height: float, page_index: int
) -> Iterator[tuple[str, Glyphs]]:
    """Yields each phrase in the margins with its category. All the line numbers of one column are one phrase."""

    def edge(phrase: Glyphs) -> str:
        return "header" if bounds_of(phrase).y0 < page_height / 2 else "footer"

    for whole in split(glyphs, lambda before, after: new_phrase(before, after) or far_apart(before, after)):
        if len(list(lines(whole))) > 1:
            yield edge(whole), whole
        else:
            yield from (
                ("page_number" if _is_number(part) else edge(part), part) for part in _number_apart(whole, page_index)
            )
    # The numbers may stand on both sides of the text, and are then drawn left and right in turn.
    columns: list[list[Glyph]] = []
    for number in split(line_numbers, lambda before, after: separator(before, after) or after.start < before.start):
        near = (column for column in columns if abs(column[-1].end - number[-1].end) < 3 * number[-1].size)
        if column := next(near, None):
            column += number
        else:
            columns.append(list(number))
    yield from ((edge(column), column) for column in columns)


def _is_number(glyphs: Glyphs) -> bool:
    return bool(_PAGE_NUMBER.fullmatch("".join(glyph.char for glyph in glyphs)))


def _number_apart(line: Glyphs, page_index: int) -> list[Glyphs]:
    """Splits a page number off a running head.

    The gap may be as small as one quad. A section's number at the start of a head is that close too, so a leading
    number needs a wider gap, unless it is the page's own.
    """
    opening, *rest = split(line, lambda before, after: after.start - before.end > 0.9 * after.size)
    if rest and _is_number(rest[-1]):
        return [line[: -len(rest[-1])], rest[-1]]
    is_own = page_index > 0 and "".join(glyph.char for glyph in opening) == str(page_index + 1)
    if rest and _is_number(opening) and (is_own or rest[0][0].start - opening[-1].end > 1.5 * opening[0].size):
        return [opening, line[len(opening) :]]
    return [line]
