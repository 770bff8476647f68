"""A decoded page is checked against its ink and its text layer."""

from dataclasses import replace

import pytest

from pagefork.page import Box
from tests.support.recital import BLOCKS, PROSE, Recital, parse


def test_ink_with_no_block_is_a_problem(compact):
    assert parse(compact, Recital(compact.markup.tree((), ()).paths())).problems == (
        "the page has ink, and the model found no block",
    )
    (problem,) = parse(compact, Recital(compact.markup.tree((), (BLOCKS[0], *BLOCKS[2:])).paths())).problems
    place = problem.removeprefix("ink at (").removesuffix(") is in no block")
    assert list(map(float, place.split(", "))) == pytest.approx(tuple(BLOCKS[1].bbox), abs=0.025)


def test_a_sideways_scan_is_named(compact, printed):
    block, image, _ = printed(PROSE * 7)
    whole = replace(block, bbox=Box(0, 0, 0.999, 0.999))
    upright, turned = (
        parse(compact, Recital(compact.markup.tree((), [whole]).paths()), image.rotate(angle, expand=True))
        for angle in (0, 90)
    )
    assert not upright.problems and "lies on its side" in turned.problems[0]


def test_content_is_held_to_a_usable_text_layer(compact, printed):
    block, image, words = printed(PROSE * 2)

    def problems(content, layer):
        return parse(
            compact, Recital(compact.markup.tree((), [replace(block, content=content)]).paths()), image, layer
        ).problems

    assert problems(PROSE * 2, words) == ()
    assert problems(PROSE, words) == ("block 0 disagrees with the text layer",)
    assert problems(PROSE, [word._replace(text="\ufffd" * len(word.text)) for word in words]) == ()
    assert problems(PROSE * 2, words[:5]) == ()
    hidden = [word._replace(bbox=Box(0.5, 0.27, 0.6, 0.29)) for word in words]
    assert problems(PROSE * 2, [*words, *hidden]) == ()
