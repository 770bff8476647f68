import io

import numpy as np
import pymupdf
import pytest
from PIL import Image

from pagefork import PageforkError
from pagefork.render import MAX_RENDERED_SIDE, read_pages, select_pages


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def pdf(count=1, size=(200, 100), rotation=0, **options):
    document = pymupdf.open()
    for _ in range(count):
        document.new_page(width=size[0], height=size[1]).set_rotation(rotation)
    return document.tobytes(**options)


GREY = np.array([[255, 128], [0, 255], [255, 255]], dtype=np.uint8)
TURNED = Image.Exif()
TURNED[0x0112] = 6


@pytest.mark.parametrize(
    "data",
    [
        saved(Image.fromarray(GREY)),
        saved(Image.fromarray(GREY.astype(np.uint16) * 257)),
        saved(Image.fromarray(np.dstack([0 * GREY, 255 - GREY]))),
        saved(Image.fromarray(GREY).convert("CMYK"), "TIFF"),
        saved(Image.fromarray(GREY), "WEBP", lossless=True),
        saved(Image.fromarray(np.rot90(GREY)), exif=TURNED),
    ],
    ids=["grey", "16-bit", "transparent", "cmyk", "webp", "turned"],
)
def test_an_image_reads_as_a_viewer_shows_it(data):
    ((page, image),) = read_pages(data, "My Scan.v2.PDF")
    assert (page.name, page.width, page.height) == ("My Scan.v2", 2, 3)
    assert np.array_equal(np.asarray(image), np.dstack([GREY] * 3))


def test_pages_of_a_pdf_and_of_a_tiff():
    drawn = list(read_pages(pdf(6, rotation=90), "a.pdf", "5-9, 2"))
    assert [page.name for page, _ in drawn] == ["a_1", "a_4", "a_5"]
    assert {(page.width, page.height, image.size) for page, image in drawn} == {(100, 200, (200, 400))}
    tiff = saved(Image.new("L", (4, 4)), "TIFF", save_all=True, append_images=[Image.new("L", (5, 6))])
    assert [(page.name, image.size) for page, image in read_pages(tiff, "b.tif")] == [("b_0", (4, 4)), ("b_1", (5, 6))]


def test_a_poster_is_drawn_smaller():
    ((_, image),) = read_pages(pdf(size=(14000, 7000)), "poster.pdf")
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
def test_a_bad_file_is_refused_with_its_cause(data, cause):
    with pytest.raises(PageforkError, match=cause):
        list(read_pages(data, "file.pdf"))


@pytest.mark.parametrize("pages", ["0", "3-1", "a", "1,,2", "7-9"])
def test_a_bad_selection_is_refused(pages):
    with pytest.raises(PageforkError, match="page"):
        select_pages(pages, 5)
