"""What `local` does on a GPU. Without one, Triton interprets its kernel, and a recording stands in for each graph."""

import asyncio
from contextlib import closing, contextmanager
from unittest.mock import Mock

import pytest
import torch

from pagefork.model.backbone import image_features, load_model
from pagefork.model.codec import Codec
from pagefork.serving.engines.exercise import branches, forced_turns
from pagefork.serving.engines.interface import Request
from pagefork.serving.engines.local import LocalEngine, graphs, kernel
from pagefork.serving.engines.local.batching import plan_step
from pagefork.serving.engines.local.page import prefill
from pagefork.serving.engines.local.plain import PlainDecoder
from pagefork.serving.engines.local.pool import Pool
from pagefork.serving.engines.local.sampling import Sampler
from tests.support.devices import META, never_waiting, recorded
from tests.support.samples import noise

IMAGES = [noise(64, 256, seed=1), noise(256, 200, seed=2)]


@pytest.fixture
def recording(monkeypatch, on_cpu):
    monkeypatch.setattr(graphs, "capture", recorded)
    monkeypatch.setattr(graphs, "SIZES", (8, 64, 128))


def answers(engine):
    async def of_page(image):
        async with engine.open(image) as page:
            turns = await forced_turns(page)
            return turns, await branches(page, turns[-1][0].tokens)

    async def of_all():
        return await asyncio.gather(*map(of_page, IMAGES))

    with closing(engine):
        return asyncio.run(of_all())


@pytest.mark.parametrize("family", ["qwen3_vl", "idefics3"])
def test_replayed_steps_give_the_plain_steps_tokens(random_model, family, recording):
    engine = LocalEngine(load_model(folder := random_model(family)), Codec.load(folder), 1024)
    with torch.inference_mode():
        engine.decoder = graphs.GraphedDecoder(engine.model, engine.pool)
    assert answers(engine) == answers(LocalEngine.load(folder))


@pytest.mark.parametrize("fault", [None, "a wrong mask", "no capture"])
@torch.inference_mode()
def test_graphs_that_fail_their_check_give_way_to_the_plain_path(random_qwen, recording, monkeypatch, capsys, fault):
    model, attend = load_model(random_qwen), kernel.attend_in_pool

    def seeing_all(*tensors, viewers, **tables):
        return attend(*tensors, viewers=viewers.sign(), **tables)

    if fault == "a wrong mask":
        monkeypatch.setattr(kernel, "attend_in_pool", seeing_all)
    if fault == "no capture":
        monkeypatch.setattr(graphs, "capture", Mock(side_effect=RuntimeError("operation not permitted")))
    with torch.compiler.set_stance(force_backend="eager"):
        decoder = graphs.fastest_decoder(model, pool := Pool(model, 512, 2))
    assert isinstance(decoder, PlainDecoder if fault else graphs.GraphedDecoder) and len(pool.free) == 8
    assert ("forward" in vars(model.get_decoder().layers[0])) == (not fault)
    said = {None: "", "a wrong mask": "their results differ by", "no capture": "RuntimeError: operation not permitted"}
    error = capsys.readouterr().err
    assert said[fault] in error and ("Taking the plain path in place of the CUDA graphs" in error) == bool(fault)


@torch.inference_mode()
def test_nothing_waits_for_the_gpu_from_a_pages_pixels_to_a_steps_choices(random_qwen, monkeypatch):
    monkeypatch.setattr(graphs, "capture", lambda works: works)
    model, prompt = load_model(random_qwen).to(META), Codec.load(random_qwen).prompt(IMAGES[0])
    decoder, sample = graphs.GraphedDecoder(model, pool := Pool(model, 512, 2)), Sampler(model)
    constraints = ({}, {"allowed": frozenset({4, 5})}, {"min_tokens": 2})
    with never_waiting():
        page = prefill(model, prompt, image_features(model, prompt.vision))
        page.waiting += (page.new_stream(Request((7,) * 9, frozenset({3}), 5, **own)) for own in constraints)
        for _ in range(3):
            step = plan_step([page], pool, decoder.limits._replace(dead_slots=1))
            assert sample(step, decoder(step)).shape == (2, len(step.streams))
            step.advance([4] * len(step.streams), [0.0] * len(step.streams))
            page.leave(step.streams[0])


def test_the_tower_runs_on_its_own_stream_and_is_done_before_a_step_reads_it(random_qwen, on_cpu, monkeypatch):
    engine, events = LocalEngine.load(random_qwen), []
    engine._tower_stream = Mock(**{"record_event.return_value.synchronize": lambda: events.append("waited")})

    @contextmanager
    def on_stream(stream):
        events.append(stream)
        yield
        events.append("left")

    monkeypatch.setattr(torch.cuda, "stream", on_stream)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: "the steps' stream")
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda _, stream: events.append(stream))
    for name, module in (("tower", engine.model.model.visual), ("prefill", engine.model.get_decoder().norm)):
        module.register_forward_hook(lambda *_, name=name: events.append(name))
    with torch.inference_mode():
        engine._read_prompt(IMAGES[0])
    assert events == [engine._tower_stream, "tower", "prefill", "left", "waited", "the steps' stream"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_on_a_gpu_the_fast_paths_pass_their_checks(random_qwen):
    engine = LocalEngine.load(random_qwen)
    assert not engine.fell_back and isinstance(engine.decoder, graphs.GraphedDecoder)
    assert all(len(tokens) == request.max_tokens for _, own in answers(engine) for request, tokens in own)
