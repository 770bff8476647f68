"""Worn, turned and scanned pages, and their boxes."""

import io
import json
import random

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from pagefork.dataset.writer import LabelledPaper
from pagefork.page import Box, Page, Region
from pagefork.training.config import read_config
from pagefork.training.data.augment import Augmenter, Sample
from pagefork.training.data.corpus import read_sources
from pagefork.training.data.lanes import Lane
from pagefork.training.data.order import PageOrder
from pagefork.training.data.wear import Wear
from pagefork.training.detector.task import PreparedViews
from tests.support.samples import write_dataset


def sample(size=(400, 600), mode="RGB"):
    """Its ink is blue, which no paper, stain, shadow or desk is."""
    image, box = Image.new("RGB", size, "white"), Box(0.6, 0.05, 0.98, 0.15)
    x0, y0, x1, y1 = map(round, box.scaled(*size))
    ImageDraw.Draw(image).rectangle((x0, y0, max(x1 - 1, x0), max(y1 - 1, y0)), "blue")
    image.convert(mode).save(file := io.BytesIO(), "PNG")
    return Sample(Page("a", 0, *size, (Region(0, "graphic", box, 0),)), file.getvalue())


def ink(image):
    red, _, blue = np.moveaxis(np.asarray(image.convert("RGB")).astype(float), -1, 0)
    rows, columns = np.nonzero(blue > 1.8 * red + 20)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


# A scan's blur spreads the ink, and its skew takes the box around a box that perspective has already widened.
@pytest.mark.parametrize(("shares", "tolerance_px"), [((1, 0, 0), 1.5), ((0, 1, 0), 1e-6), ((1, 1, 1), 6)])
def test_boxes_follow_the_ink(shares, tolerance_px):
    plain, moved = sample(), 0
    for seed in range(12):
        augmented = Augmenter(*shares)(plain, str(seed))
        image, page = augmented.image(), augmented.page
        assert image.size == augmented.size == (page.width, page.height) and augmented.is_augmented
        assert page.regions[0].bbox.scaled(*image.size) == pytest.approx(ink(image), abs=tolerance_px)
        moved += np.abs(ink(image) - ink(plain.image())).max() > 2 * tolerance_px
    assert moved >= 4


@pytest.mark.parametrize("effect", ["paper", "bleed", "stains", "shadow"])
def test_each_effect_on_the_sheet_shows_and_moves_nothing(effect):
    plain, wear = sample(), Wear.draw(random.Random(0))._replace(effects=(effect,))
    darker = np.asarray(plain.image()).astype(int) - np.asarray(wear.image(plain.image()))
    assert darker.min() >= 0 and 10 < darker.max() < 160
    assert wear.page(plain.page) == plain.page


@pytest.mark.parametrize(("size", "mode"), [((1, 1), "L"), ((200, 3), "1"), ((40, 60), "P"), ((40, 60), "RGBA")])
def test_any_image_and_a_page_without_regions_can_be_worn(size, mode):
    bare = sample(size, mode)._replace(page=Page("a", 0, *size))
    for seed in range(4):
        augmented = Augmenter(1, 0.5, 0.5)(bare, str(seed))
        assert augmented.image().size == augmented.size and not augmented.page.regions


def test_a_resumed_lane_gives_the_same_pixels_and_leaves_torchs_generator_alone(tmp_path):
    page, file, *_ = sample((80, 120))
    location = write_dataset(tmp_path, {"a": LabelledPaper(None, [(page, file)] * 3)})
    shares = {"wear": 1, "turn": 0.5, "augment": 0.5, "validation_share": 0, "global_batch": 1}
    config = read_config("tiny", {"dataset": str(location), "output": "o"} | shares)

    def lane(state=None):
        return Lane(0, config, [PageOrder(*read_sources(config), 0, 1, 1)], lambda s: PreparedViews(s, []), state)

    def pages(lane):
        return [(item.sample.page, item.sample.image().tobytes()) for _ in range(2) for item in lane.take(2)]

    generator, first = torch.get_rng_state(), pages(unbroken := lane())
    resumed = lane(json.loads(json.dumps(unbroken.state())))
    assert pages(resumed) == (later := pages(unbroken)) and len({*first, *later}) == 8
    assert torch.equal(generator, torch.get_rng_state())
