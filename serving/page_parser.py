"""Parses one rendered page. This is the work of a process that holds the model."""

import asyncio
import io
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from logging import getLogger
from pathlib import Path

import torch
from PIL import Image
from transformers.utils.logging import disable_progress_bar

from pagefork.api.options import Options
from pagefork.events import Event, PageDone, RegionDone
from pagefork.model.card import Detectors
from pagefork.model.driver import require_usable_driver
from pagefork.page import Box, Region
from pagefork.reading.ink import Ink
from pagefork.reading.orientation import likely_turns, turned
from pagefork.serving.decoding.image import ImageDecoder
from pagefork.serving.engines.detector import DetectorEngine
from pagefork.serving.engines.interface import Engine, choose_engine
from pagefork.serving.reader import RenderedPage
from pagefork.serving.routes.reading import PageReader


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
        words = drawn.words
        candidates = await asyncio.to_thread(likely_turns, words, ink)
        if isinstance(self.engine, DetectorEngine):
            # A detector has no reading by which to tell an upright scan in Arabic from one that is upside down.
            turns = 0 if candidates == [2, 0] else candidates[0]
            done = await self.engine.parse(drawn.page, image, ink, words, turns, options)
            done = done._replace(page=replace(done.page, route="model"))
            for block in done.page.blocks:
                on_region(block)
        else:
            reader = PageReader(drawn.page, words, image, ink, ImageDecoder(self.engine, self._room, options))
            done = await reader.read(candidates, on_region)
        graphics = [region for region in done.page.regions if region.category == "graphic" and options.figures]
        crops = {region.id: await asyncio.to_thread(_crop, image, region.bbox, done.turns) for region in graphics}
        return done._replace(figures=crops)


def _crop(image: Image.Image, box: Box, turns: int) -> bytes:
    width, height = image.size
    left, top = min(int(box.x0 * width), width - 1), min(int(box.y0 * height), height - 1)
    crop = image.crop((left, top, min(int(box.x1 * width) + 1, width), min(int(box.y1 * height) + 1, height)))
    turned(crop, turns).save(png := io.BytesIO(), "PNG")
    return png.getvalue()
