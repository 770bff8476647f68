"""Drawing the pages of PDFs and images, and choosing among them."""

import io

import numpy as np
import pymupdf
import pytest
from PIL import Image, ImageOps

from pagefork import PageforkError
from pagefork.api.options import select_pages
from pagefork.reading.render import MAX_RENDERED_SIDE, open_pages


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def pdf(count=1, size=(200, 100), rotation=0, **options):
    document = pymupdf.open()
    for _ in range(count):
        document.new_page(width=size[0], height=size[1]).set_rotation(rotation)
    return document.tobytes(**options)


@pytest.fixture
def draw(tmp_path):
    def draw(data, name="file.pdf"):
        (tmp_path / name).write_bytes(data)
        pages = open_pages(tmp_path / name)
        return [pages.draw(index) for index in range(pages.count)]

    return draw


GREY = np.array([[255, 128], [0, 255], [255, 255]], dtype=np.uint8)
TURNED = Image.Exif()
TURNED[0x0112] = 6
SIGNED = saved(Image.fromarray((GREY.astype(np.uint32) << 24).view(np.int32)), "TIFF")
UNSIGNED = SIGNED.replace(b"\x53\1\3\0\1\0\0\0\2", b"\x53\1\3\0\1\0\0\0\1")  # Its SampleFormat tag.


@pytest.mark.parametrize(
    "data",
    [
        saved(Image.fromarray(GREY)),
        saved(Image.fromarray(GREY.astype(np.uint16) * 257)),
        saved(Image.fromarray(GREY.astype(np.uint16) * 16), "TIFF"),
        saved(Image.fromarray(GREY.astype(np.int32)), "TIFF"),
        saved(Image.fromarray(GREY.astype(np.int32) << 23), "TIFF"),
        UNSIGNED,
        saved(Image.fromarray(GREY.astype(np.float32) / 255), "TIFF"),
        saved(Image.fromarray(np.dstack([0 * GREY, 255 - GREY]))),
        saved(Image.fromarray(GREY).convert("CMYK"), "TIFF"),
        saved(Image.fromarray(GREY), "WEBP", lossless=True),
        saved(Image.fromarray(np.rot90(GREY)), exif=TURNED),
    ],
    ids=[
        "grey",
        "16-bit",
        "12-bit",
        "32-bit, low",
        "32-bit, high",
        "unsigned",
        "float",
        "transparent",
        "cmyk",
        "webp",
        "turned",
    ],
)
def test_an_image_reads_as_a_viewer_shows_it(draw, data):
    ((image, size, _),) = draw(data)
    assert size == (2, 3)
    assert np.array_equal(np.asarray(image), np.dstack([GREY] * 3))


def strokes(*colours, paper=(0, 0, 0, 0)):
    image = Image.new("RGBA", (40, 40), paper)
    for place, colour in enumerate(colours):
        image.paste(colour, (5, 5 + 10 * place, 35, 7 + 10 * place))
    return image


@pytest.mark.parametrize(
    ("image", "paper", "inks"),
    [
        (strokes("white"), 255, [0]),
        (strokes("white", "black"), 128, [255, 0]),
        (ImageOps.expand(strokes("black", paper="white"), (0, 0, 60, 0), (0, 0, 0, 0)), 255, [0]),
        (strokes("black", paper=(15, 15, 15, 255)).convert("RGB"), 255, [0]),
    ],
    ids=["white on clear", "white and black on clear", "a white card on clear", "12 bits in colour"],
)
def test_strokes_show_whatever_their_colour(draw, image, paper, inks):
    grey = draw(saved(image))[0].image.convert("L")
    assert [grey.getpixel((20, y)) for y in (1, 5, 15)][: 1 + len(inks)] == [paper, *inks]


@pytest.mark.parametrize(
    ("options", "size", "drawn"),
    [({}, (204, 98), (204, 204)), ({"exif": TURNED}, (98, 204), (204, 204))],
    ids=["upright", "turned"],
)
def test_a_fax_gets_square_pixels(draw, options, size, drawn):
    ((image, stated, _),) = draw(saved(Image.new("L", (204, 98)), dpi=(204, 98), **options))
    assert (stated, image.size) == (size, pytest.approx(drawn, abs=1))


def test_pages_of_a_pdf_and_of_a_tiff(draw):
    assert [(size, image.size) for image, size, _ in draw(pdf(2, rotation=90), "a.png")] == [
        ((100, 200), (200, 400))
    ] * 2
    tiff = saved(Image.new("L", (4, 4)), "TIFF", save_all=True, append_images=[Image.new("L", (5, 6))])
    assert [image.size for image, *_ in draw(tiff)] == [(4, 4), (5, 6)]


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_the_text_layer_lies_on_its_ink_on_a_turned_and_cropped_page(draw, rotation):
    document = pymupdf.open()
    page = document.new_page(width=300, height=200)
    page.insert_text((80, 70), "High tide")
    page.insert_text((5, 15), "cropped")
    page.set_cropbox((50, 40, 290, 190))
    page.set_rotation(rotation)
    ((image, _, (high, tide)),) = draw(document.tobytes())
    assert [(word.text, word.ends_line) for word in (high, tide)] == [("High", False), ("tide", True)]
    ink = np.array(ImageOps.invert(image).getbbox()) / (image.size * 2)
    assert high.bbox | tide.bbox == pytest.approx(ink, abs=0.03)


def test_a_poster_is_drawn_smaller(draw):
    ((image, *_),) = draw(pdf(size=(14000, 7000)))
    assert image.size == (MAX_RENDERED_SIDE, MAX_RENDERED_SIDE // 2)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"just words", "neither a PDF nor an image"),
        (pdf(3)[:400], "cut off"),
        (saved(Image.effect_noise((99, 99), 50))[:900], "cut off"),
        (pdf(encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="x"), "password"),
    ],
    ids=["empty", "text", "cut pdf", "cut png", "locked"],
)
def test_a_bad_file_is_refused_with_its_cause(draw, data, cause):
    with pytest.raises(PageforkError, match=cause):
        draw(data)


def test_a_selection_counts_from_one_and_may_run_past_the_end():
    assert select_pages("5-9, 2", 6) == [1, 4, 5]


@pytest.mark.parametrize("pages", ["0", "3-1", "a", "1,,2", "7-9"])
def test_a_bad_selection_is_refused(pages):
    with pytest.raises(PageforkError, match="page"):
        select_pages(pages, 5)
