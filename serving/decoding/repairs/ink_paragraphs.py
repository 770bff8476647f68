"""The repair for a trunk that loops or skips. A branch needs only a box, and the ink can give one."""

import asyncio
from collections.abc import Sequence

from pagefork.hierarchy.ordering import by_columns
from pagefork.page import Box, Region
from pagefork.reading.ink import MIN_LOOSE_CORNERS
from pagefork.reading.paragraphs import paragraphs, printed_lines, ruled_tables
from pagefork.serving.decoding.branch import DecodedBlock
from pagefork.serving.decoding.repairs.repair import Repair
from pagefork.serving.decoding.trunk import MAX_BLOCKS

_NOT_PROSE = ("graphic", "tabular", "formula", "code")
_MAX_UNFIT = 0.3
_MIN_CORNERS = 12  # A paragraph with fewer is a speck, or a letter in a drawing.


class InkParagraphs(Repair):
    """Finds the paragraphs and the ruled tables that are in no block by their ink alone, and decodes each."""

    async def sound_blocks(self, blocks: Sequence[DecodedBlock]) -> list[DecodedBlock] | None:
        """A trunk that loops writes boxes by habit. If many cut through lines, the others fit only by chance."""
        lines, tables = [await asyncio.to_thread(find, self._ink) for find in (printed_lines, ruled_tables)]
        prose = [block for block in blocks if block.region.category not in _NOT_PROSE]
        unfit = [
            block
            for block in prose
            if not _fits(block.region.bbox, lines) or any(block.region.bbox.cover(table) > 0.8 for table in tables)
        ]
        dropped = prose if len(unfit) > _MAX_UNFIT * len(prose) else unfit
        return [block for block in blocks if block not in dropped]

    async def unread(self, regions: Sequence[Region]) -> list[Region]:
        boxes = [region.bbox for region in regions]
        if not any(self._ink.patches(boxes)) and self._ink.loose(boxes).sum() < 3 * MIN_LOOSE_CORNERS:
            return []
        tables = await asyncio.to_thread(ruled_tables, self._ink)
        tables = [table for table in tables if sum(table.cover(box) for box in boxes) < 0.2]
        found = await asyncio.to_thread(paragraphs, self._ink, boxes + tables)
        new = [Region(0, "tabular", box) for box in tables]
        new += [Region(0, "text", box) for box in found if self._ink.count_corners(box) >= _MIN_CORNERS]
        return by_columns(new[: max(MAX_BLOCKS - len(regions), 0)])


def _fits(box: Box, lines: Sequence[Box]) -> bool:
    """Whether the box holds whole lines, and is not much larger than they are."""
    crossed = [line for line in lines if (line & box).height > 0.5 * line.height and (line & box).width > 0.005]
    if not crossed or sum((line & box).width for line in crossed) < 0.9 * sum(line.width for line in crossed):
        return False
    return max(line.x1 for line in crossed) - min(line.x0 for line in crossed) > 0.6 * box.width
