"""One drawn page in, its regions out: what a process that holds the model does."""

import asyncio
import io
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from logging import getLogger
from pathlib import Path

import torch
from PIL import Image
from transformers.utils.logging import disable_progress_bar

from pagefork.events import Event, PageDone, RegionDone
from pagefork.model.card import Detectors
from pagefork.options import Options
from pagefork.page import Box, Region
from pagefork.serving.checks import check_page
from pagefork.serving.decoding.ink import Ink
from pagefork.serving.decoding.scheduler import decode_page
from pagefork.serving.engines.detector import DetectorEngine
from pagefork.serving.engines.interface import Engine, choose_engine
from pagefork.serving.reader import Drawn


def load_engine(name: str | None, folder: Path) -> Engine | DetectorEngine:
    """A detector has only its own engine."""
    disable_progress_bar()
    if designs := Detectors.load(folder):
        return DetectorEngine(folder, designs)
    if choose_engine(name, has_gpu=torch.cuda.is_available()) == "vllm":
        from pagefork.serving.engines.vllm import VllmEngine

        return VllmEngine(folder)
    from pagefork.serving.engines.local import LocalEngine

    return LocalEngine.load(folder)


class PageParser:
    def __init__(self, engine: Engine | DetectorEngine) -> None:
        self.engine = engine
        self._room = asyncio.Semaphore(engine.pages_at_once)

    async def parse(self, drawn: Drawn, options: Options) -> AsyncGenerator[Event, None]:
        """Its regions as they finish, and then the page. It raises only when the engine is dead."""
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
        await self.engine.check_health()  # a dead engine is not this page's fault
        getLogger(__name__).error("page %s failed", drawn.page.name, exc_info=error)
        cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
        yield PageDone(replace(drawn.page, problems=(f"the engine failed on this page: {cause!r}",)), failed=True)

    async def _parse(self, drawn: Drawn, options: Options, on_region: Callable[[Region], None]) -> PageDone:
        image = Image.open(io.BytesIO(drawn.png))
        ink = await asyncio.to_thread(Ink, image)
        if ink.is_blank(Box(0, 0, 1, 1)):
            return PageDone(drawn.page)
        if isinstance(self.engine, DetectorEngine):
            page = await self.engine.parse(drawn.page, image, ink, drawn.words, options)
            for block in page.blocks:
                on_region(block)
        else:
            async with self._room, self.engine.open(image) as streams:
                decoded = await decode_page(self.engine.codec.markup, streams, ink, options, on_region)
            page = await asyncio.to_thread(check_page, drawn.page, decoded, ink, drawn.words)
        graphics = [region for region in page.regions if region.category == "graphic" and options.figures]
        return PageDone(page, {region.id: await asyncio.to_thread(_crop, image, region.bbox) for region in graphics})


def _crop(image: Image.Image, box: Box) -> bytes:
    width, height = image.size
    left, top = min(int(box.x0 * width), width - 1), min(int(box.y0 * height), height - 1)
    crop = image.crop((left, top, min(int(box.x1 * width) + 1, width), min(int(box.y1 * height) + 1, height)))
    crop.save(png := io.BytesIO(), "PNG")
    return png.getvalue()
