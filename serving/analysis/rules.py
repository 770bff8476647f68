"""Finds a page's rules in its image, where a line, a filled rectangle and the edge of a shaded cell all look alike."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from pagefork.page import Box, Word
from pagefork.reading.masks import Mask, long_runs
from pagefork.reading.paragraphs import lattices, rule_places

_CONTRAST = 7  # Of 255. A lightly shaded row differs from the paper by little more.
_MIN_LENGTH_PT = 9
_WHOLE = 0.85  # A rule runs along a border if it covers this share of it.


class Rules:
    def __init__(self, grey: np.ndarray, size_pt: tuple[float, float], words: Sequence[Word]) -> None:
        self._grey, self._px_a_pt = grey, grey.shape[1] / size_pt[0]
        beyond = cv2.copyMakeBorder(grey, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
        horizontal, vertical = (cv2.absdiff(grey, moved) > _CONTRAST for moved in (beyond[1:, :-1], beyond[:-1, 1:]))
        x0, y0, x1, y1 = np.array([word.bbox for word in words]).reshape(-1, 4).T * self._px_a_pt
        edges = np.stack([x0, y0, x1, y1, y0 + 0.05 * (y1 - y0), y1 - 0.1 * (y1 - y0)], axis=1)
        for left, top, right, bottom, high, low in edges.round().clip(0).astype(int).tolist():
            horizontal[high:low, left:right] = vertical[top:bottom, left:right] = False  # Letters have no rules.
        length = round(_MIN_LENGTH_PT * self._px_a_pt) | 1
        self._horizontal, self._vertical = long_runs(horizontal, length, axis=1), long_runs(vertical, length, axis=0)
        self._has_vertical, self._apart_px = bool(self._vertical.any()), round(2.5 * self._px_a_pt) | 1

    def across(self, box: Box) -> bool:
        """Whether a rule runs through the box from its left to its right."""
        window = self._horizontal[self._window(box)]
        return bool(window.size and window.any(axis=0).mean() > _WHOLE)

    def down(self, box: Box) -> bool:
        """Whether a rule runs through the box from its top to its bottom."""
        window = self._vertical[self._window(box)]
        return bool(window.any() and window.mean(axis=0).max() > _WHOLE)

    def between(self, a: Box, b: Box) -> bool:
        """Whether a rule parts two words on a line."""
        left, right = (a, b) if a < b else (b, a)
        return (
            self._has_vertical
            and right.x0 - left.x1 > 1
            and self.down(Box(left.x1, max(a.y0, b.y0), right.x0, min(a.y1, b.y1)))
        )

    def xs(self, box: Box, share: float) -> list[float]:
        """The places of the vertical rules that cover that share of the box's height."""
        rows, columns = self._window(box)
        return self._places(self._vertical[rows, columns].T, columns.start, share)

    def ys(self, box: Box, share: float) -> list[float]:
        """The places of the horizontal rules that cover that share of the box's width."""
        rows, columns = self._window(box)
        return self._places(self._horizontal[rows, columns], rows.start, share)

    def lattices(self) -> Iterator[Box]:
        """The box of each set of rules that cross to make at least two rows and two columns."""
        found = lattices(self._horizontal, self._vertical, 0.6, self._apart_px) if self._has_vertical else ()
        return (box.scaled(*[1 / self._px_a_pt] * 2) for box, _, _ in found)

    def bar_width(self, box: Box) -> float:
        """The length of the longest dark line that begins at the box's left, such as a radical's or a fraction's."""
        window = self._grey[self._window(box)]
        if not window.size:
            return 0
        is_dark = window < int(window.max()) - 60
        is_dark[:, : round(1.5 * self._px_a_pt)] = True
        return float(np.cumprod(is_dark, axis=1).sum(axis=1).max()) / self._px_a_pt

    def _places(self, lines: Mask, first_px: int, share: float) -> list[float]:
        return ((first_px + rule_places(lines, share, self._apart_px)) / self._px_a_pt).tolist()

    def _window(self, box: Box) -> tuple[slice, slice]:
        x0, y0, x1, y1 = [round(edge * self._px_a_pt) if edge > 0 else 0 for edge in box]
        return slice(y0, y1), slice(x0, x1)
