"""The branch scheduler: decodes a page's trunk, and starts each block's branch as soon as its box is complete."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from pagefork.api.options import Options
from pagefork.events import RepairCount
from pagefork.hierarchy.placing import place_of
from pagefork.model.markups.grammar import Fork
from pagefork.model.markups.markup import Markup
from pagefork.model.tree import Tokens
from pagefork.page import Box, Region
from pagefork.reading.ink import Ink
from pagefork.serving.decoding.branch import BranchWriter, Hints
from pagefork.serving.decoding.repairs import REPAIRS
from pagefork.serving.decoding.repairs.repair import BlockContext, Gap, Repair
from pagefork.serving.decoding.sequence import write_sequence
from pagefork.serving.decoding.trunk import MAX_BLOCKS, Layout, write_trunk
from pagefork.serving.engines.interface import OpenPage
from pagefork.serving.handover import DecodedBlock

_LONG = 80  # A page does not print a text of this many characters twice.
_MAX_EMPTY_GAPS = 2  # After this many gaps in which the model found no block, the page is left as it is.


class DecodedPage(NamedTuple):
    blocks: Sequence[DecodedBlock] = ()  # In reading order.
    problems: Sequence[str] = ()  # Those of the layout. Each block carries its own.
    repairs: Sequence[RepairCount] = ()


def in_order(blocks: Sequence[DecodedBlock]) -> list[DecodedBlock]:
    """Sets each block's reading order to its place in the list."""
    return [block._replace(region=replace(block.region, order=order)) for order, block in enumerate(blocks)]


class Scheduler:
    """Decodes one page."""

    def __init__(
        self,
        markup: Markup,
        repairs: Sequence[str],
        streams: OpenPage,
        ink: Ink,
        options: Options,
        on_region: Callable[[Region], object],
        ids: Iterator[int] | None = None,
        hints: Hints | None = None,
    ) -> None:
        """`on_region` gets each block as it ends. A long page's strips share one `ids`, which numbers the blocks."""
        self._markup, self._streams, self._ink, self._options = markup, streams, ink, options
        self._on_region, self._ids = on_region, ids or count()
        self._writer = BranchWriter(markup.grammar, streams, ink, hints)
        enabled = [name for name in repairs if name not in options.disabled_repairs]
        self._repairs = {name: REPAIRS[name](markup, ink, self._writer, options) for name in enabled}

    async def decode(self) -> DecodedPage:
        forking = self._markup.forking
        if forking.has_sequence and (self._options.sequential or not forking.has_branches):
            page = await self._decode_sequence()
        else:
            page = await self._decode_tree()
        counts = [RepairCount(name, each.tried, each.helped) for name, each in self._repairs.items() if each.tried]
        return page._replace(repairs=counts)

    async def _decode_sequence(self) -> DecodedPage:
        blocks, problems = [], list[str]()
        async for block in write_sequence(self._markup, self._writer, self._streams, self._ink, problems):
            blocks.append(self._as_wanted(block._replace(region=replace(block.region, id=next(self._ids)))))
            self._on_region(blocks[-1].region)
        return DecodedPage(blocks, problems)

    async def _decode_tree(self) -> DecodedPage:
        layout = Layout()
        blocks = await self._grow(self._markup.grammar.trunk_opening, layout)
        if self._options.wants("text"):
            sound = await self._sound_blocks(blocks, layout)
            if len(sound) == len(blocks):  # A model whose boxes were wrong would do no better in another trunk.
                await self._fill_gaps(sound)
            blocks = sound
            await self._read_the_rest(blocks)
        return DecodedPage(in_order(blocks), [layout.problem] if layout.problem else [])

    async def _sound_blocks(self, blocks: list[DecodedBlock], layout: Layout) -> list[DecodedBlock]:
        """The blocks to keep, which are all of them unless the trunk looped."""
        # Boxes that are new each time hide a loop, but their branches then write the same paragraphs again.
        texts = [text for block in blocks if len(text := block.region.content or "") > _LONG]
        has_looped = layout.problem or len(set(texts)) < len(texts)
        for repair in self._repairs.values() if has_looped else ():
            blocks = await repair.sound_blocks(blocks)
        return blocks

    async def _read_the_rest(self, blocks: list[DecodedBlock]) -> None:
        for repair in self._repairs.values():
            replaced, found = await repair.read_the_rest(blocks)
            blocks[:] = [block for block in blocks if block not in replaced]
            for block in found:
                region = replace(block.region, id=(number := next(self._ids)), order=number)
                place = place_of(region.bbox, [(each.region.category, each.region.bbox) for each in blocks])
                blocks.insert(place, block._replace(region=region))
                self._on_region(region)

    async def _fill_gaps(self, blocks: list[DecodedBlock]) -> None:
        """Grows another trunk at each gap that a repair finds, and inserts its blocks."""
        tried, empty_gaps = set[Box](), 0
        while empty_gaps < _MAX_EMPTY_GAPS and len(blocks) < MAX_BLOCKS:
            regions = [block.region for block in blocks]
            found = self._find_gap(regions, tried)
            if not found:
                return
            repair, gap = found
            tried.add(gap.key)
            new_blocks = await self._grow(gap.start, layout := Layout(regions))
            new_blocks = await self._sound_blocks(new_blocks, layout)
            blocks[gap.place : gap.place] = new_blocks
            repair.tried += 1
            if new_blocks:
                repair.helped += 1
            else:
                empty_gaps += 1

    def _find_gap(self, regions: Sequence[Region], tried: set[Box]) -> tuple[Repair, Gap] | None:
        for repair in self._repairs.values():
            if gap := repair.find_gap(regions, tried):
                return repair, gap
        return None

    async def _grow(self, start: Tokens, layout: Layout) -> list[DecodedBlock]:
        """Decodes a trunk that begins with `start`, and its branches."""
        tasks: list[asyncio.Task[DecodedBlock]] = []
        async with asyncio.TaskGroup() as group:
            forks = write_trunk(self._markup, self._streams, start, layout, self._force_after)
            async for fork, trunk, logprobs in forks:
                if self._ink.is_blank(fork.region.bbox):
                    continue
                number = next(self._ids)
                fork = fork._replace(region=replace(fork.region, id=number, order=number))
                context = BlockContext(fork, trunk, tasks[-1] if tasks else None)
                tasks.append(group.create_task(self._branch(context, logprobs)))
                if self._options.sequential:
                    await tasks[-1]
        return [task.result() for task in tasks]

    async def _branch(self, context: BlockContext, box_logprobs: Sequence[float]) -> DecodedBlock:
        fork = context.fork
        if fork.opening and self._options.wants(fork.region.category):
            block = await self._writer.write(fork, context.trunk[: fork.visible])
        else:
            block = DecodedBlock(fork.region)
        # A slow block before this one would hold its review back, and so it is announced as its branch left it.
        is_held = any(repair.waits_for_previous for repair in self._repairs.values())
        is_held &= context.previous is not None and not context.previous.done()
        if is_held:
            self._on_region(self._as_wanted(block).region)
        for repair in self._repairs.values():
            block = await repair.review(block, context)
        if block.region.category == fork.region.category:  # Otherwise a repair has overruled the trunk.
            block = block._replace(box_logprobs=box_logprobs)
        block = self._as_wanted(block)
        if not is_held:
            self._on_region(block.region)
        return block

    def _force_after(self, fork: Fork) -> Tokens:
        return tuple(token for repair in self._repairs.values() for token in repair.force_after(fork))

    def _as_wanted(self, block: DecodedBlock) -> DecodedBlock:
        """The block with its final category, and with content only if that category's is wanted."""
        region = block.region
        for repair in self._repairs.values():
            region = repair.relabel(region)
        if self._options.wants(region.category):
            return block._replace(region=region)
        return DecodedBlock(replace(region, content=None), box_logprobs=block.box_logprobs)
