"""OTSL, the table notation that models write. It has one tag for each slot of the grid, and is shorter than HTML."""

from collections.abc import Iterable
from itertools import product

from pagefork.formats.table import Cell, Rows

FULL, EMPTY, LEFT, UP, BOTH, NEWLINE = TAGS = ("<fcel>", "<ecel>", "<lcel>", "<ucel>", "<xcel>", "<nl>")
COLUMN_HEADER, ROW_HEADER = _HEADERS = ("<ched>", "<rhed>")  # A DocTags model writes these in place of FULL.

Slot = tuple[str, str]  # A tag, and the text after it.


def to_otsl(rows: Rows, *, has_headers: bool = False) -> list[Slot]:
    """`has_headers` says that the model has tags for header cells. A header cell that is empty is tagged as empty."""
    grid: dict[tuple[int, int], Slot] = {}
    for top, row in enumerate(rows):
        left = 0
        for cell in row:
            while (top, left) in grid:
                left += 1
            for down, right in product(range(min(cell.rowspan, len(rows) - top)), range(cell.colspan)):
                grid[top + down, left + right] = (BOTH if down and right else UP if down else LEFT, "")
            is_in_header_row = all(other.is_header or not other.text for other in row)
            header = COLUMN_HEADER if is_in_header_row else ROW_HEADER
            grid[top, left] = (
                EMPTY if not cell.text else header if has_headers and cell.is_header else FULL,
                cell.text,
            )
    width = max((column + 1 for _, column in grid), default=0)
    slots = []
    for top in range(len(rows)):
        slots += [*(grid.get((top, left), (EMPTY, "")) for left in range(width)), (NEWLINE, "")]
    return slots


def from_otsl(slots: Iterable[Slot]) -> Rows:
    """The rows of any OTSL, even a malformed one. A merge tag with no cell to merge into opens a cell of its own."""
    grid: list[list[Slot]] = [[]]
    for slot in slots:
        if slot[0] == NEWLINE:
            grid.append([])
        else:
            grid[-1].append(slot)
    grid = [row for row in grid if row]
    tags = {(top, left): tag for top, row in enumerate(grid) for left, (tag, _) in enumerate(row)}
    rows: list[list[Cell]] = [[] for _ in grid]
    for top, left in list(tags):
        if tags.pop((top, left), None) is None:
            continue
        rowspan = colspan = 1
        while tags.get((top, left + colspan)) == LEFT:
            colspan += 1
        while tags.get((top + rowspan, left)) == UP:
            rowspan += 1
        for down, right in product(range(rowspan), range(colspan)):
            tags.pop((top + down, left + right), None)
        tag, text = grid[top][left]
        rows[top].append(Cell(text.strip(), rowspan, colspan, tag in _HEADERS))
    return rows
