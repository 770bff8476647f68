"""Checks a page's labels against what the page prints. A page with no problems is called verified.

The check is independent: it knows nothing of TeX's marks or of how the labels were made.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np
from rapidfuzz.distance import LCSseq

from pagefork.formats.latex import INLINE_MATH
from pagefork.formats.table import Cell, from_html
from pagefork.page import Box, Page, Region
from pagefork.weak_labels.content.latex import letters, renders, spell
from pagefork.weak_labels.layout.ink import BIG, UNKNOWN, Glyph
from pagefork.weak_labels.layout.raster import Raster

_STRAY_PIXELS = 100
_DISAGREES = "content disagrees with the printed words"
_SLACK_PIXELS = 4  # A glyph's centre comes from its font's metrics and not from its ink, so it may be this far off.
# Two blocks may share this many glyphs, since a tall formula reaches into the box of the line before it.
_SHARED_GLYPHS = 4


def verify(page: Page, raster: Raster, glyphs: Sequence[Glyph]) -> tuple[str, ...]:
    """The page's problems. `glyphs` are all the visible ones outside included images, in the order printed."""
    printed = _Print(raster, glyphs)
    owners = printed.owners(page.blocks)
    problems = [*_coverage(page, printed), *_overlaps(page.blocks, printed)]
    for block in page.blocks:
        if not printed.is_tight(block.bbox):
            problems.append("a box is not tight")
        if block.category != "graphic":
            problems += _content(block, *printed.read(block.bbox, owners))
        if block.category == "tabular":
            problems += _cells(block, [cell for cell in page.regions if cell.parent == block.id], printed)
    problems += _nesting(page)
    return tuple(dict.fromkeys(problems))


class _Print:
    def __init__(self, raster: Raster, glyphs: Sequence[Glyph]) -> None:
        self.raster = raster
        glyphs = [glyph for glyph in glyphs if letters(glyph.char) or glyph.char in "+<>"]
        self._chars = np.array([glyph.char for glyph in glyphs], dtype=object)
        boxes = np.array([glyph.box for glyph in glyphs]).reshape(-1, 2, 2)
        a, b, c, d, e, f = raster.to_pixels
        self._x, self._y = (boxes.mean(axis=1) @ np.array([[a, b], [c, d]]) + (e, f)).T

    def pixels(self, bbox: Box) -> tuple[slice, slice]:
        height, width = self.raster.ink.shape
        return slice(round(bbox.y0 * height), round(bbox.y1 * height)), slice(
            round(bbox.x0 * width), round(bbox.x1 * width)
        )

    def inside(self, bbox: Box, slack: int = 0) -> np.ndarray:
        rows, columns = self.pixels(bbox)
        across = (self._x >= columns.start - slack) & (self._x <= columns.stop + slack)
        return across & (self._y >= rows.start - slack) & (self._y <= rows.stop + slack)

    def owners(self, regions: Iterable[Region], slack: int = 0) -> np.ndarray:
        """For each glyph, how many of the regions it lies in."""
        return sum((self.inside(region.bbox, slack) for region in regions), np.zeros(len(self._x), int))

    def read(self, bbox: Box, owners: np.ndarray) -> tuple[str, str]:
        """The letters that the box must hold, and those that it may: the ones at its edge or in two boxes."""
        must, may = self.inside(bbox) & (owners == 1), self.inside(bbox, _SLACK_PIXELS)
        return _checked("".join(self._chars[must])), _checked("".join(self._chars[may]))

    def is_tight(self, bbox: Box) -> bool:
        ink = self.raster.ink[self.pixels(bbox)]
        return bool(ink.size) and all(edge.any() for edge in (ink[0], ink[-1], ink[:, 0], ink[:, -1]))


def _checked(text: str) -> str:
    """Keeps letters, digits, and the few signs that every font names correctly. Case is dropped, for small capitals."""
    return "".join(piece if piece in "+<>" else letters(piece) for piece in re.split("([+<>])", text)).casefold()


def _coverage(page: Page, printed: _Print) -> Iterator[str]:
    """Checks that all ink is in some block.

    Rules, frames and shading belong to no block. They are recognised as ink that keeps the same shade across or down
    the page.
    """
    stray = printed.raster.ink.copy()
    for block in page.blocks:
        stray[printed.pixels(block.bbox)] = False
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
    if odd.sum() > _STRAY_PIXELS or not printed.owners(page.blocks, _SLACK_PIXELS).all():
        yield "ink is in no block"


def _overlaps(blocks: list[Region], printed: _Print) -> Iterator[str]:
    """Checks that blocks do not overlap. A formula of several lines may reach around its own number."""
    for a, b in combinations(blocks, 2):
        if (area := (a.bbox & b.bbox).area) and {a.category, b.category} != {"formula", "formula_number"}:
            shared = printed.inside(a.bbox & b.bbox).sum()
            if shared > _SHARED_GLYPHS or area > 0.25 * min(a.bbox.area, b.bbox.area):
                yield "two blocks overlap"


def _content(region: Region, must: str, may: str) -> Iterator[str]:
    """Checks a block's content. Words must come in the order printed, and a formula's letters may come in any order."""
    content = region.content or ""
    if region.category == "tabular":
        content = " ".join(cell.text for row in from_html(content) for cell in row)
    pieces = ["", content] if region.category == "formula" else INLINE_MATH.split(content)
    if region.category == "code" and not Counter(_checked(content)) - Counter(may):
        pieces = [content]  # The dollar signs in this code are printed, and do not enclose mathematics.
    words, formulas = _checked("".join(pieces[::2])), pieces[1::2]
    said = Counter(words + _checked("".join(map(spell, formulas))))
    is_ordered = region.category == "tabular" or LCSseq.similarity(words, may) == len(words)
    if said - Counter(may) or Counter(must) - said or not is_ordered:
        yield _DISAGREES
    if not all(map(renders, formulas)):
        yield "KaTeX cannot render a formula"
    if UNKNOWN in content or BIG in content:
        yield "a glyph has no Unicode character"
    if region.category != "code" and re.search(r"\?\?|[\[(]\? ?[\]),]", content):
        yield "a reference is not resolved"


def _cells(table: Region, parts: list[Region], printed: _Print) -> Iterator[str]:
    cells = [part for part in parts if part.rows and part.columns]
    said = [cell for row in from_html(table.content or "") for cell in row]
    spans = [
        (cell.rows[1] - cell.rows[0] + 1, cell.columns[1] - cell.columns[0] + 1)
        for cell in cells
        if cell.rows and cell.columns
    ]
    agrees = said == [Cell(cell.content or "", *span) for cell, span in zip(cells, spans, strict=True)]
    owners = printed.owners(cell for cell in cells if cell.content)
    misread = (_DISAGREES in _content(cell, *printed.read(cell.bbox, owners)) for cell in cells if cell.content)
    if cells and (not agrees or any(misread)):
        yield "a table's cells disagree with it"


def _nesting(page: Page) -> Iterator[str]:
    regions = {region.id: region for region in page.regions}
    for region in page.regions:
        parent = regions.get(region.parent) if region.parent is not None else region
        if parent is None or (region.bbox & parent.bbox).area < 0.9 * region.bbox.area:
            yield "a region is outside its parent"
    bodies = [block for block in page.blocks if block.category in ("tabular", "graphic", "formula", "code")]
    for caption in (block for block in page.blocks if block.category == "table_caption"):
        table = regions.get(caption.parent, caption) if caption.parent is not None else caption
        if not any((body.bbox & table.bbox).area > 0.9 * body.bbox.area for body in bodies):
            yield "a table's caption has no table"
