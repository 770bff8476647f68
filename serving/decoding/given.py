"""Reads blocks whose boxes the layout model gave. They are forced as the trunk, so only branches are decoded."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from PIL import Image

from pagefork.model.markups.grammar import Fork
from pagefork.model.markups.markup import Markup
from pagefork.model.tree import Tokens
from pagefork.page import Box, Region
from pagefork.serving.decoding.branch import BranchWriter
from pagefork.serving.handover import DecodedBlock, Hint

_MARGIN_PX = 3


async def read_given(
    markup: Markup, writer: BranchWriter, layout: Sequence[Hint], on_region: Callable[[Region], object]
) -> list[DecodedBlock]:
    """The blocks that are not known."""

    async def branch(fork: Fork, trunk: Tokens) -> DecodedBlock:
        block = await writer.write(fork, trunk[: fork.visible])
        on_region(block.region)
        return block

    trunk, tasks = markup.grammar.trunk_opening, []
    async with asyncio.TaskGroup() as group:
        for region, is_known in layout:
            fork, trunk = markup.fork_after(trunk, region)
            fork = fork._replace(region=replace(region, content=None))
            if not is_known:
                opening = fork.opening if markup.forking.has_branches else ()
                tasks.append(group.create_task(branch(fork._replace(opening=opening), trunk)))
            if not markup.forking.has_branches:  # Such a model has learned to see each block's content after its box.
                trunk += markup.grammar.inline_tokens(region if is_known else (await tasks[-1]).region)
    return [task.result() for task in tasks]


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
