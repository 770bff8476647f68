"""Decides which lines of a row in the margin are page numbers, or are repeated by the pages nearby."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from pagefork.formats.numbers import AMOUNT, BARE_PAGE_NUMBER, NAMED_PAGE_NUMBER
from pagefork.reading import fonts
from pagefork.reading.furniture.margins import MARGIN, Line, Margins, Row

_SAME_DEPTH = 0.006  # As a share of the page.
_LARGER = 1.15  # Type that is this many times the size of the body's is a heading.
_MAX_UNNUMBERED = 30  # A file's first pages may have no numbers, or Roman ones.
# What comes before the number of something other than a page.
_LABEL = re.compile(r"(?i)(\D:|#|\b(no|nr|question|exercise|step)\.?)$|\b(number|invoice|order|receipt)\b")
# A number at the start or the end of a line, perhaps with a mark that sets it off.
_OUTER_NUMBER = re.compile(r"^([1-9]\d{0,3})\b(?![.,]\d)( +[|•·–—/-])?|( [|•·–—/-] +)?(?<![\w.,])([1-9]\d{0,3})$")


def running_heads(row: Row, page: Margins, nearby: Iterable[Margins], page_count: int) -> list[Line]:
    """The row's page number, and its other lines too if all of them are repeated. It reads no more pages than that."""
    numbers = [line for line in row.lines if NAMED_PAGE_NUMBER.fullmatch(line.text)]
    is_outermost = row.depth == min(each.depth for each in page.rows if each[1:3] == row[1:3])
    if is_outermost and len(row.lines) == 1 < len(page.lines) and BARE_PAGE_NUMBER.fullmatch(row.lines[0].text):
        is_in_range = page_count == 1 or _value(row.lines[0].text) <= page_count
        numbers += row.lines if is_in_range else []
    forms, repeated, seen = list(_forms(row, page)), list(numbers), [page]

    def is_small(line: Line) -> bool:
        return line.size < _LARGER * max(each.body_size for each in seen)

    def is_repeated() -> bool:
        return all(line in repeated and is_small(line) for line in row.lines)

    for other in () if is_repeated() else nearby:
        seen.append(other)
        twins = [each for each in other.rows if each[1:3] == row[1:3] and abs(each.depth - row.depth) < _SAME_DEPTH]
        if max(len(page.lines), len(other.lines)) > len(row.lines):  # Otherwise the row is all that they say.
            theirs = {form for twin in twins for _, form in _forms(twin, other)}
            repeated += [line for line, form in forms if form in theirs]
            numbers += [line for line, form in forms if form in theirs and re.fullmatch(r"#[-\d]*", form)]
        if is_repeated():
            break
    if numbers and not is_repeated():  # Beside a page number, a running head may be the heading of a section nearby.
        texts = {_plain(line.text) for each in seen for line in each.lines if line not in row.lines} - {""}
        headings = [line for line in row.lines if _plain(line.text) in texts]
        repeated += headings + [
            a for a, b in pairwise(row.lines) if b in headings and not _plain(a.text)
        ]  # Its number.
    is_outside = numbers or row.depth < MARGIN or all(line.size < 0.9 * page.body_size for line in row.lines)
    if is_repeated() and is_outside and not any(AMOUNT.search(line.text) for line in row.lines):
        return list(row.lines)
    # A browser prints its page numbers at one size, however small the body is. At the foot they head nothing.
    return [line for line in numbers if is_small(line) or (row.category == "footer" and seen[1:])]


def _forms(row: Row, page: Margins) -> Iterator[tuple[Line, str]]:
    """Each line as another page would repeat it. A page number becomes `#` and its distance from the page's place."""
    for index, line in enumerate(row.lines):
        text = NAMED_PAGE_NUMBER.sub("#", line.text)
        if BARE_PAGE_NUMBER.fullmatch(text) and _stands_alone(index, row):
            yield line, f"#{_value(text) - page.number}" if _value(text) else "#"
            continue
        yield line, text
        for found in _OUTER_NUMBER.finditer(text):
            number, start, end = int(found[1] or found[4]), text[: found.start()], text[found.end() :]
            # Invoices and questions are numbered in turn too, so a number must be set off, or else fit the page.
            is_bold = fonts.is_bold(line.span["font"], line.span["flags"])
            fits = 0 <= page.number - number < _MAX_UNNUMBERED and not is_bold
            if (found[2] or found[3] or fits) and not _LABEL.search(start.strip()):
                yield line, f"{start}#{number - page.number}{end}"


def _stands_alone(index: int, row: Row) -> bool:
    """Whether the number is no heading's, no label's, and not one of a table's."""
    line, others = row.lines[index], [*row.lines[:index], *row.lines[index + 1 :]]
    is_close = any(0 < other.box.x0 - line.box.x1 < 1.3 * line.size for other in others)
    has_label = index > 0 and _LABEL.search(row.lines[index - 1].text)
    return not (is_close or has_label or any(other.text.isdecimal() for other in others))


def _value(text: str) -> int:
    return int(re.sub("[^0-9]", "", text) or 0)


def _plain(text: str) -> str:
    """A heading's words, without its number and its case."""
    return re.sub(r"^(?:chapter)?[\W\d]*|\W", "", text.casefold())
