"""Makes a rendered page look like a used sheet that was photographed: paper, bleed, stains, shadow and perspective.

kornia gives the plasma fractals and the homography. Its augmentation classes are not used, since they draw from torch's
global generator. The model draws from that one on another thread, so a resumed run would not get the same pages.
"""

import random
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import torch
from kornia.contrib import diamond_square
from kornia.geometry import create_meshgrid, get_perspective_transform, transform_points
from PIL import Image, ImageChops, ImageFilter, ImageOps
from torch import Tensor

from pagefork.page import Box, Page

_CHANCES = {"paper": 1.0, "bleed": 0.4, "stains": 0.3, "shadow": 0.6, "perspective": 0.6}
_MAX_INSET = 0.06  # How far a corner of the sheet moves into the picture, as a share of each side.
_MAP_PX = 257  # Paper, stains and shadows vary slowly, so they are drawn at this size and then stretched.
_CORNERS = ((0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0))


class Wear(NamedTuple):
    effects: tuple[str, ...]
    corners: tuple[tuple[float, float], ...]  # Where the sheet's corners are, in fractions of the picture.
    seed: int

    @classmethod
    def draw(cls, chance: random.Random) -> Self:
        effects = tuple(name for name, share in _CHANCES.items() if chance.random() < share)
        inset = partial(chance.uniform, 0, _MAX_INSET if "perspective" in effects else 0)
        return cls(effects, tuple((abs(x - inset()), abs(y - inset())) for x, y in _CORNERS), chance.getrandbits(63))

    def page(self, page: Page) -> Page:
        """Each box becomes the upright box around its four corners."""
        if "perspective" not in self.effects or not page.regions:
            return page
        boxes_R4 = torch.tensor([region.bbox for region in page.regions], dtype=torch.float64)
        corners_1N2 = boxes_R4[:, [0, 1, 2, 1, 2, 3, 0, 3]].view(1, -1, 2)
        moved_R42 = transform_points(_homography(_CORNERS, self.corners), corners_1N2).view(-1, 4, 2)
        boxes = map(Box._make, torch.cat([moved_R42.amin(1), moved_R42.amax(1)], dim=1).tolist())
        return replace(page, regions=tuple(replace(r, bbox=box) for r, box in zip(page.regions, boxes, strict=True)))

    def image(self, image: Image.Image) -> Image.Image:
        chance, image = random.Random(self.seed), image.convert("RGB")
        if "bleed" in self.effects:
            image = ImageChops.multiply(image, _bleed(image, chance))
        light_HWC = torch.ones(_MAP_PX, _MAP_PX, 3)
        for name, share_that_is_left in (("paper", _paper), ("stains", _stains), ("shadow", _shadow)):
            if name in self.effects:
                light_HWC *= share_that_is_left(chance)
        light = Image.fromarray((255 * light_HWC).round().byte().numpy())
        image = ImageChops.multiply(image, light.resize(image.size, Image.Resampling.BILINEAR))
        return self._on_a_desk(image, chance) if "perspective" in self.effects else image

    def _on_a_desk(self, image: Image.Image, chance: random.Random) -> Image.Image:
        """Pillow does the warp, on bytes. kornia's own needs floats, and a grid of them as large as the image."""
        sheet, picture = ([(x * image.width, y * image.height) for x, y in own] for own in (self.corners, _CORNERS))
        backwards = _homography(sheet, picture).flatten()[:8].tolist()
        level = chance.randint(30, 210)
        desk = tuple(round(level * chance.uniform(low, 1)) for low in (0.95, 0.85, 0.7))
        return image.transform(
            image.size, Image.Transform.PERSPECTIVE, backwards, Image.Resampling.BILINEAR, fillcolor=desk
        )


def _homography(source: object, target: object) -> Tensor:
    return get_perspective_transform(*(torch.tensor([points], dtype=torch.float64) for points in (source, target)))


def _bleed(image: Image.Image, chance: random.Random) -> Image.Image:
    """The print on the back of the sheet. The page's own, mirrored and moved, stands in for it."""
    back = ImageOps.mirror(image.convert("L").reduce(2)).filter(ImageFilter.GaussianBlur(chance.uniform(0.4, 1.2)))
    back, strength = ImageChops.offset(back, 0, chance.randrange(back.height)), chance.uniform(0.08, 0.25)
    faint = back.point(lambda level: round(255 - strength * (255 - level)))
    return faint.resize(image.size, Image.Resampling.BILINEAR).convert("RGB")


def _paper(chance: random.Random) -> Tensor:
    """Mottled paper, from white to the yellow of age."""
    tint_C = chance.uniform(0.9, 1) * (1 - chance.random() ** 2 * torch.tensor([0.02, 0.07, 0.22]))
    return tint_C * (1 - chance.uniform(0.03, 0.12) * _plasma(chance, roughness=0.85))


def _stains(chance: random.Random) -> Tensor:
    """Brown stains on a fractal's peaks. As in a stain that has dried, the rim is the darkest part."""
    depth_HW1 = _plasma(chance, roughness=0.55) - chance.uniform(0.58, 0.8)
    stain_HW1 = 0.6 * torch.sigmoid(120 * depth_HW1) + 0.4 * torch.exp(-((60 * depth_HW1) ** 2))
    return 1 - stain_HW1 * chance.uniform(0.3, 0.8) * torch.tensor([0.3, 0.45, 0.75])


def _shadow(chance: random.Random) -> Tensor:
    """A shadow that comes in from any side, with an uneven edge that is hard or soft."""
    direction = torch.tensor([chance.gauss(), chance.gauss()])
    across_HW1 = (create_meshgrid(_MAP_PX, _MAP_PX)[0] * direction / direction.norm()).sum(-1, keepdim=True)
    beyond_HW1 = across_HW1 + 0.6 * _plasma(chance, roughness=0.3) - chance.uniform(0.1, 1)
    return 1 - chance.uniform(0.15, 0.5) * torch.sigmoid(beyond_HW1 * 2 ** chance.uniform(1, 5))


def _plasma(chance: random.Random, roughness: float) -> Tensor:
    """A fractal with values from 0 to 1, as height by width by 1."""
    noise = partial(torch.rand, generator=torch.Generator().manual_seed(chance.getrandbits(63)))
    plasma = diamond_square((1, 1, _MAP_PX, _MAP_PX), roughness, random_fn=noise, normalize_range=(0, 1))
    return plasma[0, 0, :, :, None]
