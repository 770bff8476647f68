"""Augments a rendered page, and moves its boxes with it. It may be worn, then turned, and then scanned.

A scan is skewed, coarser, blurred and compressed.
"""

import io
import math
import random
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image, ImageFilter

from pagefork.page import Box, Page

if TYPE_CHECKING:
    from pagefork.model.codec import View
    from pagefork.model.sheets import Sheet
    from pagefork.training.data.wear import Wear

_MAX_SKEW_DEGREES = 1.5


class Scan(NamedTuple):
    skew_degrees: float
    resolution: float  # As a share of the image's own resolution.
    blur_px: float
    jpeg_quality: int


class Sample(NamedTuple):
    """A page to learn from. Its pixels are not decoded until they are needed."""

    page: Page
    file: bytes
    scan: Scan | None = None
    wear: "Wear | None" = None
    turns: int = 0  # Quarter turns, clockwise.
    sheet: "Sheet | None" = None  # What the model is shown of the page, if not all of it.

    @property
    def is_augmented(self) -> bool:
        return bool(self.scan or self.wear or self.turns)

    @property
    def size(self) -> tuple[int, int]:
        width, height = Image.open(io.BytesIO(self.file)).size
        return (height, width) if self.turns % 2 else (width, height)

    def view(self) -> "View":
        return self.sheet.shown(self.sheet.draw(self.image())) if self.sheet else self.image()

    def image(self) -> Image.Image:
        image: Image.Image = Image.open(io.BytesIO(self.file))
        if self.wear:
            image = self.wear.image(image)
        if self.turns:
            image = image.rotate(-90 * self.turns, expand=True)
        if not self.scan:
            return image
        skew_degrees, resolution, blur_px, jpeg_quality = self.scan
        turned = image.rotate(skew_degrees, Image.Resampling.BILINEAR, expand=True, fillcolor="white")
        width, height = (max(round(side * resolution), 1) for side in image.size)
        coarse = turned.filter(ImageFilter.GaussianBlur(blur_px)).resize((width, height), Image.Resampling.BILINEAR)
        coarse.save(jpeg := io.BytesIO(), "JPEG", quality=jpeg_quality)
        return Image.open(jpeg).resize(image.size, Image.Resampling.BICUBIC)


class Augmenter:
    """Each of `wear`, `turn` and `scan` is the share of pages that get it."""

    def __init__(self, wear: float, turn: float, scan: float) -> None:
        self._wear, self._turn, self._scan = wear, turn, scan
        if wear:  # kornia takes seconds to import, so only a run that needs it does so.
            from pagefork.training.data.wear import Wear

            self._draw_wear = Wear.draw

    def __call__(self, sample: Sample, seed: str) -> Sample:
        """Each kind has random numbers of its own, so one share does not change what the others do to a page."""
        if (chance := random.Random(f"{seed} wear")).random() < self._wear:
            wear = self._draw_wear(chance)
            sample = sample._replace(page=wear.page(sample.page), wear=wear)
        if (chance := random.Random(f"{seed} turn")).random() < self._turn:
            turns = chance.randint(1, 3)
            sample = sample._replace(page=sample.page.turned(turns), turns=turns)
        if (chance := random.Random(seed)).random() < self._scan:
            sample = scanned(sample, chance)
        return sample


def scanned(sample: Sample, chance: random.Random) -> Sample:
    skew = chance.triangular(-_MAX_SKEW_DEGREES, _MAX_SKEW_DEGREES)
    scan = Scan(skew, chance.uniform(0.6, 1), chance.uniform(0, 0.8), chance.randint(30, 90))
    size = sample.size
    regions = tuple(replace(region, bbox=_turned(region.bbox, skew, *size)) for region in sample.page.regions)
    return sample._replace(page=replace(sample.page, regions=regions), scan=scan)


def _turned(box: Box, degrees: float, width: int, height: int) -> Box:
    """The axis-aligned box around a rotated one, on an image that has grown to hold the whole rotated page."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    corners = [((x - 0.5) * width, (y - 0.5) * height) for x in (box.x0, box.x1) for y in (box.y0, box.y1)]
    xs = [0.5 + (x * cos + y * sin) / (width * cos + height * abs(sin)) for x, y in corners]
    ys = [0.5 + (y * cos - x * sin) / (height * cos + width * abs(sin)) for x, y in corners]
    return Box(min(xs), min(ys), max(xs), max(ys))
