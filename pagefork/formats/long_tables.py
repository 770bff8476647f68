"""The pieces of a table that runs over pages or columns, and what each of them repeats."""

import re
from collections.abc import Sequence
from itertools import takewhile

from pagefork.formats.footnotes import REFERENCE, signs_in
from pagefork.formats.paragraphs import join
from pagefork.formats.table import Cell, Rows, to_places

_CONTINUED = (
    r"(?:continue[ds]|cont['’]?d\.?|cont\.|concluded|fortsetzung|suite|continuaci[oó]n|continua|续|続き)"
    r"(?: (?:on|from) (?:the )?\w+ (?:page|column)| overleaf)?"
)
_TABLE = r"tab\w*\.? ?[\w.-]{1,8}"
_NOTICE = re.compile(
    rf"(?i)\W*{_CONTINUED}\W*|.*[(\[（] ?{_CONTINUED} ?[)\]）]\.?"
    rf"|{_TABLE}(?:.*[-–—,:.])? ?{_CONTINUED}\W*|{_TABLE}:? \({_CONTINUED}\).*"
)


def is_notice(text: str) -> bool:
    """Whether it only says that a table goes on, as `Table 2 (continued)` and `Continued on next page` do."""
    return len(text) < 250 and bool(_NOTICE.fullmatch(text))


def width(rows: Rows) -> int:
    return max((column + cell.colspan for (_, column), cell in to_places(rows).items()), default=0)


def without_notices(rows: Rows) -> Rows:
    """A notice may be set as a piece's first or last row."""

    def is_only_a_notice(row: Sequence[Cell]) -> bool:
        cells = [cell.text for cell in row if cell.text]
        return len(cells) < max(len(row), 2) and is_notice(" ".join(cells))

    return [row for index, row in enumerate(rows) if 0 < index < len(rows) - 1 or not is_only_a_notice(row)]


def repeated_rows(first: Rows, later: Rows) -> int:
    """How many rows at the top of a later piece repeat the header of the first."""
    count = len(list(takewhile(bool, map(_is_same_row, first, later))))
    # Beyond the first row, equal rows are a header only if the table says so. Data may be equal too.
    return min(count, max(header_rows(first), header_rows(later), uncut(later, 1)))


def header_rows(rows: Rows) -> int:
    return uncut(rows, len(list(takewhile(lambda row: row and all(cell.is_header for cell in row), rows))))


def uncut(rows: Rows, end: int, start: int = 0) -> int:
    """The first place from `end` on at which the rows from `start` can be cut without cutting a cell."""
    while start < min(end, len(rows)):
        end, start = max([end, *(start + cell.rowspan for cell in rows[start])]), start + 1
    return min(end, len(rows))


def joined(pieces: Sequence[Rows]) -> tuple[Rows, list[int]]:
    """The whole table, and the row at which each piece begins."""
    first, *others = map(without_notices, pieces)
    rows, starts = list(first), [0]
    for piece in others:
        repeated = repeated_rows(first, piece)
        rows[:repeated] = [[cell._replace(is_header=True) for cell in row] for row in rows[:repeated]]
        body = [[cell._replace(is_header=False) for cell in row] for row in piece[repeated:]]
        starts.append(len(rows))
        if body and rows and _is_rest_of(rows[-1], body[0]):
            starts[-1] -= 1
            rows[-1] = [_with_rest(cell, rest.text) for cell, rest in zip(rows[-1], body.pop(0), strict=True)]
        rows += body
    return rows, starts


def _is_same_row(row: Sequence[Cell], other: Sequence[Cell]) -> bool:
    return list(map(_letters, row)) == list(map(_letters, other))


def _letters(cell: Cell) -> str:
    """A repeated header may be broken into lines in another way, and may lack its footnotes' marks."""
    text = REFERENCE.sub("", cell.text)
    for sign in reversed(list(signs_in(text))):
        text = text[: sign.start] + text[sign.end :]
    return "".join(filter(str.isalnum, text))


def _is_rest_of(row: Sequence[Cell], rest: Sequence[Cell]) -> bool:
    """Whether the page broke within a row: the rest has no first cell, and only finishes the other cells' sentences."""
    if len(row) != len(rest) or not row or rest[0].text or not row[0].text or any(cell.rowspan > 1 for cell in rest):
        return False
    pairs = [(cell.text, more.text) for cell, more in zip(row, rest, strict=True) if more.text]
    return bool(pairs) and all(" " in text and text[-1] not in ".!?" and more[0].islower() for text, more in pairs)


def _with_rest(cell: Cell, rest: str) -> Cell:
    return cell._replace(text=join(cell.text, rest)) if rest else cell
