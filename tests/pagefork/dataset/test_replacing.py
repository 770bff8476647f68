"""Pages take the place of earlier ones, and all else in the dataset stays."""

import shutil
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from pagefork import Dataset
from pagefork.dataset.replacing import Fate, replace_pages
from pagefork.dataset.writer import DatasetWriter, LabelledPaper, PaperOutcome, stage_shard
from pagefork.storage import files
from tests.support.prose import page
from tests.support.samples import STORED, dataset_writer


def outcome(paper_id, texts, pdf=b"%PDF", **fields):
    pages = [(replace(page(f"{paper_id}_{n}", text), page_index=n), b"png") for n, text in texts.items()]
    return PaperOutcome(paper_id, str(texts), paper=LabelledPaper(pdf, pages), **fields)


def texts(folder):
    return [own.blocks[0].content for own in Dataset(folder).labels()]


@pytest.fixture
def folder(tmp_path):
    papers = [outcome("a", {0: "Ebb", 2: "Flod"}, licence="by", dropped={"too plain": 7}), outcome("b", {0: "Neap"})]
    with DatasetWriter(str(tmp_path), "Pages that were chosen.\n\nMind their licences.").held() as writer:
        writer.begin({"labeller": None, "tex": None})
        writer.commit(stage_shard(writer.folder, papers), {})
    return tmp_path


def test_the_other_pages_the_counts_and_the_card_stay_true(folder):
    with dataset_writer(folder) as writer:
        fates = replace_pages(writer, {"a": outcome("a", {0: "Ebb", 1: "Slack", 2: "Flood"})})
    assert list(fates.values()) == [Fate.SAME, Fate.ADDED, Fate.REPLACED]
    assert texts(folder) == ["Ebb", "Slack", "Flood", "Neap"] and Dataset(folder).dropped() == {"too plain": 7}
    assert [row["licence"] for row in Dataset(folder).papers()] == ["by", None]
    card = (folder / "README.md").read_text()
    assert all(line in card for line in ("| Pages | 4 |", "| too plain | 7 |", "chosen.\n\nMind their licences.\n\n##"))


def test_a_page_of_another_file_replaces_nothing(folder):
    with dataset_writer(folder) as writer:
        assert replace_pages(writer, {"a": outcome("a", {2: "Flood"}, b"%PDF-2")}) == {("a", "a_2"): Fate.FOREIGN}
    assert texts(folder) == ["Ebb", "Flod", "Neap"]


@pytest.mark.parametrize(("table", "text"), [("pages", "Flod"), ("papers", "Flood")])
def test_an_interrupted_replacement_loses_nothing_and_a_rerun_ends_it(folder, monkeypatch, table, text):
    def move(source, target, real=files.move):
        if f"/{table}/" in target:
            raise KeyboardInterrupt
        real(source, target)

    new = {"a": outcome("a", {2: "Flood"})}
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt), dataset_writer(folder) as writer:
        patched.setattr(files, "move", move)
        replace_pages(writer, new)
    assert texts(folder) == ["Ebb", text, "Neap"]
    with dataset_writer(folder) as writer:
        replace_pages(writer, new)
    assert texts(folder) == ["Ebb", "Flood", "Neap"] and next(Dataset(folder).papers())["sha256"] == new["a"].sha256


def test_a_dataset_of_version_1_stays_in_it(tmp_path):
    folder = shutil.copytree(STORED / "dataset-1", tmp_path / "old")
    schemas = {file: pq.read_schema(file) for file in folder.glob("*/*.parquet")}
    with dataset_writer(folder) as writer:
        replace_pages(writer, {"a": outcome("a", {0: "Flood"})})
    assert texts(folder) == ["Flood"]
    assert all(pq.read_schema(file).equals(schema, check_metadata=True) for file, schema in schemas.items())
