"""Checks that a page's blocks are the units that a reader sees, and of the kinds that they look like.

TeX's marks are always true to the source. A PDF's tags may be made by a guess, or by an author who formats by hand.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, groupby, pairwise
from statistics import median

from pagefork.formats.paragraphs import ASIDES, PROSE
from pagefork.page import FURNITURE, Box, Page, Region
from pagefork.weak_labels.layout.ink import Glyph, Stroke
from pagefork.weak_labels.layout.lines import lines
from pagefork.weak_labels.layout.raster import Raster
from pagefork.weak_labels.problems import in_block
from pagefork.weak_labels.verifying.printed import Print

_LARGER = 1.12  # Type that is this much larger than other type stands out from it.
_GAP_EMS = 2.5  # No space between two words is as wide.
_LONGEST_CELL = 400  # In characters.
_GRID_ROWS = 3
_SCAN_AREA = 0.4  # A scan's print takes more than this share of its page.
_LINE_GAP = 0.03  # The widest gap between two lines, as a share of the page.
_BULLET = re.compile(r"[•◦▪■●○‣➢►✓] ")
_CAPTION = re.compile(r"(Figure|Fig\.|Table) [\d.]*\d ?[:.–—-] ", re.IGNORECASE)

_Lines = list[Sequence[Glyph]]


def structure_problems(page: Page, raster: Raster, strokes: Sequence[Stroke]) -> Iterator[str]:
    printed, blocks = Print(raster, strokes), page.blocks
    own = {
        block.id: list(lines([printed.glyphs[index] for index in indexes]))
        for block, indexes in zip(blocks, printed.share(blocks), strict=True)
    }
    texts = [block for block in blocks if block.category == "text" and own[block.id]]
    body = [block for block in blocks if block.category not in FURNITURE]
    for block in blocks:
        if block.category == "tabular":
            yield from _table(block, [r for r in page.regions if r.parent == block.id and r.rows and r.columns])
        elif block.category == "graphic" and block.bbox.area > _SCAN_AREA and len(body) == 1:
            yield in_block("the page is one picture", block)
        elif block.category == "graphic" and _is_prose(own[block.id]):
            yield in_block("a graphic holds a paragraph", block)
        elif block.category in ("text", "item", "heading") and not _is_one_paragraph(own[block.id], block.category):
            yield in_block("a block holds text of unrelated places", block)
    prose = [glyph for block in blocks if block.category in PROSE for row in own[block.id] for glyph in row]
    for block, following in pairwise(blocks):
        is_above_text = block in texts and following.category in (*PROSE, "tabular")
        if is_above_text and _looks_like_a_heading(block, own[block.id], own[following.id], prose):
            yield in_block("text looks like a heading", block)
    for block in texts:
        if _BULLET.match(block.content or ""):
            yield in_block("text looks like a list's item", block)
        if _CAPTION.match(block.content or ""):
            yield in_block("text looks like a caption", block)
    yield from _grid([block for block in texts if len(own[block.id]) == 1])
    yield from _order([block for block in body if block.category not in ASIDES])


def _size(glyphs: Sequence[Glyph]) -> float:
    return median(glyph.size for glyph in glyphs)


def _is_prose(rows: _Lines) -> bool:
    return sum(len(row) > 50 and not _has_a_gap(row) for row in rows) > 2


def _has_a_gap(row: Sequence[Glyph]) -> bool:
    """Whether one or two gaps stand out. All the spaces of a justified line may be wide."""
    spaces = [gap for a, b in pairwise(row) if (gap := (b.start - a.end) / (a.size or 1)) > 0.15]
    return bool(spaces) and max(spaces) > _GAP_EMS and max(spaces) > 1.5 * min(spaces)


def _is_one_paragraph(rows: _Lines, category: str) -> bool:
    """A paragraph has one size of type and evenly spaced lines. An item may have a gap after its label."""
    if not rows:
        return True
    sizes = [max(glyph.size for glyph in row[1:] or row) for row in rows if len(row) > 3]
    steps = [b - a for a, b in pairwise(median(glyph.baseline for glyph in row) for row in rows)]
    is_even = not steps or 0 < max(steps) < 1.4 * min(steps)
    has_a_gap = any(map(_has_a_gap, rows if category == "text" else rows[1:-1]))
    return is_even and not has_a_gap and (not sizes or max(sizes) < _LARGER**2 * min(sizes))


def _looks_like_a_heading(block: Region, rows: _Lines, following: _Lines, prose: Sequence[Glyph]) -> bool:
    if len(rows) > 2 or not following or block.continues or re.search(r"[.,;:!。”\"]$", block.content or ""):
        return False
    own, other = ([glyph for row in each for glyph in row] for each in (rows, following))
    is_bolder = all(glyph.is_bold for glyph in own) and 2 * sum(glyph.is_bold for glyph in other) < len(other)
    return len(other) > len(own) and (is_bolder or _size(own) > _LARGER * max(_size(other), _size(prose)))


def _grid(phrases: Sequence[Region]) -> Iterator[str]:
    """Finds single lines of text that stand side by side in several rows. Two columns of prose are read downwards."""
    level = [(a, b) for a, b in combinations(phrases, 2) if _share_rows(a.bbox, b.bbox)]
    beside = Counter(block.id for pair in level for block in pair)
    firsts = {a.id: a for a, b in level if (b.order or 0) - (a.order or 0) == 1 or beside[a.id] > 1}
    if len(rows := firsts.keys() - {b.id for _, b in level}) >= _GRID_ROWS:
        yield in_block("text is printed as a grid, and is no table", firsts[min(rows)])


def _share_rows(a: Box, b: Box) -> bool:
    return min(a.y1, b.y1) - max(a.y0, b.y0) > 0.5 * min(a.height, b.height)


def _share_columns(a: Box, b: Box) -> bool:
    return min(a.x1, b.x1) - max(a.x0, b.x0) > 0.5 * min(a.width, b.width)


def _order(blocks: Sequence[Region]) -> Iterator[str]:
    for a, b in combinations(blocks, 2):
        if b.bbox.y1 <= a.bbox.y0 and _share_columns(a.bbox, b.bbox):
            yield in_block("the reading order goes up a column", a, b)
            return
    for a, b in pairwise(blocks):
        # A paragraph goes on from the foot of its column, and higher up in the next, or just below where a float ends.
        is_below = abs(b.bbox.y0 - a.bbox.y1) < _LINE_GAP and _share_columns(a.bbox, b.bbox)
        goes_on = b.bbox.y0 < a.bbox.y1 and not any(c.bbox.y0 > a.bbox.y1 and _is_beside(c, a, b) for c in blocks)
        if b.continues and not (goes_on or is_below):
            yield in_block("a block holds text of unrelated places", a, b)


def _is_beside(block: Region, left: Region, right: Region) -> bool:
    """Whether the block is in the column of `left`, at a height at which `right` is printed."""
    return _share_columns(block.bbox, left.bbox) and block.bbox.y0 < right.bbox.y1


def _table(table: Region, cells: Sequence[Region]) -> Iterator[str]:
    places = [(cell.rows, cell.columns, cell.bbox) for cell in cells if cell.content and cell.rows and cell.columns]
    height, width = (max((place[axis][1] + 1 for place in places), default=0) for axis in (0, 1))
    if width < 2 or (height < 2 and not table.continues) or any(len(c.content or "") > _LONGEST_CELL for c in cells):
        yield in_block("a table seems to lay out the page", table)
    for axis in (0, 1):
        # The rows, and then the columns, must lie apart. Columns may run from the right.
        singles = sorted((place[axis][0], place[2]) for place in places if place[axis][0] == place[axis][1])
        bands = [[bbox for _, bbox in band] for _, band in groupby(singles, key=lambda single: single[0])]
        spans = sorted((min(b[1 - axis] for b in band), max(b[3 - axis] for b in band)) for band in bands)
        if any(after[0] < before[1] - 0.003 for before, after in pairwise(spans)):
            yield in_block("a table's cells are not in its rows and columns", table)
