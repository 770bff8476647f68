"""The branch scheduler: streams a page's trunk, and starts each block's branch the moment that its box is complete."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from typing import NamedTuple

from PIL import Image, ImageStat

from pagefork.model.markup import Fork, Markup
from pagefork.model.tree import Tokens
from pagefork.page import Box, Page, Region, Timing
from pagefork.serving.engine import Engine, OpenPage, Request

MAX_BLOCKS = 400
_MAX_IDLE_TOKENS = 64  # of a trunk that completes no box
_MAX_REPEATS = 8  # of boxes that the trunk has already written


async def parse_page(engine: Engine, page: Page, image: Image.Image) -> Page:
    """Returns `page` with its regions. A branch that goes wrong is named in `problems`, and the others stand."""
    if _is_blank(image, Box(0, 0, 1, 1)):
        return page
    async with engine.open(image) as streams:
        return await decode_page(engine.codec.markup, streams, page, image)


async def decode_page(markup: Markup, streams: OpenPage, page: Page, image: Image.Image) -> Page:
    decoder = _PageDecoder(markup, streams)
    tasks: list[asyncio.Task[_Branch]] = []
    async with asyncio.TaskGroup() as group:
        async for fork, prefix in decoder.trunk():
            if not _is_blank(image, fork.region.bbox):
                tasks.append(group.create_task(decoder.branch(fork, prefix, tasks[-1] if tasks else None)))
    branches = [task.result() for task in tasks]
    regions = tuple(replace(branch.region, id=order, order=order) for order, branch in enumerate(branches))
    cut = [f"block {order} reached its limit of tokens" for order, branch in enumerate(branches) if not branch.is_whole]
    empty = [] if regions else ["the page has ink, and the model found no block"]
    return replace(page, regions=regions, problems=(*page.problems, *decoder.problems, *cut, *empty))


class _Branch(NamedTuple):
    region: Region
    path: Tokens = ()  # all that follows the prompt, up to its stop token
    is_whole: bool = True


class _PageDecoder:
    def __init__(self, markup: Markup, streams: OpenPage) -> None:
        self._markup, self._streams = markup, streams
        self._began = time.monotonic()
        self.problems: list[str] = []

    async def trunk(self) -> AsyncIterator[tuple[Fork, Tokens]]:
        """Each block as it is completed, with the part of the trunk that its branch sees."""
        trunk = list(self._markup.trunk_opening)
        seen: list[Region] = []
        idle = repeats = 0
        while (room := self._streams.room - len(trunk)) > 0:
            request = Request(tuple(trunk), self._markup.trunk_stops, room, urgent=True)
            async with aclosing(self._streams.generate(request)) as stream:
                async for token in stream:
                    if token in request.stops:
                        return
                    trunk.append(token)
                    fork, forced, problem = self._markup.advance(trunk)
                    trunk += forced
                    idle = 0 if fork else idle + 1
                    if fork and any(_same_box(fork.region, region) for region in seen):
                        repeats += 1
                    elif fork:
                        seen.append(fork.region)
                        yield fork, tuple(trunk[: fork.visible])
                    if idle > _MAX_IDLE_TOKENS or repeats > _MAX_REPEATS:
                        problem = "the layout loops"
                    elif len(seen) >= MAX_BLOCKS:
                        problem = f"the layout reached its limit of {MAX_BLOCKS} blocks"
                    if problem:
                        self.problems.append(problem)
                        return
                    if forced:
                        break  # a new stream goes on from here; the engine has all that came before
        self.problems.append("the layout reached its limit of tokens")

    async def branch(self, fork: Fork, prefix: Tokens, before: asyncio.Task[_Branch] | None) -> _Branch:
        if not fork.opening:
            return _Branch(fork.region)
        branch = await self._write(fork, prefix)
        if fork.rejoin and before and (earlier := await before).is_whole and _same_start(earlier.region, branch.region):
            return await self._write(fork, earlier.path + fork.rejoin)
        return branch

    async def _write(self, fork: Fork, prefix: Tokens) -> _Branch:
        path = prefix + fork.opening
        # A box holds only so much, and one branch that loops would hold up its whole page.
        limit = min(512 + int(32_000 * fork.region.bbox.area), self._streams.room - len(path))
        if limit <= fork.min_tokens:
            return _Branch(replace(fork.region, content=""), is_whole=False)
        start_s = time.monotonic() - self._began
        async with aclosing(self._streams.generate(Request(path, fork.stops, limit, fork.min_tokens))) as stream:
            tokens = tuple([token async for token in stream])
        is_whole = tokens[-1] in fork.stops
        timing = Timing(round(start_s, 3), round(time.monotonic() - self._began, 3), len(tokens))
        region = self._markup.read(replace(fork.region, timing=timing), tokens[:-1] if is_whole else tokens)
        return _Branch(region, path + tokens, is_whole)


def _is_blank(image: Image.Image, box: Box) -> bool:
    """Asked what bare paper says, a model makes something up."""
    width, height = image.size
    left, top = min(int(box.x0 * width), width - 1), min(int(box.y0 * height), height - 1)
    crop = image.crop((left, top, min(int(box.x1 * width) + 1, width), min(int(box.y1 * height) + 1, height)))
    return all(high - low < 8 for low, high in ImageStat.Stat(crop).extrema)


def _same_box(a: Region, b: Region) -> bool:
    return a.bbox == b.bbox or a.bbox.iou(b.bbox) > 0.8


def _same_start(a: Region, b: Region) -> bool:
    """Tables and formulas often do begin alike, so they must be the same throughout."""
    length = None if b.category in ("tabular", "formula") else 40
    return bool(a.content and b.content and a.content[:length] == b.content[:length])
