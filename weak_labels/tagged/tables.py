"""Finds the places of a tagged table's cells, and the box that its rules give it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from pagefork.formats.grid import Slot, filled
from pagefork.page import Box
from pagefork.weak_labels.tagged.tree import Element

_PADDING_PT = 12  # How far a table's outer rule may be from its words and its inner rules.
_TALLEST_ROW_PT = 50  # How far its shading and its sides may go on beyond its words.
_RULE_PT = 4
_MOST_MOVES = 50


def cells_of(table: Element) -> dict[Element, Slot]:
    cells, free_from = {}, dict[int, int]()  # For each column, the first row that no cell above reaches.
    for row_index, row in enumerate(_found(table, ("TR",))):
        column = 0
        for cell in _found(row, ("TH", "TD")):
            while free_from.get(column, 0) > row_index:
                column += 1
            rows, columns = range(row_index, row_index + cell.rowspan), range(column, column + cell.colspan)
            free_from |= dict.fromkeys(columns, rows.stop)
            cells[cell] = Slot(rows, columns, is_header=cell.tag == "TH")
    return cells


def merge_covered(cells: dict[Element, Slot]) -> bool:
    """Gives spans to the cells of LibreOffice Impress, and returns whether that was sure for all of them.

    It states no span. A place that another cell covers has a tag with nothing in it, and an empty cell has a paragraph.
    """
    slots = {(slot.rows.start, slot.columns.start): slot for slot in cells.values()}
    covered = [(slot.rows.start, slot.columns.start) for cell, slot in cells.items() if not cell.children]
    for row, column in covered:
        rest = [place in covered for place in slots if place[0] == row and place[1]]
        is_across = not row or (len(rest) > 1 and all(rest) and (row, 0) not in covered)
        if not (is_across or not column) or not (slot := slots.get((row, column - 1) if is_across else (row - 1, 0))):
            return False
        slots[row, column] = slot
        slot.rows, slot.columns = range(slot.rows.start, row + 1), range(slot.columns.start, column + 1)
    return True


def is_ragged(slots: Collection[Slot]) -> bool:
    """Whether some place in the table has no cell."""
    taken = {(row, column) for slot in slots for row in slot.rows for column in slot.columns}
    return len(taken) < len({row for row, _ in taken}) * len({column for _, column in taken})


def has_a_stray_cell(grid: Sequence[Slot]) -> bool:
    """Whether a cell beside a blank lines up with no other of its column, so that it may belong in the blank."""
    blanks = {(slot.rows.start, slot.columns.start) for slot in grid if not slot.bbox}
    inked = [(slot, slot.bbox) for slot in grid if slot.bbox]
    for slot, bbox in inked:
        if not slot.is_header and (slot.rows.start, slot.columns.stop) in blanks:
            others = [box for other, box in inked if other is not slot and other.columns == slot.columns]
            if others and not any(box.x0 < bbox.x1 and bbox.x0 < box.x1 for box in others):
                return True
    return False


def completed(inked: Sequence[Slot]) -> list[Slot]:
    """The whole grid, from the cells that have ink. A blank in a row of header cells is one too."""
    grid = filled(list(inked))
    body = {slot.rows.start for slot in grid if slot.bbox and not slot.is_header}
    return [slot if slot.bbox else replace(slot, is_header=slot.rows.start not in body) for slot in grid]


def in_their_columns(slots: Sequence[Slot]) -> list[Slot]:
    """Chromium gives no tag to an empty cell that paints nothing, so the cells after it may need to move right."""
    x0_N, _, x1_N, _ = np.array([slot.bbox for slot in slots]).reshape(-1, 4).T
    places = [(slot.rows.start, slot.rows.stop, slot.columns.start, len(slot.columns)) for slot in slots]
    top_N, bottom_N, start_N, span_N = np.array(places, int).reshape(-1, 4).T
    # How far each cell starts after each other one, at least. A cell cannot end before one that its ink reaches.
    least_NN = np.where(x0_N[:, None] < x1_N, 1 - span_N, -len(slots) - span_N.sum())
    is_before_NN = (top_N[:, None] < bottom_N) & (top_N < bottom_N[:, None]) & (x0_N[:, None] < x0_N)
    least_NN = np.where(is_before_NN, span_N[:, None], least_NN)
    for _ in range(_MOST_MOVES):
        moved_N = np.maximum(start_N, (start_N[:, None] + least_NN).max(axis=0, initial=0))
        if (moved_N == start_N).all():
            columns = map(range, start_N.tolist(), (start_N + span_N).tolist())
            return [replace(slot, columns=own) for slot, own in zip(slots, columns, strict=True)]
        start_N = moved_N
    return list(slots)  # No columns fit, as when words overflow their cells or the table runs from the right.


def with_rules(words: Box, drawings: Sequence[Box], others: Sequence[Box]) -> Box:
    """A table's box with its rules and its shading, which most producers leave out of its tags."""
    box = words
    near = [each for each in drawings if words.y0 - _TALLEST_ROW_PT < each.y0 and each.y1 < words.y1 + _TALLEST_ROW_PT]
    for each in sorted(near, key=lambda each: max(words.y0 - each.y1, each.y0 - words.y1, 0)):
        gap = max(box.y0 - each.y1, each.y0 - box.y1)
        # A short rule below a table is that of the footnotes, unless it is one of several in a line.
        level = sum(other.width for other in near if abs(other.y0 - each.y0) < 1) if 1 <= gap < _PADDING_PT else 0
        is_own = gap < 1 or (each.height < _RULE_PT and level > 0.9 * words.width)
        is_beside = max(box.x0 - each.x1, each.x0 - box.x1) > _PADDING_PT
        # Once shading or a rule has shown the table's width, a longer rule above or below it is the page's own.
        is_longer = gap > 0 and box.width > words.width and (box | each).width > box.width + _RULE_PT
        if (
            is_own
            and not (is_beside or is_longer)
            and all(other.cover(box | each) <= other.cover(words) + 0.02 for other in others)
        ):
            box |= each
    return box


def _found(element: Element, tags: tuple[str, ...]) -> Iterator[Element]:
    for child in element.elements:
        yield from [child] if child.tag in tags else _found(child, tags)
