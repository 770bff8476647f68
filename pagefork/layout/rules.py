"""Finds a page's rules in its image, where a line, a filled rectangle and the edge of a shaded cell all look alike."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from pagefork.page import Box, Word
from pagefork.reading.masks import Mask, grown, long_runs, patch_boxes

_CONTRAST = 7  # Of 255. A lightly shaded row differs from the paper by little more.
_BAR_CONTRAST = 45  # A thin bar may be spread over two rows of pixels.
_MIN_LENGTH_PT = 9
_WHOLE = 0.85  # A rule runs along a border if it covers this share of it.
_MAX_RULES = 1500  # A photograph has thousands of short edges, so only the longest are kept.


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
        self._has_vertical = bool(self._vertical.any())

    @cached_property
    def horizontal_R4(self) -> np.ndarray:
        """The box of each horizontal rule. It goes on through the rules that cross it."""
        return self._boxes(grown(self._horizontal, 1, 5))

    @cached_property
    def vertical_R4(self) -> np.ndarray:
        return self._boxes(grown(self._vertical, 5, 1))

    def between(self, a: Box, b: Box) -> bool:
        """Whether a rule parts two words on a line."""
        left, right = (a, b) if a < b else (b, a)
        if not self._has_vertical or right.x0 - left.x1 <= 1:
            return False
        window = self._vertical[self.window(Box(left.x1, max(a.y0, b.y0), right.x0, min(a.y1, b.y1)))]
        return bool(window.any() and window.mean(axis=0).max() > _WHOLE)

    def bars(self, box: Box) -> list[Box]:
        """The dark horizontal lines that cross the middle of the box, such as a fraction's, with the widest first."""
        (rows, columns), found = self.window(box), []
        x, strip = min((columns.start + columns.stop) // 2, self._grey.shape[1] - 1), self._grey[rows]
        is_light = strip >= int(strip.max(initial=0)) - _BAR_CONTRAST
        for row in np.flatnonzero(~is_light[:, x]).tolist():
            left, right = int(is_light[row, x::-1].argmax()), int(is_light[row, x:].argmax())
            edges = x - left + 1, rows.start + row, x + right, rows.start + row + 1
            found.append(Box(*(edge / self._px_a_pt for edge in edges)))
        return sorted(found, key=lambda bar: -bar.width)

    def window(self, box: Box) -> tuple[slice, slice]:
        """The box's rows and columns in the page's image."""
        x0, y0, x1, y1 = [round(edge * self._px_a_pt) if edge > 0 else 0 for edge in box]
        return slice(y0, y1), slice(x0, x1)

    def _boxes(self, mask: Mask) -> np.ndarray:
        edges_R4 = patch_boxes(mask)
        lengths_R = (edges_R4[:, 2:] - edges_R4[:, :2]).max(axis=1, initial=0)
        return edges_R4[np.argsort(-lengths_R, kind="stable")[:_MAX_RULES]] / self._px_a_pt
