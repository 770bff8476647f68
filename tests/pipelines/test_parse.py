"""`pagefork parse` in one process: names, outputs, and what a rerun does."""

import asyncio
import json
import os
import re
import shutil
from urllib.parse import unquote

import fsspec
import pyarrow.dataset as ds
import pytest

from pagefork import Document, Options
from pagefork.pipelines.cli import main
from pagefork.reading.skipped import Skipped
from pagefork.serving.batch import runners
from pagefork.serving.batch.inputs import InputFile, InputFiles, read_manifest, search
from pagefork.serving.batch.settings import ParseSettings
from pagefork.serving.batch.shards import Shards
from pagefork.serving.batch.worker import ParseJob, Worker
from pagefork.serving.engines.local import LocalEngine
from pagefork.storage.hub import Weights, find_model
from tests.support.samples import strip_pdf, words_of


@pytest.fixture
def parse(reader_model, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)

    def parse(*arguments, output="out", model=reader_model):
        """The counts of parsed, failed and already done, and the error."""
        error = None
        try:
            main(["parse", *arguments, "-o", output, "--model", str(model), "--engine", "local"])
        except SystemExit as stop:
            error = stop.code
        parse.out, parse.err = capsys.readouterr()
        return (*map(int, re.findall(r"(\d+) (?:parsed|failed|already done)", parse.out)), *filter(None, [error]))

    return parse


def save(path, *words):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(strip_pdf(*words))


def results(folder):
    return {re.sub(r"~\w+", "~", file.stem): words_of(Document.load(file)) for file in folder.glob("*.json")}


def test_a_file_gets_json_markdown_html_and_its_figures(parse, tmp_path):
    save(tmp_path / "Tide [1] (é).v2.PDF", "Ebb", "Neap")
    assert parse("Tide [1] (é).v2.PDF") == (1, 0, 0)
    assert results(tmp_path / "out") == {"Tide [1] (é).v2": ["Ebb", "Neap"]}
    (link,) = re.findall(r"^Ebb\n\nNeap\n\n!\[\]\(([^ ()]+)\)\n$", (tmp_path / "out/Tide [1] (é).v2.md").read_text())
    assert (tmp_path / "out" / unquote(link)).read_bytes().startswith(b"\x89PNG")
    assert f'<img src="{link}"' in (tmp_path / "out/Tide [1] (é).v2.html").read_text()


def test_a_rerun_does_only_what_is_missing_failed_or_changed(parse, tmp_path):
    for name in "abc":
        save(tmp_path / f"{name}.pdf", "Neap")
    (tmp_path / "d.pdf").touch()
    names = [f"{name}.pdf" for name in "abcdea"]
    assert parse(*names) == (3, 2, 0, "pagefork parse: 2 of 5 files could not be parsed")
    assert "d.pdf: the file is empty" in parse.err and "e.pdf: no such file" in parse.err
    for name in "bde":
        save(tmp_path / f"{name}.pdf", "Ebb")
    (tmp_path / "out/c.md").unlink()
    assert parse(*names) == (4, 0, 1)
    assert results(tmp_path / "out") == {"a": ["Neap"], "b": ["Ebb"], "c": ["Neap"], "d": ["Ebb"], "e": ["Ebb"]}
    assert not list((tmp_path / "out/b.figures").iterdir())
    assert parse("a.pdf", "--sequential") == (1, 0, 0)


def test_a_datasets_held_out_pages_are_parsed_and_scored(parse, strip_dataset, tmp_path, monkeypatch, capsys):
    # A dataset is a batch, as a folder is. Other tests run batches on Ray.
    monkeypatch.setattr("pagefork.pipelines.parse._is_batch", lambda _: False)
    split = ["--split=validation", "--validation-share=0.34"]
    assert parse(str(strip_dataset), *split) == (3, 0, 0)
    assert results(tmp_path / "out") == {"tides_0": ["Ebb"], "tides_1": ["Flood"], "tides_2": ["Neap"]}
    main(["eval", "text", f"--truth={strip_dataset}", "--predicted=out", *split, "--json", "--workers=1"])
    scores = json.loads(capsys.readouterr().out)
    assert (scores["pages"], scores["missing"], scores["text_edit"]) == (3, 0, 0)
    assert parse(str(strip_dataset), "--parquet", *split, output="shards") == (3, 0, 0)
    assert parse(str(strip_dataset), "--parquet", output="shards") == (3, 0, 3) and "no longer" not in parse.err
    assert "needs a dataset" in parse("out", *split)[0]


def test_a_folder_with_documents_beside_a_dataset_gives_the_documents(strip_dataset, tmp_path):
    folder = shutil.copytree(strip_dataset, tmp_path / "both")
    assert len(InputFiles(search(str(folder), Skipped()))) == 6
    save(folder / "a.pdf", "Ebb")
    assert [item.stem for item in search(str(folder), Skipped())] == ["a"]


def test_a_rerun_may_add_pages_and_categories_and_may_not_lose_any(parse, tmp_path):
    save(tmp_path / "a.pdf", "Ebb", "Flood", "Neap")
    for options in (["--pages=2", "--layout-only"], ["--pages=2-3", "--categories=text"], []):
        assert parse("a.pdf", *options) == (1, 0, 0)
    for option, lost in {
        "--pages=2": "page 1",
        "--layout-only": "the content",
        "--categories=text": "the content",
        "--effort=fast": "what the model read",
    }.items():
        assert parse("a.pdf", option)[:3] == (0, 1, 0) and f"out/a.json holds {lost}" in parse.err
    assert results(tmp_path / "out") == {"a": ["Ebb", "Flood", "Neap"]}


@pytest.mark.parametrize("suffix", ["md", "html", "json"])
def test_a_result_that_the_user_has_edited_is_kept(parse, tmp_path, suffix):
    save(tmp_path / "a.pdf", "Ebb")
    parse("a.pdf")
    (file := tmp_path / f"out/a.{suffix}").write_text(file.read_text().replace("Ebb", "Corrected"))
    assert parse("a.pdf") == (0, 0, 1)
    save(tmp_path / "a.pdf", "Flood")
    assert parse("a.pdf")[:3] == (0, 1, 0) and f"{file} exists" in parse.err and "Corrected" in file.read_text()


def rows(tmp_path):
    table = ds.dataset(tmp_path / "out/documents").to_table().sort_by("source")
    return [text.strip() for text in table["markdown"].to_pylist()]


def test_changed_bytes_replace_their_row_and_a_file_that_fails_keeps_its_own(parse, tmp_path):
    names = [f"{number:02}.pdf" for number in range(24)]
    for name in names:
        save(tmp_path / name, "Ebb")
    parse(*names, "--parquet")
    save(tmp_path / names[0], "Flood")
    (tmp_path / names[1]).write_bytes(b"")
    (tmp_path / names[2]).touch()
    (tmp_path / names[3]).unlink()
    assert parse(*names, "--parquet")[:3] == (1, 1, 22) and "1 files are no longer there" in parse.err
    assert rows(tmp_path) == ["Flood", *["Ebb"] * 23]


def test_a_run_that_dies_before_it_drops_a_stale_row_is_mended_by_the_next(parse, tmp_path, monkeypatch):
    save(tmp_path / "a.pdf", "Ebb")
    parse("a.pdf", "--parquet")
    save(tmp_path / "a.pdf", "Flood")
    with monkeypatch.context() as dying, pytest.raises(ZeroDivisionError):
        dying.setattr(Shards, "drop", lambda *_: 1 / 0)
        parse("a.pdf", "--parquet")
    assert parse("a.pdf", "--parquet") == (0, 0, 1) and rows(tmp_path) == ["Flood"]


@pytest.mark.parametrize("form", [[], ["--parquet"]], ids=["files", "shards"])
def test_new_weights_under_one_hub_name_are_parsed_again(parse, reader_model, tmp_path, monkeypatch, form):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))

    def publish(commit, file):
        repository = tmp_path / "hub/models--a--reader"
        with (shutil.copytree(reader_model, repository / "snapshots" / (commit * 40)) / file).open("a") as changed:
            changed.write("\n")
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs/main").write_text(commit * 40)
        return parse("a.pdf", *form, model="a/reader")

    save(tmp_path / "a.pdf", "Ebb")
    assert publish("a", ".gitattributes") == (1, 0, 0)
    assert publish("b", "README.md") == (0, 0, 1)
    assert publish("c", "config.json") == (1, 0, 0)
    if form:
        assert rows(tmp_path) == ["Ebb"] and "with another model" in parse("a.pdf", *form)[0]


def test_a_task_whose_worker_keeps_dying_is_given_up(tmp_path, monkeypatch):
    job = ParseJob(str(tmp_path), ParseSettings(Options(), Weights("model", "1", "2")))
    actor = runners._Actor(job, str(tmp_path), [], 0)
    runners._write_task(str(tmp_path), 0, [InputFile("/a.pdf", "a")], tries=0)
    monkeypatch.setattr(Worker, "run", lambda *_: 1 / 0)
    for _ in range(4):
        with pytest.raises(ZeroDivisionError):
            asyncio.run(anext_of(actor))
    assert json.loads(asyncio.run(anext_of(actor)))[:3] == ["/a.pdf", "failed", "its worker died on each of 4 tries"]


async def anext_of(actor):
    return (await anext(actor({"item": [0]})))["outcome"][0]


def test_a_page_that_the_engine_failed_is_not_recorded_as_done(parse, tmp_path, monkeypatch):
    save(tmp_path / "a.pdf", "Ebb")
    with monkeypatch.context() as broken:
        broken.setattr(LocalEngine, "_step", lambda *_: 1 / 0)
        assert parse("a.pdf")[:3] == (0, 1, 0)
    assert parse("a.pdf") == (1, 0, 0)
    monkeypatch.setattr(LocalEngine, "_step", lambda *_: 1 / 0)
    assert parse("a.pdf", "--sequential")[:3] == (0, 1, 0) and results(tmp_path / "out") == {"a": ["Ebb"]}


def test_one_stem_is_never_overwritten_by_another_file(parse, tmp_path):
    save(tmp_path / "one/x.pdf", "Ebb")
    save(tmp_path / "two/x.pdf", "Flood")
    assert parse("one/x.pdf") == parse("two/x.pdf") == (1, 0, 0)
    assert parse("one/x.pdf", "two/x.pdf") == (0, 0, 2)
    assert results(tmp_path / "out") == {"x": ["Ebb"], "x~": ["Flood"]}


def test_a_link_keeps_its_own_name(parse, tmp_path):
    save(tmp_path / "blobs/5f3a", "Ebb")
    (tmp_path / "paper.pdf").symlink_to("blobs/5f3a")
    assert parse("paper.pdf") == (1, 0, 0) and results(tmp_path / "out") == {"paper": ["Ebb"]}


def test_a_name_that_is_not_unicode_or_is_very_long(parse, tmp_path):
    names = [os.fsdecode(b"caf\xe9.pdf"), "é" * 125 + ".pdf"]
    for name in names:
        save(tmp_path / name, "Neap")
    assert parse(*names) == parse(*names, "--parquet", output="shards") == (2, 0, 0)
    assert list(results(tmp_path / "out").values()) == [["Neap"]] * 2


def test_shards_resume_and_refuse_other_settings(parse, tmp_path):
    names = [f"{number}.pdf" for number in range(20)]
    for name in names[1:]:
        save(tmp_path / name, "Flood")
    assert parse(*names, "--parquet")[:3] == (19, 1, 0)
    assert ds.dataset(tmp_path / "out/failed").to_table()["reason"].to_pylist() == ["no such file"]
    save(tmp_path / names[0], "Flood")
    assert parse(*reversed(names), "--parquet") == (1, 0, 19)
    rows = ds.dataset(tmp_path / "out/documents").to_table().to_pylist()
    assert sorted(row["source"] for row in rows) == sorted(str(tmp_path / name) for name in names)
    assert {(row["markdown"], *words_of(Document.from_json(row["result"]))) for row in rows} == {("Flood\n", "Flood")}
    assert not (tmp_path / "out/failed").exists()
    assert "with another layout_only" in parse(*names, "--parquet", "--layout-only")[0]


def test_inputs_outputs_and_the_model_may_be_at_a_url(parse, reader_model, tmp_path, monkeypatch):
    store = fsspec.filesystem("memory")
    store.pipe("/in/a [1].pdf", strip_pdf("Neap"))
    assert parse("memory://in/a [1].pdf", output="memory://out") == (1, 0, 0)
    assert json.loads(store.cat_file("/out/a [1].json"))["pages"][0]["name"] == "a [1]_0"
    assert parse("memory://in/a [1].pdf", output="memory://out") == (0, 0, 1)
    store.pipe({"/in/b/c.PNG": b"", "/in/b/c.figures/0.png": b""})
    assert {item.stem for item in search("memory://in/", Skipped())} == {"a [1]", "b/c"}

    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    store.put(str(reader_model), "/model", recursive=True)
    first = find_model("memory://model")
    assert first == find_model("memory://model") and first.is_relative_to(tmp_path)
    store.pipe("/model/pagefork.json", b"{}")
    assert (find_model("memory://model") / "pagefork.json").read_bytes() == b"{}"


def test_a_folder_and_a_manifest_as_people_save_them(tmp_path, monkeypatch):
    for name in ("a/x.PDF", "a/X.png", "b/x.pdf", "b/._x.pdf", "b/notes.txt", "b/x.figures/0.png"):
        save(tmp_path / name, "Ebb")
    skipped = Skipped()
    found = {(item.stem, item.shares_stem) for item in InputFiles(search(str(tmp_path), skipped))}
    assert skipped.counts.total() == 3 and "1 files that are not named as a PDF or an image (b/notes.txt)" in "".join(
        skipped.lines()
    )
    assert found == {("a/x", True), ("a/X", True), ("b/x", False)}
    (tmp_path / "a/list").write_text(f"x.PDF \r\n\r\n../b/x.pdf\r\n{tmp_path}/b/x.pdf\r\ns3://b/c d.pdf", "utf-8-sig")
    listed = [item.location for item in InputFiles(read_manifest(str(tmp_path / "a/list")))]
    assert listed == [f"{tmp_path}/a/x.PDF", f"{tmp_path}/b/x.pdf", "s3://b/c d.pdf"]
    monkeypatch.setenv("HOME", "/home/a")
    (tmp_path / "a/list").write_text('"~/a, ""b"".pdf"\n\'/c d.pdf\' \n~/e.pdf')
    listed = [item.location for item in read_manifest(str(tmp_path / "a/list"))]
    assert listed == ['/home/a/a, "b".pdf', "/c d.pdf", "/home/a/e.pdf"]


def test_serving_beyond_loopback_needs_a_key(monkeypatch):
    monkeypatch.setenv("PAGEFORK_API_KEY", " ")
    with pytest.raises(SystemExit, match="set PAGEFORK_API_KEY"):
        main(["serve", "--host", "0.0.0.0"])
