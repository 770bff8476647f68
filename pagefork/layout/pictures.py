"""Finds what a page shows beside its text layer's words, and measures it. The layout model says what each is."""

from typing import NamedTuple

import cv2
import numpy as np

from pagefork.layout.analysis import Analysis
from pagefork.page import Box
from pagefork.reading.ink import words_in
from pagefork.reading.lines import are_glyphs
from pagefork.reading.masks import grown, patch_boxes, runs

_SHRINK = 4  # Pictures are found on an image with this many times fewer pixels a side.
_JOINED_PX = 7  # Marks that are nearer than this, on that image, are one picture.
_CONTRAST = 24  # Of 255.
_MIN_SIDE = 0.04  # A mark with a shorter side, as a share of the page's, and with no detail, is a rule or an icon.
_MAX_PICTURES = 200
MEASURES = 16


class Picture(NamedTuple):
    bbox: Box
    has_print: bool  # Whether much of its ink is in no word, so that it may be a picture of text.
    measures: tuple[float, ...]


def find_pictures(page: Analysis) -> list[Picture]:
    """Each group of marks that is in no word, and is more than a rule."""
    small = np.asarray(page.image.reduce(_SHRINK))
    patches, turns_N = list(page.unlisted.patches()), np.array([word.turns for word in page.words])

    def is_wanted(box: Box) -> bool:
        if any(box.cover(patch) > 0.5 or patch.cover(box) > 0.5 for patch in patches):
            return True
        # The rules of a sideways table are left for the reading of the turned page.
        inside = turns_N[words_in(box, page.boxes_N4)]
        return _is_large(box) and 2 * int(np.count_nonzero(inside)) <= len(inside)

    largest = sorted(_marks(small, page.boxes_N4), key=lambda box: -box.area)[:_MAX_PICTURES]
    return [_measured(box, page, small) for box in largest if is_wanted(box)]


def _is_large(box: Box) -> bool:
    return min(box.width, box.height) > _MIN_SIDE


def _marks(small: np.ndarray, covered_N4: np.ndarray) -> list[Box]:
    """The box of each group of marks outside the covered boxes, in fractions of the page."""
    height, width = small.shape[:2]
    paper = np.median(np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]]), axis=0)
    is_marked = cv2.inRange(small, paper - _CONTRAST, paper + _CONTRAST) == 0
    for x0, y0, x1, y1 in (covered_N4 * (width, height, width, height)).astype(int).tolist():
        is_marked[max(y0 - 1, 0) : y1 + 2, max(x0 - 1, 0) : x1 + 2] = False
    reach = _JOINED_PX // 2
    groups = patch_boxes(grown(np.pad(is_marked, reach), _JOINED_PX, _JOINED_PX)) - (0, 0, 2 * reach, 2 * reach)
    boxes = [Box(*edges).scaled(1 / width, 1 / height) for edges in groups.tolist()]
    large = list(filter(_is_large, boxes))
    return [box for box in boxes if not any(other.area > box.area and box.cover(other) > 0.9 for other in large)]


def _measured(box: Box, page: Analysis, small: np.ndarray) -> Picture:
    x0, y0, x1, y1 = map(round, box.scaled(*small.shape[1::-1]))
    crop, window = small[y0:y1, x0:x1], page.ink.window(box)
    shades = np.convolve(np.bincount(crop[..., 1].ravel(), minlength=256), np.ones(_CONTRAST), "same")
    mask = page.ink.mask[window] & ~page.in_words[window]
    edges_P4 = patch_boxes(mask)
    glyphs_G4 = edges_P4[are_glyphs(edges_P4)]
    heights_G, bands_B2 = glyphs_G4[:, 3] - glyphs_G4[:, 1], runs(mask.mean(axis=1) > 0.03)
    on_baselines_G = np.bincount(glyphs_G4[:, 3], minlength=1)[glyphs_G4[:, 3]]  # Letters stand in rows.
    corners, inside = page.unlisted.count_loose(box), words_in(box, page.boxes_N4)
    word_area = np.prod(page.boxes_N4[inside, 2:] - page.boxes_N4[inside, :2], axis=1).sum()
    shares = (
        shades.argmax() / 255,
        shades.max() / crop[..., 0].size,
        (np.ptp(crop, axis=2) > 2 * _CONTRAST).mean(),
        4 * mask.mean(),
        1 - np.ptp(bands_B2, axis=1).sum() / len(mask),
        (mask.mean(axis=0) < 0.03).mean(),
        min(2 * word_area / box.area, 1),
        corners / (page.ink.count_corners(box) + 1),
    )
    counts = (
        corners,
        3000 * corners / mask.size,
        len(inside),
        len(glyphs_G4) / (len(bands_B2) + 1),
        len(bands_B2),
        np.median(heights_G) if len(heights_G) else 0,
        np.median(on_baselines_G) if len(heights_G) else 0,
        np.count_nonzero(np.diff(mask.mean(axis=1) > 0.6)),
    )
    return Picture(box.scaled(*page.size), page.unlisted.is_much_loose(box), (*shares, *np.log1p(np.array(counts)) / 3))
