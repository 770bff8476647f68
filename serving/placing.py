"""Finds the place in a model's reading order for a block that was found another way."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from pagefork.hierarchy.ordering import by_columns
from pagefork.page import FURNITURE, Box, Region
from pagefork.serving.decoding.branch import DecodedBlock

_UNPLACED = {*FURNITURE, "formula_number"}  # These are in no column.


def place_of(box: Box, regions: Sequence[Region]) -> int:
    """The index after the region that comes before the box when the page is read by columns."""
    body = [
        Region(index, "text", region.bbox) for index, region in enumerate(regions) if region.category not in _UNPLACED
    ]
    order = [region.id for region in by_columns([*body, Region(-1, "text", box)])]
    place = order.index(-1)
    index = order[place - 1] + 1 if place else min(order[1:], default=0)
    while index < len(regions) and regions[index].category == "formula_number":
        index += 1
    return index


def insert_blocks(blocks: list[DecodedBlock], *new: DecodedBlock) -> None:
    """Inserts blocks that belong together."""
    if new:
        place = place_of(reduce(or_, (block.region.bbox for block in new)), [block.region for block in blocks])
        blocks[place:place] = new
