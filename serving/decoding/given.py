"""Reads blocks whose boxes the layout model gave. They are forced as the trunk, so only branches are decoded.

A model that was taught crops reads them from a sheet. Any that fails its check is read again from a sheet of its own,
where it has no neighbour to stray to. One that fails there too is read from the page.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace

from PIL import Image

from pagefork.events import OnRegion, RepairCount
from pagefork.model.codec import Codec, View
from pagefork.model.markups.forking import BLIND
from pagefork.model.markups.grammar import Fork
from pagefork.model.sheets import cropped
from pagefork.model.tree import Tokens
from pagefork.page import Box
from pagefork.reading.ink import Ink
from pagefork.serving.decoding.branch import BranchWriter
from pagefork.serving.decoding.checks import MAX_MISREAD, best_of, misread
from pagefork.serving.decoding.model_text import tidied
from pagefork.serving.engines.interface import OpenPage
from pagefork.serving.handover import DecodedBlock, Hint

MISREAD_CROP = "misread-crop"  # The name under which second readings are counted among the repairs.
_MARGIN_PX = 3

Open = Callable[[View], AbstractAsyncContextManager[OpenPage]]
Readings = dict[int, DecodedBlock]  # By the ids of their hints.


class GivenReader:
    """One instance serves one page."""

    def __init__(self, codec: Codec, open_view: Open, image: Image.Image, ink: Ink, on_region: OnRegion) -> None:
        self._codec, self._open, self._image, self._ink, self._on_region = codec, open_view, image, ink, on_region
        self.repairs: list[RepairCount] = []

    async def read(self, layout: Sequence[Hint]) -> list[DecodedBlock]:
        """The blocks that are not known. A hint's id is its index."""
        asked = [hint for hint in layout if not hint.is_known]
        first = await self._from_sheet(asked) if self._codec.card.reads_crops else {}
        sound = {n for n, block in first.items() if misread(block, layout[n], first.values()) <= MAX_MISREAD}
        again, alone = [n for n in first if n not in sound and not layout[n].is_inline], Readings()
        for number in again if len(first) > 1 else ():
            alone |= await self._from_sheet([layout[number]])
        sound |= {n for n, block in alone.items() if misread(block, layout[n]) <= MAX_MISREAD}
        blocks = [hint for hint in layout if not hint.is_inline]
        left = [hint._replace(is_known=True) if hint.region.id in sound else hint for hint in blocks]
        last = await self._from_page(left) if not all(hint.is_known for hint in left) else {}
        chosen = {n: best_of([each[n] for each in (last, alone, first) if n in each], layout[n]) for n in first}
        if again:
            helped = sum(chosen[n].region.content != first[n].region.content for n in again)
            self.repairs.append(RepairCount(MISREAD_CROP, len(again), helped))
        return [block for _, block in sorted((last | chosen).items())]

    async def _from_sheet(self, asked: Sequence[Hint]) -> Readings:
        """There are no readings if the crops fit on no sheet, even without the inline formulas."""
        sheet = cropped(self._image.size, [hint.region.bbox for hint in asked], self._codec.grid)
        if not sheet:
            fewer = [hint for hint in asked if not hint.is_inline]
            return await self._from_sheet(fewer) if len(fewer) < len(asked) else {}
        hints = {hint.region.id: hint for hint in asked}

        def on_page(block: DecodedBlock) -> DecodedBlock:
            return block._replace(region=replace(block.region, bbox=hints[block.region.id].region.bbox))

        def announce(block: DecodedBlock) -> None:
            if not (hint := hints[block.region.id]).is_inline and misread(block, hint) <= MAX_MISREAD:
                self._on_region(on_page(block).region)

        frame = await asyncio.to_thread(sheet.draw, self._image, [hint.hidden for hint in asked])
        moved = [hint._replace(region=replace(hint.region, bbox=sheet.to_sheet(hint.region.bbox))) for hint in asked]
        found = await self._branches(sheet.shown(frame), await asyncio.to_thread(Ink, frame), moved, announce)
        return {number: on_page(block) for number, block in found.items()}

    async def _from_page(self, layout: Sequence[Hint]) -> Readings:
        codec, image = self._codec, self._image
        # Any other model has learned to see the whole page, as it was in training.
        if codec.is_published or (codec.card.reads_crops and codec.markup.forking is BLIND):
            image = await asyncio.to_thread(white_around, image, [h.region.bbox for h in layout if not h.is_known])
        return await self._branches(image, self._ink, layout, lambda block: self._on_region(block.region))

    async def _branches(
        self, view: View, ink: Ink, layout: Sequence[Hint], on_block: Callable[[DecodedBlock], object]
    ) -> Readings:
        markup, hints = self._codec.markup, {hint.region.id: hint for hint in layout}

        async def branch(fork: Fork, trunk: Tokens) -> DecodedBlock:
            block = await writer.write(fork, trunk[: fork.visible])
            on_block(block._replace(region=tidied(block.region)))
            return block

        trunk, tasks = markup.grammar.trunk_opening, []
        async with self._open(view) as streams, asyncio.TaskGroup() as group:
            writer = BranchWriter(markup.grammar, streams, ink, lambda own: hints[own.id])
            for region, is_known, *_ in layout:
                fork, trunk = markup.fork_after(trunk, region)
                fork = fork._replace(region=replace(region, content=None))
                if not is_known:
                    opening = fork.opening if markup.forking.has_branches else ()
                    tasks.append(group.create_task(branch(fork._replace(opening=opening), trunk)))
                if not markup.forking.has_branches:  # Such a model has learned to see each content after its box.
                    trunk += markup.grammar.inline_tokens(region if is_known else (await tasks[-1]).region)
        blocks = (task.result() for task in tasks)
        return {block.region.id: block._replace(region=tidied(block.region)) for block in blocks}


def white_around(image: Image.Image, boxes: Sequence[Box]) -> Image.Image:
    """The page with only what is in the boxes. The tower encodes a tile that is all white once, for all pages."""
    kept = Image.new("RGB", image.size, "white")
    for box in boxes:
        x0, y0, x1, y1 = map(round, box.scaled(*image.size))
        x0, y0 = max(x0 - _MARGIN_PX, 0), max(y0 - _MARGIN_PX, 0)
        kept.paste(
            image.crop((x0, y0, min(x1 + _MARGIN_PX, image.width), min(y1 + _MARGIN_PX, image.height))), (x0, y0)
        )
    return kept
