"""Labels the pages of one compiled document."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pymupdf

from pagefork.formats.grid import table_parts
from pagefork.formats.paragraphs import ASIDES
from pagefork.page import CAPTIONS, FURNITURE, Box, Page, Region
from pagefork.weak_labels.compiling.compile import Compiled
from pagefork.weak_labels.compiling.errors import printing_errors
from pagefork.weak_labels.compiling.marks import Marks, Step
from pagefork.weak_labels.compiling.project import Project
from pagefork.weak_labels.compiling.synctex import SyncTeX
from pagefork.weak_labels.content.code import code_of
from pagefork.weak_labels.content.front import read_front
from pagefork.weak_labels.content.macros import expand
from pagefork.weak_labels.content.prose import Prose
from pagefork.weak_labels.content.source import read_source
from pagefork.weak_labels.content.tables import read_grid, table_html
from pagefork.weak_labels.content.typed import Typed
from pagefork.weak_labels.content.words import words_of
from pagefork.weak_labels.layout.blocks import Block, find_blocks
from pagefork.weak_labels.layout.containers import Outline
from pagefork.weak_labels.layout.front import FrontMatter
from pagefork.weak_labels.layout.ink import Stroke, math_serial, read_ink
from pagefork.weak_labels.layout.lines import lines
from pagefork.weak_labels.layout.owners import first
from pagefork.weak_labels.layout.raster import Raster
from pagefork.weak_labels.layout.rules import rules_of
from pagefork.weak_labels.mathematics.formulas import Formulas
from pagefork.weak_labels.problems import Finding, of_content, of_layout, with_findings
from pagefork.weak_labels.verifying.page import verify


class LabelledDocument(NamedTuple):
    pdf: bytes
    pages: list[tuple[Page, bytes]]  # Each page comes with its PNG. The pages have no names yet.


def label_pages(project: Project, compiled: Compiled, plain: str | None = None) -> LabelledDocument:
    """A slide that is uncovered step by step gives only its last page, here and in the PDF.

    `plain` is the text that the LaTeX was made from, if it was made from one.
    """
    marks = Marks(compiled.log)
    labeller, pages = _Labeller(project, compiled, marks, plain), []
    with pymupdf.open(stream=compiled.pdf) as pdf:
        for printed in pdf:
            if printed.number in marks.overlays:
                marks.replay(printed)
            else:
                pages.append(labeller.label(printed))
    if not marks.overlays:
        return LabelledDocument(compiled.pdf, pages)
    with pymupdf.open(stream=compiled.pdf) as pdf:
        pdf.select([page.page_index for page, _ in pages])
        return LabelledDocument(pdf.tobytes(garbage=1), pages)


class _Labeller:
    """Labels pages in order, and keeps the state that runs from one to the next."""

    def __init__(self, project: Project, compiled: Compiled, marks: Marks, plain: str | None) -> None:
        source = expand(project, compiled.aux)
        self._formulas = Formulas(read_source(source))
        self._typed = Typed(source, plain)
        self._synctex = SyncTeX(compiled.synctex, project)
        self._marks = marks
        self._errors = {error.after + later: error for error in printing_errors(compiled.log) for later in (0, 1)}
        self._front = FrontMatter(read_front(source.text))
        self._outline = Outline(marks)
        self._begun: set[tuple[Step, str]] = set()
        self._is_mid_sentence = self._is_after_exhibit = False

    def label(self, printed: pymupdf.Page) -> tuple[Page, bytes]:
        index, raster = printed.number, Raster(printed)
        strokes = list(read_ink(printed, self._marks, raster))
        rules = rules_of(stroke for stroke in strokes if stroke.mark[-1].kind != "image")
        bars = defaultdict(list)
        for rule in rules:
            if serial := math_serial(rule.mark):
                bars[serial].append(rule)
        prose = Prose(self._formulas, self._typed, partial(self._synctex.locate, index), bars)
        found = self._front.name(find_blocks(strokes, rules, self._marks, printed.cropbox.height, index), index)
        tight = {block: _tight(block, found, raster) for block in found}
        boxes = {block: bbox for block, bbox in tight.items() if bbox}

        regions: list[Region] = []
        parts: list[Region] = []
        findings: list[Finding] = []
        for order, (block, bbox) in enumerate(boxes.items()):
            level, source = self._outline.level(block), prose.locate(block.box)
            continues = self._continues(block) | self._resumes_a_sentence(block)
            region = Region(order, block.category, bbox, order, level=level, continues=continues, source=source)
            if block.category == "tabular":
                if not (grid := read_grid(block, self._marks, prose, raster.tight)):
                    findings.append(of_layout("a table's cells are not known", region))
                parts += table_parts(grid, region, len(boxes) + len(parts))
                regions.append(replace(region, content=table_html(grid, block, prose)))
            else:
                regions.append(_with_content(region, block, prose))
            findings += [*(of_content(problem, region) for problem in prose.problems), *self._doubts(block, region)]
            prose.problems.clear()

        nested = self._outline.nest(list(boxes), regions + parts)
        page = Page("", index, printed.rect.width, printed.rect.height, tuple(nested))
        findings += verify(
            page, raster, strokes, _theme(strokes, printed.rect.get_area()) if self._marks.has_slides else ()
        )
        return with_findings(page, findings), raster.png()

    def _doubts(self, block: Block, region: Region) -> Iterator[Finding]:
        """The problems that only the labeller can know of, since the block's label may agree with the print."""
        if block.category == "graphic" and block.mark[0].kind == "margin" and region.bbox.area > 0.3:
            yield of_layout("the page is a pasted PDF", region)
        if block.owner.kind == "loose" and block.mark[0].kind == "float" and len(list(lines(block.glyphs))) > 2:
            yield of_layout("TeX lost the place of a paragraph", region)
        if block.has_drawn_sign:
            yield of_content("a formula has a sign that is a drawing", region)
        if block.is_guess:
            yield of_layout("the front matter is guessed from its type", region)
        if self._errors and block.category not in FURNITURE:
            serials = {step.serial for step in (block.owner, *block.cells)} | {g.math for g in block.glyphs if g.math}
            for error in filter(None, map(self._errors.get, sorted(serials))):
                # What TeX took for words may have been a heading, a table or a display.
                yield of_layout(f"TeX printed source after an error: {error.message}", region)

    def _continues(self, block: Block) -> bool:
        has_begun = (block.owner, block.category) in self._begun
        self._begun.add((block.owner, block.category))
        if block.category in ("text", "item", "reference"):
            return block.owner.kind == "resumed" or (has_begun and block.owner.kind in ("par", "item"))
        return has_begun and block.category == block.owner.kind and block.category != "heading" and not block.line

    def _resumes_a_sentence(self, block: Block) -> bool:
        """A table or a figure that is set in place ends TeX's paragraph, even in the middle of a sentence."""
        if block.category in FURNITURE or block.category in ASIDES or first(block.mark, "float"):
            self._is_after_exhibit |= block.category in CAPTIONS
            return False
        is_text = block.category == "text"
        may_resume = is_text and self._is_mid_sentence and self._is_after_exhibit and not block.glyphs[0].math
        self._is_mid_sentence = is_text and (block.glyphs[-1].char.isalnum() or block.glyphs[-1].char in ",)]")
        self._is_after_exhibit = False
        return may_resume and bool(re.match(r"[a-z]+\b", words_of(block.glyphs[:30])))


def _tight(block: Block, blocks: list[Block], raster: Raster) -> Box | None:
    """The block's tight box. A graphic's excludes its neighbours' ink, since an image's margin may lie under them."""
    others = (other.box for other in blocks if other.category != "graphic" and (other.box & block.box).area)
    if block.category == "graphic":
        return raster.tight(block.box, tuple(others))
    return raster.tight(block.box, is_text=block.category != "tabular")


def _theme(strokes: Sequence[Stroke], page_area: float) -> list[Box]:
    """The boxes of what a slide's theme draws: navigation, bars and shadows. The background is too large to count.

    The PDF gives a shading no bounds, so on a slide that has one, only the letters are checked for a block.
    """
    paths = (stroke.box for stroke in strokes if stroke.kind == "path")
    return [box for box in paths if not page_area / 4 < box.area < 100 * page_area]


def _with_content(region: Region, block: Block, prose: Prose) -> Region:
    match block.category:
        case "graphic":
            return region
        case "formula":
            return replace(region, content=prose.formula(block.glyphs, block.box))
        case "code":
            return replace(region, content=code_of(block.glyphs, block.owner.detail, prose))
    content, marks = prose.text(block.glyphs)
    if block.category in ("title", "heading", *FURNITURE):  # Their own type is no emphasis.
        marks = tuple(mark for mark in marks if mark.kind == "struck")
    return replace(region, content=content, marks=marks)
