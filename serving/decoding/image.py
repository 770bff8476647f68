"""Decodes images for one page: the page itself, the strips of a long one, and any second look at a part of it."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import aclosing, asynccontextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Self

from PIL import Image

from pagefork.api.options import Options
from pagefork.events import OnRegion, RepairCount, Usage
from pagefork.model.codec import Codec, View
from pagefork.model.sheets import squeezed
from pagefork.page import WHOLE_PAGE, Box, Region
from pagefork.reading.ink import Ink
from pagefork.reading.strips import Strip, strips
from pagefork.serving.decoding.given import GivenReader
from pagefork.serving.decoding.model_text import tidied
from pagefork.serving.decoding.scheduler import DecodedPage, Scheduler, in_order
from pagefork.serving.engines.interface import Choice, Engine, OpenPage, Request
from pagefork.serving.handover import DecodedBlock, Hint, KnownWords


class ImageDecoder:
    """It numbers the blocks of all its images together, and adds up their tokens and their repairs."""

    def __init__(self, engine: Engine, room: asyncio.Semaphore, options: Options) -> None:
        self._engine, self._room, self.options = engine, room, options
        self._ids, self._tokens = count(), Counter[str]()
        self.repairs: list[RepairCount] = []
        self._known: KnownWords | None = None

    def knowing(self, known: KnownWords) -> Self:
        """A decoder for the upright page, which asks the model only for what the text layer lacks."""
        other = copy(self)
        other._known = known
        return other

    def without(self, *repairs: str) -> Self:
        """A decoder without these repairs, which shares this one's counts."""
        other = copy(self)
        other.options = replace(self.options, disabled_repairs=(*self.options.disabled_repairs, *repairs))
        return other

    @property
    def usage(self) -> Usage:
        return Usage(**self._tokens)

    async def decode(self, image: Image.Image, ink: Ink, on_region: OnRegion = lambda _: None) -> DecodedPage:
        """The strips of a long image decode at once, each as a page of its own."""
        parts = strips(image)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._strip(strip, None if parts[1:] else ink, on_region)) for strip in parts]
        results = [task.result() for task in tasks]
        problems = dict.fromkeys(problem for result in results for problem in result.problems)
        return DecodedPage(in_order([block for result in results for block in result.blocks]), list(problems))

    async def read_given(
        self, image: Image.Image, ink: Ink, layout: Sequence[Hint], on_region: OnRegion
    ) -> list[DecodedBlock]:
        reader = GivenReader(self._engine.codec, self._open, image, ink, on_region)
        blocks = await reader.read(layout)
        self.repairs += reader.repairs
        return blocks

    @asynccontextmanager
    async def _open(self, view: View) -> AsyncIterator[OpenPage]:
        async with self._room, self._engine.open(view) as streams:
            yield _CountedPage(streams, self._tokens)

    async def _strip(self, strip: Strip, ink: Ink | None, on_region: OnRegion) -> DecodedPage:
        ink = ink or await asyncio.to_thread(Ink, strip.image)
        if ink.is_blank(WHOLE_PAGE):
            return DecodedPage()
        codec, hints = self._engine.codec, None
        view, ink, to_page, to_view = await asyncio.to_thread(_shown, strip, ink, codec)

        def on_page(region: Region) -> Region:
            return tidied(replace(region, bbox=to_page(region.bbox)))

        if self._known:
            certain = self._known.boxes_N4[self._known.is_certain_N]  # These get a block even if the model gives none.
            ink = ink.without(map(to_view, map(Box._make, certain.tolist())), margin_px=4)
            hints = partial(_hint, self._known, to_page)
        async with self._open(view) as streams:
            scheduler = Scheduler(
                codec.markup,
                codec.repairs,
                streams,
                ink,
                self.options,
                lambda region: on_region(on_page(region)),
                self._ids,
                hints,
            )
            decoded = await scheduler.decode()
        self.repairs += decoded.repairs
        return decoded._replace(blocks=[block._replace(region=on_page(block.region)) for block in decoded.blocks])


_Map = Callable[[Box], Box]


def _shown(strip: Strip, ink: Ink, codec: Codec) -> tuple[View, Ink, _Map, _Map]:
    """What the model sees of the strip, the ink of that, and the maps of its boxes to the page and from the page."""
    sheet = squeezed(strip.image.size, ink, codec.grid) if "squeezed" in codec.card.sheets else None
    if not sheet:
        return strip.image, ink, strip.on_page, strip.on_strip
    frame = sheet.draw(strip.image)
    return (
        sheet.shown(frame),
        Ink(frame),
        lambda box: strip.on_page(sheet.to_page(box)),
        lambda box: sheet.to_sheet(strip.on_strip(box)),
    )


def _hint(known: KnownWords, to_page: _Map, region: Region) -> Hint:
    hint = known.hint(replace(region, bbox=to_page(region.bbox)))
    return Hint(replace(hint.region, bbox=region.bbox), hint.is_known)


class _CountedPage:
    """An open page that adds what the model reads and writes to `tokens`."""

    def __init__(self, page: OpenPage, tokens: Counter[str]) -> None:
        self._page, self._tokens = page, tokens
        self.room, self.prompt_tokens = page.room, page.prompt_tokens
        tokens["prompt_tokens"] += page.prompt_tokens

    async def generate(self, request: Request) -> AsyncGenerator[Choice, None]:
        async with aclosing(self._page.generate(request)) as stream:
            async for choice in stream:
                self._tokens["completion_tokens"] += 1
                yield choice
