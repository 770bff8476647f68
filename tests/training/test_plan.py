"""The plan of a run, held to what the run then does."""

import json
import shutil
import sys
from contextlib import nullcontext

import pytest

from pagefork import PageforkError
from pagefork.dataset import Dataset
from pagefork.dataset.writer import LabelledPaper
from pagefork.model.codec import Codec
from pagefork.pipelines import cluster
from pagefork.pipelines import train as pipeline
from pagefork.pipelines.cli import main
from pagefork.training.config import read_config
from pagefork.training.data import survey
from pagefork.training.data.augment import Sample
from tests.support.samples import BIN, ROOT, run, write_dataset
from tests.support.workers import metrics, train

SMALL = ["--sequence-tokens", "400", "--image-px", "128", "--wandb", "disabled"]


@pytest.fixture
def command(small_dataset, capsys):
    def command(*words, config="tiny", dataset=small_dataset):
        main(["train", config, "--dataset", str(dataset), *(SMALL if config == "tiny" else ()), *map(str, words)])
        return capsys.readouterr().out

    return command


@pytest.fixture
def plan(command):
    return lambda *words, **more: json.loads(command("--dry-run", "--json", *words, **more))


@pytest.fixture
def without_ray(monkeypatch):
    """Runs train on workers that this process forks."""
    monkeypatch.setattr(cluster, "ray_cluster", lambda **_: nullcontext())
    pending = []
    monkeypatch.setattr(pipeline, "train", lambda config, *_: pending.append(config))
    return lambda: train(pending.pop())


def test_pages_and_tokens_are_those_of_the_dataset(plan, small_dataset, random_qwen):
    codec, sizes = Codec.load(random_qwen), []
    for page, file in Dataset(small_dataset).pages():
        sizes.append(codec.markup.tree(codec.prompt(Sample(page, file).image()).tokens, page.blocks).size)
    settings = "--model", random_qwen, "--image-px", 256, "--sequence-tokens", sorted(sizes)[9]
    found, fitting = plan(*settings), [size for size in sizes if size <= sorted(sizes)[9]]
    assert (found["pages"], found["tokens"]) == (len(fitting), sum(fitting)) and len(fitting) < len(sizes)
    twice = plan(*settings, "--steps", 60)
    assert [twice[name] for name in ("epochs", "hours")] == pytest.approx([2 * found["epochs"], 2 * found["hours"]])
    assert plan(*settings, "--workers", 2)["hours"] == pytest.approx(found["hours"] / 2)


def test_a_large_dataset_is_sampled(plan, small_dataset, tmp_path, monkeypatch):
    pages = list(Dataset(small_dataset).pages())
    dataset = write_dataset(tmp_path, {f"paper{number}": LabelledPaper(None, pages) for number in range(9)})
    exact = plan(dataset=dataset)
    monkeypatch.setattr(survey, "_PAGES", 40)
    assert plan(dataset=dataset) == pytest.approx(exact, rel=0.05) and exact["pages"] == 135


def test_a_run_prints_the_dry_runs_plan_and_makes_its_epochs(command, plan, without_ray, tmp_path):
    settings = "--epochs", 4, "--output", tmp_path / "run", "--checkpoint-every", 1
    text, planned = command("--dry-run", *settings), plan(*settings)
    assert not (tmp_path / "run").exists() and "15 pages train" in text
    assert text in command(*settings)
    lines = without_ray()
    assert len(lines) == planned["steps"] and 4 <= planned["epochs"] < 4.5
    assert sum(line["pages"] for line in lines) == pytest.approx(15 * planned["epochs"], rel=0.15)
    assert sum(line["tokens"] for line in lines) == pytest.approx(planned["run_tokens"], rel=0.1)
    checkpoints = sum(file.stat().st_size for file in tmp_path.glob("run/checkpoints/*/*.distcp"))
    model = (tmp_path / "run/model/model.safetensors").stat().st_size
    assert planned["disk_gb"] == pytest.approx((1.5 * checkpoints + model) / 1e9, rel=0.1)

    assert "pages train" not in command(*settings), "a finished run is left as it is"
    command(*settings, "--epochs", 5)
    assert without_ray()[: len(lines)] == lines and len(metrics(tmp_path / "run")) > len(lines)


def test_a_run_ends_at_its_steps_or_its_epochs_and_a_flag_replaces_both(plan, tmp_path):
    assert plan("--steps", 3, "--epochs", 99)["steps"] == 3
    assert plan("--epochs", 99)["steps"] > 30
    assert plan("--steps", 99, "--epochs", 1)["epochs"] < 1.5
    places = {"dataset": "d", "output": "o"}
    assert (read_config("qwen3-vl-2b", places).epochs, read_config("qwen3-vl-2b", places | {"steps": 9}).epochs) == (
        3,
        None,
    )
    (file := tmp_path / "mine.toml").write_text(
        (ROOT / "training/configs/tiny.toml").read_text().replace("\nsteps = 30", "")
    )
    with pytest.raises(PageforkError, match="give steps or epochs"):
        read_config(str(file), places)


def test_only_as_many_layers_are_recomputed_as_memory_demands(plan, command, without_ray, tmp_path):
    plans = {gb: plan("--memory-gb", gb, "--steps", 2) for gb in (4, *(n / 1000 for n in range(60, 20, -8)), 0.001)}
    counts = [own["recomputed_layers"] for own in plans.values()]
    assert counts == sorted(counts) and (counts[0], counts[-1]) == (0, 2)
    losses = set()
    for gb in (4, 0.001):
        assert ("does not fit" in command("--memory-gb", gb, "--steps", 2, "--output", tmp_path / str(gb))) == (gb < 1)
        lines = without_ray()
        assert lines[0]["recomputed_layers"] == plans[gb]["recomputed_layers"]
        losses.add(round(lines[-1]["loss"], 4))
    assert len(losses) == 1


@pytest.mark.parametrize(
    ("config", "words", "reason"),
    [("tiny", ["--sequence-tokens", 20], "sequence_tokens is 20"), ("detector-tables-cpu", [], "no upright table")],
)
def test_an_unusable_dataset_is_refused_before_a_cluster_starts(command, monkeypatch, tmp_path, config, words, reason):
    monkeypatch.setattr(cluster, "ray_cluster", lambda **_: pytest.fail("it started a cluster"))
    for more in (["--dry-run"], ["--output", tmp_path / "run"]):
        with pytest.raises(SystemExit, match=f"cannot be used: .*{reason}"):
            command(*words, *more, config=config)


def test_a_detectors_plan_has_its_pages_and_epochs(plan):
    found = plan("--epochs", 2, "--global-batch", 3, "--balance", 0, "--validation-share", 0, config="detector-cpu")
    assert (found["pages"], found["steps"], found["epochs"], found["peak_gb"]) == (15, 10, 2, None)


def test_a_dry_run_for_gpus_needs_no_gpu_no_ray_and_no_weights(small_dataset, random_qwen, tmp_path):
    model = shutil.copytree(random_qwen, tmp_path / "My model", ignore=shutil.ignore_patterns("*.safetensors"))
    script = "import sys; sys.modules['ray'] = None; from pagefork.pipelines.cli import main; main()"
    words = "train", "qwen3-vl-2b", "--model", model, "--dataset", small_dataset, "--dry-run", "--json"
    found = json.loads(run(sys.executable, "-c", script, *words, cwd=tmp_path).stdout)
    assert all(found[name] > 0 for name in ("pages", "tokens", "epochs", "peak_gb", "hours"))
    assert list(tmp_path.iterdir()) == [model]


@pytest.mark.long
def test_a_real_runs_memory_is_within_15_percent_of_its_plan(examples_dataset, tmp_path):
    words = BIN / "pagefork", "train", "tiny", "--dataset", examples_dataset, "--steps", 4, "--output", tmp_path / "run"
    planned = json.loads(run(*words, "--dry-run", "--json").stdout)["peak_gb"]
    run(*words)
    assert planned == pytest.approx(metrics(tmp_path / "run")[-1]["peak_memory_gb"], rel=0.15)
