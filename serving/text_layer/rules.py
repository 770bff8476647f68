"""Finds a page's rules in its image, where a line, a filled rectangle and the edge of a shaded cell all look alike."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image
from scipy import ndimage

from pagefork.page import Box, Word
from pagefork.reading.ink import Mask, long_runs

_CONTRAST = 7  # Of 255. A lightly shaded row differs from the paper by little more.
_MIN_LENGTH_PT = 9
_WHOLE = 0.85  # A rule runs along a border if it covers this share of it.


class Rules:
    def __init__(self, image: Image.Image, size_pt: tuple[float, float], words: Sequence[Word]) -> None:
        self._px_a_pt = image.width / size_pt[0]
        self._grey = np.asarray(image.convert("L"), np.int16)
        level, upright = (np.abs(np.diff(self._grey, axis=axis, append=-1)) > _CONTRAST for axis in (0, 1))
        level[-1], upright[:, -1] = False, False
        for word in words:  # The strokes of letters are no rules.
            x0, y0, x1, y1 = word.bbox
            level[self._window(Box(x0, y0 + 0.05 * (y1 - y0), x1, y1 - 0.1 * (y1 - y0)))] = False
            upright[self._window(word.bbox)] = False
        length = round(_MIN_LENGTH_PT * self._px_a_pt) | 1
        self._level, self._upright = long_runs(level, length, axis=1), long_runs(upright, length, axis=0)

    def across(self, box: Box) -> bool:
        """Whether a rule runs through the box from its left to its right."""
        window = self._level[self._window(box)]
        return bool(window.size and window.any(axis=0).mean() > _WHOLE)

    def down(self, box: Box) -> bool:
        """Whether a rule runs through the box from its top to its bottom."""
        window = self._upright[self._window(box)]
        return bool(window.size and window.mean(axis=0).max() > _WHOLE)

    def between(self, a: Box, b: Box) -> bool:
        """Whether a rule parts two words on a line."""
        left, right = sorted((a, b))
        return right.x0 - left.x1 > 1 and self.down(Box(left.x1, max(a.y0, b.y0), right.x0, min(a.y1, b.y1)))

    def xs(self, box: Box, share: float) -> list[float]:
        """The places of the upright rules that cover that share of the box's height."""
        rows, columns = self._window(box)
        return self._places(self._upright[rows, columns].T, columns.start, share)

    def ys(self, box: Box, share: float) -> list[float]:
        """The places of the level rules that cover that share of the box's width."""
        rows, columns = self._window(box)
        return self._places(self._level[rows, columns], rows.start, share)

    def lattices(self) -> Iterator[Box]:
        """The box of each set of rules that cross to make at least two rows and two columns."""
        joined, _ = ndimage.label(ndimage.maximum_filter(self._level | self._upright, 5))
        for rows, columns in ndimage.find_objects(joined):
            box = Box(columns.start, rows.start, columns.stop, rows.stop).scaled(*[1 / self._px_a_pt] * 2)
            if min(box.width, box.height) > 20 and len(self.xs(box, 0.6)) > 2 and len(self.ys(box, 0.6)) > 2:
                yield box

    def bar_width(self, box: Box) -> float:
        """The length of the longest dark line that begins at the box's left, such as a radical's or a fraction's."""
        window = self._grey[self._window(box)]
        if not window.size:
            return 0
        is_dark = window < window.max() - 60
        is_dark[:, : round(1.5 * self._px_a_pt)] = True
        return float(np.cumprod(is_dark, axis=1).sum(axis=1).max()) / self._px_a_pt

    def _places(self, lines: Mask, first_px: int, share: float) -> list[float]:
        if not lines.size:
            return []
        # A thick or a double rule has several edges close together.
        is_ruled = ndimage.maximum_filter1d(lines.mean(axis=1) > share, round(3 * self._px_a_pt) | 1)
        runs = np.flatnonzero(np.diff(is_ruled, prepend=False, append=False)).reshape(-1, 2)
        return ((first_px + runs.mean(axis=1)) / self._px_a_pt).tolist()

    def _window(self, box: Box) -> tuple[slice, slice]:
        x0, y0, x1, y1 = (max(round(edge * self._px_a_pt), 0) for edge in box)
        return slice(y0, y1), slice(x0, x1)
