"""Parts lines of print that touch, as they do in a coarse scan of small type.

Touching lines are found as pieces of several lines each, and the paragraphs that are made of those overlap.
"""

from collections.abc import Sequence
from copy import copy

import cv2
import numpy as np

from pagefork.page import Box, bounds
from pagefork.reading.ink import Ink
from pagefork.reading.masks import grown

_ALONG_PX, _REACH_PX = 151, 12  # The length of about three words, and half the height of a line.
_THIN = 0.3  # Between two lines, a row has less than this share of the ink that each has at its fullest.
_MAX_TANGLED = 0.2  # Mathematics or handwriting can make this share of a page's lines overlap.


def with_lines_parted(ink: Ink) -> Ink:
    """The ink with the thinnest rows between its lines left blank, if many lines overlap and that halves them."""
    if (tangled := _share_tangled(ink.lines)) <= _MAX_TANGLED:
        return ink
    density = cv2.blur(ink.mask.astype(np.float32), (_ALONG_PX, 1))
    reach = np.ones((_REACH_PX, 1), np.uint8)
    above, below = (cv2.dilate(density, reach, anchor=(0, row)) for row in (_REACH_PX - 1, 0))
    is_between = (density <= cv2.erode(density, reach)) & (density < _THIN * np.minimum(above, below))
    parted = copy(ink)
    parted.mask = ink.mask & ~grown(is_between, 3, 15)
    del parted.lines
    return parted if _share_tangled(parted.lines) < tangled / 2 else ink


def joined_at_broken_lines(paragraphs: Sequence[Box], lines: Sequence[Box]) -> list[Box]:
    """A wide space breaks a low line in two, and the line under both pieces then seems to open a paragraph.

    A branch on either part of that paragraph would write the whole of it.
    """
    joined: list[Box] = []
    for box in sorted(paragraphs, key=lambda box: box.y0):
        pieces = [
            line for line in lines if abs(box.y0 - line.y1) < 0.4 * line.height and line.cover(box._replace(y0=0)) > 0.8
        ]
        above = [other for other in joined if pieces[1:] and any(piece.cover(other) > 0.8 for piece in pieces)]
        joined = [*(other for other in joined if other not in above), bounds([box, *above])]
    return joined


def _share_tangled(lines: Sequence[Box]) -> float:
    """The share of the lines of which a fifth lies in another."""
    boxes_L4 = np.array(lines).reshape(-1, 4)
    near_L2, far_L2 = boxes_L4[:, :2], boxes_L4[:, 2:]
    shared_LL = (np.minimum(far_L2[:, None], far_L2) - np.maximum(near_L2[:, None], near_L2)).clip(0).prod(axis=2)
    return float(((shared_LL > 0.2 * shared_LL.diagonal()).sum(axis=0) > 1).sum() / max(len(lines), 1))
