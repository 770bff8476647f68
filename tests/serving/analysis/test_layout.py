"""Each visible word is in one block, of the right kind and in its place, whatever boxes the model gave."""

import re
from collections import Counter

import pymupdf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.layered import CRANE, CREWS, block, contents, page_of, parsed
from tests.support.samples import latex_pdf


def columns():
    page = page_of()
    page.insert_text((60, 40), "Harbour rules", fontsize=9)
    page.insert_text((60, 100), "Water and cranes", fontsize=16, fontname="hebo")
    for left, top, text in ((60, 120, CREWS), (60, 220, CRANE), (320, 120, CRANE.upper()), (320, 220, CREWS.upper())):
        page.insert_textbox((left, top, left + 220, top + 90), text)
    page.insert_text((295, 770), "17", fontsize=9)
    return page


def test_the_blocks_that_the_model_skipped_are_read_in_their_place(tmp_path):
    document = parsed(columns(), tmp_path, [block("text", (60, 220, 280, 270), CRANE)])
    body = [CREWS, CRANE, CRANE.upper(), CREWS.upper()]
    assert contents(document) == [
        ("text", "Harbour rules"),
        ("heading", "Water and cranes"),
        *(("text", each) for each in body),
        ("page_number", "17"),
    ]
    assert not document.pages[0].problems
    assert document.to_markdown().split("\n\n") == ["Harbour rules", "## Water and cranes", *body[:3], body[3] + "\n"]
    assert document.to_markdown(furniture=True).split("\n\n") == ["Harbour rules", "## Water and cranes", *body, "17\n"]


EDGES = st.tuples(*[st.integers(0, side) for side in (500, 400, 400, 300)]).map(
    lambda e: (e[0], e[1], min(e[0] + e[2] + 5, 600), e[1] + e[3] + 5)
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(["text", "heading", "item", "tabular", "code"]), EDGES), max_size=5))
def test_no_boxes_lose_a_word_or_give_it_twice(tmp_path_factory, boxes):
    page = columns()
    document = parsed(page, tmp_path_factory.mktemp("page"), [block(kind, box, CREWS) for kind, box in boxes])
    found = " ".join(re.sub("<[^>]*>", " ", content or "") for _, content in contents(document))
    assert Counter(found.split()) == Counter(page.get_text().split())


def test_lists_keep_their_numbers_and_their_nesting(tmp_path):
    inner = "<ul><li>close the seacocks</li><li>return the key</li></ul>"
    html = f"<ol><li>Moor</li><li>Before leaving{inner}</li><li>Pay</li></ol>"
    document = parsed(page_of(html), tmp_path, effort="auto")
    assert document.to_markdown().split("\n\n") == [
        "1. Moor",
        "2. Before leaving",
        "   - close the seacocks",
        "   - return the key",
        "3. Pay\n",
    ]
    assert (
        'Before leaving\n<ul>\n<li>close the seacocks</li>\n<li>return the key</li>\n</ul></li>\n<li value="3">'
        in document.to_html()
    )


def test_a_forms_values_and_ticks_are_beside_their_labels(tmp_path):
    page = page_of()
    fields = [("Vessel:", "Petrel 78", 150), ("Needs power:", True, 150), ("Needs water", False, 40)]
    for row, (label, value, left) in enumerate(fields):
        top, widget = 100 + 30 * row, pymupdf.Widget()
        page.insert_text((60, top + 12), label)
        is_tick = isinstance(value, bool)
        widget.field_type = pymupdf.PDF_WIDGET_TYPE_CHECKBOX if is_tick else pymupdf.PDF_WIDGET_TYPE_TEXT
        widget.rect = pymupdf.Rect(left, top, left + (16 if is_tick else 200), top + 16)
        widget.field_name, widget.field_value, widget.border_color, widget.text_fontsize = label, value, (0, 0, 0), 10
        page.add_widget(widget)
    reading = [
        block("text", (60, 100, 135, 180), "Vessel: Needs power: Needs water"),
        block("text", (150, 100, 200, 116), "Petrel 78"),
    ]
    assert [text for _, text in contents(parsed(page, tmp_path, reading))] == [
        "Vessel: Petrel 78",
        "Needs power: ☒",
        "☐ Needs water",
    ]


@pytest.mark.parametrize("right", [350, 540])
def test_an_equation_keeps_its_number_whether_or_not_its_box_took_it_in(tmp_path, right):
    pdf = latex_pdf(
        tmp_path,
        r"The energy of a body at rest is given by\begin{equation}E = mc^2\end{equation}as we know.",
        r"\pagestyle{empty}",
    )
    page = pymupdf.open(pdf)[0]
    _, top, _, bottom = (edge * 800 / page.rect.height for edge in page.search_for("(1)")[0])
    document = parsed(pdf, tmp_path, [block("formula", (250, top - 2, right, bottom), "E = m c ^ { 2 }")])
    assert contents(document)[1:3] == [("formula", "E = m c ^ { 2 }"), ("formula_number", "(1)")]
    assert "$$\n\n(1)\n\nas we know." in document.to_markdown()


def test_the_categories_of_a_trunk_are_kept_and_the_layout_models_have_a_confidence(tmp_path):
    sure = {"box_logprobs": [0.0] * 5, "logprobs": [-9.0]}  # The words are the layer's, so its reading does not count.
    reading = [block("code", (55, 85, 280, 105), "Water", **sure), block("heading", (55, 115, 285, 170), CREWS)]
    blocks = parsed(columns(), tmp_path, reading).pages[0].blocks
    assert [(each.category, each.score) for each in blocks[1:3]] == [("code", 1), ("heading", 0.5)]
    assert all(0 < each.score <= 1 for each in blocks[3:6])


def test_a_graphics_box_takes_a_charts_labels_and_no_prose(tmp_path):
    page = page_of(CREWS)
    page.draw_rect((55, 75, 545, 110))
    page.draw_circle((300, 400), 80, fill=(0.5, 0.5, 0.9))
    page.insert_text((270, 400), "Tides [40%]")
    reading = [block("graphic", (55, 75, 545, 110)), block("graphic", (220, 320, 380, 480))]
    document = parsed(page, tmp_path, reading)
    assert contents(document) == [("graphic", None), ("text", CREWS), ("graphic", None)]
    assert document.to_markdown({(0, 2): "chart.png"}).endswith("![Tides \\[40%\\]](chart.png)\n")


@pytest.mark.parametrize("kind", ["formula", "graphic"])
def test_a_box_that_only_touches_a_line_does_not_swallow_it(tmp_path, kind):
    document = parsed(
        page_of(CREWS[:70]), tmp_path, [block(kind, (50, 75, 150, 140), "x" if kind == "formula" else None)]
    )
    assert ("text", CREWS[:70]) in contents(document)


def test_only_the_wanted_categories_have_content(tmp_path):
    document = parsed(columns(), tmp_path, [], categories="heading")
    assert [content for _, content in contents(document) if content] == ["Water and cranes"]
