"""Both engines give the tokens of plain greedy decoding of each path, and run the vision tower once a page."""

import asyncio
import io
from contextlib import aclosing

import pymupdf
import pytest
import torch
from PIL import Image
from rapidfuzz.distance import Levenshtein
from transformers import AutoModelForImageTextToText

from pagefork import PageforkError
from pagefork.model.backbone import Codec, vision_modules
from pagefork.model.card import find_model
from pagefork.serving.engine import Request
from pagefork.serving.local_engine import LocalEngine
from pagefork.serving.parser import Parser
from tests.samples import EXAMPLES, label, noise

IMAGES = [noise(300, 640, seed=1), noise(640, 420, seed=2), noise(640, 420, seed=3)]


async def grow_tree(engine, image):
    """A trunk that is cut off and forced on, with branches that fork from it as it streams, and one from the prompt."""
    async with engine.open(image) as page:

        async def stream(request):
            return request, [token async for token in page.generate(request)]

        trunk, tasks, pieces = [], [], []
        for forced in ((), (7, 8, 9)):
            trunk += forced
            request, start = Request(tuple(trunk), frozenset(), 100, urgent=True), len(trunk)
            async with aclosing(page.generate(request)) as tokens:
                async for token in tokens:
                    trunk.append(token)
                    if len(trunk) % 9 == 0:
                        branch = Request((*trunk, 5), frozenset(), len(trunk) // 2)
                        tasks.append(asyncio.create_task(stream(branch)))
                    if len(trunk) - start == 24:
                        break
            pieces.append((request._replace(max_tokens=24), trunk[start:]))
        free = await stream(Request((3, 4), frozenset(), 12))
        stopped = await stream(Request((3, 4), frozenset(free[1][5:6]), 12))
        held = await stream(Request((3, 4), frozenset(free[1][:1]), 12, min_tokens=2))
        assert len(stopped[1]) <= 6 and held[1][0] != free[1][0]
        return [*pieces, *await asyncio.gather(*tasks), free, stopped, held]


def assert_plain_greedy(folder, trees):
    codec, plain = Codec.load(folder), AutoModelForImageTextToText.from_pretrained(folder)
    for image, tree in zip(IMAGES, trees, strict=True):
        prompt = codec.prompt(image)
        assert len(tree) == 9
        for request, tokens in tree:
            given = torch.tensor([prompt.tokens + request.tokens])
            is_image = {"mm_token_type_ids": (given == plain.config.image_token_id).int()}
            expected = plain.generate(
                given,
                attention_mask=torch.ones_like(given),
                **prompt.vision,
                **(is_image if "image_grid_thw" in prompt.vision else {}),
                do_sample=False,
                max_new_tokens=request.max_tokens,
                min_new_tokens=request.min_tokens,
                eos_token_id=list(request.stops) or [codec.processor.tokenizer.eos_token_id],
            )
            assert tokens == expected[0, given.shape[1] :].tolist()
    assert len({tuple(tree[0][1]) for tree in trees}) == len(trees), "the output must depend on the image"
    assert len({token for _, tokens in trees[0] for token in tokens}) > 20


@pytest.fixture
def on_cpu():
    if torch.cuda.is_available():
        pytest.skip("on a GPU the engines compute in bf16, where tokens may differ from fp32's")


@pytest.mark.parametrize("model", ["random_qwen", "random_idefics"])
def test_local(model, request, on_cpu):
    folder = request.getfixturevalue(model)
    engine, tower_runs, steps = LocalEngine(folder), [], []
    vision_modules(engine.model)[0].register_forward_hook(lambda *_: tower_runs.append(1))
    engine.model.lm_head.register_forward_hook(lambda _, inputs, __: steps.append(len(inputs[0])))

    async def grow_all():
        return await asyncio.gather(*(grow_tree(engine, image) for image in IMAGES))

    assert_plain_greedy(folder, asyncio.run(grow_all()))
    assert len(tower_runs) == len(IMAGES)
    assert max(steps) >= 3, "live streams share a forward pass"


def test_vllm(random_qwen, on_cpu):
    from pagefork.serving.vllm_engine import VllmEngine

    async def grow_all():
        engine = VllmEngine(random_qwen, worker_extension_cls="tests.tower_probe.TowerProbe")
        try:
            await engine.llm.collective_rpc("watch_tower")
            trees = await asyncio.gather(*(grow_tree(engine, image) for image in IMAGES))
            (patches,) = await engine.llm.collective_rpc("patches_seen")
            return trees, patches
        finally:
            engine.close()

    trees, patches = asyncio.run(grow_all())
    assert_plain_greedy(random_qwen, trees)
    codec = Codec.load(random_qwen)
    assert sum(patches) == sum(len(codec.prompt(image).vision["pixel_values"]) for image in IMAGES)


def test_the_default_model_reads_a_page(granite):
    paper = label(EXAMPLES / "tides")
    (page,) = asyncio.run(Parser(LocalEngine(granite)).parse(paper.pages[0][1], "tides.png")).pages
    read = " ".join(block.content or "" for block in page.blocks)
    layer = " ".join(pymupdf.open(stream=paper.pdf)[0].get_text().split())
    assert not page.problems
    assert Levenshtein.normalized_similarity(read, layer) > 0.97


def test_a_blank_page_gives_nothing_and_a_failing_page_costs_only_itself(random_qwen, monkeypatch):
    tiff = io.BytesIO()
    noise(50, 50).save(tiff, "TIFF", save_all=True, append_images=[Image.new("RGB", (50, 50), "white")])
    engine = LocalEngine(random_qwen)
    monkeypatch.setattr(engine.model.lm_head, "forward", lambda _: 1 / 0)
    failed, blank = asyncio.run(Parser(engine).parse(tiff.getvalue(), "scan.tif")).pages
    assert "ZeroDivisionError" in failed.problems[0]
    assert (blank.regions, blank.problems) == ((), ())


def test_a_model_whose_markup_is_unknown_is_refused(random_qwen, tmp_path):
    for file in random_qwen.iterdir():
        if file.name != "pagefork.json":
            (tmp_path / file.name).symlink_to(file)
    with pytest.raises(PageforkError, match=r"markup of .* is unknown"):
        LocalEngine(tmp_path)
    (tmp_path / "pagefork.json").write_text('{"format_version": 1, "markup": "runes", "image_px": 64}')
    with pytest.raises(PageforkError, match="'runes'"):
        LocalEngine(tmp_path)
    with pytest.raises(PageforkError, match="neither a folder nor a name"):
        find_model(str(tmp_path / "missing"))
