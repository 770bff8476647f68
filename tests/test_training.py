"""The training loop under FSDP, in this process. `test_pipeline.py` has it on two Ray workers."""

import json
from itertools import islice
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from transformers import AutoModelForImageTextToText

from pagefork import PageforkError
from pagefork.dataset import Group
from pagefork.model.backbone import Codec
from pagefork.training import loop
from pagefork.training.config import read_config
from pagefork.training.data import Packs, usable_groups
from tests.samples import ROOT


@pytest.fixture(scope="module", autouse=True)
def process_group():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield
    dist.destroy_process_group()


@pytest.fixture
def configure(examples_dataset, tmp_path):
    def make(output="run", **overrides):
        (tmp_path / output).mkdir(exist_ok=True)
        small = {"sequence_tokens": 2600, "global_batch": 1, "wandb": "disabled"}
        return read_config(
            "tiny", {"dataset": str(examples_dataset), "output": str(tmp_path / output)} | small | overrides
        )

    return make


def train(config):
    loop.train(config, usable_groups(config), torch.device("cpu"))
    with Path(config.output, "metrics.jsonl").open() as lines:
        return [json.loads(line) for line in lines]


def test_the_tiny_models_loss_falls_by_a_tenth(configure):
    metrics = train(configure())
    assert [line["step"] for line in metrics] == list(range(1, 31))
    assert metrics[-1]["loss"] < 0.9 * metrics[0]["loss"]


def test_a_run_that_dies_resumes_to_the_same_losses(configure, monkeypatch):
    unbroken = train(configure("unbroken", steps=6))
    config, step, calls = configure(steps=6, checkpoint_every=2), loop.train_step, iter(range(3))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(loop, "train_step", lambda *arguments: (next(calls), step(*arguments))[1])
        train(config)
    assert [line["loss"] for line in train(config)] == pytest.approx([line["loss"] for line in unbroken], abs=1e-6)
    with pytest.raises(PageforkError, match="holds a run with seed = 0"):
        train(configure(steps=8, seed=1))


def test_bf16_computes_in_bf16_and_keeps_all_state_in_fp32(configure, tmp_path):
    (low,), (full,) = train(configure(steps=1, precision="bf16")), train(configure("full", steps=1))
    assert low["loss"] != full["loss"] and low["loss"] == pytest.approx(full["loss"], rel=0.01)
    stored = dcp.FileSystemReader(tmp_path / "run/checkpoints/step-00000001").read_metadata().state_dict_metadata
    assert any("exp_avg" in name for name in stored)
    assert {item.properties.dtype for item in stored.values() if hasattr(item, "properties")} == {torch.float32}


def test_a_doctags_model_is_fine_tuned_and_exported_with_its_tower_unchanged(configure, random_idefics, tmp_path):
    train(configure(model=str(random_idefics), markup="doctags", image_px=1024, steps=1))
    assert Codec.load(tmp_path / "run/model").card == Codec.load(random_idefics).card
    before, after = (
        AutoModelForImageTextToText.from_pretrained(f).state_dict() for f in (random_idefics, tmp_path / "run/model")
    )
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {name for name in before if "text_model" in name or "lm_head" in name}


def test_a_model_from_elsewhere_is_not_overwritten(configure, tmp_path):
    (tmp_path / "run/model").mkdir(parents=True)
    with pytest.raises(PageforkError, match="holds a model"):
        train(configure())


def test_a_diverging_run_stops_before_a_checkpoint(configure, tmp_path):
    with pytest.raises(PageforkError, match="lower learning_rate"):
        train(configure(learning_rate=1e30, steps=9))
    assert not (tmp_path / "run/checkpoints").exists()


def test_pages_that_do_not_fit_are_counted_or_refused(configure):
    assert train(configure(sequence_tokens=1500, steps=3))[-1]["pages_too_long"] > 0
    with pytest.raises(PageforkError, match="do not fit in sequence_tokens"):
        train(configure("none", sequence_tokens=50))


def test_workers_share_out_every_page_each_epoch(configure):
    groups = [Group("file", number, list(range(number + 1))) for number in range(12)]
    config, pages = configure(workers=4, global_batch=4), 78
    streams = [Packs(config, None, groups, rank)._places() for rank in range(4)]
    epochs = [[place for stream in streams for _, place in islice(stream, 20)] for _ in range(2)]
    assert [len(set(epoch)) for epoch in epochs] == [pages, pages]
    assert epochs[0] != epochs[1]


@pytest.mark.parametrize("file", sorted((ROOT / "training/configs").iterdir()), ids=lambda file: file.stem)
def test_shipped_configurations_are_valid(file):
    assert read_config(str(file), {"dataset": "d", "output": "o", "steps": "7"}).steps == 7


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"lr": 1}, "lr: no such setting"), ({"workers": 3}, "multiple of workers"), ({"steps": "0"}, "steps: ")],
)
def test_a_wrong_setting_is_named(configure, settings, message):
    with pytest.raises(PageforkError, match=message):
        configure(**settings)
