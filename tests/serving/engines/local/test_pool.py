"""A pool that is too small makes pages and streams wait, and changes no token."""

import asyncio
import random
from contextlib import closing
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagefork.model.backbone import load_model
from pagefork.model.codec import Codec
from pagefork.serving.engines.interface import Request
from pagefork.serving.engines.local import LocalEngine, batching
from pagefork.serving.engines.local.page import SEATS, CachedPage
from tests.support.samples import noise

IMAGES = [noise(64, 256, seed) for seed in range(64)]


def engine_with(folder, slots):
    return closing(LocalEngine(load_model(folder), Codec.load(folder), slots))


async def decode(engine, image, requests):
    async with engine.open(image) as page:

        async def stream(request):
            return [token async for token, _ in page.generate(request)]

        return await asyncio.gather(*map(stream, requests))


async def decode_all(engine, work):
    return await asyncio.gather(
        *(decode(engine, image, requests) for image, requests in zip(IMAGES, work, strict=False))
    )


@pytest.fixture(scope="module")
def alone(random_qwen):
    """What a request gives when it has a large pool to itself. `test_engines.py` holds that to the plain model."""
    with engine_with(random_qwen, None) as engine:
        yield cache(lambda page, request: asyncio.run(decode(engine, IMAGES[page], [request]))[0])


def expected(alone, work):
    return [[alone(page, request._replace(draft=())) for request in requests] for page, requests in enumerate(work)]


def counted(monkeypatch, name):
    calls, method = [], getattr(CachedPage, name)
    monkeypatch.setattr(CachedPage, name, lambda page, pool: calls.append(page) or method(page, pool))
    return calls


def test_any_load_gives_the_same_tokens_in_any_pool(random_qwen, alone, on_cpu, monkeypatch):
    parked, shed = counted(monkeypatch, "park"), counted(monkeypatch, "shed")
    monkeypatch.setattr(batching, "MAX_ROWS", 24)

    @settings(max_examples=10)
    @given(st.integers(0, 2**32), st.sampled_from([192, 256, 448]))
    def check(seed, slots):
        chance, work = random.Random(seed), []
        for page in range(chance.randint(1, 5)):
            trunk, requests = tuple(chance.choices(range(90), k=40)), []
            for branch in range(chance.randint(1, 6)):
                request = Request((*trunk[: chance.randint(0, 40)], branch), frozenset(), chance.randint(1, 50))
                draft = tuple(token + (chance.random() < 0.1) for token in alone(page, request))
                requests.append(request._replace(draft=draft) if branch % 2 else request)
            work.append(requests)
        with engine_with(random_qwen, slots) as engine:
            assert asyncio.run(decode_all(engine, work)) == expected(alone, work)

    check()
    assert parked and shed


def test_a_page_of_10000_tokens_among_64_finishes_in_a_pool_that_never_grows(random_qwen, alone, on_cpu, monkeypatch):
    """The pool is 12,288 slots. The pages together need twice that, and 640,000 if each were as wide as the widest."""
    parked, chance = counted(monkeypatch, "park"), random.Random(0)
    work = [[Request(tuple(chance.choices(range(90), k=40)), frozenset(), 60) for _ in range(2)] for _ in IMAGES]
    work[3] = [Request(tuple(chance.choices(range(90), k=1970)), frozenset(), 30) for _ in range(5)]
    with engine_with(random_qwen, None) as engine:
        unhindered = asyncio.run(decode_all(engine, work))
    assert not parked and unhindered[2:4] == expected(alone, work[:4])[2:]
    with engine_with(random_qwen, 12_288) as engine:
        tensor, widest, step = engine.pool.tensor_L2KND, [], engine._step
        engine._step = lambda: widest.append(max((page.used for page in engine._pages), default=0)) or step()
        assert asyncio.run(decode_all(engine, work)) == unhindered
        assert parked and max(widest) >= 9_900
        assert engine.pool.tensor_L2KND is tensor and tensor.shape[3] == 12_288 + 64
        asyncio.run(decode(engine, IMAGES[0], work[0]))
        assert len(engine.pool.free) >= 192 - 4, "closed pages give their blocks back"


def test_a_path_that_no_pool_could_hold_fails_alone(random_qwen, alone, on_cpu):
    short, long = Request((1,), frozenset(), 9), Request((2,), frozenset(), 500)

    async def both(engine):
        async with engine.open(IMAGES[0]) as page:
            assert page.room + page.prompt_tokens == 256
        return await asyncio.gather(
            *(decode(engine, IMAGES[0], [own]) for own in (short, long)), return_exceptions=True
        )

    with engine_with(random_qwen, 256) as engine:
        tokens, error = asyncio.run(both(engine))
    assert tokens == [alone(0, short)] and "longer than the KV cache" in str(error)


def test_streams_past_a_pages_seats_wait_their_turn(random_qwen, alone, on_cpu):
    work = [[Request((5, number), frozenset(), 3) for number in range(2 * SEATS + 5)]]
    with engine_with(random_qwen, None) as engine:
        assert asyncio.run(decode_all(engine, work)) == expected(alone, work)


def test_a_step_that_fails_leaves_no_unwritten_slot_for_later_streams(random_qwen, alone, on_cpu):
    request = Request((3, 4, 5, 6), frozenset(), 5, urgent=True)

    async def twice(engine):
        async with engine.open(IMAGES[0]) as page:
            engine.pool.tensor_L2KND.fill_(9)
            hook = engine.model.get_decoder().layers[0].register_forward_hook(lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                await anext(page.generate(request))
            hook.remove()
            return [token async for token, _ in page.generate(request)]

    with engine_with(random_qwen, 256) as engine:
        assert asyncio.run(twice(engine)) == alone(0, request)
