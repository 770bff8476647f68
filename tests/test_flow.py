"""Heading levels and paragraphs across columns and pages."""

import pytest

from pagefork.page import Box, Page, Region, Word
from pagefork.serving.captions import order_captions
from pagefork.serving.categories import refine_categories
from pagefork.serving.flow import Flow

LEFT, BELOW, RIGHT = Box(0.1, 0.7, 0.45, 0.8), Box(0.1, 0.82, 0.45, 0.9), Box(0.55, 0.1, 0.9, 0.2)
LONG = "The sea rises twice a day, and the height of each of these tides follows the"


def levels(*headings):
    """A page each. The model calls them all level 1."""
    flow, found = Flow(), []
    for index, (text, height_pt) in enumerate(headings):
        page = Page("p", index, 1, 1, (Region(0, "heading", LEFT, 0, text, level=1),))
        found.append(flow.add(page, [Word(text, LEFT, height_pt, True)] if height_pt else []).regions[0].level)
    return found


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (
            ["1 Tides", "1.1 Springs", "1.1.2. Heights", "2. Neaps", "A Proofs", "A.1 First", "2020 in review"],
            "1231121",
        ),
        (["I. TIDES", "A. Springs", "1. Heights", "B. Neaps", "C. Bores", "II. WAVES", "A. Swell"], "1232212"),
    ],
)
def test_levels_come_from_numbers(texts, expected):
    assert levels(*((text, None) for text in texts)) == list(map(int, expected))


def test_without_numbers_they_come_from_the_font():
    assert levels(("Tides", 17), ("Springs", 14), ("Heights", 12), ("Neaps", 14.1), ("Waves", 17)) == [1, 2, 3, 2, 1]
    assert levels(("A title", 20), ("1 Tides", 14), ("1.1 Springs", 12), ("References", 14)) == [1, 1, 2, 1]


@pytest.mark.parametrize(
    ("first", "between", "page_index", "box", "second", "continues"),
    [
        (LONG, None, 0, RIGHT, "moon.", True),
        (LONG, "footnote", 1, LEFT, "Moon.", True),
        (LONG, "graphic", 0, BELOW, "moon.", True),
        (LONG, None, 0, BELOW, "moon.", False),
        (LONG, "heading", 1, LEFT, "moon.", False),
        (LONG, None, 2, LEFT, "moon.", False),
        (LONG + " moon.", None, 1, LEFT, "arXiv has more.", False),
        ("North Sea", None, 0, RIGHT, "Irish Sea", False),
    ],
)
def test_a_paragraph_goes_on_only_over_a_break(first, between, page_index, box, second, continues):
    flow = Flow()
    blocks = [Region(0, "text", LEFT, 0, first), *[Region(1, between, BELOW, 1, "x")] * bool(between)]
    flow.add(Page("p", 0, 1, 1, tuple(blocks)))
    assert flow.add(Page("p", page_index, 1, 1, (Region(2, "text", box, 2, second),))).regions[0].continues == continues


@pytest.mark.parametrize(
    ("category", "content", "top", "expected"),
    [
        ("text", "(3)", 0.51, "formula_number"),
        ("text", "(A.2b)", 0.55, "formula_number"),
        ("text", "(3)", 0.7, "text"),
        ("text", "(2019)", 0.51, "text"),
        ("figure_caption", "TABLE I", 0.1, "table_caption"),
        ("table_caption", "Fig. 2: Tides", 0.1, "figure_caption"),
        ("table_caption", None, 0.1, "table_caption"),
        ("footer", "12", 0.9, "page_number"),
        ("footer", "12 March", 0.9, "footer"),
    ],
)
def test_a_blocks_words_settle_its_category(category, content, top, expected):
    formula = Region(0, "formula", Box(0.2, 0.5, 0.7, 0.54), 0, "x")
    page = Page("p", 0, 1, 1, (formula, Region(1, category, Box(0.8, top, 0.9, top + 0.02), 1, content)))
    assert [block.category for block in refine_categories(page).blocks] == ["formula", expected]


@pytest.mark.parametrize(
    ("category", "box", "ids"),
    [
        ("table_caption", Box(0.1, 0.65, 0.4, 0.705), [1, 0]),
        ("table_caption", BELOW, [0, 1]),
        ("table_caption", RIGHT, [0, 1]),
        ("figure_caption", Box(0.1, 0.65, 0.4, 0.69), [0, 1]),
    ],
)
def test_only_a_tables_own_caption_above_it_is_moved_ahead_of_it(category, box, ids):
    page = Page("p", 0, 1, 1, (Region(0, "tabular", LEFT, 0), Region(1, category, box, 1)))
    assert [block.id for block in order_captions(page).blocks] == ids
