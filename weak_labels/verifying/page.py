"""Checks a page's labels against what the page prints. A page with no problems is called verified.

The check is independent: it knows nothing of TeX's marks or of how the labels were made.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from pagefork.formats.katex import letters
from pagefork.formats.table import from_html
from pagefork.page import Box, Page, Region
from pagefork.weak_labels.layout.ink import Stroke, bounds_of
from pagefork.weak_labels.layout.raster import Raster
from pagefork.weak_labels.problems import Finding, at, in_block, in_cell, of_layout
from pagefork.weak_labels.verifying.content import DISAGREES, Flaw, content_flaws
from pagefork.weak_labels.verifying.printed import Print

_STRAY_PIXELS = 100
# Two blocks may share this many glyphs, since a tall formula reaches into the box of the line before it.
_SHARED_GLYPHS = 4
_PANEL_LABEL_AREA = 0.02  # A panel's label, such as "(a)", takes less than this share of its graphic.


def verify(page: Page, raster: Raster, strokes: Sequence[Stroke], decoration: Sequence[Box] = ()) -> list[Finding]:
    """`decoration` has the boxes, in points, of drawings that need no block."""
    printed, blocks = Print(raster, strokes), page.blocks
    findings = [*map(Finding, _coverage(page, printed, decoration)), *_overlaps(blocks, printed)]
    overprinted = {finding.doubtful_block for finding in findings}
    for block, own in zip(blocks, printed.share(blocks), strict=True):
        if not printed.is_tight(block.bbox):
            findings.append(of_layout("a box is not tight", block))
        if block.category == "tabular":
            findings += _table(block, [part for part in page.regions if part.parent == block.id], own, printed)
        elif block.category != "graphic":
            for problem, doubts_layout in _content(block, own, printed):
                is_sound = not doubts_layout or block.id in overprinted  # Its box also holds the graphic's letters.
                findings.append(Finding(in_block(problem, block), block.id if is_sound else None))
    findings += map(Finding, _nesting(page))
    return list(dict.fromkeys(findings))


def _content(region: Region, own: list[int], printed: Print) -> Iterator[Flaw]:
    content, glyphs = region.content or "", [printed.glyphs[index] for index in own]
    rules = printed.rules_in(region.bbox) if region.category == "formula" or "$" in content else []
    return content_flaws(region.category, content, glyphs, rules)


def _coverage(page: Page, printed: Print, decoration: Sequence[Box]) -> Iterator[str]:
    """Checks that all ink is in some block.

    Rules, frames and shading belong to no block. They are recognised as ink that keeps the same shade across or down
    the page.
    """
    stray = printed.raster.ink.copy()
    for block in page.blocks:
        stray[printed.pixels(block.bbox, margin=block.category == "graphic")] = False  # An image bleeds by a pixel.
    for box in decoration:
        stray[printed.raster.window(box)] = False
    rows = np.flatnonzero(stray.any(axis=1))
    y, x = np.nonzero(stray[rows])
    y, grey = rows[y], printed.raster.grey

    def runs_on(*distances: int) -> np.ndarray:
        def same(down: int, across: int) -> np.ndarray:
            return grey[(y + down).clip(0, grey.shape[0] - 1), (x + across).clip(0, grey.shape[1] - 1)] == grey[y, x]

        ways = ((0, 1), (0, -1), (1, 0), (-1, 0))
        return np.any(
            [np.all([same(n * down, n * across) for n in distances], axis=0) for down, across in ways], axis=0
        )

    odd = ~runs_on(3, 6, 9)
    if odd.sum() > _STRAY_PIXELS:  # A frame's rounded corners are excused too. They are where long lines end.
        squares = (y // 8) * grey.shape[1] + x // 8
        lines = np.unique(squares[runs_on(6, 12, 24, 36)])
        odd &= ~np.isin(
            squares, [lines + down * grey.shape[1] + across for down in (-1, 0, 1) for across in (-1, 0, 1)]
        )
    if odd.sum() > _STRAY_PIXELS:
        height, width = grey.shape
        patch = Box(x[odd].min(), y[odd].min(), x[odd].max() + 1, y[odd].max() + 1)
        yield at("ink is in no block", patch.scaled(1 / width, 1 / height))
    elif glyphs := printed.stray_letters(page.blocks):
        yield at("ink is in no block", printed.raster.tight(bounds_of(glyphs)) or Box(0, 0, 1, 1))


def _overlaps(blocks: list[Region], printed: Print) -> Iterator[Finding]:
    """Checks that blocks do not overlap. A formula of several lines may reach around its own number.

    Authors print a panel's label on its graphic. Both boxes are then right, but the label may not be legible.
    """
    for a, b in combinations(blocks, 2):
        if (area := (a.bbox & b.bbox).area) and {a.category, b.category} != {"formula", "formula_number"}:
            shared = printed.letters_in(a.bbox & b.bbox)
            if shared > _SHARED_GLYPHS or area > 0.25 * min(a.bbox.area, b.bbox.area):
                small, large = sorted((a, b), key=lambda block: block.bbox.area)
                is_label = (small.category, large.category) == ("figure_caption", "graphic")
                is_label &= small.bbox.area < _PANEL_LABEL_AREA * large.bbox.area
                yield Finding(in_block("two blocks overlap", a, b), small.id if is_label else None)


def _table(table: Region, parts: list[Region], own: list[int], printed: Print) -> Iterator[Finding]:
    """Checks each cell against its own glyphs, and the table's HTML against the cells."""
    cells = [part for part in parts if part.rows and part.columns]
    said = [(cell.text, cell.rowspan, cell.colspan) for row in from_html(table.content or "") for cell in row]
    spans = [[span[1] - span[0] + 1 for span in (cell.rows, cell.columns) if span] for cell in cells]
    if said != [(cell.content or "", *span) for cell, span in zip(cells, spans, strict=True)]:
        yield of_layout("a table's cells disagree with it", table)
    filled = [cell for cell in cells if cell.content]
    shared = printed.share(filled, own)
    if any(letters(printed.glyphs[index].char) for index in set(own).difference(*shared)):
        yield of_layout(DISAGREES, table)
    reported = set()
    for cell, glyphs in zip(filled, shared, strict=True):
        for flaw in _content(cell, glyphs, printed):
            if flaw not in reported:  # A fault of a whole column is named at its first cell.
                reported.add(flaw)
                yield Finding(in_cell(flaw.problem, table, cell), None if flaw.doubts_layout else table.id)


def _nesting(page: Page) -> Iterator[str]:
    regions = {region.id: region for region in page.regions}
    for region in page.regions:
        parent = regions.get(region.parent) if region.parent is not None else region
        if parent is None or (region.bbox & parent.bbox).area < 0.9 * region.bbox.area:
            yield at("a region is outside its parent", region.bbox)
    bodies = [block for block in page.blocks if block.category in ("tabular", "graphic", "formula", "code")]
    for caption in (block for block in page.blocks if block.category == "table_caption"):
        table = regions.get(caption.parent, caption) if caption.parent is not None else caption
        if not any((body.bbox & table.bbox).area > 0.9 * body.bbox.area for body in bodies):
            yield in_block("a table's caption has no table", caption)
