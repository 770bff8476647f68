"""Writing a dataset, reading it back, and what a crash or a second job does to it."""

import shutil

import datasets
import pytest

from pagefork import PageforkError
from pagefork.dataset import Dataset
from pagefork.dataset.writer import LabelledPaper, PaperOutcome, stage_shard
from pagefork.page import Page
from pagefork.storage import files
from tests.support.samples import BLOCKS, STORED, dataset_writer, write_dataset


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
    with dataset_writer(location) as writer:
        for name in names:
            writer.fail(PaperOutcome(name, name, reason="no"))
        writer.save_failures()


def labelled(location):
    with dataset_writer(location) as writer:
        return list(writer.labelled)


@pytest.mark.parametrize("moves", range(3))
def test_a_crash_at_any_step_of_a_commit_loses_and_doubles_nothing(tmp_path, monkeypatch, moves):
    write_dataset(tmp_path, {"a": paper("a")})
    fail(tmp_path, "b", "c")
    allowed, move = iter(range(moves)), files.move

    def move_or_crash(*arguments):
        if next(allowed, None) is None:
            raise ZeroDivisionError
        move(*arguments)

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(files, "move", move_or_crash)
        write_dataset(tmp_path, {"b": paper("b")})
    assert labelled(tmp_path) == ["a"]
    assert names(write_dataset(tmp_path, {"b": paper("b")})) == ["a_0", "b_0"]
    assert statuses(tmp_path) == [("a", "labelled"), ("b", "labelled"), ("c", "failed")]


def test_a_failure_is_not_done_and_gives_way_to_success(tmp_path):
    fail(tmp_path, "a")
    assert not labelled(tmp_path)
    assert statuses(write_dataset(tmp_path, {"a": paper("a")})) == [("a", "labelled")]


def test_other_settings_are_refused_once_there_are_pages(tmp_path):
    with dataset_writer(tmp_path, limit=3):
        pass
    with dataset_writer(tmp_path, limit=5) as writer:
        writer.commit(stage_shard(str(tmp_path), [PaperOutcome("a", "a", paper=paper("a"))]), {"a": "a"})
    assert '"limit": 5' in (tmp_path / "README.md").read_text()
    with pytest.raises(PageforkError, match="limit was 5 and is 7"), dataset_writer(tmp_path, limit=7):
        pass


def test_the_card_follows_the_dataset_until_someone_edits_it(tmp_path):
    card = write_dataset(tmp_path, {"a": paper("a")}) / "README.md"
    assert "| Pages | 1 |" in card.read_text() and "| `regions[].bbox[]` | double |" in card.read_text()
    write_dataset(tmp_path, {"b": paper("b")})
    assert "| Pages | 2 |" in card.read_text()
    card.write_text(edited := card.read_text().replace("## Schema", "Ours.\n\n## Schema"))
    write_dataset(tmp_path, {"c": paper("c")})
    assert card.read_text() == edited


def test_on_an_object_store_a_second_job_stops_the_first():
    location = "memory://two-jobs"
    with dataset_writer(location) as first:
        write_dataset(location, {"a": paper("a")})
        with pytest.raises(PageforkError, match="another job has taken over"):
            first.commit(stage_shard(location, [PaperOutcome("a", "a", paper=paper("a"))]), {"a": "a"})
    assert names(location) == ["a_0"]


def test_a_hidden_file_from_macos_is_no_shard(tmp_path):
    write_dataset(tmp_path, {"a": paper("a")})
    for table in ("pages", "papers"):
        (tmp_path / table / "._part-1.parquet").write_bytes(b"\0\5\26\7")
    assert names(write_dataset(tmp_path, {"b": paper("b")})) == ["a_0", "b_0"]
