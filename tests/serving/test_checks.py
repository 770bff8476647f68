"""A decoded page is checked against its ink."""

import pytest

from pagefork.page import Box, Page, Region
from pagefork.serving.checks import with_block_numbers
from tests.support.recital import BLOCKS, Recital, parse


def test_ink_with_no_block_is_a_problem(compact):
    assert parse(compact, Recital(compact.markup.tree((), ()).paths())).problems == (
        "the page has ink, and the model found no block",
    )
    (problem,) = parse(compact, Recital(compact.markup.tree((), (BLOCKS[0], *BLOCKS[2:])).paths())).problems
    place = problem.removeprefix("ink at (").removesuffix(") is in no block")
    assert list(map(float, place.split(", "))) == pytest.approx(tuple(BLOCKS[1].bbox), abs=0.025)


def test_a_problem_numbers_its_block_as_the_viewer_does():
    blocks = (Region(7, "text", Box(0, 0, 1, 1), 0), Region(0, "text", Box(0, 0, 1, 1), 1))
    page = Page("p", 0, 1, 1, blocks, ("block 7 looped", "block 0 looped", "the layout loops"))
    assert with_block_numbers(page).problems == ("block 1 looped", "block 2 looped", "the layout loops")
