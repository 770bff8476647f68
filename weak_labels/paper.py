"""One paper, from its bytes to its labelled pages."""

import io
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pymupdf

from pagefork.dataset import LabelledPaper
from pagefork.errors import PageforkError, TooLargeError
from pagefork.page import Box, Page, Region
from pagefork.render import render_page
from pagefork.tex import Sandbox
from pagefork.weak_labels.blocks import Block, find_blocks
from pagefork.weak_labels.compile import compile_paper
from pagefork.weak_labels.formulas import Formulas
from pagefork.weak_labels.front import name_front_matter
from pagefork.weak_labels.ink import Step, read_ink
from pagefork.weak_labels.inputs import find_main, unpack
from pagefork.weak_labels.macros import expand
from pagefork.weak_labels.prose import Prose
from pagefork.weak_labels.source import Paper, read_source
from pagefork.weak_labels.synctex import SyncTeX
from pagefork.weak_labels.tables import table_html

TIMEOUT_S = 300.0
MAX_PAGES = 2000


def label_paper(paper_id: str, source: bytes, timeout_s: float = TIMEOUT_S) -> LabelledPaper:
    """Raises PageforkError, with the reason, for a paper that cannot be labelled."""
    with tempfile.TemporaryDirectory(prefix="pagefork-") as scratch:
        root = Path(scratch).resolve()
        unpack(source, root)
        main = find_main(root)
        try:
            compiled = compile_paper(main, Sandbox(root, time.monotonic() + timeout_s))
        except TimeoutError:
            raise PageforkError(f"TeX ran past the time limit of {timeout_s:g} s") from None
        with pymupdf.open(stream=compiled.pdf) as pdf:
            if len(pdf) > MAX_PAGES:
                raise TooLargeError(f"the paper has {len(pdf):,} pages; the limit is {MAX_PAGES:,}")
            pages = _pages(paper_id, pdf, read_source(expand(main, root)), SyncTeX(compiled.synctex, main, root))
            return LabelledPaper(compiled.pdf, list(pages))


def _pages(paper_id: str, pdf: pymupdf.Document, paper: Paper, synctex: SyncTeX) -> Iterator[tuple[Page, bytes]]:
    formulas = Formulas(paper)
    begun: set[Step] = set()
    has_title = False
    for index, page in enumerate(pdf.pages()):
        image = render_page(page)
        ink = np.asarray(image.convert("L")) < 250
        prose = Prose(formulas, paper.hyphenated, partial(synctex.locate, index))
        blocks = find_blocks(list(read_ink(page)), page.cropbox.height)
        if index < 2 and not has_title:
            blocks = name_front_matter(blocks, paper.front)
            has_title = any(block.category == "title" for block in blocks)
        regions: list[Region] = []
        for block in blocks:
            if (bbox := _tight(block.box, page, ink)) is None:
                continue
            is_paragraph = block.owner.kind in ("par", "item", "resumed")
            region = Region(
                id=len(regions),
                category=block.category,
                bbox=bbox,
                order=len(regions),
                content=_content(block, prose, paper),
                level=_level(block),
                continues=is_paragraph and (block.owner in begun or block.owner.kind == "resumed"),
                source=prose.locate(block.box),
            )
            regions.append(region)
            begun.add(block.owner)
        if any((a.bbox & b.bbox).area > 0.25 * min(a.bbox.area, b.bbox.area) for a, b in _pairs(regions)):
            prose.problems.append("two blocks overlap")
        png = io.BytesIO()
        image.save(png, "PNG", compress_level=3)
        problems = tuple(dict.fromkeys(prose.problems))
        yield (
            Page(f"{paper_id}_{index}", index, page.rect.width, page.rect.height, tuple(regions), problems),
            png.getvalue(),
        )


def _pairs(regions: list[Region]) -> Iterator[tuple[Region, Region]]:
    """A formula of several lines may reach around its number."""
    return combinations((region for region in regions if region.category != "formula_number"), 2)


def _level(block: Block) -> int | None:
    if block.category != "heading":
        return None
    return max(int(block.owner.detail), 1) if block.owner.kind == "heading" else 1


def _content(block: Block, prose: Prose, paper: Paper) -> str | None:
    match block.category:
        case "graphic":
            return None
        case "formula":
            return prose.formula(block.glyphs, block.box)
        case "tabular":
            return table_html(block.glyphs, block.box, paper.tables, prose)
        case "code":
            return prose.code(block.glyphs, block.owner.detail)
    return prose.text(block.glyphs)


def _tight(box: Box, page: pymupdf.Page, ink: np.ndarray) -> Box | None:
    """The ink that shows inside `box`, as fractions of the page as displayed. None where none shows."""
    height, width = ink.shape
    to_pixels = page.rotation_matrix * pymupdf.Matrix(width / page.rect.width, height / page.rect.height)
    x0, y0, x1, y1 = (pymupdf.Rect(box) * to_pixels & pymupdf.Rect(0, 0, width, height)).irect
    window = ink[y0:y1, x0:x1]
    if not box.area or not window.any():
        return None
    columns, rows = x0 + np.flatnonzero(window.any(axis=0)), y0 + np.flatnonzero(window.any(axis=1))
    edges = columns[0] / width, rows[0] / height, (columns[-1] + 1) / width, (rows[-1] + 1) / height
    return Box(*(round(float(edge), 5) for edge in edges))
