"""A layout engine with no language model: the detector finds the blocks, and the merge fills them in."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import torch
from PIL import Image

from pagefork.hierarchy.tree import Hierarchy
from pagefork.model.card import Detectors
from pagefork.model.detector.network import Detector, around
from pagefork.page import BLOCKS, CONTAINERS, WHOLE_PAGE, Box, Page, Region
from pagefork.reading.ink import Ink
from pagefork.reading.orientation import turned
from pagefork.reading.strips import strips
from pagefork.serving.engines.detections import tidied
from pagefork.serving.handover import DecodedBlock, ModelAnswer, ModelTask

_SURE = 0.3


class DetectorEngine:
    pages_at_once = 2

    def __init__(self, folder: Path, specs: Detectors) -> None:
        device = "cuda" if torch.cuda.is_available() else "cpu"
        self._pages, self._tables = (spec and Detector.load(spec, folder).to(device) for spec in specs)
        self._thread = ThreadPoolExecutor(1, "detector")

    async def answer(self, task: ModelTask) -> ModelAnswer:
        # A detector has no reading by which to tell an upright scan in Arabic from one that is upside down.
        turns = 0 if task.turns == [2, 0] else task.turns[0]

        def detect_upright() -> ModelAnswer:
            image = turned(task.image, turns)
            return self.detect(image, Ink(image) if turns else task.ink)._replace(turns=turns)

        return await asyncio.get_running_loop().run_in_executor(self._thread, detect_upright)

    async def check_health(self) -> None:
        if torch.cuda.is_available():
            torch.cuda.current_stream().query()  # After a fault on the device, every CUDA call raises.

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def detect(self, image: Image.Image, ink: Ink) -> ModelAnswer:
        """If there is only a detector of tables, the whole page is taken for one table."""
        found = _detect(self._pages, image) if self._pages else [Region(0, "tabular", WHOLE_PAGE)]
        sure = [region for region in found if (region.score or 1) >= _SURE]
        containers = [region for region in sure if region.category in CONTAINERS]
        blocks = {block.id: block for block in tidied([region for region in sure if region.category in BLOCKS], ink)}
        # Only the order is kept. The tree needs the levels of headings, which come from the pages around this one.
        tree = Hierarchy().add(Page("", 0, *image.size, (*containers, *blocks.values())))
        decoded = [
            DecodedBlock(
                block,
                is_read=False,
                table_parts=self.table_parts(image, block.bbox) if block.category == "tabular" else None,
            )
            for block in (blocks[each.id] for each in tree.blocks)
        ]
        return ModelAnswer(decoded, containers=containers)

    def table_parts(self, image: Image.Image, table: Box) -> list[Region]:
        return self._tables.detect(image, around(table)) if self._tables else []


def _detect(detector: Detector, image: Image.Image) -> list[Region]:
    found = [(strip, region) for strip in strips(image) for region in detector.detect(strip.image)]
    return [replace(region, id=number, bbox=strip.on_page(region.bbox)) for number, (strip, region) in enumerate(found)]
