"""A very long page is read in strips, and comes back as one page."""

import numpy as np
import pymupdf
import pytest
from PIL import Image, ImageOps

from pagefork.events import RegionDone
from pagefork.reading.render import open_pages
from pagefork.reading.strips import strips
from pagefork.serving.engines.local import LocalEngine
from tests.support.layered import parse_image


@pytest.fixture
def receipt(tmp_path):
    pdf = pymupdf.open()
    page = pdf.new_page(width=300, height=6000)
    for line in range(450):
        page.insert_text((10, 20 + 13 * line), f"Line {line} of a long, gripping receipt")
    pdf.save(tmp_path / "receipt.pdf")
    return open_pages(tmp_path / "receipt.pdf").draw(0)


def test_a_long_pdf_and_a_long_image_keep_their_resolution(receipt, tmp_path):
    receipt.image.save(tmp_path / "receipt.png")
    assert receipt.image.size == open_pages(tmp_path / "receipt.png").draw(0).image.size == (600, 12000)
    assert len(receipt.words) == 450 * 7


@pytest.mark.parametrize("is_wide", [False, True])
def test_strips_cover_the_page_and_cut_no_line(receipt, is_wide):
    found = strips(receipt.image.transpose(Image.Transpose.TRANSPOSE) if is_wide else receipt.image)
    pixels = [np.asarray(strip.image).swapaxes(0, 1) if is_wide else np.asarray(strip.image) for strip in found]
    assert np.array_equal(np.concatenate(pixels), np.asarray(receipt.image))
    assert all(len(own) < 1700 and own[[0, -1]].min() == 255 for own in pixels)


def test_the_blocks_of_each_strip_come_in_order_and_in_the_pages_own_place(reader_model, monkeypatch, tmp_path):
    """The model reads only strips of its own shape, so the rule for a long page is scaled down to that."""
    from pagefork.reading.render import render_page
    from tests.support.samples import strip_pdf

    for name, value in {"_MIN_LONG_PX": 1000, "_MIN_STRIP_PX": 400}.items():
        monkeypatch.setattr(f"pagefork.reading.strips.{name}", value)
    monkeypatch.setattr("pagefork.reading.strips._cuts", lambda *_: [0, 400, 800, 1200])
    image = Image.new("RGB", (1200, 32), "white")
    for place, page in zip((0, 800), pymupdf.open(stream=strip_pdf("Flood", "Ebb")), strict=True):
        image.paste(render_page(page), (place, 0))
    *early, done = parse_image(LocalEngine.load(reader_model), image, tmp_path)
    flood, ebb = done.page.blocks
    assert (flood.content, ebb.content, done.page.problems) == ("Flood", "Ebb", ())
    left, _, right, _ = ImageOps.invert(image).getbbox()
    assert (flood.bbox.x0, ebb.bbox.x1) == pytest.approx((left / 1200, right / 1200), abs=0.01)
    assert all(isinstance(event, RegionDone) for event in early)
    assert {event.region.bbox for event in early} == {flood.bbox, ebb.bbox}
