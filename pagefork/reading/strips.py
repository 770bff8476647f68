"""Cuts a very long page, such as a whole web page or a receipt, into strips that a model can read.

A model scales a page until its longer side fits, which would leave the print of such a page a few pixels high.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from PIL import Image

from pagefork.page import Box

_MIN_LONG_PX = 3000  # A shorter page loses little when it is scaled.
_TALL, _WIDE = 2.5, 4  # Aspect ratios. That for wide pages is higher, since a cut there splits a table's rows.
_STRIP_ASPECT, _MIN_STRIP_PX = 1.4, 1400


class Strip(NamedTuple):
    image: Image.Image
    window: Box  # Its place, in fractions of the page.

    def on_page(self, box: Box) -> Box:
        """From fractions of the strip to fractions of the page."""
        left, top, width, height = self.window.x0, self.window.y0, self.window.width, self.window.height
        return Box(left + box.x0 * width, top + box.y0 * height, left + box.x1 * width, top + box.y1 * height)

    def on_strip(self, box: Box) -> Box:
        """From fractions of the page to fractions of the strip. A box that is off the strip goes to its edge."""
        left, top, width, height = self.window.x0, self.window.y0, self.window.width, self.window.height
        moved = Box(box.x0 - left, box.y0 - top, box.x1 - left, box.y1 - top).scaled(1 / width, 1 / height)
        return Box(*(min(max(edge, 0), 1) for edge in moved))


def is_long(width_px: float, height_px: float) -> bool:
    is_narrow = height_px > _TALL * width_px or width_px > _WIDE * height_px
    return is_narrow and max(width_px, height_px) > _MIN_LONG_PX


def read_side_px(width_px: float, height_px: float) -> float:
    """The longer side of what a model reads at once, which is the page or one of its strips."""
    if not is_long(width_px, height_px):
        return max(width_px, height_px)
    return max(_STRIP_ASPECT * min(width_px, height_px), _MIN_STRIP_PX)


def strips(image: Image.Image) -> list[Strip]:
    """The page's strips in reading order. An ordinary page is one strip."""
    if not is_long(*image.size):
        return [Strip(image, Box(0, 0, 1, 1))]
    (width, height), grey = image.size, np.asarray(image.convert("L"))
    if height > width:
        cuts = _cuts(grey, round(read_side_px(width, height)))
        boxes = [(0, start, width, end) for start, end in pairwise(cuts)]
    else:
        cuts = _cuts(grey.T, round(read_side_px(width, height)))
        boxes = [(start, 0, end, height) for start, end in pairwise(cuts)]
    return [
        Strip(image.crop((x0, y0, x1, y1)), Box(x0 / width, y0 / height, x1 / width, y1 / height))
        for x0, y0, x1, y1 in boxes
    ]


def _cuts(grey: np.ndarray, strip_px: int) -> list[int]:
    """The rows at which to cut. Each is in the widest gap in the print near the end of its strip."""
    cuts = [0]
    while len(grey) - cuts[-1] > 1.2 * strip_px:
        start = cuts[-1] + int(0.6 * strip_px)
        rows = grey[start : cuts[-1] + int(1.1 * strip_px)].astype(np.int16)
        edges = (np.abs(np.diff(rows, axis=1)) > 24).sum(axis=1)
        is_gap = edges <= edges.min() + 1  # A frame or a table's rules cross every row.
        gaps = np.flatnonzero(np.diff(is_gap, prepend=False, append=False)).reshape(-1, 2)
        top, bottom = max(gaps.tolist(), key=lambda gap: gap[1] - gap[0])
        cuts.append(start + (top + bottom) // 2)
    return [*cuts, len(grey)]
