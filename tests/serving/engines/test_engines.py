"""Both engines give the tokens and log-probabilities of plain greedy decoding, and run the tower once a page."""

import asyncio
import os
import random
from contextlib import AsyncExitStack, aclosing, closing

import pytest
import torch
from transformers import AutoModelForImageTextToText, Qwen3VLConfig

from pagefork.model.backbone import load_model, vision_modules
from pagefork.model.codec import Codec, Fitted
from pagefork.model.families import FAMILIES
from pagefork.serving.engines.exercise import forced_turns
from pagefork.serving.engines.interface import Request
from pagefork.serving.engines.local import LocalEngine
from pagefork.serving.engines.local.plain import PlainDecoder
from pagefork.training.config import read_config
from tests.support.samples import noise
from tests.support.workers import train

PAGES = [noise(300, 640, seed=1), noise(640, 420, seed=2), noise(640, 420, seed=3)]


def views(folder):
    """The pages, and a sheet of two by three tiles."""
    tile = Codec.load(folder).grid.tile
    return [*PAGES, Fitted(noise(2 * tile, 3 * tile, seed=4))]


class Written(list):
    """A stream's tokens, with their log-probabilities."""

    def __init__(self, choices):
        super().__init__(token for token, _ in choices)
        self.logprobs = [logprob for _, logprob in choices]


async def grow_tree(engine, image, opened=None):
    """A trunk that is cut off and forced on, with branches that fork from it as it streams, and one from the prompt."""
    async with engine.open(image) as page:
        if opened:
            await opened.wait()

        async def stream(request):
            return request, Written([choice async for choice in page.generate(request)])

        trunk, tasks, pieces = [], [], []
        for forced in ((), (7, 8, 9)):
            trunk += forced
            request, written = Request(tuple(trunk), frozenset(), 100, urgent=True), []
            async with aclosing(page.generate(request)) as choices:
                async for choice in choices:
                    trunk.append(choice.token)
                    written.append(choice)
                    if len(trunk) % 9 == 0:
                        branch = Request((*trunk, 5), frozenset(), len(trunk) // 2)
                        tasks.append(asyncio.create_task(stream(branch)))
                    if len(written) == 24:
                        break
            pieces.append((request._replace(max_tokens=24), Written(written)))
        free = await stream(Request((3, 4), frozenset(), 12))
        stopped = await stream(Request((3, 4), frozenset(free[1][5:6]), 12))
        held = await stream(Request((3, 4), frozenset(free[1][:1]), 12, min_tokens=2))
        bound = await stream(Request((3, 4), frozenset(), 4, allowed=frozenset(range(20, 60))))
        assert len(stopped[1]) <= 6 and held[1][0] != free[1][0]
        return [*pieces, *await asyncio.gather(*tasks), free, stopped, held, bound, *await forced_trunk(stream)]


async def forced_trunk(stream):
    """A trunk of many short turns, with tokens forced between them and a constraint on every other one."""
    trunk, turns = (6,), []
    for turn in range(6):
        allowed = frozenset(range(30 + turn, 50)) if turn % 2 else None
        turns.append(await stream(Request(trunk, frozenset(), 1 + 3 * (turn == 2), urgent=True, allowed=allowed)))
        trunk += (*turns[-1][1], *(7, 8, 9)[: turn % 4])
    return turns


async def check_drafts(engine, count_steps):
    """Whatever the draft, tokens and log-probabilities are those of plain decoding. A good one saves steps."""
    async with engine.open(PAGES[0]) as page:

        async def stream(**changes):
            before = count_steps()
            written = Written([choice async for choice in page.generate(request._replace(**changes))])
            logprobs.setdefault(tuple(written), []).append(written.logprobs)
            return tuple(written), count_steps() - before

        request, logprobs = Request((11, 12), frozenset(), 60), {}
        plain, _ = await stream()
        right, steps = await stream(draft=plain)
        assert right == plain
        assert 0 < steps <= len(plain) // 3
        chance = random.Random(0)
        misread = tuple(chance.randrange(90) if chance.random() < 0.15 else token for token in plain)
        drafts = [misread, plain[:20] + plain[31:], (*plain[:9], 1, 2, 3, *plain[9:]), plain[::-1], plain + plain]
        assert {tokens for tokens, _ in await asyncio.gather(*(stream(draft=draft) for draft in drafts))} == {plain}
        for changes in (
            {"stops": frozenset(plain[25:26])},
            {"max_tokens": 7},
            {"stops": frozenset(plain[3:4]), "min_tokens": 9},
        ):
            assert (await stream(draft=plain, **changes))[0] == (await stream(**changes))[0]
        for first, *others in logprobs.values():
            assert others and all(other == pytest.approx(first, abs=1e-3) for other in others)


def assert_plain_greedy(folder, trees):
    codec, plain = Codec.load(folder), AutoModelForImageTextToText.from_pretrained(folder)
    for image, tree in zip(views(folder), trees, strict=True):
        prompt = codec.prompt(image)
        assert len(tree) == 16
        for request, tokens in tree:
            given = torch.tensor([prompt.tokens + request.tokens])
            is_image = {"mm_token_type_ids": (given == plain.config.image_token_id).int()}
            expected = plain.generate(
                given,
                attention_mask=torch.ones_like(given),
                **prompt.vision,
                **(is_image if "image_grid_thw" in prompt.vision else {}),
                do_sample=False,
                prefix_allowed_tokens_fn=request.allowed and (lambda *_, allowed=request.allowed: list(allowed)),
                max_new_tokens=request.max_tokens,
                min_new_tokens=request.min_tokens,
                eos_token_id=list(request.stops) or [plain.config.text_config.vocab_size],  # No token has this id.
                output_scores=True,
                return_dict_in_generate=True,
            )
            assert tokens == expected.sequences[0, given.shape[1] :].tolist()
            logprobs = torch.cat(expected.scores).log_softmax(-1)[range(len(tokens)), tokens]
            free = slice(request.min_tokens, None)  # Before that, vLLM also bans the model's own last token.
            assert tokens.logprobs[free] == pytest.approx(logprobs[free].tolist(), abs=1e-3)
    assert len({tuple(tree[0][1]) for tree in trees}) == len(trees), "the output must depend on the image"
    assert len({token for _, tokens in trees[0] for token in tokens}) > 20


@pytest.mark.parametrize(
    ("model", "slots"), [*((name, None) for name in FAMILIES), ("qwen3_vl", 384), ("granite", None)]
)
def test_local(model, slots, random_model, request, on_cpu, monkeypatch):
    """With pages being compacted all the time. In the small pool their blocks are mixed, and they take turns."""
    monkeypatch.setattr(PlainDecoder, "limits", PlainDecoder.limits._replace(dead_slots=1))
    folder = request.getfixturevalue("random_granite") if model == "granite" else random_model(model)
    engine, tower_runs, steps = LocalEngine(load_model(folder), Codec.load(folder), slots), [], []
    images = views(folder)
    sample, opened = engine._sample, asyncio.Barrier(len(images))
    engine._sample = lambda step, hidden: (
        steps.append([(p, p.used, len(s)) for p, s in step.pages]) or sample(step, hidden)
    )
    vision_modules(engine.model)[0].register_forward_hook(lambda *_: tower_runs.append(1))

    async def grow_all():
        return await asyncio.gather(*(grow_tree(engine, image, opened) for image in images))

    assert_plain_greedy(folder, asyncio.run(grow_all()))
    assert len(tower_runs) == len(images)
    streams = max(sum(count for *_, count in step) for step in steps)
    assert streams >= 3 * (2 if slots else len(images)), "the streams of all pages share a forward pass"
    page = steps[0][0][0]
    used = [used for step in steps for own, used, _ in step if own is page]
    assert used[-1] < max(used), "finished streams leave the cache"


def test_a_forced_trunk_misses_no_step_and_a_branch_feeds_only_its_own_tokens(random_qwen, on_cpu):
    engine, steps = LocalEngine.load(random_qwen), []
    sample = engine._sample
    engine._sample = lambda step, hidden: steps.append([len(own.feed) for own in step.streams]) or sample(step, hidden)

    async def decode():
        async with engine.open(PAGES[0]) as page:

            async def stream(request):
                return request, Written([choice async for choice in page.generate(request)])

            (_, first), trunk = await stream(Request((6,) * 20, frozenset(), 1, urgent=True)), (6,) * 20
            branch = asyncio.create_task(stream(Request((*trunk, 5), frozenset(), 4)))
            for _ in range(4):
                _, first = await stream(Request(trunk := (*trunk, *first, 7), frozenset(), 1, urgent=True))
            await branch

    asyncio.run(decode())
    assert list(map(sorted, steps)) == [[21], *[[1, 2]] * 4]


@pytest.mark.parametrize("family", FAMILIES)
def test_drafts_change_no_token_in_local(family, random_model, on_cpu, monkeypatch):
    monkeypatch.setattr(PlainDecoder, "limits", PlainDecoder.limits._replace(dead_slots=1))
    engine, steps = LocalEngine.load(random_model(family)), []
    engine.model.get_decoder().norm.register_forward_hook(lambda *_: steps.append(1))
    asyncio.run(check_drafts(engine, steps.__len__))


@pytest.mark.parametrize(
    "family", [name if name == "qwen3_vl" else pytest.param(name, marks=pytest.mark.long) for name in FAMILIES]
)
def test_vllm(family, random_model, small_dataset, tmp_path, on_cpu):
    """One family's model is the merged export of a LoRA run, which the local engine decodes too."""
    from pagefork.serving.engines.vllm import VllmEngine

    folder, is_merged = random_model(family), family == "qwen2_5_vl"
    if is_merged:
        places = {"model": str(folder), "dataset": str(small_dataset), "output": str(tmp_path)}
        small = {"steps": 2, "image_px": 256, "sequence_tokens": 400, "wandb": "disabled"}
        train(read_config("tiny", places | small | {"lora_rank": 4}))
        folder = tmp_path / "model"
    codec, images = Codec.load(folder), views(folder)
    pixels = [codec.prompt(image).vision["pixel_values"] for image in images]

    async def grow_all():
        # The cache of images holds at most one of them, even in bytes, so that late branches find theirs gone.
        engine = VllmEngine(
            folder,
            worker_extension_cls="tests.support.tower_probe.TowerProbe",
            mm_processor_cache_gb=1.2 * max(each.numel() for each in pixels) / 2**30,
        )
        render = engine.llm.renderer.render_cmpl_async
        engine.llm.renderer.render_cmpl_async = lambda prompts: renders.append(1) or render(prompts)
        try:
            await engine.llm.collective_rpc("watch_tower")
            trees = await asyncio.gather(*(grow_tree(engine, image) for image in images))
            (patches,) = await engine.llm.collective_rpc("patches_seen")
            generate, requests = engine.llm.generate, []

            def counted(prompt, sampling, *given, **more):
                if not any(sampling is each for each in requests):  # It is sent again if its pixels were evicted.
                    requests.append(sampling)
                return generate(prompt, sampling, *given, **more)

            engine.llm.generate = counted
            async with engine.open(PAGES[0]) as page:

                async def stream(request):
                    return request, Written([choice async for choice in page.generate(request)])

                await forced_trunk(stream)
            assert len(requests) == 1, "a trunk with forced tokens is one request"
            async with engine.open(PAGES[0]) as page:
                plain = Written([choice async for choice in page.generate(Request((11,), frozenset(), 20))])
                with_draft = Request((11,), frozenset(), 20, draft=tuple(plain))
                drafted = Written([choice async for choice in page.generate(with_draft)])
                assert drafted == plain and drafted.logprobs == pytest.approx(plain.logprobs, abs=1e-3)
            assert len(requests) == 3 and {sampling.prompt_logprobs for sampling in requests} == {None}
            return trees, patches
        finally:
            engine.close()

    renders = []
    trees, patches = asyncio.run(grow_all())
    assert len(renders) > len(images), "some pixels were dropped and sent again"
    assert_plain_greedy(folder, trees)
    assert sum(patches) == sum(len(each.flatten(0, 1) if each.ndim == 5 else each) for each in pixels)
    if is_merged:
        with closing(LocalEngine.load(folder)) as local:
            assert asyncio.run(grow_tree(local, PAGES[0])) == trees[0]


@pytest.mark.long
def test_vllm_runs_the_tower_once_a_page_with_the_default_models_prompt(granite, random_granite, tmp_path, on_cpu):
    """With its real processor and chat template, on small random weights. vLLM's own cache holds two of these pages."""
    from pagefork.serving.engines.vllm import VllmEngine

    for name in ("config.json", "model.safetensors"):
        (tmp_path / name).symlink_to(random_granite / name)
    for file in granite.iterdir():
        if not (tmp_path / file.name).exists():
            (tmp_path / file.name).symlink_to(file)
    images, codec = [noise(595, 842, seed) for seed in range(4)], Codec.load(granite)
    tags = [codec.processor.tokenizer.convert_tokens_to_ids(tag) for tag in ("<text>", "<formula>")]

    async def tiles_seen():
        engine = VllmEngine(tmp_path, worker_extension_cls="tests.support.tower_probe.TowerProbe")
        async with AsyncExitStack() as stack:
            stack.callback(engine.close)
            await engine.llm.collective_rpc("watch_tower")
            pages = [await stack.enter_async_context(engine.open(image)) for image in images]
            assert {page.prompt_tokens for page in pages} == {len(codec.prompt(images[0]).tokens)} == {878}
            for tag in tags:  # Each page's second branch starts after all the other pages have run.
                for page in pages:
                    branch = Request((*codec.markup.grammar.trunk_opening, tag), frozenset(), 2)
                    assert len([token async for token in page.generate(branch)]) == 2
            return (await engine.llm.collective_rpc("patches_seen"))[0]

    assert asyncio.run(tiles_seen()) == [13] * len(images)
    assert os.environ["VLLM_USE_FLASHINFER_SAMPLER"] == "0"


@pytest.mark.long
def test_vllm_with_a_gpus_settings_checks_its_resumed_turns(random_qwen, on_cpu, monkeypatch, capsys):
    from pagefork.serving.engines import vllm, vllm_page

    async def turns(engine):
        engine._is_checked = False
        async with engine.open(PAGES[0]) as page:
            return await forced_turns(page), engine.fell_back

    async def right_and_wrong():
        with closing(vllm.VllmEngine(random_qwen, **vllm._ON_GPU)) as engine:
            right = await turns(engine)
            monkeypatch.setattr(vllm_page, "tokens_input", lambda tokens: tokens_input([*tokens, 9]))
            return right, await turns(engine)

    tokens_input = vllm_page.tokens_input
    (expected, before), (found, after) = asyncio.run(right_and_wrong())
    assert (before, after) == (False, True) and found == expected
    assert "plain path in place of vLLM's resumable requests" in capsys.readouterr().err
    assert max(vllm._ON_GPU["cudagraph_capture_sizes"]) == vllm._ON_GPU["max_num_seqs"]


def test_on_a_cpu_vllms_cache_holds_the_longest_path_of_a_full_size_model():
    from pagefork.serving.engines.vllm import _cpu_cache

    config = Qwen3VLConfig(text_config={"num_hidden_layers": 28, "num_key_value_heads": 8, "head_dim": 128})
    assert 16_384 * 229_376 < _cpu_cache(config)["kv_cache_memory_bytes"] < 4 * 2**30
