"""Lays imported labels on their page, and says where they do not fit what is printed there."""

from collections.abc import Iterator
from dataclasses import replace

from pagefork.dataset.labels import sized, upright
from pagefork.dataset.results import UNCORRECTED
from pagefork.page import BLOCKS, CONTAINERS, PARTS, WHOLE_PAGE, Box, Page
from pagefork.reading.ink import Ink
from pagefork.reading.render import Drawing
from pagefork.reading.strips import is_long

_MIN_SIDE_PX = 2
_CUT_SHARE = 0.12  # If print crosses more than this share of a box's edge, the box cuts through text.


def fitted(page: Page, drawing: Drawing, exif_orientation: int = 1) -> Page:
    """The page with only the regions that pagefork has categories for, and a problem if they do not fit its ink.

    A camera stores its pixels rotated, and records the rotation in EXIF. Some labelling tools draw on the stored pixels
    and some on the upright picture, so the ink decides between the two.
    """
    ink, size = Ink(drawing.image), drawing.size
    readings = [upright(sized(page, size), size)]
    stored_size = size[::-1] if exif_orientation > 4 else size
    stored = sized(page, stored_size)
    if 1 < exif_orientation <= 8 and _has_the_shape(stored, stored_size):
        turned = tuple(replace(region, bbox=_turned(region.bbox, exif_orientation)) for region in stored.regions)
        # Labels that state the stored sides were most likely drawn on the stored pixels, so that reading wins a tie.
        is_likelier = bool(page.width) and not _has_the_shape(page, size)
        readings.insert(0 if is_likelier else 1, replace(stored, width=size[0], height=size[1], regions=turned))
    checked = (_checked(reading, drawing, ink) for reading in readings)
    return min(checked, key=lambda own: (len(own.problems), ink.without(r.bbox for r in own.regions).count_loose()))


def _checked(page: Page, drawing: Drawing, ink: Ink) -> Page:
    regions = [region for region in page.regions if region.category in (*BLOCKS, *CONTAINERS, *PARTS)]
    # A prediction keeps its confidence, by which `export --doubtful` picks it.
    regions = regions if UNCORRECTED in page.problems else [replace(region, score=None) for region in regions]
    inside = tuple(replace(region, bbox=region.bbox & WHOLE_PAGE, timing=None) for region in regions)
    problems, (width, height) = list[str](), drawing.size
    if not _has_the_shape(page, drawing.size):
        problems.append(
            f"the labels are for a page of {page.width:g} x {page.height:g}, and this is {width} x {height}"
        )
    if not all(-0.02 <= x0 <= x1 <= 1.02 and -0.02 <= y0 <= y1 <= 1.02 for x0, y0, x1, y1 in (r.bbox for r in regions)):
        problems.append("a box is outside the page, or inside out")
    if is_long(*drawing.image.size):
        problems.append("the page is too long for a model to read at once")
    page = replace(page, width=width, height=height, regions=inside)
    problems += _against_the_ink(page, drawing, ink)
    is_sound = page.has_sound_layout and not problems
    return replace(page, problems=tuple(dict.fromkeys([*page.problems, *problems])), has_sound_layout=is_sound)


def _against_the_ink(page: Page, drawing: Drawing, ink: Ink) -> Iterator[str]:
    if not page.regions and any(ink.patches()):
        yield "the page has ink, and its labels have no region"
    width_px, height_px = drawing.image.size
    if any(max(block.bbox.width * width_px, block.bbox.height * height_px) < _MIN_SIDE_PX for block in page.blocks):
        yield "a box is no larger than a pixel, as when its numbers are fractions of the page"
        return
    worded = [block.bbox for block in page.blocks if block.category != "graphic"]  # A graphic may be of one colour.
    if any(map(ink.is_blank, worded)):
        yield "a box lies on bare paper"
    elif 2 * sum(_cuts_print(box, ink) for box in worded) > len(worded):
        yield "most boxes cut through the print"


def _cuts_print(box: Box, ink: Ink) -> bool:
    """Whether the same strokes lie just inside and just outside its left or right edge, or its top or bottom one."""
    rows, columns = ink.window(box, 0)
    mask, reach = ink.mask, 3
    for along, across, lines in ((rows, columns, mask), (columns, rows, mask.T)):
        for edge in (across.start, across.stop - 1):
            if reach <= edge < lines.shape[1] - reach:
                band = lines[along, edge - reach : edge + reach + 1]
                crosses = band[:, :2].any(axis=1) & band[:, -2:].any(axis=1)
                if crosses.size and _CUT_SHARE < crosses.mean() < 0.8:  # More than that is a frame.
                    return True
    return False


def _has_the_shape(page: Page, size: tuple[float, float]) -> bool:
    return abs(page.width / page.height / (size[0] / size[1]) - 1) <= 0.03


def _turned(box: Box, exif_orientation: int) -> Box:
    """From fractions of the stored pixels to fractions of the upright picture."""
    x0, y0, x1, y1 = box
    if exif_orientation > 4:
        x0, y0, x1, y1 = y0, x0, y1, x1
    if exif_orientation in (2, 3, 6, 7):
        x0, x1 = 1 - x1, 1 - x0
    if exif_orientation in (3, 4, 7, 8):
        y0, y1 = 1 - y1, 1 - y0
    return Box(x0, y0, x1, y1)
