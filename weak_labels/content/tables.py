"""Builds a table's grid from the cells that TeX marked."""

import re
from collections.abc import Callable

from pagefork.formats.grid import Slot, filled, grid_html
from pagefork.formats.table import Cell, to_html
from pagefork.page import Box
from pagefork.weak_labels.compiling.marks import Marks, Step
from pagefork.weak_labels.content.prose import Prose
from pagefork.weak_labels.layout.blocks import Block
from pagefork.weak_labels.layout.lines import lines, split


def read_grid(block: Block, marks: Marks, prose: Prose, tight: Callable[[Box], Box | None]) -> list[Slot]:
    """The table's slots, which cover its grid exactly. Empty rows and columns only make space, so they are left out."""
    if sum(len(cell.glyphs) for cell in block.cells.values()) < len(block.glyphs):
        prose.problems.append("a table's cells are not known")
        return []
    # A long table's head is set once and printed on every page, so rows count in the order printed.
    rows_printed = dict.fromkeys(marks.row_of(block.owner, cell) for cell in block.cells)
    printed = {row: index for index, row in enumerate(rows_printed)}
    cells = [
        (row, cell)
        for row in sorted(row for row in printed if row is not None)
        for cell in marks.rows(block.owner)[row]
    ]
    slots, reach, column = [], {}, 0
    for row, cell in cells:
        opens_row, span = map(int, cell.detail.split())
        column = span + (0 if opens_row else column)
        if (inked := block.cells.get(cell)) and (bbox := tight(inked.box)):
            place = range(printed[row], printed[row] + 1), range(column - span, column)
            slots.append(Slot(*place, prose.text(inked.glyphs), bbox))
            if height := _multirow(cell, marks):
                typed = range(row + 1, row + height) if height > 0 else range(row - 1, row + height, -1)
                reach[slots[-1]] = [printed[other] for other in typed if other in printed]
    taken = {(slot.rows[0], column) for slot in slots for column in slot.columns}
    for slot, rows in reach.items():
        for row in rows:
            under = {(row, column) for column in slot.columns}
            if under & taken or row not in (slot.rows.start - 1, slot.rows.stop):
                break
            taken |= under
            slot.rows = range(min(row, slot.rows.start), max(row + 1, slot.rows.stop))
    return filled(slots)


def table_html(grid: list[Slot], block: Block, prose: Prose) -> str:
    if not grid:
        phrases = (split(line, lambda a, b: b.start - a.end > 0.7 * b.size) for line in lines(block.glyphs))
        return to_html([Cell(prose.text(phrase)) for phrase in line] for line in phrases)
    return grid_html(grid)


def _multirow(cell: Step, marks: Marks) -> int:
    """How many rows a `\\multirow` in the cell spans; negative where it reaches up."""
    counts = (re.match(r"-?\d{1,4}", step.detail) for step in marks.children[cell.serial] if step.kind == "rows")
    return next((int(found[0]) for found in counts if found), 0)
