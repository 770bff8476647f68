"""Given boxes are forced as the trunk, in every markup and both engines. A trained model keeps its own by default."""

import asyncio
from contextlib import aclosing, asynccontextmanager, closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from pagefork import Options
from pagefork.model.card import Card
from pagefork.model.markups import MARKUPS
from pagefork.reading.ink import Ink
from pagefork.serving.decoding.model import Model, load_engine
from pagefork.serving.engines.interface import Choice
from pagefork.serving.handover import Hint, ModelTask
from tests.support.recital import BLOCKS, inked

IMAGE = inked(BLOCKS)
ASKED = [block for block in BLOCKS if block.category in ("formula", "tabular")]
LAYOUT = [Hint(replace(block, id=index), block not in ASKED) for index, block in enumerate(BLOCKS)]


class Watched:
    """An engine whose streams stop after three tokens. It records what it is shown and asked."""

    def __init__(self, engine, markup, *, is_published=False):
        self.codec = replace(engine.codec, card=Card(markup, engine.codec.card.image_px), is_published=is_published)
        self._engine, self.pages_at_once, self.check_health = engine, 1, engine.check_health
        self.images, self.requests = [], []

    @asynccontextmanager
    async def open(self, image):
        self.images.append(image)
        async with self._engine.open(image) as page:

            async def generate(request):
                self.requests.append(request)
                if not request.urgent:
                    async with aclosing(page.generate(request._replace(max_tokens=3, min_tokens=3))) as stream:
                        async for choice in stream:
                            yield choice
                yield Choice(min(request.stops), 0.0)

            yield SimpleNamespace(room=page.room, prompt_tokens=page.prompt_tokens, generate=generate)


async def answer(engine, *, forces=True):
    task = ModelTask(IMAGE, Ink(IMAGE), layout=LAYOUT, forces_layout=forces)
    found = await Model(engine)(task, Options(disabled_repairs=engine.codec.repairs), lambda _: None)
    assert not found.failure
    return found


@pytest.mark.parametrize("grammar", ["compact", "doctags"])
def test_each_branch_sees_what_it_saw_in_training_and_the_engines_agree(grammar, random_qwen, random_granite):
    async def contents(name):
        with closing(load_engine(name, random_qwen if grammar == "compact" else random_granite)) as real:
            return {markup: await read(Watched(real, markup)) for markup in MARKUPS if markup.startswith(grammar)}

    async def read(engine):
        found, markup = await answer(engine), engine.codec.markup
        assert found.is_of_given_layout and not any(request.urgent for request in engine.requests)
        assert [(b.region.category, b.region.bbox) for b in found.blocks] == [(b.category, b.bbox) for b in ASKED]
        taught = markup.tree((), BLOCKS) if markup.forking.has_branches else markup.as_sequence((), BLOCKS)
        # In a sequence, the second reading follows the first, which is not the one that was taught.
        for request in engine.requests if markup.forking.has_branches else engine.requests[:1]:
            assert any(path[: len(request.tokens)] == request.tokens for path in taught.paths())
        assert len(engine.requests) == len(ASKED) == 2
        return [block.region.content for block in found.blocks]

    assert asyncio.run(contents("local")) == asyncio.run(contents("vllm"))


def test_a_trained_model_writes_its_own_trunk_and_a_published_one_sees_only_what_it_reads(random_qwen):
    with closing(load_engine("local", random_qwen)) as real:
        assert not real.codec.is_published
        trained, published = Watched(real, "compact"), Watched(real, "compact", is_published=True)

        async def both():
            return await answer(trained, forces=False), await answer(published, forces=False)

        assert [each.is_of_given_layout for each in asyncio.run(both())] == [False, True]
    assert trained.requests[0].urgent and trained.images[0].tobytes() == IMAGE.tobytes()
    (shown,) = published.images
    for block in BLOCKS:
        x0, y0, x1, y1 = (round(400 * edge) for edge in block.bbox)
        middle = (x0 + x1) // 2 - 2, (y0 + y1) // 2 - 2, (x0 + x1) // 2 + 2, (y0 + y1) // 2 + 2
        assert np.array_equal(shown.crop(middle), IMAGE.crop(middle)) == (block in ASKED)
