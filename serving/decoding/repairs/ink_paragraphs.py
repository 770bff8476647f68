"""The repair for a trunk that loops or skips. A branch needs only a box, and the ink can give one."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from pagefork.formats.paragraphs import UNSPACED, join
from pagefork.hierarchy.ordering import by_columns
from pagefork.page import Box, Region
from pagefork.reading.ink import MIN_LOOSE_CORNERS
from pagefork.reading.paragraphs import paragraphs, printed_lines, ruled_tables
from pagefork.serving.decoding.branch import DecodedBlock
from pagefork.serving.decoding.repairs.repair import Repair
from pagefork.serving.decoding.trunk import MAX_BLOCKS

_NOT_PROSE = ("graphic", "tabular", "formula", "code")
_MAX_UNFIT = 0.3
_AT_ONCE, _MAX_RUNAWAYS = 12, 5
_MIN_FILL = 1.4  # A line holds about two letters for each length of its own height.
_LONG = 150  # A box with a whole reading of this many letters is a paragraph that the model did find.
_SHORT = 20  # Texts of fewer characters do recur in print.
_MIN_CORNERS = 12  # A paragraph with fewer is a speck, or a letter in a drawing.


class InkParagraphs(Repair):
    """Finds the paragraphs and the ruled tables that are in no block by their ink alone, and decodes each."""

    _spare_lines = 60  # On a page that the model cannot read at all, more single lines would only cost time.
    _runaways = 0
    _dropped: Sequence[Region] = ()  # The trunk's boxes that fitted the print, and were dropped with the rest.

    async def sound_blocks(self, blocks: Sequence[DecodedBlock]) -> list[DecodedBlock]:
        """A trunk that loops writes boxes by habit. If many cut through lines, short ones fit only by chance."""
        lines, tables = [await asyncio.to_thread(find, self._ink) for find in (printed_lines, ruled_tables)]
        prose = [block for block in blocks if block.region.category not in _NOT_PROSE]
        unfit = [
            block
            for block in prose
            if not _fits(block.region.bbox, lines) or any(block.region.bbox.cover(table) > 0.8 for table in tables)
        ]
        doubted = [block for block in prose if block in unfit or not block.is_whole or _length(block) < _LONG]
        dropped = doubted if len(unfit) > _MAX_UNFIT * len(prose) else unfit
        self._dropped = [*self._dropped, *(block.region for block in dropped if block not in unfit)]
        return [block for block in blocks if block not in dropped]

    async def read_the_rest(self, blocks: Sequence[DecodedBlock]) -> list[DecodedBlock]:
        regions = await asyncio.to_thread(self._unread, [block.region.bbox for block in blocks])
        if not regions:
            return []
        lines = await asyncio.to_thread(printed_lines, self._ink)
        found: list[DecodedBlock] = []
        for start in range(0, len(regions), _AT_ONCE):
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(self._read(region, lines)) for region in regions[start : start + _AT_ONCE]]
            found += [task.result() for task in tasks]
            if self._runaways > _MAX_RUNAWAYS:
                break  # The model cannot read this print, and a branch that runs away is the dearest kind.
        # A branch on a part of a paragraph may write the whole of it, or write another block's text.
        kept, texts = set[int](), [block.region.content or "" for block in blocks]
        for index in sorted(range(len(found)), key=lambda index: -len(found[index].region.content or "")):
            text = found[index].region.content or ""
            if text and (len(text) < _SHORT or not any(text in other for other in texts)):
                kept.add(index)
                texts.append(text)
        self.tried, self.helped = len(found), len(kept)
        return [self._with_category(found[index]) for index in sorted(kept)]

    def _with_category(self, block: DecodedBlock) -> DecodedBlock:
        """Ink does not show what is a heading, but the trunk may have said so of the same box."""
        region = block.region
        if same := next((old for old in self._dropped if old.bbox.iou(region.bbox) > 0.5), None):
            region = replace(region, category=same.category, level=same.level)
        return block._replace(region=region, is_from_ink=True)

    def _unread(self, boxes: list[Box]) -> list[Region]:
        if not any(self._ink.patches(boxes)) and self._ink.loose(boxes).sum() < 3 * MIN_LOOSE_CORNERS:
            return []
        tables = [table for table in ruled_tables(self._ink) if sum(table.cover(box) for box in boxes) < 0.2]
        texts = [box for box in paragraphs(self._ink, boxes + tables) if self._ink.count_corners(box) >= _MIN_CORNERS]
        regions = [*(Region(0, "tabular", box) for box in tables), *(Region(0, "text", box) for box in texts)]
        return by_columns(regions[: max(MAX_BLOCKS - len(boxes), 0)])

    async def _read(self, region: Region, lines: Sequence[Box]) -> DecodedBlock:
        """A paragraph whose reading is too short for its lines is read again, a line to a branch."""
        block = await self._branch(region)
        own = [line for line in lines if line.cover(region.bbox) > 0.8]
        height, width = self._ink.mask.shape
        room = sum(line.width * width / (line.height * height) for line in own)
        is_full = block.is_whole and _length(block) > _MIN_FILL * room
        if (
            is_full
            or region.category != "text"
            or not 1 < len(own) <= self._spare_lines
            or self._runaways > _MAX_RUNAWAYS
        ):
            return block
        self._spare_lines -= len(own)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._branch(replace(region, bbox=line))) for line in own]
        texts = list(dict.fromkeys(task.result().region.content for task in tasks if task.result().is_whole))
        by_lines = DecodedBlock(replace(block.region, content=reduce(_appended, filter(None, texts), "")))
        return max(block, by_lines, key=_length)

    async def _branch(self, region: Region) -> DecodedBlock:
        fork, trunk = self._markup.fork_after(self._markup.grammar.trunk_opening, region)
        block = await self._writer.write(fork._replace(region=region), trunk[: fork.visible])
        self._runaways += not block.is_whole
        return block


def _length(block: DecodedBlock) -> int:
    """In Latin letters, of which a Chinese character is as wide as two."""
    text = block.region.content or ""
    return len(text) + len(re.findall(UNSPACED, text))


def _appended(text: str, line: str) -> str:
    """A line's branch may begin in the line above or run on into the next. What the two share is kept once."""
    if not text or line in text:
        return text or line
    shared = next((count for count in range(min(len(text), len(line)), 5, -1) if text.endswith(line[:count])), 0)
    return text + line[shared:] if shared else join(text, line)


def _fits(box: Box, lines: Sequence[Box]) -> bool:
    """Whether the box holds whole lines, and is not much larger than they are."""
    crossed = [line for line in lines if (line & box).height > 0.5 * line.height and (line & box).width > 0.005]
    if not crossed or sum((line & box).width for line in crossed) < 0.9 * sum(line.width for line in crossed):
        return False
    return max(line.x1 for line in crossed) - min(line.x0 for line in crossed) > 0.6 * box.width
