"""Finds the place in a model's reading order for a block that was found another way."""

from collections.abc import Sequence

from pagefork.hierarchy.ordering import by_columns
from pagefork.page import FURNITURE, Box, Region

_UNPLACED = {*FURNITURE, "formula_number"}  # These are in no column.


def place_of(box: Box, blocks: Sequence[tuple[str, Box]]) -> int:
    """The index after the block that comes before the box when the page is read by columns.

    Each block is its category and its box, in fractions of the page.
    """
    body = [Region(index, "text", own) for index, (category, own) in enumerate(blocks) if category not in _UNPLACED]
    order = [region.id for region in by_columns([*body, Region(-1, "text", box)])]
    place = order.index(-1)
    index = order[place - 1] + 1 if place else min(order[1:], default=0)
    while index < len(blocks) and blocks[index][0] == "formula_number":
        index += 1
    return index
