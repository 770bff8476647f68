"""LoRA and a trained tower: the same run on any workers, small checkpoints, and an export that is the trained model."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import torch.distributed.checkpoint as dcp
from safetensors.torch import load_file
from transformers import AutoModelForImageTextToText

from pagefork import PageforkError
from pagefork.model.attention import dense
from pagefork.model.backbone import image_features, load_model
from pagefork.model.codec import Codec
from pagefork.model.families import FAMILIES
from pagefork.pipelines.train import sources_of
from pagefork.training.branches.adapters import Adapters
from pagefork.training.branches.packing import Example, pack
from pagefork.training.branches.step import TreeLoss
from pagefork.training.branches.tower import TrainedTower, choose_trained
from pagefork.training.config import read_config
from pagefork.training.data.augment import Sample
from pagefork.training.data.corpus import validation_pages
from tests.support.trees import two_pages
from tests.support.workers import assert_same, train

CPU = torch.device("cpu")
LORA = {"lora_rank": 4, "steps": 3, "global_batch": 3, "validation_share": 0.34, "validation_pages": 2}


def run_model(model, examples):
    """The logits, and the mean loss."""
    packed, loss = pack(examples), TreeLoss(model, dense, CPU)
    features = torch.cat([image_features(model, prompt.vision) for prompt, _ in examples], dim=1)
    return loss.head(loss.hidden_states(packed, features)), float(loss(packed, features).sum()) / packed.target_count


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_merged_weights_give_the_adapted_models_logits(random_model, family):
    folder = random_model(family)
    examples, adapted, plain = two_pages(folder), load_model(folder), load_model(folder)
    adapters = Adapters(adapted, Codec.load(folder), rank=4, alpha=12, compute=torch.float32)
    before, _ = run_model(plain, examples)
    torch.testing.assert_close(run_model(adapted, examples)[0], before)
    for weight in adapted.parameters():
        if weight.requires_grad:
            weight += 0.05 * torch.randn_like(weight)
    plain.load_state_dict({name: adapters.merged(name, adapted.state_dict().get) for name in adapters.plain_names})
    after, _ = run_model(plain, examples)
    torch.testing.assert_close(after, run_model(adapted, examples)[0], atol=1e-3, rtol=0)
    assert (after - before).abs().mean() > 0.5


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("part", ["projector", "tower"])
def test_gradients_reach_just_the_part_of_the_tower_that_is_trained(random_model, family, part):
    model, (prompt, _) = load_model(random_model(family)).requires_grad_(False), two_pages(random_model(family))[0]
    choose_trained(model, part)
    tower = TrainedTower(model, part, CPU, torch.float32, recompute=True)
    tower.encode([(None, prompt.vision)])[0].square().sum().backward()
    reached = {name for name, weight in model.named_parameters() if weight.grad is not None}
    marks = ("merger", "connector") if part == "projector" else ("visual", "vision_model", "connector")
    assert reached == {name for name, _ in model.named_parameters() if any(mark in name for mark in marks)}
    assert len(reached) == len(tower.weights) > 0


@pytest.fixture
def configure(small_dataset, random_qwen, tmp_path):
    def make(output="run", **overrides):
        places = {"model": str(random_qwen), "dataset": str(small_dataset), "output": str(tmp_path / output)}
        return read_config("tiny", places | {"sequence_tokens": 300, "image_px": 128, "wandb": "disabled"} | overrides)

    return make


def stored_weights(config):
    folder = f"{config.output}/checkpoints/step-{config.steps:08}"
    stored = dcp.FileSystemReader(folder).read_metadata().state_dict_metadata
    return {name: item.properties.dtype for name, item in stored.items() if name.startswith("model.")}


@torch.no_grad()
def exported_loss(config):
    codec, examples = Codec.load(folder := Path(config.output, "model")), []
    for page, file in validation_pages(sources_of(config), 0, 1):
        prompt = codec.prompt(Sample(page, file).image())
        examples.append(Example(prompt, codec.markup.tree(prompt.tokens, page.blocks)))
    return run_model(load_model(folder), examples)[1]


@pytest.mark.long
def test_two_workers_of_which_one_dies_resume_on_one_and_export_the_trained_model(configure, random_qwen):
    """A step has three packs, so the second worker's last turn is idle."""
    settings = LORA | {"train_vision": "projector", "checkpoint_every": 2}
    unbroken = train(config := configure(**settings))
    train(configure("broken", workers=2, **settings), dies_in_step=3)
    assert_same(train(resumed := configure("broken", **settings)), unbroken)
    assert unbroken[-1]["loss"] < unbroken[0]["loss"]
    assert exported_loss(resumed) == pytest.approx(unbroken[-1]["validation_loss"], rel=1e-4)

    marks = ("lora_", "trainable_tokens_delta", "merger")
    stored = stored_weights(config)
    assert {next(mark for mark in marks if mark in name) for name in stored} == set(marks)
    before, after = (load_file(f"{folder}/model.safetensors") for folder in (random_qwen, f"{config.output}/model"))
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert before.keys() == after.keys()
    assert {name for name in changed if "visual" in name} == {name for name in before if "merger" in name}
    assert not any("norm" in name for name in changed if "visual" not in name)


@pytest.mark.long
def test_in_bf16_the_adapters_stay_in_fp32_and_their_sum_is_not_rounded(configure, random_granite, tmp_path):
    model = shutil.copytree(random_granite, tmp_path / "initial")
    settings = {"model": str(model), "markup": "doctags-blind", "image_px": 512, "sequence_tokens": 700}
    settings |= LORA | {"precision": "bf16", "steps": 1, "global_batch": 1, "validation_pages": 1}
    (line,) = train(config := configure(**settings))
    stored = stored_weights(config)
    assert set(stored.values()) == {torch.float32} and all("lora_" in name for name in stored)
    assert exported_loss(config) == pytest.approx(line["validation_loss"], rel=2e-3)
    exported = AutoModelForImageTextToText.from_pretrained(tmp_path / "run/model")
    weight = exported.get_decoder().layers[0].mlp.up_proj.weight
    assert weight.dtype == torch.float32 and not torch.equal(weight, weight.bfloat16().float())

    (model / "config.json").write_text(json.dumps(json.loads((model / "config.json").read_text())))
    with pytest.raises(PageforkError, match="initial has changed since the run"):
        train(configure(**settings | {"steps": 2}))
