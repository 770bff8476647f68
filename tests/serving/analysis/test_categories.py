"""A block's words settle its category, and a caption that is printed above its table is read before it."""

import pytest

from pagefork.page import Box
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.categories import order_captions, refine_categories

LEFT, BELOW, RIGHT = Box(0.1, 0.7, 0.45, 0.8), Box(0.1, 0.82, 0.45, 0.9), Box(0.55, 0.1, 0.9, 0.2)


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
    blocks = (
        Block("formula", Box(0.2, 0.5, 0.7, 0.54)),
        Block(category, Box(0.8, top, 0.9, top + 0.02), content=content),
    )
    assert [block.category for block in refine_categories(blocks)] == ["formula", expected]


@pytest.mark.parametrize(
    ("category", "box", "is_first"),
    [
        ("table_caption", Box(0.1, 0.65, 0.4, 0.705), True),
        ("table_caption", BELOW, False),
        ("table_caption", RIGHT, False),
        ("figure_caption", Box(0.1, 0.65, 0.4, 0.69), False),
    ],
)
def test_only_a_tables_own_caption_above_it_is_moved_ahead_of_it(category, box, is_first):
    assert (order_captions([Block("tabular", LEFT), Block(category, box)])[0].category == category) == is_first
