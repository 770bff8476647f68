"""Reads pages of one-page files as `pagefork parse` does, and keeps each result with its repairs."""

import asyncio
import hashlib
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import torch
from tqdm import tqdm

from pagefork import Document
from pagefork.api.options import Options
from pagefork.events import PageDone
from pagefork.model.backbone import image_features
from pagefork.model.codec import View
from pagefork.serving.batch.images import parser_of
from pagefork.serving.engines.local import LocalEngine
from pagefork.serving.engines.local.page import CachedPage, prefill
from pagefork.serving.reader import Readers


def read_pages(model: Path, files: Sequence[Path], output: Path, options: Options, cache: Path | None = None) -> None:
    """With no `cache`, it reads a page at a time and records the CPU time of the model's tier.

    With one, it reads many at once and keeps their image features there, so models that share it need the same tower.
    """
    if waiting := [file for file in files if not (output / f"{file.stem}.json").exists()]:
        output.mkdir(parents=True, exist_ok=True)
        with closing((CachingEngine if cache else LocalEngine).load(model)) as engine, closing(Readers(1)) as readers:
            if cache and isinstance(engine, CachingEngine):
                engine.keep_features_in(cache)
            asyncio.run(_read(engine, readers, waiting, output, options, is_timed=not cache))


async def _read(
    engine: LocalEngine, readers: Readers, files: list[Path], output: Path, options: Options, *, is_timed: bool
) -> None:
    parser, room = parser_of(engine, readers), asyncio.Semaphore(1 if is_timed else engine.pages_at_once)

    async def one(file: Path) -> None:
        async with room:
            began = time.process_time()
            (done,) = [event async for event in parser.parse(file, file.name, options) if isinstance(event, PageDone)]
            cost = {"cpu_s": time.process_time() - began} if is_timed else {}
        if done.failed:
            raise RuntimeError(f"{file}: {done.page.problems}")
        (partial := output / f".{file.stem}").write_text(Document((done.page,)).to_json(**cost, repairs=done.repairs))
        partial.rename(output / f"{file.stem}.json")
        progress.update()

    with tqdm(desc=output.parent.name, total=len(files), unit="page") as progress:
        await asyncio.gather(*map(one, files))


class CachingEngine(LocalEngine):
    """Keeps each image's features on disk, so the tower sees it once."""

    def keep_features_in(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder

    def _read_prompt(self, image: View) -> CachedPage:
        prompt = self.codec.prompt(image)
        file = self._folder / hashlib.sha256(prompt.vision["pixel_values"].contiguous().numpy().data).hexdigest()
        if not file.exists():
            torch.save(image_features(self.model, prompt.vision), partial := file.with_suffix(".partial"))
            partial.rename(file)
        return prefill(self.model, prompt, torch.load(file))
