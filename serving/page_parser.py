"""Parses one rendered page. This is the work of a process that holds the model."""

import asyncio
import io
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from itertools import count
from logging import getLogger
from pathlib import Path

import torch
from PIL import Image
from transformers.utils.logging import disable_progress_bar

from pagefork.api.options import Options
from pagefork.events import Event, PageDone, RegionDone, RepairCount, Usage
from pagefork.model.card import Detectors
from pagefork.model.driver import require_usable_driver
from pagefork.page import Box, Region
from pagefork.reading.ink import Ink
from pagefork.reading.strips import Strip, strips
from pagefork.serving.checks import check_page
from pagefork.serving.decoding.scheduler import DecodedPage, Scheduler, in_order
from pagefork.serving.engines.detector import DetectorEngine
from pagefork.serving.engines.interface import Engine, OpenPage, Request, choose_engine
from pagefork.serving.reader import RenderedPage


def load_engine(name: str | None, folder: Path) -> Engine | DetectorEngine:
    """Loads the model into the named engine. A detector always runs in `DetectorEngine`."""
    disable_progress_bar()
    require_usable_driver()
    if specs := Detectors.load(folder):
        return DetectorEngine(folder, specs)
    if choose_engine(name, has_gpu=torch.cuda.is_available()) == "vllm":
        from pagefork.serving.engines.vllm import VllmEngine

        return VllmEngine(folder)
    from pagefork.serving.engines.local import LocalEngine

    return LocalEngine.load(folder)


class PageParser:
    def __init__(self, engine: Engine | DetectorEngine) -> None:
        self.engine = engine
        self._room = asyncio.Semaphore(engine.pages_at_once)

    async def parse(self, drawn: RenderedPage, options: Options) -> AsyncGenerator[Event, None]:
        """Yields the page's regions as they finish, and then the page. It raises only if the engine is dead."""
        regions: asyncio.Queue[Region | None] = asyncio.Queue()
        task = asyncio.create_task(self._parse(drawn, options, regions.put_nowait))
        task.add_done_callback(lambda _: regions.put_nowait(None))
        try:
            while region := await regions.get():
                yield RegionDone(drawn.page.page_index, region)
        finally:
            task.cancel()
        if not (error := task.exception()):
            yield task.result()
            return
        await self.engine.check_health()  # This raises if the engine is dead, which is not this page's fault.
        getLogger(__name__).error("page %s failed", drawn.page.name, exc_info=error)
        cause = error
        while isinstance(cause, ExceptionGroup):
            cause = cause.exceptions[0]
        yield PageDone(replace(drawn.page, problems=(f"the engine failed on this page: {cause!r}",)), failed=True)

    async def _parse(self, drawn: RenderedPage, options: Options, on_region: Callable[[Region], None]) -> PageDone:
        image = Image.open(io.BytesIO(drawn.png))
        ink = await asyncio.to_thread(Ink, image)
        if ink.is_blank(Box(0, 0, 1, 1)):
            return PageDone(drawn.page)
        repairs: Sequence[RepairCount] = ()
        if isinstance(self.engine, DetectorEngine):
            page, usage = await self.engine.parse(drawn.page, image, ink, drawn.words, options), Usage()
            for block in page.blocks:
                on_region(block)
        else:
            decoded, usage = await self._decode(self.engine, image, ink, options, on_region)
            page = await asyncio.to_thread(check_page, drawn.page, decoded, ink, drawn.words)
            repairs = decoded.repairs
        graphics = [region for region in page.regions if region.category == "graphic" and options.figures]
        figures = {region.id: await asyncio.to_thread(_crop, image, region.bbox) for region in graphics}
        return PageDone(page, figures, usage=usage, repairs=tuple(repairs))

    async def _decode(
        self, engine: Engine, image: Image.Image, ink: Ink, options: Options, on_region: Callable[[Region], None]
    ) -> tuple[DecodedPage, Usage]:
        """The strips of a long page decode at once, each as a page of its own."""
        parts, ids, tokens = await asyncio.to_thread(strips, image), count(), Counter[str]()

        async def decode(strip: Strip) -> DecodedPage:
            own_ink = ink if len(parts) == 1 else await asyncio.to_thread(Ink, strip.image)
            if own_ink.is_blank(Box(0, 0, 1, 1)):
                return DecodedPage()

            def on_page(region: Region) -> Region:
                return replace(region, bbox=strip.on_page(region.bbox))

            async with self._room, engine.open(strip.image) as streams:
                decoded = await Scheduler(
                    engine.codec.markup,
                    engine.codec.repairs,
                    _CountedPage(streams, tokens),
                    own_ink,
                    options,
                    on_region=lambda region: on_region(on_page(region)),
                    ids=ids,
                ).decode()
            return decoded._replace(blocks=[block._replace(region=on_page(block.region)) for block in decoded.blocks])

        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(decode(strip)) for strip in parts]
        results = [task.result() for task in tasks]
        blocks = in_order([block for result in results for block in result.blocks])
        problems = dict.fromkeys(problem for result in results for problem in result.problems)
        repairs = [repair for result in results for repair in result.repairs]
        return DecodedPage(blocks, list(problems), repairs), Usage(**tokens)


class _CountedPage:
    """An open page that adds what the model reads and writes to `tokens`."""

    def __init__(self, page: OpenPage, tokens: Counter[str]) -> None:
        self._page, self._tokens = page, tokens
        self.room, self.prompt_tokens = page.room, page.prompt_tokens
        tokens["prompt_tokens"] += page.prompt_tokens

    async def generate(self, request: Request) -> AsyncGenerator[int, None]:
        async with aclosing(self._page.generate(request)) as stream:
            async for token in stream:
                self._tokens["completion_tokens"] += 1
                yield token


def _crop(image: Image.Image, box: Box) -> bytes:
    width, height = image.size
    left, top = min(int(box.x0 * width), width - 1), min(int(box.y0 * height), height - 1)
    crop = image.crop((left, top, min(int(box.x1 * width) + 1, width), min(int(box.y1 * height) + 1, height)))
    crop.save(png := io.BytesIO(), "PNG")
    return png.getvalue()
