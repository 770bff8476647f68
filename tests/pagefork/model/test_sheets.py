"""A box goes to its sheet and back, no ink is cut, and every family reads a sheet at the size that it has."""

import json
from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from PIL import Image

from pagefork import PageforkError
from pagefork.model.card import Card
from pagefork.model.codec import Codec, Fitted
from pagefork.model.families import FAMILIES
from pagefork.model.families.family import Grid
from pagefork.model.sheets import cropped, squeezed
from pagefork.page import Box
from pagefork.reading.ink import Ink

GRIDS = st.sampled_from([Grid((768, 1024), 256, 32), Grid((1024, 1024), 32, 32)])
SIZES = st.sampled_from([(724, 1024), (1024, 768), (500, 700), (1224, 1584)])
BOXES = st.lists(
    st.builds(
        lambda x, y, width, height: Box(x, y, min(x + width, 1), min(y + height, 1)),
        *[st.floats(0, 0.95)] * 2,
        st.floats(0.02, 0.45),
        st.floats(0.01, 0.08),
    ),
    min_size=1,
    max_size=8,
)
SEEDED = settings(max_examples=60, derandomize=True, deadline=None)


def printed(size, boxes, shade=0):
    page = Image.new("RGB", size, "white")
    for box in boxes:
        page.paste((shade,) * 3, [round(edge) for edge in box.scaled(*size)])
    return page


def darkness(image):
    return (255 - np.asarray(image.convert("L"), float)).sum()


@SEEDED
@given(GRIDS, SIZES, BOXES)
def test_each_crop_goes_to_the_sheet_and_back_with_its_pixels_and_shares_no_token(grid, size, boxes):
    assume(sheet := cropped(size, boxes, grid))
    frame = sheet.draw(page := printed(size, boxes))
    shown, scaled = sheet.shown(frame).pixels, page.resize(sheet.page, Image.Resampling.LANCZOS)
    assert darkness(shown) == darkness(frame) and not any(side % grid.tile for side in shown.size)
    for box in boxes:
        assert sheet.to_page(sheet.to_sheet(box)) == pytest.approx(box)
    for on_page, on_sheet in sheet.pieces:
        assert np.abs(np.asarray(shown.crop(on_sheet), int) - np.asarray(scaled.crop(on_page))).max() < 32
    tokens = [
        Box(*np.floor(np.divide(box[:2], grid.token)), *np.ceil(np.divide(box[2:], grid.token)))
        for _, box in sheet.pieces
    ]
    assert not any((one & other).area for one, other in combinations(tokens, 2))


@SEEDED
@given(GRIDS, SIZES, BOXES, st.sampled_from([0, 200]))
def test_squeezing_cuts_no_ink_and_a_box_comes_back(grid, size, boxes, shade):
    page = printed(size, boxes, shade)
    assume(sheet := squeezed(size, Ink(page), grid))
    shown = sheet.shown(sheet.draw(page)).pixels
    assert darkness(shown) == pytest.approx(darkness(page.resize(sheet.page, Image.Resampling.LANCZOS)), rel=1e-3)
    for box in boxes:
        assert sheet.to_page(sheet.to_sheet(box)) == pytest.approx(box)


def test_there_is_no_sheet_of_nothing_or_of_a_full_page():
    grid, size = Grid((768, 1024), 256, 32), (768, 1024)
    assert squeezed(size, Ink(printed(size, [])), grid) is cropped(size, [], grid) is None
    assert squeezed(size, Ink(printed(size, [Box(0.4, 0, 0.5, 1)])), grid) is None
    assert cropped(size, [Box(0, 0, 1, 0.9)], grid) is cropped(size, [Box(1.1, 0, 1.2, 0.1)], grid) is None
    assert squeezed(size, Ink(printed(size, [Box(0.4, 0.4, 0.5, 0.5)])), grid).size == (256, 256)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_sheet_has_a_token_for_each_square_of_its_grid(family, random_model):
    codec = Codec.load(random_model(family))
    _, tile, token = codec.grid
    for columns, rows in ((1, 1), (1, 3), (3, 2)):
        tokens = codec.prompt(Fitted(Image.new("RGB", (columns * tile, rows * tile)))).tokens
        thumbnail = family == "idefics3" and columns * rows > 1
        assert tokens.count(codec.processor.image_token_id) == (columns * rows + thumbnail) * (tile // token) ** 2


def test_only_a_card_with_sheets_has_the_second_version(tmp_path):
    """The release refuses any version but the first, and would show such a model only whole pages."""
    file = tmp_path / "pagefork.json"
    for card, stored in (
        (Card("compact", 1600), {"format_version": 1}),
        (Card("compact", 1600, ("cropped",)), {"format_version": 2, "sheets": ["cropped"]}),
    ):
        card.save(tmp_path)
        assert json.loads(file.read_bytes()) == {"markup": "compact", "image_px": 1600} | stored
        assert Card.load(tmp_path) == card
    file.write_text('{"format_version": 3}')
    with pytest.raises(PageforkError, match="format version 3"):
        Card.load(tmp_path)
