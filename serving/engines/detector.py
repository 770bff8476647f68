"""A layout engine with no language model: the detector finds the blocks, and a PDF's text layer fills them in."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import torch
from PIL import Image

from pagefork.api.options import Options
from pagefork.events import PageDone
from pagefork.formats.grid import grid_html, table_parts
from pagefork.hierarchy.cells import find_cells
from pagefork.hierarchy.tree import Hierarchy
from pagefork.model.card import Detectors
from pagefork.model.detector.network import WHOLE_PAGE, Detector, around
from pagefork.page import BLOCKS, CONTAINERS, Page, Region, Word
from pagefork.reading.ink import Ink
from pagefork.reading.orientation import turned
from pagefork.reading.strips import strips
from pagefork.serving.checks import unread_ink
from pagefork.serving.engines.detections import tidied
from pagefork.serving.engines.detector_text import as_content, usable_text

_SURE = 0.3


class DetectorEngine:
    pages_at_once = 2

    def __init__(self, folder: Path, specs: Detectors) -> None:
        device = "cuda" if torch.cuda.is_available() else "cpu"
        self._pages, self._tables = (spec and Detector.load(spec, folder).to(device) for spec in specs)
        self._thread = ThreadPoolExecutor(1, "detector")

    async def parse(
        self, page: Page, image: Image.Image, ink: Ink, words: Sequence[Word], turns: int, options: Options
    ) -> PageDone:
        """Reads the page after `turns` quarter turns, which set it upright."""

        def read_upright() -> Page:
            upright, own = turned(image, turns), [word.turned(turns) for word in words]
            own_ink = Ink(upright) if turns else ink
            return self.read(page.turned(turns), upright, own_ink, own, options, turns).turned(-turns)

        return PageDone(await asyncio.get_running_loop().run_in_executor(self._thread, read_upright), turns=turns)

    async def check_health(self) -> None:
        if torch.cuda.is_available():
            torch.cuda.current_stream().query()  # After a fault on the device, every CUDA call raises.

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def read(
        self, page: Page, image: Image.Image, ink: Ink, words: Sequence[Word], options: Options, turns: int = 0
    ) -> Page:
        """Parses one page. If there is only a detector of tables, the whole page is taken for one table."""
        found = _detect(self._pages, image) if self._pages else [Region(0, "tabular", WHOLE_PAGE)]
        sure = [region for region in found if (region.score or 1) >= _SURE]
        blocks = tidied([region for region in sure if region.category in BLOCKS], ink)
        shares = _share_out([word for word in words if ink.count_corners(word.bbox)], blocks)
        regions, unread = [region for region in sure if region.category in CONTAINERS], []
        for block in blocks:
            is_wanted = options.wants(block.category) and block.category != "graphic"
            text = usable_text(block.bbox, shares[block.id], ink) if is_wanted else None
            if is_wanted and text is None:
                unread.append(block.id)
            regions.append(
                replace(block, content=text and as_content(block, text), words_from="text_layer" if text else None)
            )
            if block.category == "tabular":
                first_id = max(region.id for region in (*found, *regions)) + 1
                regions += self.read_table(regions.pop(), image, shares[block.id] if text else (), first_id)
        problems = unread_ink(ink, [block.bbox for block in blocks], turns)
        if unread and not words:
            problems.append("the page has no text layer, so the detector gives its boxes and no content")
        else:
            problems += [f"block {number} has no usable text layer, and so no content" for number in unread]
        # Only the order is kept. The tree needs the levels of headings, which come from the pages around this one.
        orders = {block.id: block.order for block in Hierarchy().add(replace(page, regions=tuple(regions))).blocks}
        ordered = tuple(replace(region, order=orders.get(region.id)) for region in regions)
        return replace(page, regions=ordered, problems=(*page.problems, *problems))

    def read_table(self, table: Region, image: Image.Image, words: Sequence[Word], first_id: int) -> list[Region]:
        """The table with its cells as content, and then its parts."""
        found = self._tables.detect(image, around(table.bbox)) if self._tables else []
        grid = find_cells(found, words, image.width / image.height)
        for slot in grid:
            slot.text = as_content(replace(table, category="text"), slot.text)
        parts = (part if words else replace(part, content=None) for part in table_parts(grid, table, first_id))
        return [replace(table, content=grid_html(grid) if words else None), *parts]


def _detect(detector: Detector, image: Image.Image) -> list[Region]:
    found = [(strip, region) for strip in strips(image) for region in detector.detect(strip.image)]
    return [replace(region, id=number, bbox=strip.on_page(region.bbox)) for number, (strip, region) in enumerate(found)]


def _share_out(words: Sequence[Word], blocks: Sequence[Region]) -> dict[int, list[Word]]:
    """Gives each word to the one block that covers most of it."""
    shares: dict[int, list[Word]] = {block.id: [] for block in blocks}
    for word in words:
        if owners := [block for block in blocks if word.is_in(block.bbox)]:
            shares[max(owners, key=lambda block: word.bbox.cover(block.bbox)).id].append(word)
    return shares
