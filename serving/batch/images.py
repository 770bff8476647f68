"""Parses a few images with a model that is loaded just for them, as `pagefork parse` would."""

import asyncio
import gc
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from transformers.utils.logging import disable_progress_bar

from pagefork.api.options import Options
from pagefork.events import PageDone
from pagefork.model.backbone import load_model
from pagefork.model.codec import Codec
from pagefork.page import Page
from pagefork.serving.decoding.model import Model
from pagefork.serving.engines.interface import Engine
from pagefork.serving.engines.local import LocalEngine
from pagefork.serving.page_parser import Models, PageParser
from pagefork.serving.parser import FileParser
from pagefork.serving.reader import Readers


def parser_of(engine: Engine, readers: Readers) -> FileParser:
    models = Models(reads_crops=engine.codec.card.reads_crops)
    return FileParser(PageParser(readers, Model(engine), models), readers, lambda: engine.pages_at_once)


def parse_images(model: Path, images: Sequence[bytes], device: str) -> list[Page]:
    """A page for each image file. The device may be shared with training, so its memory is freed before and after."""
    torch.cuda.empty_cache()  # The engine sizes its cache by the memory that is free.
    pages = asyncio.run(_parse(model, images, device))
    gc.collect()  # The engine's weights are in reference cycles.
    torch.cuda.empty_cache()
    return pages


async def _parse(model: Path, images: Sequence[bytes], device: str) -> list[Page]:
    disable_progress_bar()
    weights = load_model(model, torch.bfloat16 if device == "cuda" else torch.float32).to(device)
    with (
        closing(LocalEngine(weights, Codec.load(model))) as engine,
        closing(Readers(1)) as readers,
        TemporaryDirectory(prefix="pagefork-input-") as folder,
    ):
        parser = parser_of(engine, readers)

        async def parse(number: int, image: bytes) -> Page:
            (path := Path(folder, str(number))).write_bytes(image)
            events = parser.parse(path, path.name, Options())
            (page,) = [event.page async for event in events if isinstance(event, PageDone)]
            return page

        return await asyncio.gather(*(parse(number, image) for number, image in enumerate(images)))
