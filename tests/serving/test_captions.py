"""A caption that is printed above its table is read before it."""

import pytest

from pagefork.page import Box, Page, Region
from pagefork.serving.captions import order_captions

LEFT, BELOW, RIGHT = Box(0.1, 0.7, 0.45, 0.8), Box(0.1, 0.82, 0.45, 0.9), Box(0.55, 0.1, 0.9, 0.2)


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
