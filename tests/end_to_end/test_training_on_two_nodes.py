"""Training through `ray job submit`, on two Ray nodes that are network namespaces of this machine."""

import json

import pytest

from pagefork.training.config import read_config
from tests.support.samples import ROOT, on_two_nodes
from tests.support.workers import assert_same, metrics, train

SETTINGS = {"steps": 8, "global_batch": 3, "sequence_tokens": 400, "image_px": 128, "augment": 0.5}
SETTINGS |= {"checkpoint_every": 2, "validation_share": 0.34, "wandb": "disabled"}

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def folder(tmp_path_factory, small_dataset):
    folder = tmp_path_factory.mktemp("cluster")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in SETTINGS.items()]
    variables = {"DASHBOARD": "true", "GLOO_SOCKET_IFNAME": None, "PAGEFORK_API_KEY": "a key"}
    script = ROOT / "tests/end_to_end/train_on_two_nodes.sh"
    on_two_nodes(folder, "bash", script, small_dataset, *flags, **variables)
    return folder


def test_two_nodes_that_lose_a_worker_match_an_unbroken_run_on_one(folder, small_dataset, tmp_path):
    assert len(set((folder / "networks").read_text().split())) == 2
    assert "A worker failed, so the run goes on from step" in (folder / "job.log").read_text()
    alone = train(read_config("tiny", SETTINGS | {"dataset": str(small_dataset), "output": str(tmp_path)}))
    assert_same(metrics(folder / "run"), alone)
    assert (folder / "run/model/model.safetensors").exists()


def test_the_sweep_times_the_same_steps_on_each_count_and_a_rerun_keeps_them(folder):
    one, two = json.loads(report := (folder / "sweep.json").read_text())["rows"]
    assert_same(*(lines := [metrics(folder / f"sweep/nodes-{nodes}") for nodes in (1, 2)]))
    assert two["efficiency"] == pytest.approx(lines[0][-1]["seconds"] / lines[1][-1]["seconds"] / 2)
    assert (one["nodes"], two["nodes"], (folder / "sweep.again").read_text()) == (1, 2, report)


def test_the_serve_configuration_deploys_the_runs_model_behind_its_key(folder):
    assert (folder / "served").read_text().split() == ["401", "model"]
