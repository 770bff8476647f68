"""The scheduler and the markups, over a stand-in for a model that has learned one page by heart."""

import asyncio
from dataclasses import replace

import pytest
from PIL import ImageDraw

from pagefork.model.backbone import Codec
from pagefork.model.card import Card
from pagefork.page import Page
from pagefork.serving.scheduler import decode_page
from tests.samples import BLOCKS, noise


class Recital:
    """Goes on with whichever known path a request begins, a token a turn of the event loop."""

    room = 4000

    def __init__(self, paths):
        self.paths, self.log = list(paths), []

    async def generate(self, request):
        start = len(request.tokens)
        paths = self.paths[:1] if request.urgent else self.paths[1:]
        path = next(path for path in paths if path[:start] == request.tokens)
        for token in path[start : start + request.max_tokens]:
            await asyncio.sleep(0)
            self.log.append((self.paths.index(path), token))
            yield token
            if token in request.stops:
                return


def parse(markup, streams, image=None):
    return asyncio.run(decode_page(markup, streams, Page("page", 0, 200, 200), image or noise(200, 200)))


def untimed(page):
    return tuple(replace(region, timing=None) for region in page.regions)


@pytest.fixture
def compact(random_qwen):
    return Codec.load(random_qwen).markup


@pytest.fixture
def zero_shot(granite):
    return Codec.load(granite).markup


@pytest.mark.parametrize("name", ["compact", "doctags"])
def test_what_a_model_is_taught_reads_back_as_the_page(name, random_qwen, granite):
    markup = replace(Codec.load(random_qwen if name == "compact" else granite), card=Card(name, 256)).markup
    page = parse(markup, Recital(markup.tree((), BLOCKS).paths()))
    assert (untimed(page), page.problems) == (BLOCKS, ())


def test_compact_keeps_what_doctags_cannot(compact):
    blocks = (replace(BLOCKS[0], category="reference", level=None, continues=True),)
    assert untimed(parse(compact, Recital(compact.tree((), blocks).paths()))) == blocks


def test_a_branch_starts_as_its_box_ends_while_the_trunk_goes_on(compact):
    streams = Recital(compact.tree((), BLOCKS).paths())
    parse(compact, streams)
    turns = [path for path, _ in streams.log]
    trunk_tokens_before = [turns[: turns.index(branch)].count(0) for branch in range(1, 6)]
    box_ends = [5, 10, 20, 25, 30]  # the graphic has no branch
    assert all(0 <= seen - end <= 1 for seen, end in zip(trunk_tokens_before, box_ends, strict=True))


def test_doctags_asks_the_model_for_five_tokens_a_block(zero_shot):
    streams = Recital(zero_shot.tree((), BLOCKS[:2]).paths())
    assert untimed(parse(zero_shot, streams)) == BLOCKS[:2]
    assert [path for path, _ in streams.log].count(0) == 2 * 5 + 1


def test_a_branch_that_never_ends_is_named_and_the_others_stand(compact):
    blocks = (replace(BLOCKS[0], content="ab" * 2000), *BLOCKS[1:])
    page = parse(compact, Recital(compact.tree((), blocks).paths()))
    assert page.problems == ("block 0 reached its limit of tokens",)
    assert untimed(page)[1:] == BLOCKS[1:]


def test_a_trunk_that_repeats_itself_is_stopped(compact):
    page = parse(compact, Recital(compact.tree((), BLOCKS[:2] * 20).paths()))
    assert (untimed(page), page.problems) == (BLOCKS[:2], ("the layout loops",))


def test_a_broken_trunk_keeps_the_blocks_before_it(compact):
    trunk, *branches = compact.tree((), BLOCKS).paths()
    page = parse(compact, Recital([(*trunk[:7], 42), *branches]))
    assert (untimed(page), page.problems) == (BLOCKS[:1], ("the layout is not well formed",))


def test_ink_with_no_block_is_a_problem(compact):
    assert parse(compact, Recital(compact.tree((), ()).paths())).problems == (
        "the page has ink, and the model found no block",
    )


def test_a_box_on_bare_paper_is_dropped(compact):
    image = noise(200, 200)
    ImageDraw.Draw(image).rectangle((0, 162, 200, 200), "white")
    assert untimed(parse(compact, Recital(compact.tree((), BLOCKS).paths()), image)) == BLOCKS[:5]


def test_a_blind_branch_that_repeats_its_neighbour_starts_over_after_it(zero_shot):
    first, second = BLOCKS[0], BLOCKS[1]
    trunk, first_path, mistaken = zero_shot.tree((), [first, replace(second, content=first.content)]).paths()
    _, alone = zero_shot.tree((), [second]).paths()
    newline = zero_shot.advance(list(trunk[:18])).fork.rejoin
    assert (
        untimed(parse(zero_shot, Recital([trunk, first_path, mistaken, first_path + newline + alone[1:]])))
        == BLOCKS[:2]
    )
