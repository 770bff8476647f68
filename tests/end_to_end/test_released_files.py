"""What the released pagefork stored is resumed, loaded and extended by this one.

The release's own code makes the files, since no weights are kept in the repository.
"""

import json
import shutil
import sys

import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from pagefork import Document, PageforkError
from pagefork.dataset.reader import Dataset
from pagefork.pipelines.cli import main
from pagefork.training import checkpoint
from pagefork.training.config import read_config
from pagefork.training.run_folder import RunFolder
from tests.support.samples import ROOT, run, strip_pdf, words_of
from tests.support.workers import assert_same, train

RELEASED = "8527e0c"
SETTINGS = {"steps": 4, "global_batch": 2, "sequence_tokens": 400, "image_px": 128, "wandb": "disabled"}
SETTINGS |= {"checkpoint_every": 2, "validation_share": 0.34, "augment": 0.5}
MAKE = """
import json, sys
from pathlib import Path
from types import SimpleNamespace
from pagefork.pipelines.cli import main
from pagefork.training import checkpoint
from pagefork.training.config import read_config
from tests.conftest import small_dataset
from tests.workers import train

if __name__ == "__main__":
    settings, model = json.loads(sys.argv[1]), sys.argv[2]
    # The release's own fixture writes the dataset, in the release's format.
    small_dataset.__wrapped__(SimpleNamespace(mktemp=lambda _: Path(settings["dataset"])))
    train(read_config("tiny", settings | {"output": "unbroken"}))
    train(read_config("tiny", settings | {"output": "broken"}), dies_in_step=4)
    main(["parse", "a.pdf", "b.pdf", "-o", "files", "--model", model])
    main(["parse", "a.pdf", "b.pdf", "-o", "shards", "--parquet", "--model", model])
    main(["import", "a.pdf", "--labels", "files", "-o", "dataset"])
    main(["view", "files", "-o", "view.html"])
"""


@pytest.fixture(scope="module")
def stored(tmp_path_factory, reader_model):
    if run("git", "cat-file", "-e", RELEASED, cwd=ROOT, check=False).returncode:
        pytest.skip(f"this copy of the repository lacks the released commit, {RELEASED}")
    source, folder = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("stored")
    run("bash", "-o", "pipefail", "-c", f"git archive {RELEASED} | tar -x -C {source}", cwd=ROOT)
    (source / "make.py").write_text(MAKE)
    for name, word in (("a", "Ebb"), ("b", "Neap")):
        (folder / f"{name}.pdf").write_bytes(strip_pdf(word))
    settings = json.dumps(SETTINGS | {"dataset": str(folder / "small")})
    environment = {"PYTHONPATH": str(source), "RAY_ADDRESS": None}
    run(sys.executable, source / "make.py", settings, reader_model, cwd=folder, env=environment)
    assert (folder / "shards/.turn").exists(), "only the release writes this"
    shutil.copytree(folder, source / "copy")
    return folder, source / "copy"


@pytest.fixture
def folder(stored, monkeypatch):
    """As the release left it, and in the same place, since results know their inputs by it."""
    folder, copy = stored
    shutil.rmtree(folder)
    monkeypatch.chdir(shutil.copytree(copy, folder))
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    return folder


def test_a_checkpoint_resumes_with_the_losses_of_the_releases_unbroken_run(folder):
    config = read_config("tiny", SETTINGS | {"dataset": str(folder / "small"), "output": str(folder / "broken")})
    RunFolder(config.output).check_run(3)
    unbroken = [json.loads(line) for line in (folder / "unbroken/metrics.jsonl").read_text().splitlines()]
    with pytest.raises(PageforkError, match="holds a run with wear = 0"):
        checkpoint.latest(config.model_copy(update={"wear": 0.5}))
    assert_same(train(config), unbroken)


def test_an_export_parses_and_its_run_is_extended(folder):
    main(["parse", "a.pdf", "-o", "out", "--model", "unbroken/model", "--layout-only"])
    assert len(Document.load("out/a.json").pages) == 1
    config = read_config("tiny", SETTINGS | {"dataset": str(folder / "small"), "output": str(folder / "unbroken")})
    weights = (folder / "unbroken/model/model.safetensors").read_bytes()
    RunFolder(config.output).check_run(5)
    assert len(train(config.model_copy(update={"steps": 6}))) == 6
    assert (folder / "unbroken/model/model.safetensors").read_bytes() != weights
    assert list(RunFolder(config.output).checkpoints()) == [4, 6]


@pytest.mark.parametrize("output", ["files", "shards"])
def test_parse_results_are_kept_renewed_and_extended(folder, reader_model, capsys, output):
    for name in "bc":
        (folder / f"{name}.pdf").write_bytes(strip_pdf("Flood"))
    words = ["parse", "a.pdf", "b.pdf", "c.pdf", "-o", output, "--model", str(reader_model)]
    for counts in ("2 parsed, 0 failed, 1 already done", "0 parsed, 0 failed, 3 already done"):
        main(words + ["--parquet"] * (output == "shards"))
        assert counts in capsys.readouterr().out
    if output == "shards":
        rows = ds.dataset("shards/documents").to_table().sort_by("source")
        documents = map(Document.from_json, rows["result"].to_pylist())
    else:
        documents = map(Document.load, sorted(folder.glob("files/*.json")))
        assert not list(folder.glob("files/b.figures/*"))
    assert list(map(words_of, documents)) == [["Ebb"], ["Flood"], ["Flood"]]


def test_an_edit_to_a_released_result_is_kept(folder, reader_model):
    (folder / "files/a.md").write_text("Ebb, corrected\n")
    (folder / "a.pdf").write_bytes(strip_pdf("Flood"))
    with pytest.raises(SystemExit):
        main(["parse", "a.pdf", "-o", "files", "--model", str(reader_model)])
    assert (folder / "files/a.md").read_text() == "Ebb, corrected\n"


def test_a_dataset_grows_and_a_view_is_replaced(folder, capsys):
    main(["import", "a.pdf", "b.pdf", "--labels", "files", "-o", "dataset"])
    main(["view", "dataset", "-o", "view.html"])
    assert "1 files imported, 0 failed, 1 already there" in (out := capsys.readouterr().out) and ": 2 pages" in out
    first, second = map(pq.read_schema, folder.glob("dataset/pages/*.parquet"))
    assert first == second and "markdown" not in first.names  # A dataset stays in the version that it was begun in.
    assert [page.name for page in Dataset("dataset").labels() if page.blocks] in (["a_0", "b_0"], ["b_0", "a_0"])
