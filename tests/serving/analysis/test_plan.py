"""A page takes the cheapest route that gives it whole, and records which that was."""

import io

import numpy as np
import pytest
from PIL import Image

from pagefork import Document, Options, PageforkError
from tests.support.layered import CRANE, CREWS, block, contents, page_of, parsed, remap, scan
from tests.support.samples import latex_pdf

PROSE = f"<h1>Harbour rules</h1><p>{CREWS} {CRANE}</p><p>{CRANE} {CREWS}</p>"
ROWS = [("Berth", "Length", "Draught"), ("North", "42", "3.5"), ("South", "18", "2.1"), ("East", "25", "2.8")]
LOWER = (100, 400, 400, 600)


def route(page, folder, *readings, **options):
    (page,) = parsed(page, folder, *readings, effort="auto", **options).pages
    return page.route, page.route_reason


def refuse(image):
    raise AssertionError("the model was asked")


def with_table(*, is_ruled):
    page = page_of(PROSE)
    for r, row in enumerate(ROWS):
        for c, text in enumerate(row):
            page.insert_text((105 + 100 * c, 415 + 22 * r), text)
            if is_ruled:
                page.draw_rect((100 + 100 * c, 400 + 22 * r, 200 + 100 * c, 422 + 22 * r))
    return page


def with_photograph():
    shades = np.random.default_rng(0).integers(0, 256, (30, 45, 3), np.uint8)
    Image.fromarray(shades).resize((450, 300), Image.Resampling.BICUBIC).save(png := io.BytesIO(), "PNG")
    (page := page_of(PROSE)).insert_image(LOWER, stream=png.getvalue())
    return page


def with_picture_of_text(fill=(1, 1, 1), colour=(0, 0, 0)):
    source, page = page_of(), page_of(PROSE)
    source.draw_rect(source.rect, fill=fill)
    source.insert_textbox(LOWER, f"{CREWS} {CRANE} " * 3, color=colour)
    page.insert_image(LOWER, pixmap=source.get_pixmap(dpi=144, clip=LOWER))
    return page


def with_text(text, **font):
    (page := page_of(PROSE)).insert_text((200, 400), text, **font)
    return page


def test_a_plain_page_needs_no_model(tmp_path):
    document = parsed(page_of(PROSE), tmp_path, refuse, effort="auto")
    assert contents(document) == [
        ("heading", "Harbour rules"),
        ("text", f"{CREWS} {CRANE}"),
        ("text", f"{CRANE} {CREWS}"),
    ]
    (page,) = Document.from_json(document.to_json()).pages
    assert (page.route, page.route_reason, page.problems) == ("text_layer", None, ())


def test_nor_does_a_ruled_table_or_a_photograph(tmp_path):
    table = contents(parsed(with_table(is_ruled=True), tmp_path, refuse, effort="auto"))[-1][1]
    assert table.startswith("<table><tr><th>Berth</th><th>Length</th><th>Draught</th></tr><tr><td>North</td>")
    (page,) = parsed(with_photograph(), tmp_path, refuse, effort="auto").pages
    assert (page.blocks[-1].category, page.problems) == ("graphic", ())
    assert page.blocks[-1].bbox.scaled(600, 800) == pytest.approx(LOWER, abs=4)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: scan(CREWS, CREWS), ("model", "a scan")),
        (lambda: scan(CREWS, ""), ("model", "a scan")),
        (with_picture_of_text, ("model", "a picture of text")),
        (lambda: with_table(is_ruled=False), ("text_layer", None)),
        (lambda: with_text("for berth in quay:\n    print(berth)", fontname="cour"), ("text_layer", None)),
    ],
)
def test_only_what_the_layer_cannot_give_goes_to_the_model(tmp_path, make, expected):
    assert route(make(), tmp_path) == expected


def test_light_text_on_a_dark_picture_is_no_photograph(tmp_path):
    assert route(with_picture_of_text((0.1, 0.2, 0.4), (1, 1, 1)), tmp_path)[0] != "text_layer"


@pytest.mark.parametrize("font", ["helv", "tiro", "tiit", "cobo"])
@pytest.mark.parametrize("rotation", [0, 90])
def test_a_garbled_font_is_seen_without_the_model(tmp_path, font, rotation):
    def routed(names):
        page = page_of()
        page.insert_text((60, 400), CREWS[:60], fontname=font, rotate=rotation, fontsize=9)
        page.set_rotation(rotation)
        remap(page, font, names)
        return route(page, tmp_path)

    assert routed({}) == ("text_layer", None)
    for shift in (1, 3, 13):
        assert routed({chr(97 + code): chr(97 + (code + shift) % 26) for code in range(26)})[1] == "a font in doubt"
    assert routed({chr(code): chr(code - 29) for code in range(65, 123)})[1] == "a font in doubt"


@pytest.mark.parametrize("symbol", "ma5")
def test_a_symbol_that_is_named_as_a_letter_is_in_doubt(tmp_path, symbol):
    page = page_of(PROSE)
    page.insert_text((60, 400), "The dose for each of the crew was 10")
    page.insert_text((246, 400), "=" if symbol == "5" else symbol, fontname="symb")
    remap(page, "symb", {"=": "5"})
    assert route(page, tmp_path) == ("model", "a font in doubt")


@pytest.mark.parametrize("fonts", ["mathptmx", "kpfonts"])
def test_a_lone_bold_letter_in_a_font_for_words_is_not_in_doubt(tmp_path, fonts):
    pdf = latex_pdf(tmp_path, rf"{CREWS} The speed $\mathbf{{v}}$ is low. {CRANE}", rf"\usepackage{{{fonts}}}")
    assert parsed(pdf, tmp_path, [], effort="auto").pages[0].route == "text_layer"


def test_the_default_model_reads_given_boxes_and_a_trained_one_finds_its_own(tmp_path):
    pdf = latex_pdf(tmp_path, rf"{CREWS} \[ E = mc^2 + \frac{{a}}{{b}} \] {CRANE}", r"\pagestyle{empty}")
    reading = [block("code", (100, 100, 500, 260), "E = m c ^ 2")]
    given = parsed(pdf, tmp_path, reading, effort="auto")
    assert given.pages[0].route_reason == "mathematics"
    assert contents(given) == [("text", CREWS), ("formula", "E = m c ^ 2"), ("text", CRANE)]
    assert [kind for kind, _ in contents(parsed(pdf, tmp_path, reading, effort="auto", is_published=False))] == ["code"]
    assert route(pdf, tmp_path, refuse, categories="text")[0] == "text_layer"


def test_displays_that_follow_each_other_stay_apart_and_the_rows_of_one_together(tmp_path):
    rows = r"\begin{align*} a &= b + c \\ &= d + e \end{align*}"
    body = "\n\n".join([CREWS, r"\[x = y^2\]", r"\[u < v + 1\]", r"\[f(t) = 0\]", CRANE + rows])
    blocks = parsed(latex_pdf(tmp_path, body, r"\usepackage{amsmath}"), tmp_path, effort="fast").pages[0].blocks
    assert [block.category for block in blocks][:6] == ["text", *["formula"] * 3, "text", "formula"]
    assert len(blocks) == 7


def test_a_page_of_two_words_needs_no_model(tmp_path):
    assert route(page_of("Harbour rules"), tmp_path, refuse) == ("text_layer", None)


def test_one_unpainted_word_makes_no_scan(tmp_path):
    assert route(with_text("Logo", render_mode=3), tmp_path, refuse)[0] == "text_layer"


@pytest.mark.parametrize("options", [{"effort": " Full"}, {"sequential": True}, {"no_text_layer": True}])
def test_these_options_send_every_page_to_the_model(tmp_path, options):
    shown = []
    document = parsed(page_of(PROSE), tmp_path, lambda image: shown.append(image) or [], **{"effort": "auto"} | options)
    assert shown
    assert (document.pages[0].route, document.pages[0].route_reason) == ("model", None)


def test_an_unknown_effort_is_refused():
    with pytest.raises(PageforkError, match="auto, full"):
        Options(effort="max")
