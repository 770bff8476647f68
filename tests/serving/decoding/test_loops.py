"""A stream that loops is stopped, and one that repeats because the page does is not."""

from dataclasses import replace
from itertools import cycle, islice

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageOps

from pagefork.page import Box, Region
from pagefork.serving.decoding.loops import LoopDetector, repeating_tail
from tests.support.recital import BLOCKS, Recital, parse, untimed
from tests.support.samples import noise


def looping(model, block, start, again):
    """The trunk, and a branch that writes `start` and then `again` for ever."""
    trunk, branch = model.markup.tree((), [replace(block, content=start + again * 900)]).paths()
    return trunk, branch[:-1]


def test_a_loop_is_stopped_early_and_tried_again(compact, printed):
    block, image, _ = printed("Tides rise and, later, fall.")
    _, right = compact.markup.tree((), [block]).paths()
    streams = Recital([*looping(compact, block, "Tides ", "rise and "), right])
    page = parse(compact, streams, image)
    assert (untimed(page), page.problems) == ((block,), ("block 1 looped, and was written again",))
    assert len(streams.log) < 150


def test_a_branch_that_fails_twice_keeps_what_came_before_the_loop(compact, printed):
    block, image, _ = printed("Tides rise and fall for $5.")
    _, second = looping(compact, block, "Tides rise and,", " fall")
    streams = Recital([*looping(compact, block, "Tides ", "rise and "), second])
    page = parse(compact, streams, image)
    assert (page.regions[0].content, page.problems) == ("Tides rise and", ("block 1 looped, and is incomplete",))


def test_a_branch_that_counts_for_ever_is_stopped_and_the_others_stand(compact, printed):
    block, image, _ = printed("1 2 3")
    image.paste(noise(*image.size).crop((200, 600, 700, 700)), (200, 600))
    other = Region(1, "formula", Box(0.2, 0.42, 0.7, 0.51), 1, "x")
    counting = replace(block, content=" ".join(map(str, range(2000))))
    streams = Recital(paths := list(compact.markup.tree((), [counting, other]).paths()))
    streams.paths += [(*paths[1][:cut], 42, *paths[1][cut:]) for cut in range(6, 200)]
    page = parse(compact, streams, image)
    assert page.problems == ("block 1 said more than its box holds, and is incomplete",)
    assert untimed(page)[1] == other and len(streams.log) < 400


@pytest.mark.parametrize("name", ["compact", "zero_shot"])
def test_real_repeats_survive(request, printed, name):
    model = request.getfixturevalue(name)
    leaders = printed("\n".join(["Tides " + ". " * 60 + "7"] * 8))
    zeros, image, _ = printed("\n".join(["0     " * 18] * 9), "tabular")
    zeros = replace(zeros, content=f"<table>{('<tr>' + '<td>0</td>' * 18 + '</tr>') * 9}</table>")
    for block, drawn in (leaders[:2], (zeros, image)):
        trunk, branch = model.markup.tree((), [block]).paths()
        if name == "zero_shot" and block is zeros:  # it is made to give the table a caption: here, on bare paper
            trunk = (
                *trunk[:-3],
                *model.markup.grammar.caption_opening,
                *model.markup.grammar._encode("9><loc_9><loc_9><loc_9></caption>\n")[:13],
            )
            trunk = (*trunk, *model.markup.advance(trunk).forced, min(model.markup.grammar.trunk_stops))
        page = parse(model, Recital([trunk, branch]), drawn)
        assert (untimed(page), page.problems) == ((block,), ())


@pytest.mark.parametrize("row", ["<td></td>" * 9, "<td>1</td>" + "<td></td>" * 8])
def test_endless_empty_cells_are_stopped_by_the_tables_area_whatever_its_ink(compact, row):
    endless = replace(BLOCKS[4], content=f"<table>{f'<tr>{row}</tr>' * 400}</table>")
    _, branch = compact.markup.tree((), [endless]).paths()
    loops = LoopDetector(compact.markup.grammar, corners=3000, cells=500)
    assert 500 < next(count for count in range(1, len(branch)) if loops.check(branch[:count])) < 700


@pytest.mark.parametrize("cell", [lambda _: "HRM-2", str], ids=["repeats", "counts"])
def test_a_row_that_never_ends_is_stopped_by_the_tables_width_whatever_its_ink(compact, cell):
    def problems_and_steps(rows, columns):
        row = "".join(f"<td>{cell(column)}</td>" for column in range(columns))
        block = Region(0, "tabular", Box(0.1, 0.1, 0.9, 0.9), 0, f"<table>{f'<tr>{row}</tr>' * rows}</table>")
        streams = Recital(paths := list(compact.markup.tree((), [block]).paths()))
        streams.paths += [(*paths[1][:cut], 42, *paths[1][cut:]) for cut in range(6, 600)]
        return parse(compact, streams, ImageOps.expand(noise(800, 1120), (100, 140), "white")).problems, len(
            streams.log
        )

    (problem,), steps = problems_and_steps(1, 2000)
    assert problem.endswith("is incomplete") and steps < 1500
    assert problems_and_steps(4, 90)[0] == ()


@pytest.mark.parametrize("again", [r"$\text{", r"$\mathcal{S}\to[0,\infty]$."])
def test_endless_latex_is_stopped_early_in_a_long_paragraph(compact, again):
    _, branch = looping(compact, BLOCKS[1], "So ", again)
    loops = LoopDetector(compact.markup.grammar, corners=3000)
    assert 256 < next(count for count in range(1, len(branch)) if loops.check(branch[:count])) < 300


@given(st.lists(st.integers(0, 3), max_size=30), st.lists(st.integers(4, 9), min_size=1, max_size=40, unique=True))
def test_a_repeat_is_found_where_it_starts(start, unit):
    assert repeating_tail([*start, *islice(cycle(unit), 100)]) == (len(start), len(unit))
    assert repeating_tail([*start, *range(4, 100)])[1] == 0


def test_a_trunk_that_repeats_itself_is_stopped(compact):
    page = parse(compact, Recital(compact.markup.tree((), BLOCKS[:2] * 20).paths()))
    assert (untimed(page), page.problems[0]) == (BLOCKS[:2], "the layout loops")
