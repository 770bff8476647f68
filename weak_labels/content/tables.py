"""Builds a table's grid from the cells that TeX marked."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from pagefork.formats.grid import Slot, filled, grid_html
from pagefork.formats.table import Cell, to_html
from pagefork.page import Box
from pagefork.weak_labels.compiling.marks import Marks, Step
from pagefork.weak_labels.content.headers import header_rows
from pagefork.weak_labels.content.prose import Prose
from pagefork.weak_labels.layout.blocks import Block
from pagefork.weak_labels.layout.ink import Glyph
from pagefork.weak_labels.layout.lines import lines, split

_JOINTS = (
    ".,·±–−-:/×"  # A column such as `r@{.}l` aligns its values on one of these, which TeX prints between two cells.
)
_NUMBER = re.compile(r"[(\[]?[-+−]?[\d,]*[.,]\d+[)\]%]?")


@dataclass
class _Inked:
    """A cell that prints something."""

    row: int
    columns: range
    glyphs: list[Glyph]
    box: Box
    reach: Sequence[int]  # The other rows that a `\multirow` asks for, nearest first.


def read_grid(block: Block, marks: Marks, prose: Prose, tight: Callable[[Box], Box | None]) -> list[Slot]:
    """The table's slots, which cover its grid exactly. Empty rows and columns only make space, so they are left out.

    There are none if TeX did not mark the table's cells.
    """
    if sum(len(cell.glyphs) for cell in block.cells.values()) < len(block.glyphs):
        return []
    slots, reach, glyphs = [], {}, {}
    for cell in _with_split_values_joined(_inked_cells(block, marks)):
        if bbox := tight(cell.box):
            if not cell.glyphs and min(cell.box.width, cell.box.height) > 3:
                prose.problems.append("a cell holds only a picture")
            content, emphasis = prose.text(_as_one_value(cell.glyphs))
            slots.append(Slot(range(cell.row, cell.row + 1), cell.columns, content, bbox, emphasis))
            reach[slots[-1]], glyphs[bbox] = cell.reach, cell.glyphs
    taken = {(slot.rows[0], column) for slot in slots for column in slot.columns}
    for slot, rows in reach.items():
        for row in rows:
            under = {(row, column) for column in slot.columns}
            if under & taken or row not in (slot.rows.start - 1, slot.rows.stop):
                break
            taken |= under
            slot.rows = range(min(row, slot.rows.start), max(row + 1, slot.rows.stop))
    grid = filled(slots)
    headers = header_rows([(slot, glyphs[slot.bbox]) for slot in grid if slot.bbox], block.rules)
    return [replace(slot, is_header=slot.rows.start < headers) for slot in grid]


def table_html(grid: list[Slot], block: Block, prose: Prose) -> str:
    if not grid:
        phrases = (split(line, lambda a, b: b.start - a.end > 0.7 * b.size) for line in lines(block.glyphs))
        return to_html([Cell(prose.text(phrase).content) for phrase in line] for line in phrases)
    return grid_html(grid)


def _inked_cells(block: Block, marks: Marks) -> list[_Inked]:
    # A long table's head is set once and printed on every page, so rows count in the order printed.
    rows_printed = dict.fromkeys(marks.row_of(block.owner, cell) for cell in block.cells)
    printed = {row: index for index, row in enumerate(rows_printed)}
    cells = []
    for row in sorted(row for row in printed if row is not None):
        end = 0
        for cell in marks.rows(block.owner)[row]:
            _, span, *column = map(int, cell.detail.split())
            end = (column[0] - 1 if column else end) + span
            if inked := block.cells.get(cell):
                height = _multirow(cell, marks)
                typed = range(row + 1, row + height) if height > 0 else range(row - 1, row + height, -1)
                reach = [printed[other] for other in typed if other in printed]
                cells.append(_Inked(printed[row], range(end - span, end), inked.glyphs, inked.box, reach))
    return cells


def _with_split_values_joined(cells: list[_Inked]) -> list[_Inked]:
    """Makes one column of two that hold the parts of one value, as the whole number and its decimals."""
    votes: dict[int, list[bool]] = defaultdict(list)  # For each column, whether each cell joins the one to its left.
    for left, right in pairwise(cells):
        if left.row == right.row and left.columns.stop == right.columns.start and left.glyphs and right.glyphs:
            before, after = left.glyphs[-1], right.glyphs[0]
            is_joint = before.char in _JOINTS or after.char in _JOINTS
            touches = abs(after.start - before.end) < (0.35 if "±" in before.char + after.char else 0.1) * before.size
            if len(left.columns) == len(right.columns) == 1:
                votes[right.columns.start].append(is_joint and touches)
    inner = {column for column, joins in votes.items() if 2 * sum(joins) > len(joins)}
    joined: list[_Inked] = []
    for cell in cells:
        start, stop = cell.columns.start, cell.columns.stop
        start, stop = start - (start in inner), stop + (stop in inner)
        if joined and joined[-1].row == cell.row and joined[-1].columns.stop > start:
            last = joined.pop()
            cell, start = replace(last, glyphs=last.glyphs + cell.glyphs, box=last.box | cell.box), last.columns.start
        joined.append(replace(cell, columns=range(start, stop)))
    return joined


def _as_one_value(glyphs: list[Glyph]) -> list[Glyph]:
    """Joins the parts of a number that a decimal column sets as several formulas. A plain number is then no formula."""
    points = [
        index
        for index, (a, b) in enumerate(pairwise(glyphs), 1)
        if a.math != b.math and (a.math or b.math) and abs(b.start - a.end) < 0.1 * a.size
        if (a.char.isdigit() and b.char in ".,") or (a.char in ".," and b.char.isdigit())
    ]
    if not points or any(glyph.char.isalpha() and not glyph.math for glyph in glyphs):
        return glyphs
    is_level = all(abs(glyph.baseline - glyphs[0].baseline) < 0.1 for glyph in glyphs)
    if is_level and _NUMBER.fullmatch("".join(glyph.char for glyph in glyphs)):
        return [glyph._replace(char=glyph.char.replace("−", "-"), math=0) for glyph in glyphs]
    serial = max(glyph.math for glyph in glyphs)
    return [glyph._replace(math=serial) for glyph in glyphs] if all(glyph.math for glyph in glyphs) else glyphs


def _multirow(cell: Step, marks: Marks) -> int:
    """How many rows a `\\multirow` in the cell spans; negative where it reaches up."""
    counts = (re.match(r"-?\d{1,4}", step.detail) for step in marks.children[cell.serial] if step.kind == "rows")
    return next((int(found[0]) for found in counts if found), 0)
