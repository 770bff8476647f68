import shutil
from pathlib import Path

import datasets
import pytest
from fsspec.implementations.local import LocalFileSystem

from pagefork import PageforkError
from pagefork.dataset import Dataset
from pagefork.dataset_writer import DatasetWriter, LabelledPaper, Outcome, stage_shard
from pagefork.page import Page
from tests.samples import BLOCKS, write_dataset

STORED = Path(__file__).with_name("stored")


def paper(name):
    return LabelledPaper(b"%PDF", [(Page(f"{name}_0", 0, 612, 792, BLOCKS, ("a problem",)), b"png")])


def names(location):
    return sorted(page.name for page, _ in Dataset(str(location)).pages())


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


def statuses(location):
    rows = datasets.load_dataset(str(location), "papers", split="train", cache_dir=str(location / ".cache"))
    return sorted(zip(rows["paper_id"], rows["status"], strict=True))


def fail(location, *names):
    writer = DatasetWriter(str(location), {})
    for name in names:
        writer.fail(Outcome(name, name, reason="no"))
    writer.save_failures()


@pytest.mark.parametrize("moves", range(3))
def test_a_crash_at_any_step_of_a_commit_loses_and_doubles_nothing(tmp_path, monkeypatch, moves):
    write_dataset(tmp_path, {"a": paper("a")})
    fail(tmp_path, "b", "c")
    allowed, move = iter(range(moves)), LocalFileSystem.mv

    def move_or_crash(*arguments):
        next(allowed)
        move(*arguments)

    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(LocalFileSystem, "mv", move_or_crash)
        write_dataset(tmp_path, {"b": paper("b")})
    assert list(DatasetWriter(str(tmp_path), {}).labelled) == ["a"]
    assert names(write_dataset(tmp_path, {"b": paper("b")})) == ["a_0", "b_0"]
    assert statuses(tmp_path) == [("a", "labelled"), ("b", "labelled"), ("c", "failed")]


def test_a_failure_is_not_done_and_gives_way_to_success(tmp_path):
    fail(tmp_path, "a")
    assert not DatasetWriter(str(tmp_path), {}).labelled
    assert statuses(write_dataset(tmp_path, {"a": paper("a")})) == [("a", "labelled")]


def test_other_settings_are_refused_once_there_are_pages(tmp_path):
    DatasetWriter(str(tmp_path), {"limit": 3})
    writer = DatasetWriter(str(tmp_path), {"limit": 5})
    writer.commit(stage_shard(str(tmp_path), [Outcome("a", "a", paper=paper("a"))]), {"a": "a"})
    assert '"limit": 5' in (tmp_path / "README.md").read_text()
    with pytest.raises(PageforkError, match="limit was 5 and is 7"):
        DatasetWriter(str(tmp_path), {"limit": 7})


def test_a_second_job_stops_the_first(tmp_path):
    first = DatasetWriter(str(tmp_path), {})
    write_dataset(tmp_path, {"a": paper("a")})
    with pytest.raises(PageforkError, match="another job"):
        first.commit(stage_shard(str(tmp_path), [Outcome("a", "a", paper=paper("a"))]), {"a": "a"})
    assert names(tmp_path) == ["a_0"]
