"""A file in, a document out, on either engine."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec
from logging import getLogger
from pathlib import Path

import torch

from pagefork.document import Document
from pagefork.errors import PageforkError
from pagefork.page import Page
from pagefork.render import PageImage, read_pages
from pagefork.serving.engine import Engine
from pagefork.serving.scheduler import parse_page

_renderer = ThreadPoolExecutor(1, "renderer")


def choose_engine(name: str | None, *, has_gpu: bool | None = None) -> str:
    name = name or ("vllm" if (torch.cuda.is_available() if has_gpu is None else has_gpu) else "local")
    if name == "vllm" and not find_spec("vllm"):
        raise PageforkError("vLLM is not installed: install pagefork's `vllm` extra, or pass --engine local")
    return name


def load_engine(name: str, folder: Path) -> Engine:
    if name == "vllm":
        from pagefork.serving.vllm_engine import VllmEngine

        return VllmEngine(folder)
    from pagefork.serving.local_engine import LocalEngine

    return LocalEngine(folder)


class Parser:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._room = asyncio.Semaphore(engine.pages_at_once)

    async def parse(
        self, data: bytes, file_name: str, pages: str | None = None, on_page: Callable[[], object] = lambda: None
    ) -> Document:
        """A page is drawn only when the engine has room for it, so memory does not grow with the file."""
        loop = asyncio.get_running_loop()
        images = read_pages(data, file_name, pages)
        tasks: list[asyncio.Task[Page]] = []
        try:
            while drawn := await loop.run_in_executor(_renderer, next, images, None):
                await self._room.acquire()
                tasks.append(asyncio.create_task(self._page(drawn)))
                tasks[-1].add_done_callback(lambda _: self._room.release())
                tasks[-1].add_done_callback(lambda _: on_page())
            return Document(tuple(await asyncio.gather(*tasks)))
        finally:
            for task in tasks:
                task.cancel()
            _renderer.submit(images.close)

    async def _page(self, drawn: PageImage) -> Page:
        if drawn.image is None:
            return drawn.page
        try:
            return await parse_page(self.engine, drawn.page, drawn.image)
        except Exception as error:
            await self.engine.check_health()  # a dead engine is not this page's fault
            getLogger(__name__).exception("page %s failed", drawn.page.name)
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            return replace(drawn.page, problems=(f"the engine failed on this page: {cause!r}",))
