"""Reads images as `pagefork parse` does, many at once, and records each one's steps and seconds."""

import asyncio
import hashlib
import time
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from contextlib import closing
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from tqdm import tqdm

from pagefork import Document
from pagefork.api.options import Options
from pagefork.events import PageDone
from pagefork.model.backbone import image_features
from pagefork.serving.batch.images import parser_of
from pagefork.serving.engines.interface import Choice, Request
from pagefork.serving.engines.local import LocalEngine
from pagefork.serving.engines.local.batching import Step
from pagefork.serving.engines.local.page import CachedPage, prefill
from pagefork.serving.reader import Readers

_PAGES_AT_ONCE = 16
_PAGES: ContextVar[set[CachedPage]] = ContextVar("the pages of the image that this task reads")


def read_pages(model: Path, images: Sequence[Path], output: Path, cache: Path, *, sequential: bool) -> None:
    """Parses images, or PDFs of one page without their text layer, into `output`.

    Image features are kept in `cache`, so models that share it need the same tower.
    """
    if waiting := [image for image in images if not (output / f"{image.stem}.json").exists()]:
        output.mkdir(parents=True, exist_ok=True)
        cache.mkdir(exist_ok=True)
        with closing(_MeteredEngine.load(model)) as engine, closing(Readers(1)) as readers:
            engine.prepare(cache)
            asyncio.run(_read(engine, readers, waiting, output, Options(sequential=sequential, no_text_layer=True)))


async def _read(engine: "_MeteredEngine", readers: Readers, images: list[Path], output: Path, options: Options) -> None:
    parser = parser_of(engine, readers)

    async def one(image: Path) -> None:
        _PAGES.set(pages := set[CachedPage]())
        (done,) = [event async for event in parser.parse(image, image.name, options) if isinstance(event, PageDone)]
        if done.failed:
            raise RuntimeError(f"{image}: {done.page.problems}")
        cost = {name: sum(engine.costs[name].pop(page) for page in pages) for name in engine.costs}
        (partial := output / f".{image.stem}").write_text(
            Document((done.page,)).to_json(cost=cost, repairs=done.repairs)
        )
        partial.rename(output / f"{image.stem}.json")
        progress.update()

    with tqdm(desc=output.parent.name, total=len(images), unit="page") as progress:
        await asyncio.gather(*map(one, images))


class _MeteredEngine(LocalEngine):
    """Counts each page's steps and seconds.

    The seconds are the engine thread's CPU time for the page's prompt and for its share of each step. The vision tower
    is not counted.
    """

    def prepare(self, cache: Path) -> None:
        self._folder, self.pages_at_once = cache, max(self.pages_at_once, _PAGES_AT_ONCE)
        self._opener = self._stepper  # With one thread, no second is counted twice.
        self.costs: dict[str, Any] = {"steps": Counter(), "seconds": Counter()}

    def _read_prompt(self, image: Image.Image) -> CachedPage:
        prompt = self.codec.prompt(image)
        file = self._folder / hashlib.sha256(prompt.vision["pixel_values"].contiguous().numpy().data).hexdigest()
        if not file.exists():
            torch.save(image_features(self.model, prompt.vision), partial := file.with_suffix(".partial"))
            partial.rename(file)
        began = time.thread_time()
        page = prefill(self.model, prompt, torch.load(file))
        self.costs["seconds"][page] += time.thread_time() - began
        return page

    def _generate(self, page: CachedPage, request: Request) -> AsyncGenerator[Choice, None]:
        _PAGES.get().add(page)
        return super()._generate(page, request)

    def _step(self) -> tuple[Step, torch.Tensor] | None:
        began = time.thread_time()
        if launched := super()._step():
            step, _ = launched
            share_s = (time.thread_time() - began) / len(step.streams)
            self.costs["steps"].update(page for page, _ in step.pages)
            self.costs["seconds"].update({page: share_s * len(streams) for page, streams in step.pages})
        return launched
