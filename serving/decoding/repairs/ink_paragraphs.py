"""The repair for a trunk that loops or skips. A branch needs only a box, and the ink can give one."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce

from pagefork.formats.paragraphs import join
from pagefork.hierarchy.ordering import by_columns
from pagefork.page import Box, Region
from pagefork.reading.ink import CORNERS_A_CHARACTER, MIN_LOOSE_CORNERS, Ink
from pagefork.reading.paragraphs import paragraphs, ruled_tables, shortfalls, text_width
from pagefork.serving.decoding.repairs.close_lines import joined_at_broken_lines, with_lines_parted
from pagefork.serving.decoding.repairs.repair import Repair
from pagefork.serving.decoding.trunk import MAX_BLOCKS
from pagefork.serving.handover import DecodedBlock

_NOT_PROSE = ("graphic", "tabular", "formula", "code")
_MAX_UNFIT = 0.3
_MAX_SHORTFALL = 0.15  # A block whose text lacks a larger share of what its lines would hold is read again.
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
        lines, tables = await asyncio.to_thread(lambda: (self._print.lines, ruled_tables(self._ink)))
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

    async def read_the_rest(self, blocks: Sequence[DecodedBlock]) -> tuple[list[DecodedBlock], list[DecodedBlock]]:
        """Ink within a box counts as read only if the box's text accounts for it. No line is kept from two readings."""
        doubted, unread = await asyncio.to_thread(self._to_read, blocks)
        found = await self._read_all(unread, [block for block in blocks if block not in doubted])
        replaced = []
        for old, new in self._rivals(doubted, found):
            # A graphic has no text to compare with, so the new text must account for its ink.
            least = sum(
                text_width(_said_once(block)) or self._ink.count_corners(block.region.bbox) / CORNERS_A_CHARACTER
                for block in old
            )
            if text_width(_said_once(*new)) > (1 + _MAX_SHORTFALL / 2) * least:
                replaced += old
            else:
                found = [block for block in found if block not in new]
        self.helped += len(found)
        return replaced, found

    @cached_property
    def _print(self) -> Ink:
        """The ink in which lines and paragraphs are found."""
        return with_lines_parted(self._ink)

    def _to_read(self, blocks: Sequence[DecodedBlock]) -> tuple[list[DecodedBlock], list[Region]]:
        """The blocks that a new reading may replace, and the boxes to read.

        The box around what is left of a paragraph may take in a block that has a part of it. It is then read whole.
        """
        doubted = self._doubted(blocks)
        while True:
            sound = [block for block in blocks if block not in doubted]
            unread = self._unread([block.region.bbox for block in sound])
            overlapped = [
                block
                for block in filter(_is_read_prose, sound)
                if any(self._share_print(block.region.bbox, region.bbox) for region in unread)
            ]
            if not overlapped:
                return doubted, unread
            doubted += overlapped

    def _share_print(self, a: Box, b: Box) -> bool:
        """Whether a word or more of some line lies in both boxes."""
        parts = ((line, line & a & b) for line in self._print.lines) if (a & b).area else ()
        return any(part.height > 0.5 * line.height and part.width > 2 * line.height for line, part in parts)

    def _rivals(
        self, doubted: Sequence[DecodedBlock], found: Sequence[DecodedBlock]
    ) -> list[tuple[list[DecodedBlock], list[DecodedBlock]]]:
        """The old and the new readings of each stretch of print that has been read twice."""
        groups: list[tuple[list[DecodedBlock], list[DecodedBlock]]] = []
        for block in doubted:
            box, old = block.region.bbox, [block]
            new = [own for own in found if own.region.bbox.cover(box) > 0.5 or self._share_print(own.region.bbox, box)]
            for other in [group for group in groups if any(own in new for own in group[1])]:
                groups.remove(other)
                old, new = old + other[0], new + [own for own in other[1] if own not in new]
            groups.append((old, new))
        return groups

    def _doubted(self, blocks: Sequence[DecodedBlock]) -> list[DecodedBlock]:
        """The blocks that have too little text for their printed lines, and graphics that are nothing but prose."""
        read = list(filter(_is_read_prose, blocks))
        lacking = shortfalls(self._print, [(block.region.bbox, _said_once(block)) for block in read])
        doubted = [block for block, shortfall in zip(read, lacking, strict=True) if shortfall > _MAX_SHORTFALL]
        return doubted + [
            each for each in blocks if each.region.category == "graphic" and self._is_print(each.region.bbox)
        ]

    def _is_print(self, box: Box) -> bool:
        """Whether long lines that are not the text layer's fill much of the box."""
        lines = (line for line in self._print.lines if line.width > 0.5 * box.width and line.width > 10 * line.height)
        return self._ink.is_much_loose(box) and sum((line & box).area for line in lines) > 0.35 * box.area

    async def _read_all(self, regions: Sequence[Region], blocks: Sequence[DecodedBlock]) -> list[DecodedBlock]:
        found: list[DecodedBlock] = []
        for start in range(0, len(regions), _AT_ONCE):
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(self._read(region)) for region in regions[start : start + _AT_ONCE]]
            found += [task.result() for task in tasks]
            if self._runaways > _MAX_RUNAWAYS:
                break  # The model cannot read this print, and a branch that runs away is the slowest kind.
        # A branch on a part of a paragraph may write the whole of it, or write another block's text.
        kept, texts = set[int](), [block.region.content or "" for block in blocks]
        for index in sorted(range(len(found)), key=lambda index: -len(found[index].region.content or "")):
            text = found[index].region.content or ""
            if text and (len(text) < _SHORT or not any(text in other for other in texts)):
                kept.add(index)
                texts.append(text)
        self.tried += len(found)
        return [self._with_category(found[index]) for index in sorted(kept)]

    def _with_category(self, block: DecodedBlock) -> DecodedBlock:
        """Ink does not show what is a heading, but the trunk may have said so of the same box."""
        region = block.region
        if same := next((old for old in self._dropped if old.bbox.iou(region.bbox) > 0.5), None):
            region = replace(region, category=same.category, level=same.level)
        return block._replace(region=region, is_from_ink=True)

    def _unread(self, boxes: list[Box]) -> list[Region]:
        if not any((loose := self._ink.without(boxes)).patches()) and loose.count_loose() < 3 * MIN_LOOSE_CORNERS:
            return []
        tables = [table for table in ruled_tables(self._ink) if sum(table.cover(box) for box in boxes) < 0.2]
        texts = paragraphs(self._print, boxes + tables)
        texts = texts if self._print is self._ink else joined_at_broken_lines(texts, self._print.lines)
        texts = [box for box in texts if self._ink.count_corners(box) >= _MIN_CORNERS]
        # Where a box cuts a line along its length, what is left of the line is no paragraph.
        texts = [
            box
            for box in texts
            if not any(box.cover(line) > 0.8 and box.height < 0.7 * line.height for line in self._print.lines)
        ]
        regions = [*(Region(0, "tabular", box) for box in tables), *(Region(0, "text", box) for box in texts)]
        return by_columns(regions[: max(MAX_BLOCKS - len(boxes), 0)])

    async def _read(self, region: Region) -> DecodedBlock:
        """A paragraph whose reading is too short for its lines is read again, a line to a branch."""
        block = await self._branch(region)
        own = [line for line in self._print.lines if line.cover(region.bbox) > 0.8]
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
        whole = [task.result() for task in tasks if task.result().is_whole]
        text = reduce(_appended, filter(None, dict.fromkeys(line.region.content for line in whole)), "")
        logprobs = [logprob for line in whole for logprob in line.logprobs]
        return max(block, DecodedBlock(replace(block.region, content=text), logprobs=logprobs), key=_length)

    async def _branch(self, region: Region) -> DecodedBlock:
        fork, trunk = self._markup.fork_after(self._markup.grammar.trunk_opening, region)
        block = await self._writer.write(fork._replace(region=region), trunk[: fork.visible])
        self._runaways += not block.is_whole
        return block


def _is_read_prose(block: DecodedBlock) -> bool:
    return block.is_read and bool(block.region.content) and block.region.category not in _NOT_PROSE


def _length(block: DecodedBlock) -> int:
    return text_width(block.region.content or "")


def _said_once(*blocks: DecodedBlock) -> str:
    """Their text without repeated sentences, with which a model may fill a box that it reads only a part of."""
    sentences = [each for block in blocks for each in re.split(r"(?<=\.) |(?<=。)", block.region.content or "")]
    short = [each for each in sentences if len(each) < _SHORT]  # Dot leaders and initials do recur.
    return " ".join([*short, *(set(sentences) - set(short))])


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
