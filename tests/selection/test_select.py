"""`pagefork select` on a real Ray cluster."""

import json
import sys
from dataclasses import replace

import pytest
from datasets import load_dataset

from pagefork import Dataset, Document
from pagefork.dataset.split import lot_of
from pagefork.dataset.writer import LabelledPaper, PaperOutcome, stage_shard
from pagefork.pipelines.cli import main
from tests.support.prose import edited, page, words
from tests.support.samples import STORED, dataset_writer, run

BY = "http://creativecommons.org/licenses/by/4.0/"


def write(folder, *shards, licences=None):
    """Each shard maps papers to their pages, as texts or as pages. Each image and PDF is its owner's name."""
    with dataset_writer(folder) as writer:
        for shard in shards:
            outcomes = []
            for paper_id, texts in shard.items():
                pages = [page("", own) if isinstance(own, list | str) else own for own in texts]
                named = [replace(own, name=f"{paper_id}_{n}", page_index=n) for n, own in enumerate(pages)]
                paper = LabelledPaper(paper_id.encode(), [(own, own.name.encode()) for own in named])
                outcomes.append(PaperOutcome(paper_id, "", paper=paper, licence=(licences or {}).get(paper_id)))
            writer.commit(stage_shard(writer.folder, outcomes), {})
    return folder


def names(folder):
    return sorted(own.name for own in Dataset(folder).labels())


def test_copies_and_benchmarks_go_and_all_else_comes_whole(cluster, tmp_path):
    whole, stock = words("a", 900), words("stock", 100)
    doubtful = page("", words(5), problems=("a formula differs",), has_sound_layout=True, doubtful_blocks=(0,))
    first = {
        "a": [whole[:300], whole[300:600], whole[600:]],
        "a@restyled.0": [whole[:300], whole[300:]],
        "b": [stock + words(1), "Blank", doubtful, page("", words(6), problems=("ink is in no block",))],
    }
    second = {
        "c": [edited(whole[:450]), edited(whole[450:])],
        "d": [stock + words(2), "Blank", edited(whole[300:600]), words(3)],
        "e": [words(4), words("tested")],
    }
    one, other = write(tmp_path / "one", first, second), write(tmp_path / "other", {"a": first["a"], "b": [words(7)]})
    (tmp_path / "tested.md").write_text(" ".join(edited(words("tested"))))
    command = [
        "pagefork",
        "select",
        one,
        other,
        STORED / "dataset-1",
        "-o",
        "out",
        "--not-like=tested.md",
        "--unverified",
    ]
    assert "1  near-copies of other pages" in run(*command, cwd=tmp_path, env=cluster).stdout

    out = Dataset(tmp_path / "out")
    kept = ["a_0", "a_1", "a_2", "a@restyled.0_0", "a@restyled.0_1", "b_0", "b_1", "b_2", "b_3", "d_0", "d_1", "d_3"]
    assert names(out.location) == sorted([*kept, "b~1_0", "a~2_0"]) and lot_of("b~1") == lot_of("b")
    assert {own for own in Dataset(one).pages() if own[0].name in kept} < set(out.pages())
    assert dict(out.pdfs(lambda name: name[0] == "b")) == {"b": b"b", "b~1": b"b"}
    assert out.dropped() == {
        "in a near-copy of another paper": 5,
        "near-copies of other pages": 1,
        "in a paper that shares text with a benchmark": 2,
    }
    card = (tmp_path / "out/README.md").read_text()
    assert (
        "| Pages that can train | 12 |" in card
        and "| near-copies of other pages | 1 |" in card
        and str(tmp_path) not in card
    )
    assert len(load_dataset(out.location, split="train", cache_dir=tmp_path / "cache")) == 14
    assert not list((tmp_path / "out").glob(".pagefork*"))
    assert "pages was null and is 3" in run(*command, "--pages=3", cwd=tmp_path, env=cluster, check=False).stdout


@pytest.mark.long
def test_a_stopped_job_resumes_and_takes_the_rarest_pages(cluster, tmp_path):
    rare = [page("", words(n), (category, "x")) for n, category in enumerate(("code", "formula", "formula", "code"))]
    shards = [{name: [*(words(f"{name}{n}") for n in range(3)), own]} for name, own in zip("abcd", rare, strict=True)]
    dataset = write(tmp_path / "pages", *shards, licences=dict.fromkeys("abc", BY))
    arguments = ["select", dataset, "-o", tmp_path / "out", "--pages=3", "--licence=CC-BY"]
    script = """import sys
from pagefork.pipelines import cluster, cli
with cluster.ray_cluster():
    from pagefork.selection import job
job.SHARD_BYTES, commit = 1, job.DatasetWriter.commit
{}
cli.main(sys.argv[1:])"""
    stop = "job.DatasetWriter.commit = lambda *own: (commit(*own), sys.exit(9))"
    assert run(sys.executable, "-c", script.format(stop), *arguments, env=cluster, check=False).returncode == 9
    (shard,) = (tmp_path / "out").glob("pages/*")
    done = {file: file.stat().st_mtime_ns for file in (shard, *(tmp_path / "out").glob(".pagefork*/*.survey"))}
    keep = "from pagefork.storage import files; files.remove_tree = lambda folder: None"
    run(sys.executable, "-c", script.format(keep), *arguments, env=cluster)
    assert len(done) == 5 and done == {file: file.stat().st_mtime_ns for file in done}
    assert names(tmp_path / "out") == ["a_3", "b_3", "c_3"]
    assert Dataset(tmp_path / "out").dropped() == {
        "not among the rarest": 9,
        "of another licence, or of none that is known": 4,
    }
    main(list(map(str, arguments)))  # A finished job starts no cluster.


def test_results_rank_the_pages_that_a_parser_got_most_wrong(cluster, tmp_path):
    texts = [words(n) for n in range(6)]
    unchecked = page("", texts[5], problems=("nobody has corrected it",), has_sound_layout=True)
    wrong = page("", "Tides", problems=("ink is in no block",))
    dataset = write(tmp_path / "pages", {"a": texts[:3]}, {"b": [*texts[3:5], unchecked, wrong]})
    read = {
        "a_0": texts[0],
        "a_1": edited(texts[1], 3),
        "a_2": edited(texts[2]),
        "b_0": edited(texts[3], 5),
        "b_2": "x",
    }
    (tmp_path / "parsed.json").write_text(Document(tuple(page(name, text) for name, text in read.items())).to_json())
    run("pagefork", "select", dataset, "-o", "out", "--results=parsed.json", "--pages=2", cwd=tmp_path, env=cluster)
    assert names(tmp_path / "out") == ["a_1", "b_0"]
    assert Dataset(tmp_path / "out").dropped() == {
        "not among the most wrong": 2,
        "with no result": 1,
        "that cannot train": 1,
        "not verified, so not scored": 1,
    }
    assert json.loads((tmp_path / "out/settings.json").read_text())["credit"] == "made from LaTeX by pagefork"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--results=parsed.json"], "needs --pages or --per-paper"),
        (["--results=parsed.json", "--pages=1"], "the results have no page of the datasets"),
        (["--licence=mit"], "not one of arXiv's licences"),
        (["-o", "pages"], "is an input too"),
        (["nowhere"], "is not a dataset"),
    ],
)
def test_a_mistake_is_named_before_a_cluster_starts(tmp_path, monkeypatch, flags, cause):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "pages", {"a": ["Tides"]})
    (tmp_path / "parsed.json").write_text(Document((page("other", "Tides"),)).to_json())
    with pytest.raises(SystemExit, match=cause):
        main(["select", "-o", "out", "pages", *flags])
