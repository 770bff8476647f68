"""Serving shows a model the sheets that training did, maps its boxes back, and reads a misread crop again."""

import asyncio
import io
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from pagefork import Options, Page
from pagefork.model.codec import Codec, Fitted
from pagefork.model.sheets import cropped
from pagefork.page import Box, Region
from pagefork.reading.ink import Ink
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.problems import Kind
from pagefork.serving.decoding.model import Model
from pagefork.serving.engines.interface import Choice
from pagefork.serving.handover import Hint, ModelTask
from pagefork.training.branches.setup import card_of
from pagefork.training.branches.tokenizing import PageTokenizer
from pagefork.training.config import read_config
from pagefork.training.data.augment import Sample
from tests.support.recital import Recital, inked

BLOCKS = (
    Region(0, "text", Box(0.2, 0.1, 0.8, 0.2), 0, "The sea rises."),
    Region(1, "formula", Box(0.3, 0.4, 0.6, 0.45), 1, r"T=2\pi\sqrt{L}"),
    Region(2, "formula", Box(0.3, 0.7, 0.5, 0.75), 2, "E=mc^{2}"),
)
IMAGE = inked(BLOCKS)
LAYOUT = [Hint(BLOCKS[0], True), Hint(BLOCKS[1], False, "T = 2π√L"), Hint(BLOCKS[2], False, "E = mc2")]


class Scripted:
    """An engine that answers each image that it is shown with the next of `pages`."""

    pages_at_once = 1

    def __init__(self, codec, *pages):
        self.codec, self._pages, self.shown = codec, iter(pages), []

    async def check_health(self):
        pass

    @asynccontextmanager
    async def open(self, view):
        self.shown.append(view)
        page = next(self._pages)
        page.prompt_tokens = 0
        yield page


class Says:
    """Gives each branch the next of these formulas, whatever its box."""

    room = 9000

    def __init__(self, codec, *formulas):
        self._branches = (codec.markup.grammar.branch_tokens(replace(BLOCKS[1], content=each)) for each in formulas)

    async def generate(self, request):
        for token in next(self._branches):
            yield Choice(token, 0.0)


def taught(folder, **shares):
    """The codec that such a run would export, and what the run makes of the page."""
    config = read_config("tiny", {"dataset": "d", "output": "o", "image_px": 512, "sequence_tokens": 4096} | shares)
    codec = replace(Codec.load(folder), card=card_of(config))
    IMAGE.save(file := io.BytesIO(), "PNG")
    prepared = PageTokenizer(codec, config).prepare(Sample(Page("a_0", 0, 400, 400, BLOCKS), file.getvalue()))
    prompt, tree = prepared.example
    assert prompt.tokens == codec.prompt(prepared.sample.view()).tokens
    return codec, prepared.sample.view(), tree, [path[len(prompt.tokens) :] for path in tree.paths()]


def answer(engine, layout=()):
    streamed = []
    options = Options(disabled_repairs=engine.codec.repairs)
    found = asyncio.run(Model(engine)(ModelTask(IMAGE, Ink(IMAGE), layout=layout), options, streamed.append))
    assert not found.failure
    return found, streamed


def test_crops_are_served_with_the_pixels_and_the_tokens_of_training(random_qwen):
    codec, view, tree, paths = taught(random_qwen, cropped=0.95)
    assert not tree.predicted, "the boxes of crops are given, so they are not taught"
    found, streamed = answer(engine := Scripted(codec, Recital(paths)), LAYOUT)
    assert engine.shown == [view] and isinstance(view, Fitted) and not found.repairs
    expected = [(block.id, block.bbox, block.content) for block in BLOCKS[1:]]
    for regions in ([block.region for block in found.blocks], sorted(streamed, key=lambda region: region.id)):
        assert [(region.id, region.bbox, region.content) for region in regions] == expected


def test_a_squeezed_scan_is_served_as_in_training_and_its_boxes_are_on_the_page(random_qwen):
    codec, view, _, paths = taught(random_qwen, squeezed=0.95)
    found, _ = answer(engine := Scripted(codec, Recital(paths)))
    assert engine.shown == [view] and view.pixels.height < 0.4 * 512
    assert [block.region.content for block in found.blocks] == [block.content for block in BLOCKS]
    for block, truth in zip(found.blocks, BLOCKS, strict=True):
        assert block.region.bbox == pytest.approx(truth.bbox, abs=0.002)


@pytest.mark.parametrize("wrong", ["E=mc^{2}", r"T=2\pi\sqrt{L", r"T=2\pi\root{L}"])
def test_a_neighbour_or_a_formula_that_does_not_render_is_read_again_alone(wrong, random_qwen):
    codec, right = taught(random_qwen, cropped=0.95)[0], [block.content for block in BLOCKS[1:]]
    found, streamed = answer(engine := Scripted(codec, Says(codec, wrong, right[1]), Says(codec, right[0])), LAYOUT)
    assert [(block.region.content, block.is_doubted) for block in found.blocks] == [(each, False) for each in right]
    alone = cropped(IMAGE.size, [BLOCKS[1].bbox], codec.grid)
    assert engine.shown[1] == alone.shown(alone.draw(IMAGE)) and found.repairs == (("misread-crop", 1, 1),)
    assert sorted(region.content for region in streamed) == sorted(right)


def test_a_crop_that_fails_alone_is_read_again_from_the_page(random_qwen):
    codec, right = taught(random_qwen, cropped=0.95)[0], BLOCKS[1].content
    found, _ = answer(engine := Scripted(codec, Says(codec, "E=mc^{2}"), Says(codec, right)), LAYOUT[:2])
    assert [block.region.content for block in found.blocks] == [right] and engine.shown[1] is IMAGE


@pytest.mark.parametrize("readings", [[r"T=2\pi\sqrt{l}"], ["T=2L+abc", "y=x", "y=z"]])
def test_a_slip_is_not_read_again_and_a_formula_that_still_differs_has_a_problem(readings, random_qwen):
    codec = taught(random_qwen, cropped=0.95)[0]
    engine = Scripted(codec, Says(codec, readings[0], "E=mc^{2}"), *(Says(codec, each) for each in readings[1:]))
    wrong, right = (Block.of(block, (1, 1)) for block in answer(engine, LAYOUT)[0].blocks)
    assert (wrong.content, wrong.problem.kind, right.problem) == (readings[0], Kind.MISREAD_FORMULA, None)
    assert len(engine.shown) == len(readings)


def test_pictures_that_are_read_alike_are_read_again(random_qwen):
    codec, layout = taught(random_qwen, cropped=0.95)[0], [hint._replace(printed="") for hint in LAYOUT]
    found, _ = answer(Scripted(codec, Says(codec, "x=1", "x=1"), Says(codec, "y=2"), Says(codec, "x=1")), layout)
    assert [block.region.content for block in found.blocks] == ["y=2", "x=1"]


def test_an_inline_formula_is_read_only_from_a_sheet_and_is_not_streamed(random_qwen):
    codec, layout = taught(random_qwen, cropped=0.95)[0], [*LAYOUT[:2], Hint(BLOCKS[2], False, is_inline=True)]
    found, streamed = answer(Scripted(codec, Says(codec, BLOCKS[1].content, "x^{")), layout)
    assert len(found.blocks) == 2 and [region.id for region in streamed] == [1]
    too_large = [LAYOUT[0], Hint(replace(BLOCKS[1], bbox=Box(0, 0, 1, 1)), False), layout[2]]
    found, _ = answer(engine := Scripted(codec, Says(codec, "x=1")), too_large)
    assert engine.shown == [IMAGE] and [block.region.id for block in found.blocks] == [1]
