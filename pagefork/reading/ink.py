"""Measures where a page has ink, and how much. That bounds what a model may claim to read there.

Ink is counted in corners: the pixels at the top left of each stroke. A box has at least about one corner for each
glyph, in any font size. Ink that is in no block is called loose.
"""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from pagefork.page import WHOLE_PAGE, Box
from pagefork.reading.lines import find_lines
from pagefork.reading.masks import Mask, labelled, runs
from pagefork.reading.strips import read_side_px

CORNERS_A_CHARACTER = 4  # Prose has about two for each character, and at most this many. A drawing has far more.
MIN_LOOSE_CORNERS = 20  # Loose ink with fewer corners than this is a rule or a speck, and is ignored.
_SIDE = 1600  # A page or a strip is scaled until its longer side is this. The sizes below are at that scale.
_CONTRAST = 16  # Ink is this much darker than its surroundings, of 255. A scanner's noise is less.
_SOFT_CONTRAST = 96  # Very blurred print still varies the shade by this much. Uneven light varies it less.
_SPECK_PX = 11  # Ink with no more pixels than this in the square of nine around it is dust.
_CELL_PX = 12  # Loose ink is grouped into patches on a grid of cells of this size.
_FEW = 0.25  # The share of a block's ink that may be no part of its words, as underlines and frames are not.
_LINE_PX = range(6, 45)  # The heights that a line of prose may have.


class Ink:
    def __init__(self, image: Image.Image) -> None:
        # Enlarging more than this would blur a small crop's strokes away.
        scale = min(_SIDE / read_side_px(*image.size), 3)
        scale = 1 if abs(scale - 1) < 0.06 else scale  # A PDF's page is nearly that size already.
        size = [max(round(side * scale), 1) for side in image.size]
        grey = np.asarray(image if image.mode == "L" else image.convert("L"))
        grey = cv2.resize(grey, size, interpolation=cv2.INTER_CUBIC if scale > 0.8 else cv2.INTER_AREA)
        # This is an adaptive threshold, so that tinted or unevenly lit paper does not count as ink.
        self._shade = cv2.blur(grey, (17, 17), borderType=cv2.BORDER_REPLICATE)
        self.mask: Mask = cv2.subtract(self._shade, grey) > _CONTRAST
        # The top left corners of strokes. Every glyph has one, even where it touches a rule or the next glyph.
        m = np.pad(self.mask, 1)
        is_corner = self.mask & ~(m[1:-1, :-2] | m[:-2, :-2] | m[:-2, 1:-1] | m[:-2, 2:])
        self._rows, self._columns = np.divmod(np.flatnonzero(is_corner), size[0])
        around = sliding_window_view(np.pad(self.mask, 4), (9, 9))[self._rows, self._columns]
        self._is_loose: Mask = around.sum(axis=(1, 2)) > _SPECK_PX

    def without(self, boxes: Iterable[Box], margin_px: int = 12) -> Self:
        """A copy in which the ink in or near these boxes is not loose."""
        return self.outside(self.covered(boxes, margin_px))

    def outside(self, is_covered: Mask) -> Self:
        other = copy(self)
        other._is_loose = self._is_loose & ~is_covered[self._rows, self._columns]
        return other

    @cached_property
    def lines(self) -> list[Box]:
        """The box of each line of print."""
        height, width = self.mask.shape
        return [line.scaled(1 / width, 1 / height) for line in find_lines(self.mask)]

    def covered(self, boxes: Iterable[Box], margin_px: int) -> Mask:
        is_covered = np.zeros(self.mask.shape, bool)
        for box in boxes:
            is_covered[self.window(box, margin_px)] = True
        return is_covered

    def window(self, box: Box, margin_px: int = 3) -> tuple[slice, slice]:
        height, width = self.mask.shape
        rows = slice(max(int(box.y0 * height) - margin_px, 0), int(box.y1 * height) + margin_px + 1)
        return rows, slice(max(int(box.x0 * width) - margin_px, 0), int(box.x1 * width) + margin_px + 1)

    def is_blank(self, box: Box) -> bool:
        """Whether the box has no ink. A model that is asked to read such a box makes something up."""
        window = self.window(box, 0)
        if (has_ink := self.count_loose(box, 0) > 0) or not (mask := self.mask[window]).size:
            return not has_ink
        nearby = cv2.boxFilter(mask.view(np.uint8), -1, (9, 9), normalize=False, borderType=cv2.BORDER_CONSTANT)
        return not ((nearby[mask] > _SPECK_PX).any() or np.ptp(self._shade[window]) > _SOFT_CONTRAST)

    def count_corners(self, box: Box = WHOLE_PAGE) -> int:
        """The corners in the box. There are about as many as it has glyphs, or a few times more."""
        return len(self._corners_in(box, 3))

    def count_loose(self, box: Box = WHOLE_PAGE, margin_px: int = 3) -> int:
        return int(self._is_loose[self._corners_in(box, margin_px)].sum())

    def is_much_loose(self, box: Box) -> bool:
        return self.count_loose(box, 0) > max(_FEW * self.count_corners(box), 2)

    def _corners_in(self, box: Box, margin_px: int) -> NDArray[np.intp]:
        rows, columns = self.window(box, margin_px)
        first, end = self._rows.searchsorted((rows.start, rows.stop))
        across = self._columns[first:end]
        return first + np.flatnonzero((columns.start <= across) & (across < columns.stop))

    def patches(self) -> Iterator[Box]:
        """The box of each patch of loose ink that is more than a rule or a speck, from the top down."""
        height, width = self.mask.shape
        rows, columns = self._rows[self._is_loose], self._columns[self._is_loose]
        owners = _patch_numbers(rows // _CELL_PX, columns // _CELL_PX)
        for patch in np.flatnonzero(np.bincount(owners) >= MIN_LOOSE_CORNERS):
            down, across = rows[owners == patch], columns[owners == patch]
            # A corner is a stroke's top left, so the ink goes on for about one more cell.
            right, bottom = min(int(across.max()) + _CELL_PX, width), min(int(down.max()) + _CELL_PX, height)
            yield Box(int(across.min()) / width, int(down.min()) / height, right / width, bottom / height)

    def is_prose(self, box: Box) -> bool:
        """Whether the box holds lines of words, perhaps in a frame, as opposed to a drawing."""
        window = self.window(box)
        mask, corner_rows = self.mask[window], self._rows[self._corners_in(box, 3)] - window[0].start
        mask = mask[:, mask.mean(0) < 0.75]  # The sides of a frame are left out, since they would join the lines.
        if not mask.size:
            return False
        inked = (mask.sum(1) > 2) & (mask.mean(1) < 0.8)
        full = [
            bottom - top
            for top, bottom in runs(inked)
            if bottom - top in _LINE_PX
            and ((top <= corner_rows) & (corner_rows < bottom)).sum() >= 30
            and np.diff(np.flatnonzero(mask[top:bottom].any(0)), prepend=0, append=mask.shape[1]).max() < 60
        ]
        return len(full) >= 2 and bool(sum(full) >= 0.55 * inked.sum())


def words_in(box: Box, boxes_N4: np.ndarray) -> np.ndarray:
    """The indexes of the words that are in the box, as `Word.is_in` has it for one."""
    near, far = boxes_N4[:, :2], boxes_N4[:, 2:]
    shared = (np.minimum(far, box[2:]) - np.maximum(near, box[:2])).clip(0)
    return np.flatnonzero(shared.prod(axis=1) > 0.4 * (far - near).prod(axis=1))


def _patch_numbers(rows: NDArray[np.intp], columns: NDArray[np.intp]) -> NDArray[np.int32]:
    """The number of the patch that each cell is in. A patch goes on over a gap of one row or two columns."""
    grid = np.zeros((rows.max(initial=0) + 2, columns.max(initial=0) + 3), bool)
    for down, across in np.ndindex(2, 3):
        grid[rows + down, columns + across] = True
    return labelled(grid, connectivity=4)[0][rows, columns]
