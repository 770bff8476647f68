"""Labels the pages of one tagged PDF."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pymupdf

from pagefork.errors import PageforkError
from pagefork.formats.direction import is_right_to_left
from pagefork.formats.grid import Slot, grid_html, table_parts
from pagefork.hierarchy.tree import Hierarchy
from pagefork.page import CAPTIONS, DPI, FURNITURE, MAX_LEVEL, Box, Page, Region, Word, bounds
from pagefork.reading.furniture import Furniture
from pagefork.reading.render import MAX_RENDERED_SIDE, render_page
from pagefork.reading.text_layer import shown_words
from pagefork.weak_labels.layout.raster import Raster
from pagefork.weak_labels.problems import Finding, of_content, of_layout, with_findings
from pagefork.weak_labels.tagged.blocks import Block, distance, find_blocks, glyphs_of
from pagefork.weak_labels.tagged.owners import Owner, Owners
from pagefork.weak_labels.tagged.strokes import read_strokes, shown
from pagefork.weak_labels.tagged.tables import completed, has_a_stray_cell, in_their_columns
from pagefork.weak_labels.tagged.text import code_of, prose_of, vocabulary_of
from pagefork.weak_labels.tagged.tree import read_tree
from pagefork.weak_labels.verifying.page import verify
from pagefork.weak_labels.verifying.structure import structure_problems

_MOSTLY = 0.75
_PAGE_NUMBER = re.compile(r"\W*(page)?(\d{1,4}|[ivx]+)((of|[/-])\d{1,4})?\W*(page)?", re.IGNORECASE)


def label_tagged(pdf: bytes, *, has_its_text: bool = False) -> list[tuple[Page, bytes]]:
    """Each page with its PNG. The pages have no names yet. A caller that `has_its_text` checks the words' order."""
    try:
        with pymupdf.open(stream=pdf, filetype="pdf") as document, pymupdf.open(stream=pdf, filetype="pdf") as copy:
            if document.needs_pass:
                raise PageforkError("the PDF is locked with a password")
            labeller = _Labeller(document, Furniture(copy))
            pages = map(labeller.label, document)
            return [(page if has_its_text else with_findings(page, _bidi_doubts(page)), png) for page, png in pages]
    except (pymupdf.FileDataError, pymupdf.mupdf.FzErrorBase) as error:
        raise PageforkError(f"the PDF is damaged or cut off: {error}") from error


class _Labeller:
    """Labels pages in order, and keeps the state that runs from one to the next."""

    def __init__(self, pdf: pymupdf.Document, furniture: Furniture) -> None:
        self._owners, self._furniture = Owners(read_tree(pdf), pdf.metadata), furniture
        self._vocabulary = vocabulary_of("\n".join(page.get_text() for page in pdf))
        self._levels = sorted({_depth(owner) for owner in self._owners.all if owner.category == "heading"})
        self._hierarchy, self._begun = Hierarchy(), set[Owner]()

    def label(self, printed: pymupdf.Page) -> tuple[Page, bytes]:
        raster, scale = Raster(printed), min(DPI / 72, MAX_RENDERED_SIDE / max(printed.rect.br))
        words = shown_words(printed, np.asarray(render_page(printed, scale)), scale, self._furniture.of(printed.number))
        strokes = read_strokes(printed, raster)
        found = find_blocks(list(shown(strokes, words, printed)), self._owners, printed)
        tight = {block: raster.tight(block.box, is_text=block.category not in CAPTIONS) for block in found}
        boxes = {block: bbox for block, bbox in tight.items() if bbox}

        regions, parts, findings = list[Region](), list[Region](), list[Finding]()
        for order, (block, bbox) in enumerate(boxes.items()):
            category = "title" if _is_title_slide(block, boxes, printed) else _category(block, boxes, words)
            level = min(self._levels.index(_depth(block.owner)) + 1, MAX_LEVEL) if category == "heading" else None
            continues = block.owner in self._begun and category not in ("heading", "graphic", *FURNITURE)
            region = Region(order, category, bbox, order, level=level, continues=continues)
            if block.owner:
                self._begun.add(block.owner)
            if category == "tabular":
                inked, lacks_blanks = list(self._slots(block, raster)), block.owner and block.owner.lacks_blanks
                grid = completed(in_their_columns(inked) if lacks_blanks else inked)
                if lacks_blanks and has_a_stray_cell(grid):
                    findings.append(of_layout("the tags do not say which column a cell is in", region))
                parts += table_parts(grid, region, len(boxes) + len(parts))
                regions.append(replace(region, content=grid_html(grid)))
            else:
                regions.append(self._with_content(region, block))
            findings += _doubts(block, region)

        page = self._hierarchy.add(
            Page("", printed.number, printed.rect.width, printed.rect.height, (*regions, *parts))
        )
        findings += [*verify(page, raster, strokes), *map(Finding, structure_problems(page, raster, strokes))]
        return with_findings(page, findings), raster.png()

    def _slots(self, table: Block, raster: Raster) -> Iterator[Slot]:
        for slot, strokes in table.cells.items():
            if bbox := raster.tight(bounds(stroke.box for stroke in strokes), is_text=True):
                text, marks = prose_of(glyphs_of(strokes), self._vocabulary)
                yield replace(slot, text=text, bbox=bbox, marks=marks)

    def _with_content(self, region: Region, block: Block) -> Region:
        if region.category in ("graphic", "formula"):
            return region
        if region.category == "code":
            return replace(region, content=code_of(block.glyphs))
        content, marks = prose_of(block.glyphs, self._vocabulary)
        is_emphasis = region.category not in ("title", "heading", *FURNITURE)
        return replace(region, content=content, marks=marks if is_emphasis else ())


def _depth(owner: Owner | None) -> int:
    return int(owner.element.tag[1]) if owner and owner.element.tag[1:].isdigit() else 1


def _category(block: Block, boxes: dict[Block, Box], words: Sequence[Word]) -> str:
    """A tag does not say what a caption is of, and a slide's foot is tagged as any other text is."""
    if block.category == "caption":
        bodies = [other for other in boxes if other.category in CAPTIONS]
        nearest = min(bodies, key=lambda other: distance(other.box, block.box), default=None)
        return CAPTIONS[nearest.category] if nearest else "figure_caption"
    category = block.category
    if category == "text" and any(word.furniture for word in words):
        kinds = {word.furniture for word in words if word.is_in(boxes[block])}
        if len(kinds) == 1 and (kind := kinds.pop()) in FURNITURE:
            category = str(kind)
    is_number = category in FURNITURE and _PAGE_NUMBER.fullmatch("".join(glyph.char for glyph in block.glyphs))
    return "page_number" if is_number else category


def _is_title_slide(block: Block, boxes: dict[Block, Box], page: pymupdf.Page) -> bool:
    """A presentation's title is tagged as the heading of any slide is, and stands lower on the first."""
    is_first = not page.number and page.rect.width > page.rect.height and block.category == "heading"
    return is_first and 0.2 < boxes[block].y0 == min(bbox.y0 for other, bbox in boxes.items() if other.glyphs)


def _bidi_doubts(page: Page) -> Iterator[Finding]:
    """Neither the print nor the tags say from which side a line is read, unless nearly all of it is right-to-left."""
    for block in page.blocks:
        is_table = block.category == "tabular"
        for region in (cell for cell in page.regions if cell.parent == block.id) if is_table else (block,):
            from_right = [is_right_to_left(char) for char in region.content or "" if char.isalpha()]
            if 0 < sum(from_right) < _MOSTLY * len(from_right):
                yield of_content("the order of words in two directions is not known", block)


def _doubts(block: Block, region: Region) -> Iterator[Finding]:
    """The problems that only the tags show."""
    yield from (of_layout(doubt, region) for doubt in (block.owner.doubts if block.owner else ()))
    if block.category == "formula":
        yield of_content("a formula's tag does not give its LaTeX", region)
