"""The scheduler decodes each markup's trunk and branches back into the page that the model was taught."""

from dataclasses import replace

import pytest

from pagefork.page import Box, Region
from tests.support import samples
from tests.support.recital import BLOCKS, PROSE, Recital, inked, model_with, parse, untimed


@pytest.mark.parametrize("name", ["compact", "doctags", "doctags-blind"])
def test_what_a_model_is_taught_reads_back_as_the_page(name, random_qwen, granite):
    model = model_with(random_qwen if name == "compact" else granite, name)
    page = parse(model, Recital(model.markup.tree((), BLOCKS).paths()))
    assert (untimed(page), page.problems) == (samples.BLOCKS if name == "compact" else BLOCKS, ())


def test_doctags_teaches_a_formula_in_the_models_own_spelling_and_prose_in_ours(granite):
    model = model_with(granite, "doctags")
    blocks = [replace(BLOCKS[0], category="formula", content="x_i"), replace(BLOCKS[1], content="$x_i$")]
    page = parse(model, Recital(model.markup.tree((), blocks).paths()), inked(blocks))
    assert [block.content for block in page.blocks] == ["x _ { i }", "$x_{i}$"]


@pytest.mark.parametrize("sequential", [False, True])
def test_captions_lists_and_code_read_back_from_granites_nesting(granite, sequential):
    model = model_with(granite, "doctags-blind")
    kinds = "table_caption tabular tabular item item graphic figure_caption figure_caption code graphic item"
    contents = {"tabular": samples.TABLE, "graphic": None, "code": "<_x_> = 1"}
    blocks = [
        Region(0, kind, Box(0.1, (50 + 80 * n) / 1000, 0.9, (110 + 80 * n) / 1000), n, contents.get(kind, f"No. {n}"))
        for n, kind in enumerate(kinds.split())
    ]
    blocks[2] = replace(blocks[2], content=samples.TABLE.replace("</td>", "!</td>"))
    paths = (model.markup.as_sequence if sequential else model.markup.tree)((), blocks).paths()
    page = parse(model, Recital(paths), inked(blocks), sequential=sequential, disabled_repairs="ink-paragraphs")
    assert ([replace(block, id=0, timing=None, score=None) for block in page.blocks], page.problems) == (blocks, ())


@pytest.mark.parametrize(("name", "boxes"), [("doctags", [2, 3]), ("doctags-blind", [1, 1])])
def test_how_much_layout_a_branch_sees(granite, name, boxes):
    model = model_with(granite, name)
    _, *branches = model.markup.tree((), BLOCKS[:2]).paths()
    assert [model.markup.grammar.spell(path).count("<loc_") // 4 for path in branches] == boxes


def test_a_branch_starts_as_its_box_ends_while_the_trunk_goes_on(compact):
    streams = Recital(compact.markup.tree((), BLOCKS).paths())
    parse(compact, streams)
    turns = [path for path, _ in streams.log]
    trunk_tokens_before = [turns[: turns.index(branch)].count(0) for branch in range(1, 6)]
    box_ends = [5, 10, 20, 25, 30]  # the graphic has no branch
    assert all(0 <= seen - end <= 1 for seen, end in zip(trunk_tokens_before, box_ends, strict=True))


def test_a_block_is_announced_once_and_does_not_wait_for_a_slow_one_before_it(zero_shot):
    blocks = [replace(BLOCKS[1], id=0, order=0, content=PROSE), replace(BLOCKS[3], id=1, order=1)]
    page = parse(zero_shot, Recital(zero_shot.markup.tree((), blocks).paths()), inked(blocks), seen := [])
    assert "rejoin" in zero_shot.repairs and seen == [replace(own, score=None) for own in reversed(page.regions)]


def test_doctags_asks_the_model_for_five_tokens_a_block(zero_shot):
    streams = Recital(zero_shot.markup.tree((), BLOCKS[:2]).paths())
    assert untimed(parse(zero_shot, streams, inked(BLOCKS[:2]))) == BLOCKS[:2]
    assert [path for path, _ in streams.log].count(0) == 2 * 5 + 1


def test_sequential_decoding_has_one_stream_at_a_time(compact, zero_shot):
    streams = Recital(compact.markup.tree((), BLOCKS).paths())
    assert untimed(parse(compact, streams, sequential=True)) == samples.BLOCKS
    turns = [path for path, _ in streams.log]
    assert all(turns[turns.index(path) :][: turns.count(path)] == [path] * turns.count(path) for path in range(1, 6))

    sequence = (*zero_shot.markup.sequence_prefix(BLOCKS), min(zero_shot.markup.grammar.trunk_stops))
    page = parse(zero_shot, streams := Recital([sequence]), sequential=True)
    forced = 12 * len(BLOCKS)  # As in a trunk, the model is asked only for the four numbers of a box.
    assert (untimed(page), page.problems, len(streams.log)) == (BLOCKS, (), len(sequence) - 1 - forced)


@pytest.mark.parametrize(
    ("options", "written"), [({"layout_only": True}, set()), ({"categories": "Formula, tabular"}, {3, 4})]
)
def test_only_the_wanted_branches_run(compact, options, written):
    streams, seen = Recital(compact.markup.tree((), BLOCKS).paths()), []
    page = parse(compact, streams, seen=seen, **options)
    bare = (replace(block, content=None, level=None) for block in BLOCKS)
    assert untimed(page) == tuple(samples.BLOCKS[block.id] if block.id in written else block for block in bare)
    assert {path for path, _ in streams.log} == {0, *written}
    assert sorted(seen, key=lambda region: region.id) == [replace(own, score=None) for own in page.regions]


def test_a_branch_ends_at_the_closing_tag_of_any_kind_of_block(zero_shot):
    formula = replace(BLOCKS[3], id=0, order=0)
    trunk, branch = zero_shot.markup.tree((), [formula]).paths()
    rest = zero_shot.markup.sequence_prefix(BLOCKS[1:2])
    page = parse(zero_shot, Recital([trunk, (*branch[:-1], rest[-2], *rest[1:])]), inked([formula]))
    assert (untimed(page), page.problems) == ((formula,), ())


@pytest.mark.parametrize(("place", "token"), [(5, "a"), (7, "<|text|>"), (8, "<|3|>"), (9, "<|im_end|>")])
def test_the_grammar_keeps_the_trunk_valid(compact, place, token):
    """The model would rather write a letter, cut a box short, or end a box before it begins."""
    trunk, *branches = compact.markup.tree((), BLOCKS).paths()
    stray = (*trunk[:place], compact.markup.grammar._tokenizer.convert_tokens_to_ids(token))
    page = parse(compact, streams := Recital([stray, trunk, *branches], trunks=2))
    assert (untimed(page), page.problems) == (samples.BLOCKS, ())
    assert (0, stray[-1]) in streams.log


def test_a_box_on_bare_paper_is_dropped(compact):
    image = inked(BLOCKS[:5])
    assert untimed(parse(compact, Recital(compact.markup.tree((), BLOCKS).paths()), image)) == samples.BLOCKS[:5]
