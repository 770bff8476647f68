"""The labelling job on real Ray clusters, and the package as it is installed."""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow.dataset as ds
import pytest

from pagefork.dataset.writer import LabelledPaper, PaperOutcome, stage_shard
from tests.support.cluster import ray_node
from tests.support.samples import (
    BIN,
    CORPUS,
    EXAMPLES,
    ROOT,
    dataset_writer,
    document,
    on_two_nodes,
    run,
    tar,
    wait_until,
)


def rows(dataset):
    return {row["paper_id"]: row for row in ds.dataset(dataset / "papers").to_table().to_pylist()}


def page_names(dataset):
    return sorted(ds.dataset(dataset / "pages").to_table(["name"])["name"].to_pylist())


def submit(cluster, *arguments, check=True):
    command = ["ray", "job", "submit", "--working-dir", ".", "--", "python", "pipelines/weak_label.py", *arguments]
    return run(*command, cwd=ROOT, env=cluster, check=check)


def test_a_submitted_job_labels_and_resumes(cluster, tmp_path):
    (tmp_path / "broken.tar.gz").write_bytes(b"\x1f\x8b cut")
    (tmp_path / "tides.tex").write_text(document("Another paper of the same name."))
    arguments = ["examples/papers", tmp_path / "broken.tar.gz", tmp_path / "tides.tex", "-o", tmp_path / "out"]
    assert f"Output: {tmp_path}/out" in submit(cluster, *arguments).stdout
    papers = rows(tmp_path / "out")
    assert sorted((name.split("~")[0], row["status"]) for name, row in papers.items()) == [
        ("broken", "failed"),
        ("pendulum", "labelled"),
        ("sorting", "labelled"),
        ("tides", "labelled"),
        ("tides", "labelled"),
    ]
    assert "cut off" in papers["broken"]["reason"] and papers["broken"]["pdf"] is None
    assert papers["tides"]["pdf"].startswith(b"%PDF")

    (tmp_path / "broken.tar.gz").write_text(document("Mended."))
    shutil.copy(tmp_path / "tides.tex", tmp_path / "copy.tex")
    assert "1 labelled, 0 failed, 4 already" in submit(cluster, tmp_path / "copy.tex", *arguments).stdout
    assert [row["status"] for row in ds.dataset(tmp_path / "out/papers").to_table().to_pylist()] == ["labelled"] * 5
    names = page_names(tmp_path / "out")
    assert len(names) == len(set(names)) == 6


def test_documents_are_typeset_once_and_a_rerun_adds_variants(cluster, tmp_path):
    shutil.copytree(ROOT / "examples/documents", tmp_path / "in")
    shutil.copy(tmp_path / "in/bread.md", tmp_path / "in/copy.md")
    (tmp_path / "in/cut.docx").write_bytes(b"PK cut")
    command = ["pagefork", "typeset", "in", "-o", "out", "--styles=exam,slides"]
    summary = run(*command, cwd=tmp_path, env=cluster).stdout
    assert "1 labelled, 1 failed" in summary and "1  with the same bytes as another input" in summary
    assert "1 labelled, 2 failed, 1 already" in run(*command, "--variants=2", cwd=tmp_path, env=cluster).stdout
    labelled = {name.partition(".")[0] for name, row in rows(tmp_path / "out").items() if row["status"] == "labelled"}
    assert labelled == {"bread@exam", "bread@slides"}
    assert "seed was 0 and is 1" in run(*command, "--seed=1", cwd=tmp_path, env=cluster, check=False).stdout


def shard(file, count):
    """Returns the names of its pages."""
    papers = {
        f"2001/2001.{n:05}.gz": gzip.compress(document(rf"Paper {n}.\newpage More.").encode()) for n in range(count)
    }
    file.write_bytes(tar(papers, "w"))
    return [f"2001.{n:05}_{page}" for n in range(count) for page in (0, 1)]


def test_metadata_gives_licences_and_other_settings_do_not_mix(cluster, tmp_path):
    shard(tmp_path / "shard.tar", 4)
    licences = [f"http://creativecommons.org/licenses/{name}/4.0/" for name in ("by", "by", "by-sa", "by")]
    records = (json.dumps({"id": f"2001.{n:05}", "license": licence}) for n, licence in enumerate(licences))
    (tmp_path / "metadata").write_text("\n".join(records))
    (tmp_path / "ids").write_text("2001.00001v3")
    command = ["pagefork", "label", "shard.tar", "-o", "out", "--metadata=metadata", "--license=CC-BY", "--exclude=ids"]
    summary = run(*command, cwd=tmp_path, env=cluster).stdout
    assert "1  excluded" in summary and "1  of another licence" in summary
    assert {name: row["licence"] for name, row in rows(tmp_path / "out").items()} == dict.fromkeys(
        ["2001.00000", "2001.00003"], licences[0]
    )
    assert "TeX Live" in (tmp_path / "out/README.md").read_text()
    done = run(*command, "--limit=1", cwd=tmp_path, env=cluster, check=False)
    assert done.returncode and "limit was null and is 1" in done.stdout


def test_filters_keep_pages_out_of_the_dataset_and_a_rerun_skips_their_papers(cluster, tmp_path):
    prose = " ".join(f"tide{n} rises{n}" for n in range(40))
    (tmp_path / "tested.tex").write_text(document(rf"{prose} \[a = b\]"))
    (tmp_path / "other.tex").write_text(document(r"Prose.\newpage Then \[a = b\]\newpage And \[c = d\]"))
    (tmp_path / "benchmark.md").write_text(prose)
    command = ["pagefork", "label", "tested.tex", "other.tex", "-o", "out", "--not-like=benchmark.md"]
    command += ["--category=formula", "--per-paper=1", "--script=Latin"]
    assert "1  in a paper that shares text with a benchmark" in run(*command, cwd=tmp_path, env=cluster).stdout
    assert (
        page_names(tmp_path / "out") in (["other_1"], ["other_2"]) and rows(tmp_path / "out")["tested"]["pdf"] is None
    )
    assert "2 already" in run(*command, cwd=tmp_path, env=cluster).stdout
    card = (tmp_path / "out/README.md").read_text()
    assert "| with none of the categories | 1 |" in card and "| past the cap for each paper | 1 |" in card


def test_a_dataset_that_already_has_an_excluded_paper_is_refused(cluster, tmp_path):
    """The list's spelling is new to pagefork, and the dataset's record of it is the same."""
    shard(tmp_path / "shard.tar", 2)
    (tmp_path / "ids").write_text("in/2001.00001.gz\nnowhere.pdf")
    command = ["pagefork", "label", "shard.tar", "-o", "out", "--exclude=ids"]
    assert "which match no paper (nowhere.pdf)" in run(*command, cwd=tmp_path, env=cluster).stdout
    settings = json.loads((tmp_path / "out/settings.json").read_text())
    with dataset_writer(tmp_path / "out", **settings) as writer:
        writer.commit(stage_shard(writer.folder, [PaperOutcome("2001.00001", "", paper=LabelledPaper(None, []))]), {})
    assert "already has 2001.00001" in run(*command, cwd=tmp_path, env=cluster, check=False).stdout


def test_the_drivers_way_to_ask_a_store_reaches_the_nodes(cluster):
    script = """from pagefork.pipelines.cluster import *
with ray_cluster(): print(ask_nodes(lambda: __import__("fsspec").config.conf["s3"], None))"""
    asked = run(sys.executable, "-c", script, env=cluster | {"FSSPEC_S3_REQUESTER_PAYS": "true"})
    assert "[{'requester_pays': True}]" in asked.stdout


def texs():
    """The cluster's, which this process started."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found += [process] * (process.name() == "pdflatex" and process.status() != psutil.STATUS_ZOMBIE)
    return found


def kill_above_tex(levels):
    """Kills TeX, or its supervisor, the paper's process or the Ray worker. Returns whether one was running."""
    with suppress(psutil.NoSuchProcess, IndexError):
        tex = texs()[0]
        [tex, *tex.parents()][levels].kill()
        return True
    return False


def test_a_job_that_is_killed_loses_and_doubles_nothing(cluster, tmp_path):
    expected, output = shard(tmp_path / "shard.tar", 24), tmp_path / "out"
    young_shards = "from pagefork.weak_labels import job; job.SHARD_BYTES = 60_000"
    command = [
        sys.executable,
        "-c",
        f"{young_shards}; from pagefork.pipelines.cli import main; main()",
        "label",
        tmp_path / "shard.tar",
        "-o",
        output,
    ]
    with subprocess.Popen(command, env=cluster, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as driver:
        wait_until(lambda: list(output.glob("papers/part-*")))
        driver.kill()
    wait_until(lambda: not texs(), seconds=30)
    assert 0 < len(rows(output)) < 20

    with subprocess.Popen(command, env=cluster, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as driver:
        for levels in (0, 2, 3):
            wait_until(lambda: kill_above_tex(levels))  # noqa: B023
        summary = driver.communicate()[0]
    assert driver.returncode == 0 and " 0 failed" in summary, summary
    assert page_names(output) == expected
    assert ds.dataset(output / "papers").count_rows() == 24


def test_a_job_that_is_told_to_stop_keeps_what_it_has_labelled(cluster, tmp_path):
    shard(tmp_path / "shard.tar", 100)
    command = [BIN / "pagefork", "label", tmp_path / "shard.tar", "-o", tmp_path / "out"]
    with subprocess.Popen(command, env=cluster, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as driver:
        progress = b""
        while not re.search(rb"\b[1-9]\d?/100", progress):
            assert driver.poll() is None, progress
            progress += driver.stderr.read1()
        driver.terminate()
        driver.communicate()
    assert 0 < len(rows(tmp_path / "out")) < 100


def test_a_node_without_tex_is_left_out(cluster, tmp_path):
    expected = shard(tmp_path / "shard.tar", 6)
    (tmp_path / "bash").symlink_to(shutil.which("bash"))
    options = [f"--address={cluster['RAY_ADDRESS']}", "--node-ip-address=127.0.0.4", "--dashboard-agent-listen-port=0"]
    with ray_node(tmp_path / "log", cluster | {"PATH": f"{BIN}:{tmp_path}"}, *options):
        summary = run("pagefork", "label", tmp_path / "shard.tar", "-o", tmp_path / "out", env=cluster).stdout
    assert "Leaving out a node: on 127.0.0.4, pdflatex is not installed" in summary
    assert page_names(tmp_path / "out") == expected


def test_two_nodes_and_an_object_store_give_the_same_pages_as_one(cluster, tmp_path):
    (inputs := tmp_path / "in").mkdir()
    shard(inputs / "shard.tar", 6)
    shutil.copytree(EXAMPLES, inputs / "folders")
    on_two_nodes(tmp_path, "bash", ROOT / "tests/weak_labels/label_on_two_nodes.sh")
    assert {"10.9.0.1", "10.9.0.2"} == set((tmp_path / "nodes-that-ran-tex").read_text().split())
    run("pagefork", "label", inputs, "-o", tmp_path / "one", env=cluster)
    one, two = (ds.dataset(tmp_path / name / "pages").to_table().sort_by("name") for name in ("one", "two"))
    assert len(one) == 16 and one.equals(two)


def test_the_bare_script_reads_its_variables(cluster):
    run("ray", "job", "submit", "pipelines/weak_label.py", cwd=ROOT, env=cluster)
    assert rows(Path(cluster["PAGEFORK_OUTPUT"]))["tides"]["status"] == "labelled"


def test_an_output_inside_the_working_copy_is_refused(cluster):
    done = submit(cluster, "examples/papers", "-o", "dataset", check=False)
    assert done.returncode and "temporary copy of --working-dir" in done.stdout


@pytest.mark.long
@pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus of real papers is not beside this checkout")
def test_real_papers(cluster, tmp_path):
    submit(cluster, CORPUS, "-o", tmp_path)
    assert [row["status"] for row in rows(tmp_path).values()].count("labelled") >= 29
    verified = ds.dataset(tmp_path / "pages").to_table(["verified"])["verified"].to_pylist()
    assert sum(verified) > 0.9 * len(verified)


@pytest.mark.skipif(os.geteuid() != 0, reason="a node with a disk of its own needs a mount namespace")
def test_an_output_on_one_nodes_disk_is_refused(cluster, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    own_disk = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', str(disk)]
    options = [f"--address={cluster['RAY_ADDRESS']}", "--node-ip-address=127.0.0.3", "--dashboard-agent-listen-port=0"]
    with ray_node(tmp_path / "log", cluster, *options, prefix=own_disk):
        done = run("pagefork", "label", EXAMPLES, "-o", disk / "out", env=cluster, check=False)
    assert done.returncode and "one node's own disk" in done.stdout
    assert not list(disk.iterdir())


@pytest.mark.skipif(os.geteuid() != 0, reason="a driver with a disk of its own needs a mount namespace")
def test_an_input_on_the_drivers_own_disk_is_sent_to_the_nodes(cluster, tmp_path):
    (tmp_path / "disk").mkdir()
    script = f"mount -t tmpfs none disk && cp -r '{EXAMPLES}/tides' disk && pagefork label disk disk/none.gz -o out"
    run("unshare", "--mount", "sh", "-c", script, cwd=tmp_path, env=cluster)
    assert {name: row["status"] for name, row in rows(tmp_path / "out").items()} == {
        "tides": "labelled",
        "none": "failed",
    }
