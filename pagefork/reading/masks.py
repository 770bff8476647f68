"""Operations on masks of pixels. OpenCV does them several times as fast as SciPy, and loads sooner."""

import cv2
import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


def grown(mask: Mask, down_px: int, across_px: int) -> Mask:
    """The mask with each pixel grown to a rectangle of that size."""
    return cv2.dilate(mask.view(np.uint8), np.ones((down_px, across_px), np.uint8)).view(bool)


def long_runs(mask: Mask, length_px: int, axis: int) -> Mask:
    """The part of the mask that runs unbroken for that length along the axis, as a rule does."""
    line = np.ones((1, length_px) if axis else (length_px, 1), np.uint8)
    kept = np.zeros(mask.shape, bool)
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))  # Most of a page's masks are nearly empty.
    window = slice(max(top - 1, 0), top + height + 1), slice(max(left - 1, 0), left + width + 1)
    if width:
        kept[window] = cv2.morphologyEx(mask[window].view(np.uint8), cv2.MORPH_OPEN, line).view(bool)
    return kept


def labelled(mask: Mask, connectivity: int = 8) -> tuple[np.ndarray, np.ndarray]:
    """The number of each pixel's connected patch, counted from 1, and the box of each patch."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=connectivity)
    return labels, _edges(stats[1:, :4])


def patch_boxes(mask: Mask) -> np.ndarray:
    """The box of each connected patch, from the top down. On a sparse mask this is far quicker than `labelled`."""
    outlines, tree = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    boxes = [cv2.boundingRect(outline) for index, outline in enumerate(outlines) if tree[0, index, 3] < 0]
    return _edges(np.array(sorted(boxes, key=lambda box: (box[1], box[0])), int).reshape(-1, 4))


def runs(flags: Mask) -> np.ndarray:
    """The start and the end of each run of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def _edges(places_and_sizes_N4: np.ndarray) -> np.ndarray:
    return np.hstack([places_and_sizes_N4[:, :2], places_and_sizes_N4[:, :2] + places_and_sizes_N4[:, 2:]])
