"""Measures where a page has ink, and how much. That bounds what a model may claim to read there.

Ink is counted in corners: the pixels at the top left of each stroke. A box has at least about one corner for each
glyph, in any font size. Ink that is in no block is called loose.
"""

from collections.abc import Iterable, Iterator
from copy import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter
from scipy import ndimage

from pagefork.page import Box
from pagefork.reading.strips import sheet_px

MIN_LOOSE_CORNERS = 20  # Loose ink with fewer corners than this is a rule or a speck, and is ignored.
_SIDE = 1600  # A page or a strip is scaled until its longer side is this. The sizes below are at that scale.
_CONTRAST = 16  # Ink is this much darker than its surroundings, of 255. A scanner's noise is less.
_SOFT_CONTRAST = 96  # Very blurred print still varies the shade by this much. Uneven light varies it less.
_CELL_PX = 12  # Loose ink is grouped into patches on a grid of cells of this size.
_LINE_PX = range(6, 45)  # The heights that a line of prose may have.

Mask = NDArray[np.bool_]


class Ink:
    def __init__(self, image: Image.Image) -> None:
        # Enlarging more than this would blur a small crop's strokes away.
        scale = min(_SIDE / sheet_px(*image.size), 3)
        width, height = (max(round(side * scale), 1) for side in image.size)
        grey = image.convert("L").resize((width, height), Image.Resampling.BICUBIC)
        # This is an adaptive threshold, so that tinted or unevenly lit paper does not count as ink.
        self._shade = np.asarray(grey.filter(ImageFilter.BoxBlur(8)), np.int16)
        self.mask: Mask = self._shade - np.asarray(grey) > _CONTRAST
        nearby = Image.fromarray(self.mask.astype(np.uint8) * 255).filter(ImageFilter.BoxBlur(4))
        self._solid: Mask = self.mask & (np.asarray(nearby) > 36)  # The ink without specks of dust.
        # The top left corners of strokes. Every glyph has one, even where it touches a rule or the next glyph.
        m = np.pad(self.mask, 1)
        self.corners: Mask = self.mask & ~(m[1:-1, :-2] | m[:-2, :-2] | m[:-2, 1:-1] | m[:-2, 2:])
        self._unclaimed: Mask = self.corners & self._solid

    def accounting_for(self, boxes: Iterable[Box]) -> Self:
        """A copy in which the ink of these boxes is never loose."""
        other = copy(self)
        other._unclaimed = self.loose(boxes, margin_px=4)
        return other

    def window(self, box: Box, margin_px: int = 3) -> tuple[slice, slice]:
        height, width = self.mask.shape
        rows = slice(max(int(box.y0 * height) - margin_px, 0), int(box.y1 * height) + margin_px + 1)
        return rows, slice(max(int(box.x0 * width) - margin_px, 0), int(box.x1 * width) + margin_px + 1)

    def is_blank(self, box: Box) -> bool:
        """Whether the box has no ink. A model that is asked to read such a box makes something up."""
        window = self.window(box, 0)
        shade = self._shade[window]
        return not self._solid[window].any() and not (shade.size and np.ptp(shade) > _SOFT_CONTRAST)

    def count_corners(self, box: Box) -> int:
        """The corners in the box. There are about as many as it has glyphs, or a few times more."""
        return int(self.corners[self.window(box)].sum())

    def loose(self, boxes: Iterable[Box], margin_px: int = 12) -> Mask:
        """The corners that no box covers or nearly covers."""
        corners = self._unclaimed.copy()
        for box in boxes:
            corners[self.window(box, margin_px)] = False
        return corners

    def patches(self, boxes: Iterable[Box]) -> Iterator[Box]:
        """The box of each patch of loose ink that is more than a rule or a speck, from the top down."""
        height, width = self.mask.shape
        rows, columns = np.nonzero(self.loose(boxes))
        owners = _patch_numbers(rows // _CELL_PX, columns // _CELL_PX)
        for patch in np.flatnonzero(np.bincount(owners) >= MIN_LOOSE_CORNERS):
            down, across = rows[owners == patch], columns[owners == patch]
            # A corner is a stroke's top left, so the ink goes on for about one more cell.
            right, bottom = min(int(across.max()) + _CELL_PX, width), min(int(down.max()) + _CELL_PX, height)
            yield Box(int(across.min()) / width, int(down.min()) / height, right / width, bottom / height)

    def is_prose(self, box: Box) -> bool:
        """Whether the box holds lines of words, perhaps in a frame, as opposed to a drawing."""
        window = self.window(box)
        mask, corners = self.mask[window], self.corners[window]
        inside = mask.mean(0) < 0.75  # The sides of a frame are left out, since they would join the lines.
        mask, corners = mask[:, inside], corners[:, inside]
        if not mask.size:
            return False
        inked = (mask.sum(1) > 2) & (mask.mean(1) < 0.8)
        lines = np.flatnonzero(np.diff(inked, prepend=False, append=False)).reshape(-1, 2)
        full = [
            bottom - top
            for top, bottom in lines
            if bottom - top in _LINE_PX
            and corners[top:bottom].sum() >= 30
            and np.diff(np.flatnonzero(mask[top:bottom].any(0)), prepend=0, append=mask.shape[1]).max() < 60
        ]
        return len(full) >= 2 and bool(sum(full) >= 0.55 * inked.sum())


def long_runs(mask: Mask, length_px: int, axis: int) -> Mask:
    """The part of the mask that runs unbroken for that length along the axis, as a rule does."""
    return ndimage.maximum_filter1d(ndimage.minimum_filter1d(mask, length_px, axis), length_px, axis)


def _patch_numbers(rows: NDArray[np.intp], columns: NDArray[np.intp]) -> NDArray[np.int32]:
    """The number of the patch that each cell is in. A patch goes on over a gap of one row or two columns."""
    grid = np.zeros((rows.max(initial=0) + 2, columns.max(initial=0) + 3), bool)
    for down, across in np.ndindex(2, 3):
        grid[rows + down, columns + across] = True
    patches, _ = ndimage.label(grid)
    return patches[rows, columns]
