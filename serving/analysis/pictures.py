"""Finds what a page shows beside its text layer's words, and tells a picture from a picture of text."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np
from PIL import Image

from pagefork.page import Box
from pagefork.reading.lines import find_lines
from pagefork.reading.masks import grown, patch_boxes
from pagefork.serving.analysis.page import Analysis

_SHRINK = 4  # Pictures are found on an image with this many times fewer pixels a side.
_JOINED_PX = 7  # Marks that are nearer than this, on that image, are one picture.
_CONTRAST = 24  # Of 255.
_MARGIN = 0.13  # The share of the page's height, at its top and its bottom, in which logos lie.
_MIN_SIDE = 0.04  # A mark with a shorter side, as a share of the page's, is a rule, an icon or a line of print.
_MAX_AREA = 0.7  # A picture that covers more of the page may be a scan of it.
# Print lies on a ground of one shade, which has at least this share of its box. A photograph has none.
_MIN_GROUND = 0.55
# The share of a box that its lines of print cover: at least if it is text, and at most if it is a chart.
_MIN_TEXT, _MAX_LABELS = 0.14, 0.1
_MIN_COLOUR = 0.04  # A chart has at least this share of its box in colour. A drawing in black may be a table's rules.
_MAX_CELLS = 1000  # How many of a picture's lines are compared, to see if it is a table.
_REACH = 0.02  # How far above or below a chart its title lies, as a share of the page's height.

Kind = Literal["graphic", "text", "unknown"]


class Picture(NamedTuple):
    bbox: Box
    kind: Kind


def find_pictures(page: Analysis, tables: Sequence[Box]) -> list[Picture]:
    """Each mark that is in no word and in none of the tables, and is more than a rule."""
    image, ink, (height, width) = page.image, page.ink, page.ink.mask.shape
    patches = list(page.unlisted.without(tables).patches())

    def kind_of(box: Box) -> Kind:
        if page.words_in(box):
            return "unknown"  # It may be a shaded table, or a chart whose labels are in the layer.
        if box.width < 0.35 and (box.y1 < _MARGIN or box.y0 > 1 - _MARGIN):
            return "graphic"  # It is a logo.
        if not _is_large(box) or box.area > _MAX_AREA:
            return "text"
        x0, y0, x1, y1 = map(round, box.scaled(*image.size))
        crop = image.crop((x0, y0, x1, y1)).convert("RGB")
        shade, ground = _ground(crop)
        lines = find_lines(ink.mask[ink.window(box)].copy(), min_aspect=0.4)
        if _is_grid(lines):
            return "text"  # It is a picture of a table.
        if ground < _MIN_GROUND:
            return "graphic"  # It is a photograph.
        # A line that is hardly longer than it is high is as likely a speck.
        text = sum(line.area for line in lines if line.width > 2.5 * line.height) / box.scaled(width, height).area
        is_chart = text < _MAX_LABELS and shade > 160 and _share_in_colour(crop) > _MIN_COLOUR
        return "graphic" if is_chart else "text" if text > _MIN_TEXT else "unknown"

    def is_wanted(box: Box) -> bool:
        has_detail = any((box & patch).area > 0.5 * min(patch.area, box.area) for patch in patches)
        return has_detail or (_is_large(box) and not any(box.cover(table) > 0.8 for table in tables))

    marks = _marks(image.reduce(_SHRINK), np.vstack([page.boxes_N4, *tables]))
    return _with_labels([Picture(box, kind_of(box)) for box in filter(is_wanted, marks)], page)


def _with_labels(pictures: list[Picture], page: Analysis) -> list[Picture]:
    """Joins to each graphic the smaller marks just beside it, which are its title, its axes and its legend."""
    for graphic in [each for each in pictures if each.kind == "graphic" and _is_large(each.bbox)]:
        if graphic not in pictures:
            continue
        x0, y0, x1, y1 = box = graphic.bbox
        reach = Box(x0 - 3 * _REACH, y0 - _REACH, x1 + 3 * _REACH, y1 + _REACH)
        for other in [
            each for each in pictures if (each.bbox & reach).area and each.bbox.area < 0.5 * graphic.bbox.area
        ]:
            if not page.words_in(box | other.bbox):
                box |= other.bbox
                pictures.remove(other)
        pictures[pictures.index(graphic)] = Picture(box, "graphic")
    return pictures


def _is_large(box: Box) -> bool:
    return min(box.width, box.height) > _MIN_SIDE


def _marks(small: Image.Image, covered_N4: np.ndarray) -> list[Box]:
    """The box of each group of marks outside the covered boxes."""
    pixels = np.asarray(small)
    paper = np.median(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), axis=0)
    is_marked = cv2.inRange(pixels, paper - _CONTRAST, paper + _CONTRAST) == 0
    for x0, y0, x1, y1 in (covered_N4 * (small.size * 2)).astype(int).tolist():
        is_marked[max(y0 - 1, 0) : y1 + 2, max(x0 - 1, 0) : x1 + 2] = False
    reach = _JOINED_PX // 2
    groups = patch_boxes(grown(np.pad(is_marked, reach), _JOINED_PX, _JOINED_PX)) - (0, 0, 2 * reach, 2 * reach)
    boxes = [Box(*edges).scaled(1 / small.width, 1 / small.height) for edges in groups.tolist()]
    large = list(filter(_is_large, boxes))
    return [box for box in boxes if not any(other.area > box.area and box.cover(other) > 0.9 for other in large)]


def _ground(crop: Image.Image) -> tuple[int, float]:
    """The commonest shade, and its share."""
    counts = np.convolve(crop.convert("L").histogram(), np.ones(2 * _CONTRAST), "same")
    return int(counts.argmax()), float(counts.max() / (crop.width * crop.height))


def _share_in_colour(crop: Image.Image) -> float:
    return float((np.ptp(np.asarray(crop.reduce(_SHRINK)), axis=2) > 2 * _CONTRAST).mean())


def _is_grid(lines: Sequence[Box]) -> bool:
    """Whether most of the lines stand in rows and in columns. The labels of a chart stand in one or the other."""
    x0, y0, x1, y1 = np.array(lines[:_MAX_CELLS]).reshape(-1, 4).T
    same_x0, same_y0, same_x1, same_y1, same_middle = (
        abs(at - at[:, None]) < 3 for at in (x0, y0, x1, y1, (x0 + x1) / 2)
    )
    in_row, in_column = (same_y0 & same_y1).sum(axis=1), (same_x0 | same_x1 | same_middle).sum(axis=1)
    return int(((in_row > 1) & (in_column > 2)).sum()) >= max(6, 0.6 * len(x0))
