"""Labels the pages of one compiled document."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pymupdf

from pagefork.formats.grid import table_parts
from pagefork.page import Box, Page, Region
from pagefork.weak_labels.compiling.compile import Compiled
from pagefork.weak_labels.compiling.marks import Marks, Step
from pagefork.weak_labels.compiling.project import Project
from pagefork.weak_labels.compiling.synctex import SyncTeX
from pagefork.weak_labels.content.formulas import Formulas
from pagefork.weak_labels.content.macros import expand
from pagefork.weak_labels.content.prose import Prose
from pagefork.weak_labels.content.source import read_source
from pagefork.weak_labels.content.tables import read_grid, table_html
from pagefork.weak_labels.layout.blocks import Block, find_blocks
from pagefork.weak_labels.layout.containers import Outline
from pagefork.weak_labels.layout.front import FrontMatter
from pagefork.weak_labels.layout.ink import read_ink
from pagefork.weak_labels.layout.lines import lines
from pagefork.weak_labels.layout.raster import Raster
from pagefork.weak_labels.verify import verify


def label_pages(project: Project, compiled: Compiled) -> Iterator[tuple[Page, bytes]]:
    """Each page with its PNG. The pages have no names yet."""
    labeller = _Labeller(project, compiled)
    with pymupdf.open(stream=compiled.pdf) as pdf:
        yield from map(labeller.label, pdf.pages())


class _Labeller:
    """Labels pages in order, and keeps the state that runs from one to the next."""

    def __init__(self, project: Project, compiled: Compiled) -> None:
        self._paper = read_source(expand(project, compiled.aux))
        self._formulas = Formulas(self._paper)
        self._synctex = SyncTeX(compiled.synctex, project)
        self._marks = Marks(compiled.log)
        self._front = FrontMatter(self._paper.front)
        self._outline = Outline(self._marks)
        self._begun: set[Step] = set()

    def label(self, printed: pymupdf.Page) -> tuple[Page, bytes]:
        index, raster = printed.number, Raster(printed)
        strokes = list(read_ink(printed, self._marks, raster))
        ruled = {step.serial for stroke in strokes if stroke.kind in ("path", "arrow") for step in stroke.mark[-2:]}
        prose = Prose(self._formulas, self._paper.hyphenated, partial(self._synctex.locate, index), ruled)
        found = self._front.name(find_blocks(strokes, self._marks, printed.cropbox.height), index)
        tight = {block: _tight(block, found, raster) for block in found}
        boxes = {block: bbox for block, bbox in tight.items() if bbox}

        regions: list[Region] = []
        parts: list[Region] = []
        for order, (block, bbox) in enumerate(boxes.items()):
            level, source = self._outline.level(block), prose.locate(block.box)
            region = Region(
                order, block.category, bbox, order, level=level, continues=self._continues(block), source=source
            )
            if block.category == "tabular":
                grid = read_grid(block, self._marks, prose, raster.tight)
                parts += table_parts(grid, region, len(boxes) + len(parts))
                regions.append(replace(region, content=table_html(grid, block, prose)))
            else:
                regions.append(replace(region, content=_content(block, prose)))
            if block.category == "graphic" and block.mark[0].kind == "margin" and bbox.area > 0.3:
                prose.problems.append("the page is a pasted PDF")
            if block.owner.kind == "loose" and block.mark[0].kind == "float" and len(list(lines(block.glyphs))) > 2:
                prose.problems.append("TeX lost the place of a paragraph")

        nested = self._outline.nest(list(boxes), regions + parts)
        page = Page("", index, printed.rect.width, printed.rect.height, tuple(nested))
        problems = verify(page, raster, [glyph for stroke in strokes for glyph in stroke.glyphs])
        return replace(page, problems=tuple(dict.fromkeys((*prose.problems, *problems)))), raster.png()

    def _continues(self, block: Block) -> bool:
        has_begun = block.owner in self._begun
        self._begun.add(block.owner)
        if block.category in ("text", "item", "reference"):
            return block.owner.kind == "resumed" or (has_begun and block.owner.kind in ("par", "item"))
        return has_begun and block.category == block.owner.kind and block.category != "heading"


def _tight(block: Block, blocks: list[Block], raster: Raster) -> Box | None:
    """The block's tight box. A graphic's excludes its neighbours' ink, since an image's margin may lie under them."""
    others = (other.box for other in blocks if other.category != "graphic" and (other.box & block.box).area)
    return raster.tight(block.box, tuple(others) if block.category == "graphic" else ())


def _content(block: Block, prose: Prose) -> str | None:
    match block.category:
        case "graphic":
            return None
        case "formula":
            return prose.formula(block.glyphs, block.box)
        case "code":
            return prose.code(block.glyphs, block.owner.detail)
    return prose.text(block.glyphs)
