"""Heading levels and paragraphs across columns and pages."""

import pytest

from pagefork.page import Box, Page, Region, Word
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
