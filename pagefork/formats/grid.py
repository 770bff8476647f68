"""A table as cells with their places and boxes, and the regions of its rows, columns and cells."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import count
from operator import or_

from pagefork.formats.table import Cell, Rows, to_html
from pagefork.page import Box, Mark, Region


@dataclass(eq=False)
class Slot:
    rows: range
    columns: range
    text: str = ""
    bbox: Box | None = None  # None for an empty cell.
    marks: tuple[Mark, ...] = ()
    is_header: bool = False


def grid_html(grid: list[Slot]) -> str:
    return to_html(grid_rows(grid))


def grid_rows(grid: list[Slot]) -> Rows:
    rows: list[list[Cell]] = [[] for _ in range(max((slot.rows.stop for slot in grid), default=0))]
    for slot in grid:
        rows[slot.rows.start].append(Cell(slot.text, len(slot.rows), len(slot.columns), slot.is_header))
    return rows


def table_parts(grid: list[Slot], table: Region, first_id: int) -> Iterator[Region]:
    """The regions of a table's rows, columns and cells.

    A cell is tight around its ink. A row is as high as its own cells and as wide as the table's, and a column likewise.
    An empty cell is where its row and its column cross.
    """
    inked = [(slot, slot.bbox) for slot in grid if slot.bbox]
    if not inked:
        return
    whole = reduce(or_, (bbox for _, bbox in inked))
    rows = _bands([(slot.rows, bbox) for slot, bbox in inked])
    columns = _bands([(slot.columns, bbox) for slot, bbox in inked])
    is_turned = _spread(rows, "x") + _spread(columns, "y") > _spread(rows, "y") + _spread(columns, "x")

    def stretch(band: Box, across: bool) -> Box:
        return band._replace(x0=whole.x0, x1=whole.x1) if across else band._replace(y0=whole.y0, y1=whole.y1)

    rows, columns = [stretch(row, not is_turned) for row in rows], [stretch(column, is_turned) for column in columns]
    ids, part = count(first_id), partial(Region, parent=table.id, source=table.source)
    yield from (part(next(ids), "table_row", bbox, rows=(r, r)) for r, bbox in enumerate(rows))
    yield from (part(next(ids), "table_column", bbox, columns=(c, c)) for c, bbox in enumerate(columns))
    for slot in grid:
        down, across = (slot.rows[0], slot.rows[-1]), (slot.columns[0], slot.columns[-1])
        bbox = slot.bbox or rows[down[0]] & columns[across[0]]
        yield part(next(ids), "table_cell", bbox, content=slot.text, rows=down, columns=across, marks=slot.marks)


def filled(slots: list[Slot]) -> list[Slot]:
    """Completes a grid: sorts the slots, drops empty rows and columns, and adds a slot for each place that has none."""
    rows, columns = _renumber([slot.rows for slot in slots]), _renumber([slot.columns for slot in slots])
    slots = [replace(slot, rows=down, columns=across) for slot, down, across in zip(slots, rows, columns, strict=True)]
    taken = {(r, c) for slot in slots for r in slot.rows for c in slot.columns}
    height, width = (max((span.stop for span in spans), default=0) for spans in (rows, columns))
    slots += [
        Slot(range(r, r + 1), range(c, c + 1)) for r in range(height) for c in range(width) if (r, c) not in taken
    ]
    return sorted(slots, key=lambda slot: (slot.rows.start, slot.columns.start))


def _renumber(spans: list[range]) -> list[range]:
    """Renumbers the rows, or the columns, keeping the fewest that leave at least one in every span."""
    kept: set[int] = set()
    for span in sorted(spans, key=len):
        if kept.isdisjoint(span):
            kept.add(span.start)
    order = sorted(kept)
    return [range(bisect_left(order, span.start), bisect_left(order, span.stop)) for span in spans]


def _bands(cells: list[tuple[range, Box]]) -> list[Box]:
    """For each row, or each column, the bounds of those of its cells that span the fewest."""
    bands: dict[int, tuple[int, Box]] = {}
    for span, bbox in sorted(cells, key=lambda cell: len(cell[0])):
        for index in span:
            length, band = bands.setdefault(index, (len(span), bbox))
            bands[index] = length, band | bbox if length == len(span) else band
    return [band for _, (_, band) in sorted(bands.items())]


def _spread(bands: list[Box], axis: str) -> float:
    """How far the last band lies beyond the first."""
    a, b = bands[0], bands[-1]
    return max(b.x0 - a.x1, a.x0 - b.x1, 0) if axis == "x" else max(b.y0 - a.y1, a.y0 - b.y1, 0)
