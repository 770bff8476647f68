"""Words that a PDF hides are no part of its text layer, and words that show all are."""

import io

import pymupdf
import pytest
from PIL import Image, ImageDraw

from pagefork.reading.render import open_pages
from tests.support.samples import document, label, noise

LINE, OPEN = "Name: Jagged was little here.", ["Name:", "was", "little", "here."]


def png(image):
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def write(page, **options):
    """Returns the box of the line's second word."""
    page.insert_text((20, 50), LINE, **options)
    start, end = (20 + pymupdf.get_text_length(LINE[:count]) for count in (6, 12))
    return pymupdf.Rect(start, 39, end, 54)


def with_label(page, cover):
    cover(page)
    page.insert_text((56, 50), "[gone]", color=(1, 0, 0), fontsize=12)


def scanned(page, blacked_out=False, under=False):
    """An image of the line, with an OCR layer that is a little out of place."""
    box = write(source := pymupdf.open().new_page(width=200, height=100))
    image = source.get_pixmap(dpi=144).pil_image()
    if blacked_out:
        ImageDraw.Draw(image).rectangle(tuple(box * 2), "black")
    page.insert_text((20.7, 50.8), LINE, render_mode=3)
    page.insert_image(page.rect, stream=png(image), overlay=under)


def in_own_colour(page, colour, over_other_text=False):
    page.insert_text((20, 50), "Name:")
    box = pymupdf.Rect(55, 39, 94, 54)
    page.draw_rect(box, fill=colour, color=None)
    page.insert_text((56, 50), "Jagged", color=colour)
    page.insert_text((56 if over_other_text else 96, 50), "was little here.")


def black_box(page, **options):
    page.draw_rect(write(page), fill=0, **options)


def annotate(page):
    annotation = page.add_rect_annot(write(page))
    annotation.set_colors(fill=(0, 0, 0))
    annotation.update()


HIDDEN = {
    "black box": black_box,
    "box only as high as the letters": lambda page: page.draw_rect(write(page) + pymupdf.Rect(0, 3, 0, -3), fill=0),
    "rounded box": lambda page: black_box(page, radius=0.2),
    "white box": lambda page: page.draw_rect(write(page), fill=1, color=None),
    "marker": lambda page: page.draw_line((write(page).x0, 46), (92, 46), width=13),
    "annotation": annotate,
    "picture": lambda page: page.insert_image(write(page), stream=png(noise(40, 15)), keep_proportion=False),
    "black on black": lambda page: in_own_colour(page, 0),
    "white on white": lambda page: in_own_colour(page, 1),
    "white under other text": lambda page: in_own_colour(page, 1, over_other_text=True),
    "blacked out in a scan": lambda page: scanned(page, blacked_out=True),
}
SHOWN = {
    "plain": write,
    "highlight": lambda page: page.add_highlight_annot(write(page)),
    "see-through box": lambda page: black_box(page, fill_opacity=0.3),
    "frame": lambda page: page.draw_rect(write(page) + pymupdf.Rect(-1, 0, 1, 0)),
    "struck out": lambda page: page.add_strikeout_annot(write(page)),
    "watermark": lambda page: page.insert_image(write(page), stream=png(Image.new("RGBA", (9, 9), (255, 0, 0, 60)))),
    "white on black": lambda page: (page.draw_rect(page.rect, fill=0), write(page, color=1)),
    "scan": scanned,
    "scan above its layer": lambda page: scanned(page, under=True),
}


@pytest.fixture
def words(tmp_path):
    def words(draw, rotation=0):
        pdf = pymupdf.open()
        draw(page := pdf.new_page(width=200, height=100))
        page.set_rotation(rotation)
        pdf.save(tmp_path / "a.pdf")
        return [word.text for word in open_pages(tmp_path / "a.pdf").draw(0).words]

    return words


@pytest.mark.parametrize("rotation", [0, 90])
@pytest.mark.parametrize("way", HIDDEN)
def test_a_hidden_word_is_left_out(words, way, rotation):
    assert words(HIDDEN[way], rotation) == OPEN


@pytest.mark.parametrize("way", ["black box", "white box", "blacked out in a scan"])
def test_a_label_on_the_cover_does_not_bring_the_word_back(words, way):
    assert sorted(words(lambda page: with_label(page, HIDDEN[way]))) == sorted([*OPEN, "[gone]"])


@pytest.mark.parametrize("way", SHOWN)
def test_a_word_that_shows_stays(words, way):
    assert words(SHOWN[way]) == LINE.split()


def test_the_crop_cuts_a_word_where_it_cuts_the_page(words):
    assert words(lambda page: (write(page), page.set_cropbox((0, 0, 65.5, 100)))) == ["Name:", "Ja"]


@pytest.mark.parametrize("cover", [r"\colorbox{black}{Jagged}", r"\rlap{Jagged}\rule[-3pt]{32pt}{11pt}"])
def test_the_labeller_leaves_out_a_word_under_a_black_box(cover):
    ((page, _),) = label(
        document(rf"Name: {cover} was \colorbox{{yellow}}{{little}} here.", r"\usepackage{xcolor}")
    ).pages
    assert " ".join(block.content or "" for block in page.blocks).split() == [*OPEN, "1"]
