"""Finds what a page shows beside its text layer's words, and tells a picture from a picture of text."""

from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from pagefork.page import Box, Word
from pagefork.reading.ink import Ink
from pagefork.reading.paragraphs import edges_of, printed_lines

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
_REACH = 0.02  # How far above or below a chart its title lies, as a share of the page's height.

Kind = Literal["graphic", "text", "unknown"]


class Picture(NamedTuple):
    bbox: Box
    kind: Kind


def find_pictures(image: Image.Image, ink: Ink, words: Sequence[Word], tables: Sequence[Box]) -> list[Picture]:
    """Each mark that is in no word and in none of the tables, and is more than a rule."""
    covered = [*(word.bbox for word in words), *tables]
    patches, lines = list(ink.patches(covered)), cache(lambda: printed_lines(ink, covered))

    def kind_of(box: Box) -> Kind:
        if any(word.is_in(box) for word in words):
            return "unknown"  # It may be a shaded table, or a chart whose labels are in the layer.
        if box.width < 0.35 and (box.y1 < _MARGIN or box.y0 > 1 - _MARGIN):
            return "graphic"  # It is a logo.
        if not _is_large(box) or box.area > _MAX_AREA:
            return "text"
        x0, y0, x1, y1 = map(round, box.scaled(*image.size))
        crop = image.crop((x0, y0, x1, y1)).convert("RGB")
        shade, ground = _ground(crop)
        if ground < _MIN_GROUND:
            return "graphic"  # It is a photograph.
        text = _share_in_lines(box, lines(), image.width / image.height)
        is_chart = text < _MAX_LABELS and shade > 160 and _share_in_colour(crop) > _MIN_COLOUR
        return "graphic" if is_chart else "text" if text > _MIN_TEXT else "unknown"

    def is_wanted(box: Box) -> bool:
        has_detail = any((box & patch).area > 0.5 * min(patch.area, box.area) for patch in patches)
        return has_detail or (_is_large(box) and not any(box.cover(table) > 0.8 for table in tables))

    marks = filter(is_wanted, _marks(image.convert("RGB").reduce(_SHRINK), covered))
    return _with_labels([Picture(box, kind_of(box)) for box in marks], words)


def _with_labels(pictures: list[Picture], words: Sequence[Word]) -> list[Picture]:
    """Joins to each graphic the smaller marks just beside it, which are its title, its axes and its legend."""
    for graphic in [each for each in pictures if each.kind == "graphic" and _is_large(each.bbox)]:
        if graphic not in pictures:
            continue
        x0, y0, x1, y1 = box = graphic.bbox
        reach = Box(x0 - 3 * _REACH, y0 - _REACH, x1 + 3 * _REACH, y1 + _REACH)
        for other in [
            each for each in pictures if (each.bbox & reach).area and each.bbox.area < 0.5 * graphic.bbox.area
        ]:
            if not any(word.is_in(box | other.bbox) for word in words):
                box |= other.bbox
                pictures.remove(other)
        pictures[pictures.index(graphic)] = Picture(box, "graphic")
    return pictures


def _is_large(box: Box) -> bool:
    return min(box.width, box.height) > _MIN_SIDE


def _marks(small: Image.Image, covered: Sequence[Box]) -> list[Box]:
    """The box of each group of marks outside the covered boxes."""
    pixels = np.asarray(small, np.int16)
    paper = np.median(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), axis=0)
    is_marked = np.abs(pixels - paper).max(axis=2) > _CONTRAST
    for x0, y0, x1, y1 in (map(int, box.scaled(*small.size)) for box in covered):
        is_marked[max(y0 - 1, 0) : y1 + 2, max(x0 - 1, 0) : x1 + 2] = False
    groups, _ = ndimage.label(ndimage.maximum_filter(is_marked, _JOINED_PX))
    boxes = [Box(*edges).scaled(1 / small.width, 1 / small.height) for edges in edges_of(groups * is_marked).tolist()]
    large = list(filter(_is_large, boxes))
    return [box for box in boxes if not any(other.area > box.area and box.cover(other) > 0.9 for other in large)]


def _ground(crop: Image.Image) -> tuple[int, float]:
    """The commonest shade, and its share."""
    counts = np.convolve(crop.convert("L").histogram(), np.ones(2 * _CONTRAST), "same")
    return int(counts.argmax()), float(counts.max() / (crop.width * crop.height))


def _share_in_colour(crop: Image.Image) -> float:
    return float((np.ptp(np.asarray(crop.reduce(_SHRINK)), axis=2) > 2 * _CONTRAST).mean())


def _share_in_lines(box: Box, lines: Sequence[Box], aspect: float) -> float:
    """A line that is hardly longer than it is high is as likely a speck of a photograph."""
    return sum((line & box).area for line in lines if line.width * aspect > 2.5 * line.height) / box.area
