import shutil
from pathlib import Path

import datasets
import pytest

from pagefork.dataset import Dataset, DatasetWriter, LabelledPaper, Outcome
from pagefork.page import Page
from tests.samples import BLOCKS, write_dataset

STORED = Path(__file__).with_name("stored")


def paper(name):
    return LabelledPaper(b"%PDF", [(Page(f"{name}_0", 0, 612, 792, BLOCKS, ("a problem",)), b"png")])


def names(location):
    return [page.name for page, _ in Dataset(str(location)).pages()]


def test_the_datasets_library_opens_it(examples_dataset, tmp_path):
    pages = datasets.load_dataset(str(examples_dataset), split="train", cache_dir=str(tmp_path))
    papers = datasets.load_dataset(str(examples_dataset), "papers", split="train", cache_dir=str(tmp_path))
    assert list(papers["paper_id"]) == ["pendulum", "sorting", "tides"]
    assert all(pages["verified"])
    assert pages[0]["image"].size == (1191, 1684)
    assert Page.from_dict(pages[0]) == next(Dataset(str(examples_dataset)).pages())[0]


def test_a_url_works_like_a_folder():
    assert list(Dataset(write_dataset("memory://dataset", {"a": paper("a")})).pages()) == paper("a").pages


def test_a_stored_dataset_of_version_1_opens_whole_and_grows(tmp_path):
    location = shutil.copytree(STORED / "dataset-1", tmp_path / "dataset")
    assert list(Dataset(str(location)).pages()) == paper("a").pages
    assert names(write_dataset(location, {"b": paper("b")})) == ["a_0", "b_0"]


def test_a_crash_between_pages_and_papers_doubles_nothing(tmp_path, monkeypatch):
    write = DatasetWriter._write

    def crash_on_papers(self, name, rows, schema):
        if name.startswith("papers"):
            raise KeyboardInterrupt
        write(self, name, rows, schema)

    write_dataset(tmp_path, {"a": paper("a")})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(DatasetWriter, "_write", crash_on_papers)
        write_dataset(tmp_path, {"b": paper("b")})
    assert list(DatasetWriter(str(tmp_path)).labelled) == ["a"]
    assert names(write_dataset(tmp_path, {"b": paper("b")})) == ["a_0", "b_0"]


def test_a_failure_is_not_done_and_gives_way_to_success(tmp_path):
    writer = DatasetWriter(str(tmp_path))
    writer.add(Outcome("a", "a", 0, reason="no"))
    writer.flush()
    assert not DatasetWriter(str(tmp_path)).labelled
    write_dataset(tmp_path, {"a": paper("a")})
    rows = datasets.load_dataset(str(tmp_path), "papers", split="train", cache_dir=str(tmp_path / ".cache"))
    assert list(rows["status"]) == ["labelled"]
