"""The model's tier: reads a page, or the given blocks of one. This is all that a process with a model does."""

import asyncio
from dataclasses import replace
from logging import getLogger
from pathlib import Path

import torch
from transformers.utils.logging import disable_progress_bar

from pagefork.api.options import Options
from pagefork.events import OnRegion
from pagefork.model.card import Detectors
from pagefork.model.driver import require_usable_driver
from pagefork.page import Region
from pagefork.reading.ink import Ink
from pagefork.reading.orientation import turned
from pagefork.serving.decoding.image import ImageDecoder
from pagefork.serving.decoding.upright import decode_upright, with_tables_upright
from pagefork.serving.engines.detector import DetectorEngine
from pagefork.serving.engines.interface import Engine, choose_engine
from pagefork.serving.handover import ModelAnswer, ModelTask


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


class Model:
    def __init__(self, engine: Engine | DetectorEngine) -> None:
        self.engine = engine
        self._room = asyncio.Semaphore(engine.pages_at_once)

    async def __call__(self, task: ModelTask, options: Options, on_region: OnRegion) -> ModelAnswer:
        """`on_region` gets each block as its branch ends. This raises only if the engine is dead."""
        try:
            if isinstance(self.engine, DetectorEngine):
                return await self.engine.answer(task)
            decoder = ImageDecoder(self.engine, self._room, options)
            # A model that was taught only to find its own blocks keeps them, unless the user names a layout model.
            codec = self.engine.codec
            is_given = task.layout and (task.forces_layout or codec.is_published or codec.card.reads_crops)
            answer = await (_read_given if is_given else _read)(decoder, task, on_region)
        except Exception as error:
            await self.engine.check_health()  # This raises if the engine is dead, which is not this page's fault.
            getLogger(__name__).exception("a page failed")
            cause: BaseException = error
            while isinstance(cause, ExceptionGroup):
                cause = cause.exceptions[0]
            return ModelAnswer(failure=f"the engine failed on this page: {cause!r}")
        blocks = [block._replace(path=()) for block in answer.blocks]
        return answer._replace(blocks=blocks, usage=decoder.usage, repairs=tuple(decoder.repairs))


async def _read_given(decoder: ImageDecoder, task: ModelTask, on_region: OnRegion) -> ModelAnswer:
    turns = task.turns[0]

    def on_upright_region(region: Region) -> None:
        on_region(replace(region, bbox=region.bbox.turned(-turns)))

    image = turned(task.image, turns)
    ink = await asyncio.to_thread(Ink, image) if turns else task.ink
    blocks = await decoder.read_given(image, ink, task.layout, on_upright_region)
    return ModelAnswer(blocks, turns=turns, is_of_given_layout=True)


async def _read(decoder: ImageDecoder, task: ModelTask, on_region: OnRegion) -> ModelAnswer:
    first = decoder if task.reads_all or not task.words else decoder.knowing(task.words)
    page = await decode_upright(first, task.image, task.ink, task.turns, on_region)
    blocks = (
        page.decoded.blocks if decoder.options.layout_only else await with_tables_upright(decoder, page, task.words)
    )
    return ModelAnswer(blocks, page.decoded.problems, page.turns)
