"""Nothing that a page shows is dropped without a word."""

import io

import pymupdf
import pytest
from PIL import Image, ImageDraw, ImageFont

from pagefork.reading.render import render_page
from pagefork.serving.analysis.merge.prose import Prose, ProseWriter
from tests.serving.analysis.test_tables import draw_table, table_of, texts
from tests.support.layered import CRANE, CREWS, block, contents, page_of, parsed, remap
from tests.support.recital import BLOCKS, Recital, parse
from tests.support.samples import chromium_pdf

PROSE = f"<p>{CREWS} {CRANE}</p>"
DEBT = "The owner must pay 3,800 pounds by 13 March 2025 into account 46709912."


def problems(source, folder, *readings, effort="auto"):
    return parsed(source, folder, *readings, effort=effort).pages[0].problems


def test_ink_with_no_block_is_a_problem(compact):
    assert parse(compact, Recital(compact.markup.tree((), ()).paths())).problems == (
        "the page has ink, and the model found no block",
    )
    (problem,) = parse(compact, Recital(compact.markup.tree((), (BLOCKS[0], *BLOCKS[2:])).paths())).problems
    place = problem.removeprefix("ink at (").removesuffix(") is in no block")
    assert list(map(float, place.split(", "))) == pytest.approx(tuple(BLOCKS[1].bbox), abs=0.025)


DIGITS = '<svg width="30" height="14" fill="none" stroke="#000"><path d="M1 1h8v12H1zM13 1h8v6h-8v6h8"/></svg>'
TICK = '<svg width="14" height="14" fill="none" stroke="#000" stroke-width="2"><path d="M1 8l4 4 8-11"/></svg>'


@pytest.mark.parametrize(
    "html",
    [
        "<p><input type=checkbox> I agree that the board may sell my boat.</p>",
        "<p><input type=radio checked> I agree that the board may sell my boat.</p>",
        f"<p>Send it to the account {DIGITS} before the end of the month.</p>",
        f"<table border=1 cellspacing=0 cellpadding=8><tr><th>Berth<th>Water<th>Power<tr><td>North<td>{TICK}<td>no"
        "<tr><td>South<td>no<td>no</table>",
    ],
    ids=["box", "radio button", "number", "tick in a cell"],
)
def test_a_small_drawing_among_words_is_named_with_its_block(tmp_path, html):
    document = parsed(chromium_pdf(tmp_path, PROSE + html + PROSE), tmp_path, effort="auto")
    (problem,) = document.pages[0].problems
    assert problem.startswith("block 2 has ink that is not in its text, at (")


def test_bullets_underlines_and_rules_are_no_drawings(tmp_path):
    lists = f"<ul><li>{CREWS}<ul><li><u>{CRANE}</u><ul><li><mark>Pay</mark> first.</ul></ul></ul><hr>"
    table = "<table border=1><tr><th>Berth<th>Fee<tr><td>North<td>3<tr><td>South<td>4</table>"
    assert problems(chromium_pdf(tmp_path, PROSE + lists + table), tmp_path) == ()


def test_a_word_that_a_step_loses_is_named(tmp_path, monkeypatch):
    write = ProseWriter.write
    monkeypatch.setattr(
        ProseWriter, "write", lambda *given, **how: Prose(write(*given, **how).content.replace("hose ", ""))
    )
    assert problems(page_of(PROSE), tmp_path) == ("words of the text layer are in no block's text: 'hose'",)


def test_prose_that_a_formulas_box_took_in_is_kept(tmp_path):
    (page := page_of(CREWS[:70])).insert_text((200, 120), "y = 3x")
    document = parsed(page, tmp_path, [block("formula", (50, 70, 550, 130), "y = 3 x")])
    assert sorted(contents(document)) == [("formula", "y = 3 x"), ("text", CREWS[:70])]


def test_a_scans_block_with_too_little_text_for_its_lines_says_so(tmp_path):
    render_page(page_of(f"{CREWS} {CRANE} " * 3)).save(scan := tmp_path / "scan.png")
    for text, expected in (
        (f"{CREWS} {CRANE} " * 3, ()),
        (CREWS, ("block 1 has too little text for its printed lines",)),
    ):
        assert problems(scan, tmp_path, [block("text", (55, 75, 545, 200), text)]) == expected


@pytest.mark.parametrize("shades", [("#4472c4", "white", "#deeaf6"), ("#f4b183", "#ffe699", "#a9d18e")])
def test_a_picture_of_a_table_in_colour_is_no_chart_and_no_photograph(tmp_path, shades):
    draw = ImageDraw.Draw(picture := Image.new("RGB", (900, 360)))
    for row in range(6):
        draw.rectangle((0, 60 * row, 900, 60 * row + 60), shades[row and 1 + row % 2])
        for column in range(4):
            place = 20 + 220 * column, 60 * row + 18
            draw.text(place, str(77 * row + 311 * column + 20), "black", ImageFont.load_default(22))
    picture.save(png := io.BytesIO(), "PNG")
    (page := page_of(PROSE)).insert_image((60, 200, 510, 380), stream=png.getvalue())
    assert parsed(page, tmp_path, effort="auto").pages[0].route == "model"
    assert problems(page, tmp_path, effort="fast") == (
        "block 2 is a picture that may hold text, which no model has read",
    )


@pytest.mark.parametrize("is_ruled", [True, False])
@pytest.mark.parametrize("mark", [".", "..", "...", "----", "____"])
def test_a_missing_value_is_no_leader(tmp_path, mark, is_ruled):
    rows = [["Place", "May", "June"], ["North", mark, mark], ["South", "4", mark], ["East", mark, "5"]]
    page = draw_table(page_of(), is_ruled=is_ruled, rows=rows)
    assert texts(table_of(parsed(page, tmp_path, [block("tabular", (100, 200, 430, 280), "")]))) == rows


@pytest.mark.parametrize("leader", ["." * 20, " ".join("." * 10)])
def test_a_leader_is_no_value(tmp_path, leader):
    rows = [["Place", "Fee"], ["North", "7"], ["South", "4"], ["East", "5"]]
    page = draw_table(page_of(), is_ruled=False, rows=[rows[0], *([f"{a} {leader}", b] for a, b in rows[1:])])
    assert texts(table_of(parsed(page, tmp_path, [block("tabular", (100, 200, 320, 280), "")]))) == rows


def test_a_sideways_heading_that_pokes_out_of_its_table_is_whole(tmp_path):
    rows = [["Place", "", "Fee"], ["North", "4", "7"], ["South", "3", "9"]]
    (page := draw_table(page_of(), is_ruled=False, rows=rows)).insert_text((222, 216), "Mean depth metres", rotate=90)
    document = parsed(page, tmp_path, [block("tabular", (100, 155, 430, 260), "")])
    assert texts(table_of(document))[0] == ["Place", "Mean depth metres", "Fee"]


def test_no_paragraph_is_lost_beside_a_table_that_is_read_again_after_turning(tmp_path):
    page = page_of(PROSE + f"<p>{CRANE.upper()}</p><p>{CREWS.upper()}</p>")
    table = render_page(draw_table(page_of(), is_ruled=True)).crop((190, 390, 870, 570)).rotate(90, expand=True)
    table.save(png := io.BytesIO(), "PNG")
    page.insert_image((100, 400, 190, 740), stream=png.getvalue())
    wrong, right = (f"<table><tr><td>{text}</td></tr></table>" for text in ("2016", "Place 2015 2016 " * 9))
    first, second = [block("tabular", (100, 400, 190, 740), wrong)], [block("tabular", (70, 200, 530, 600), right)]
    document = parsed(page, tmp_path, first, second)
    assert [text for _, text in contents(document)] == [f"{CREWS} {CRANE}", CRANE.upper(), CREWS.upper(), right]
    assert len({region.id for region in document.pages[0].regions}) == len(document.pages[0].regions)


@pytest.mark.parametrize("icon", ["note", "attachment"])
def test_an_annotations_icon_hides_no_word(tmp_path, icon):
    page = page_of(PROSE)
    place = page.search_for("north")[0].tl
    page.add_text_annot(place, "Ask") if icon == "note" else page.add_file_annot(place, b"Ask", "note.txt")
    document = parsed(page, tmp_path, effort="auto")
    assert (contents(document), document.pages[0].problems) == ([("text", f"{CREWS} {CRANE}")], ())


@pytest.mark.parametrize(
    ("flags", "height", "is_given"),
    [(0, 16, True), (pymupdf.PDF_TX_FIELD_IS_MULTILINE, 28, True), (pymupdf.PDF_TX_FIELD_IS_PASSWORD, 16, False)],
)
def test_a_field_that_is_too_small_gives_its_whole_value_unless_it_is_a_password(tmp_path, flags, height, is_given):
    page, widget, value = page_of("Account:"), pymupdf.Widget(), "GB29 6016 1331 9268 1944 0001 7788 5511"
    widget.field_type, widget.rect = pymupdf.PDF_WIDGET_TYPE_TEXT, pymupdf.Rect(110, 78, 178, 78 + height)
    widget.field_name, widget.field_value, widget.field_flags, widget.text_fontsize = "account", value, flags, 10
    page.add_widget(widget)
    assert (value in " ".join(parsed(page, tmp_path, effort="fast").to_markdown().split())) == is_given


@pytest.mark.parametrize("effort", ["auto", "full"])
@pytest.mark.parametrize("font", ["helv", "tiro", "tibi", "cour"])
@pytest.mark.parametrize(
    "names",
    [
        {"3": "8", "8": "3"},
        {"6": "9", "9": "6"},
        {"4": "7"},
        {str(digit): str((digit + 3) % 10) for digit in range(10)},
        {str(digit): "acemnrsuvx"[digit] for digit in range(10)},
    ],
    ids=["3 and 8", "6 and 9", "one way", "all ten", "as letters"],
)
def test_digits_that_a_font_misnames_are_the_models(tmp_path, effort, font, names):
    (page := page_of()).insert_text((60, 100), DEBT, fontname=font, fontsize=10)
    remap(page, font, names)
    assert contents(parsed(page, tmp_path, [block("text", (50, 85, 550, 110), DEBT)], effort=effort)) == [
        ("text", DEBT)
    ]
    assert problems(page, tmp_path, effort="fast") == ("block 1 has a font in doubt, which no model has read",)


@pytest.mark.parametrize("font", ["helv", "tiro", "tibi", "heit", "cobi"])
@pytest.mark.parametrize("size", [6, 9, 14])
@pytest.mark.parametrize("line_em", [None, 0.1, -0.3], ids=["plain", "underlined", "struck"])
def test_sound_digits_need_no_model(tmp_path, font, size, line_em):
    (page := page_of()).insert_text((30, 100), DEBT[10:], fontname=font, fontsize=size)
    if line_em:
        page.draw_line((30, 100 + line_em * size), (590, 100 + line_em * size), width=size / 16)
    assert parsed(page, tmp_path, effort="auto").pages[0].route == "text_layer"
