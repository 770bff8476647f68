"""A block's words settle its category."""

import pytest

from pagefork.page import Box, Page, Region
from pagefork.serving.categories import refine_categories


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
