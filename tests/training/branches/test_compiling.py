"""The compiled layers and tower, held to the eager ones, and a pack's pass that never waits for the GPU."""

import random
from itertools import count

import pytest
import torch
from torch._dynamo.utils import counters

from pagefork.model.attention import split
from pagefork.model.backbone import compile_tower, features_of_each, image_features, load_model, vision_modules
from pagefork.model.codec import Codec
from pagefork.model.families import FAMILIES
from pagefork.training.branches import sharding, step
from pagefork.training.branches.compiling import compiles_rightly
from pagefork.training.branches.packing import Example, pack
from pagefork.training.branches.step import LossTotals, TreeLoss
from pagefork.training.branches.tower import choose_trained
from tests.support.devices import META, never_waiting
from tests.support.samples import BLOCKS, noise
from tests.support.trees import two_pages

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def nothing_compiled():
    torch.compiler.reset()
    counters.clear()


def frozen_tower(folder):
    choose_trained(model := load_model(folder), "none")
    return model


def random_examples(codec, chance):
    prompts = [
        codec.prompt(noise(chance.randint(60, 256), 256, chance.randrange(99))) for _ in range(chance.randint(0, 3))
    ]
    blocks = (chance.sample(BLOCKS, chance.randint(1, len(BLOCKS))) for _ in count())
    return [Example(prompt, codec.markup.tree(prompt.tokens, next(blocks))) for prompt in prompts]


@pytest.mark.parametrize("compiler", ["aot_eager", pytest.param("inductor", marks=pytest.mark.long)])
def test_twenty_packs_compile_once_and_give_the_eager_gradients(random_qwen, one_worker, compiler, monkeypatch):
    """Under FSDP, with one layer recomputed and one not. Some packs are empty, and some have many targets."""
    monkeypatch.setattr(step, "LOGITS_AT_ONCE", 128)
    codec, models = Codec.load(random_qwen), [frozen_tower(random_qwen) for _ in range(2)]
    eager, compiled = (TreeLoss(model, split, CPU) for model in models)
    compiled.recompute(1)
    compiled.compile_parts(dynamic=False)
    sharding.shard(compiled, one_worker, CPU, torch.float32)
    graphs, lengths = [], set()
    for chance in map(random.Random, range(20)):
        examples = random_examples(codec, chance)
        features = image_features(models[0], *(prompt.vision for prompt, _ in examples)) if examples else None
        expected = eager(pack(examples), features)
        with torch.compiler.set_stance(force_backend=compiler):
            found = compiled(packed := pack(examples, 768), features)
            found.sum().backward()
        expected.sum().backward()
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
        for ours, plain in zip(compiled.parameters(), eager.parameters(), strict=True):
            assert (ours.grad.to_local() - plain.grad).norm() <= 1e-3 * plain.grad.norm()
            ours.grad = plain.grad = None
        graphs.append(counters["stats"]["unique_graphs"])
        lengths.add(packed.token_count)
    assert len(lengths) > 12 and 0 in lengths
    assert graphs == [5] * 20, "a layer is four graphs around its attention, and the loss is one"


@pytest.mark.parametrize("family", FAMILIES)
def test_layers_that_compile_wrongly_are_left_eager(random_model, family, capsys):
    model = frozen_tower(random_model(family))
    with torch.compiler.set_stance(force_backend="aot_eager"):
        assert compiles_rightly(model, split, CPU, torch.float32, 300)
    assert len(model.get_decoder().layers) == 2 and all(weight.grad is None for weight in model.parameters())

    def miscompile(graph, _):
        return lambda *inputs: tuple(1.5 * output for output in graph(*inputs))

    torch.compiler.reset()
    with torch.compiler.set_stance(force_backend=miscompile):
        assert not compiles_rightly(model, split, CPU, torch.float32, 300)
    assert "Taking the plain path in place of the compiled layers: their results differ" in capsys.readouterr().err


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_the_tower_runs_once_for_a_pack_and_is_compiled_once_for_any_images(random_model, family):
    model, codec, runs = frozen_tower(folder := random_model(family)), Codec.load(folder), []
    sizes = [(256, 256), (90, 256), (256, 130), (200, 256)]
    images = [codec.prompt(noise(*size, seed)).vision for seed, size in enumerate(sizes)]
    expected = [image_features(model, image) for image in images]
    with torch.compiler.set_stance(force_backend="aot_eager"):
        assert compile_tower(model, images[0])
        graphs = counters["stats"]["unique_graphs"]
        vision_modules(model)[0].register_forward_hook(lambda *_: runs.append(1))
        for chosen in (slice(1, 2), slice(0, 3), slice(2, 4), slice(0, 4)):
            torch.testing.assert_close(
                list(features_of_each(model, images[chosen])), expected[chosen], atol=1e-4, rtol=1e-4
            )
    assert len(runs) == 4 and counters["stats"]["unique_graphs"] == graphs > 0


def test_a_packs_tower_and_both_passes_never_wait_for_the_gpu(random_qwen):
    model, examples = frozen_tower(random_qwen).to(META, torch.bfloat16), two_pages(random_qwen)
    loss, packed, totals = TreeLoss(model, split, META), pack(examples, 512), LossTotals()
    loss.recompute(1)
    with never_waiting():
        losses = loss(packed, image_features(model, *(prompt.vision for prompt, _ in examples)))
        losses.sum().backward()
        totals.add(packed, losses)
    assert all(weight.grad.is_meta for weight in loss.parameters())
