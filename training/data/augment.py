"""Makes a rendered page look scanned: skewed, coarser, blurred and compressed. Its boxes move with it."""

import io
import math
import random
from dataclasses import replace
from typing import NamedTuple

from PIL import Image, ImageFilter

from pagefork.page import Box, Page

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

    @property
    def size(self) -> tuple[int, int]:
        return Image.open(io.BytesIO(self.file)).size

    def image(self) -> Image.Image:
        image = Image.open(io.BytesIO(self.file))
        if not self.scan:
            return image
        skew_degrees, resolution, blur_px, jpeg_quality = self.scan
        turned = image.rotate(skew_degrees, Image.Resampling.BILINEAR, expand=True, fillcolor="white")
        width, height = (max(round(side * resolution), 1) for side in image.size)
        coarse = turned.filter(ImageFilter.GaussianBlur(blur_px)).resize((width, height), Image.Resampling.BILINEAR)
        coarse.save(jpeg := io.BytesIO(), "JPEG", quality=jpeg_quality)
        return Image.open(jpeg).resize(image.size, Image.Resampling.BICUBIC)


def scanned(sample: Sample, chance: random.Random) -> Sample:
    skew = chance.triangular(-_MAX_SKEW_DEGREES, _MAX_SKEW_DEGREES)
    scan = Scan(skew, chance.uniform(0.6, 1), chance.uniform(0, 0.8), chance.randint(30, 90))
    size = sample.size
    regions = tuple(replace(region, bbox=_turned(region.bbox, skew, *size)) for region in sample.page.regions)
    return Sample(replace(sample.page, regions=regions), sample.file, scan)


def _turned(box: Box, degrees: float, width: int, height: int) -> Box:
    """The axis-aligned box around a rotated one, on an image that has grown to hold the whole rotated page."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    corners = [((x - 0.5) * width, (y - 0.5) * height) for x in (box.x0, box.x1) for y in (box.y0, box.y1)]
    xs = [0.5 + (x * cos + y * sin) / (width * cos + height * abs(sin)) for x, y in corners]
    ys = [0.5 + (y * cos - x * sin) / (height * cos + width * abs(sin)) for x, y in corners]
    return Box(min(xs), min(ys), max(xs), max(ys))
