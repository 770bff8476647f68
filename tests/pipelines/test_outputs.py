"""What every command promises of its output: it harms no other file, keeps other jobs off, and names damage."""

import gzip
import json
import os
import shutil
import sys
from pathlib import Path

import fsspec
import pytest
from PIL import Image

from pagefork import Document, PageforkError
from pagefork.page import Box, Page, Region
from pagefork.pipelines.cli import _COMMANDS, main
from pagefork.storage import files
from pagefork.storage.output import Output
from tests.support.layered import CREWS, page_of
from tests.support.samples import EXAMPLES, NAMESPACES, ROOT, run, strip_pdf

SMALL = ["--sequence-tokens=400", "--image-px=128", "--global-batch=1", "--wandb=disabled"]
DATASET = [
    "settings.json", "papers/failed.parquet", "pages/part-0123456789ab.parquet", "pages", "papers", ".staging",
    ".pagefork.lock",
]  # fmt: skip
BESIDE_A_DATASET = ["README.md", ".writer", ".staging/notes.txt", ".staging/settings.json", "pages/notes.txt"]
RUN = [
    "metrics.jsonl", "model/config.json", "model/notes.txt", "model", "checkpoints", "wandb",
    "checkpoints/step-00000002/progress.json", "checkpoints/step-00000002/.metadata",
]  # fmt: skip
BESIDE_A_RUN = [
    ".partial/notes.txt", "checkpoints/.partial/notes.txt", "checkpoints/step-100/progress.json", "settings.json",
    "checkpoints/step-00000002/notes.txt", "ray/checkpoint_manager_snapshot.json", "wandb/latest-run",
    "wandb/debug.log",
]  # fmt: skip
# For each way to write: the names that it needs, and those beside them that it once deleted or could trip over.
NAMES = {
    "fetch": (["1707.08043.gz"], None),
    "label": (DATASET, BESIDE_A_DATASET),
    "typeset": (DATASET, None),
    "import": (DATASET, BESIDE_A_DATASET),
    "select": (DATASET, None),
    "export": (
        ["data.yaml", "pagefork-export.sha256", "images", "images/train/sorting_0.png", "labels/train/tides_4.txt"],
        ["README.md", "images/train/mine.png", "labels/train.cache"],
    ),
    "train": (RUN, BESIDE_A_RUN),
    "sweep": (["nodes-1/metrics.jsonl", "nodes-1/settings.json", "nodes-1"], None),
    "compare": (["weak/metrics.jsonl", "clean/model/pagefork.json", "weak-then-clean/metrics.jsonl"], None),
    "parse": (
        ["report.md", "report.json", "report.html", "report.figures", "report.figures/0-1-01234567.png"],
        ["report.figures/plot.svg", "report.figures/0-1.png", "settings.json"],
    ),
    "parse --parquet": (
        ["settings.json", "documents/mine.parquet", "documents", "failed"],
        ["failed/a.png", f"failed/part-{'0' * 24}.parquet", "documents/._part-1.parquet", ".turn", "report.md"],
    ),
    "view": (["report.html", "report.html/notes.txt"], ["report.md"]),
}
FOREIGN = b'{"step": 1, "note": "mine"}\n'


@pytest.fixture
def command(tmp_path, reader_model, small_dataset, monkeypatch):
    """The words of a command that would succeed in an empty folder, but for `fetch`, which has no server."""
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    (inputs := tmp_path / "inputs").mkdir()
    (inputs / "report.pdf").write_bytes(strip_pdf("Neap"))
    labels = Page("report_0", 0, 200, 16, (Region(0, "graphic", Box(0.65, 0.25, 0.9, 0.75), 0),))
    (inputs / "labels.json").write_text(Document((labels,)).to_json())
    parse = ["parse", inputs / "report.pdf", "--model", reader_model, "--engine", "local"]
    training = ["--dataset", small_dataset, "--steps=3", "--checkpoint-every=2"]

    def words(name, output):
        known = {
            "fetch": ["fetch", "1707.08043", "--server", "http://127.0.0.1:9", "-o", output],
            "label": ["label", EXAMPLES / "tides", "-o", output],
            "typeset": ["typeset", EXAMPLES.with_name("documents"), "-o", output],
            "import": ["import", inputs / "report.pdf", "--labels", inputs / "labels.json", "-o", output],
            "select": ["select", small_dataset, "-o", output],
            "export": ["export", small_dataset, "--to", "yolo", "-o", output],
            "train": ["train", "tiny", *training, *SMALL[:-1], "--output", output],
            "sweep": ["sweep", "tiny", *training, *SMALL, "--output", output],
            "compare": ["compare", "detector-cpu", "--weak", small_dataset, *training, "--output", output],
            "parse": [*parse, "-o", output],
            "parse --parquet": [*parse, "--parquet", "-o", output],
            "view": ["view", small_dataset, "-o", f"{output}/report.html"],
        }
        return list(map(str, known[name]))

    return words


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def plant(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(FOREIGN)


def test_every_command_that_writes_is_listed():
    assert {name.split()[0] for name in NAMES} == _COMMANDS.keys() - {"serve", "eval", "doctor", "stats"}


@pytest.mark.parametrize(
    ("name", "foreign", "is_refused"),
    [pytest.param(name, [own], True, id=f"{name}: {own}") for name, (needed, _) in NAMES.items() for own in needed]
    + [pytest.param(name, beside, False, id=f"{name}: beside") for name, (_, beside) in NAMES.items() if beside],
)
def test_no_command_changes_a_foreign_file(command, tmp_path, capsys, name, foreign, is_refused):
    """Under a name that the command needs, the file is named before any work. Any other is left, and the work done."""
    plant(output := tmp_path / "out", foreign)
    before = contents(output)
    if is_refused:
        with pytest.raises(SystemExit) as stop:
            main(command(name, output))
        assert f"{output}/{Path(foreign[0]).parts[0]}" in f"{stop.value.code} {capsys.readouterr()}"
        assert contents(output) == before
    else:
        if name in ("label", "train"):  # They start a cluster, which one process can do only once.
            run("pagefork", *command(name, output))
        else:
            main(command(name, output))
        after = contents(output)
        assert after.items() > before.items()
        assert not [file for file in after if ".pagefork" in file and file != "model/.pagefork-export.json"]


@pytest.mark.parametrize("name", ["label", "import", "select", "export", "train", "parse --parquet"])
def test_a_second_job_on_one_output_is_refused(command, tmp_path, name):
    with Notes(str(tmp_path / "out")).held(), pytest.raises(SystemExit, match="another job is writing"):
        main(command(name, tmp_path / "out"))


def test_two_parses_share_a_folder_but_not_a_document(command, tmp_path, capsys):
    with Notes(str(tmp_path / "out"), "report").held(), pytest.raises(SystemExit):
        main(command("parse", tmp_path / "out"))
    assert f"another job is writing {tmp_path}/out/report;" in capsys.readouterr().err
    with Notes(str(tmp_path / "out"), "another").held():
        main(command("parse", tmp_path / "out"))
    assert (tmp_path / "out/report.md").read_text().startswith("Neap")


def test_one_kind_of_job_does_not_take_anothers_settings(command, tmp_path):
    for first, second in (("import", "parse --parquet"), ("parse --parquet", "import")):
        main(command(first, output := tmp_path / first))
        before = contents(output)
        with pytest.raises(SystemExit, match=r"settings\.json exists"):
            main(command(second, output))
        assert contents(output) == before


def test_a_comparison_writes_no_run_inside_its_datasets(small_dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("weak", "clean"):
        shutil.copytree(small_dataset, name)
    before = contents(tmp_path)
    with pytest.raises(SystemExit, match="weak is a dataset"):
        main(["compare", "detector-cpu", "--weak", "weak", "--dataset", "clean", "--output", "."])
    assert contents(tmp_path) == before


class Notes(Output):
    """Its record, `index`, holds the text of its other file."""

    def is_ours(self, name):
        index = self.location("index")
        return files.exists(index) and files.read(self.location(name)) == files.read(index)

    def save(self, text):
        with self.held():
            self.replace({"note [1]": text, "index": text})


@pytest.fixture(params=["folder", "url"])
def folder(request, tmp_path):
    return str(tmp_path / "out") if request.param == "folder" else f"memory://{tmp_path.name}"


def test_a_crash_between_two_files_disowns_neither(folder, monkeypatch):
    Notes(folder).save(b"first")
    with monkeypatch.context() as crashing, pytest.raises(ZeroDivisionError):
        for verb, target in (("write", 0), ("move", 1)):
            real = getattr(files, verb)
            crashing.setattr(files, verb, lambda *a, r=real, t=target: 1 / 0 if a[t].endswith("/index") else r(*a))
        Notes(folder).save(b"second")
    assert files.read(f"{folder}/note [1]") == b"second" and Notes(folder).was_interrupted
    Notes(folder).save(b"third")
    assert files.names_in(folder) == ["index", "note [1]"]
    files.write(f"{folder}/note [1]", b"second")
    with pytest.raises(PageforkError, match=r"note \[1\] exists"):
        Notes(folder).save(b"fourth")


def test_a_killed_job_frees_its_output_and_the_next_clears_its_scratch(tmp_path):
    script = "with Notes(sys.argv[1]).held() as o: files.write(o.scratch + '/x', b''); os.kill(os.getpid(), 9)"
    imports = "from tests.pipelines.test_outputs import *\n"
    assert run(sys.executable, "-c", imports + script, tmp_path, cwd=ROOT, check=False).returncode == -9
    assert len(contents(tmp_path)) == 2
    Notes(str(tmp_path)).save(b"text")
    assert sorted(os.listdir(tmp_path)) == ["index", "note [1]"]  # noqa: PTH208


def test_a_link_is_not_written_through_or_replaced(tmp_path):
    (tmp_path / "note [1]").symlink_to(tmp_path / "nowhere")
    with pytest.raises(PageforkError, match="exists"):
        Notes(str(tmp_path)).save(b"text")
    assert (tmp_path / "note [1]").is_symlink() and not (tmp_path / "nowhere").exists()


def test_an_object_store_is_guarded_as_a_folder_is(command):
    store = fsspec.filesystem("memory")
    store.pipe_file("/guarded/report.md", FOREIGN)
    with pytest.raises(SystemExit, match=r"memory://guarded/report\.md exists"):
        main(command("parse", "memory://guarded"))
    assert store.find("/guarded") == ["/guarded/report.md"]


@pytest.mark.parametrize("name", ["train", "export", "view", "eval", "parse"])
def test_a_cut_shard_is_named_with_its_cure(command, small_dataset, tmp_path, name):
    dataset = shutil.copytree(small_dataset, tmp_path / "dataset")
    if name == "parse":
        main(words := command("parse --parquet", tmp_path / "out"))
    elif name == "eval":
        words = ["eval", "layout", "--truth", str(dataset), "--predicted", str(small_dataset)]
    else:
        words = [word.replace(str(small_dataset), str(dataset)) for word in command(name, tmp_path / "out")]
    (shard,) = tmp_path.glob("out/documents/*" if name == "parse" else "dataset/pages/*")
    shard.write_bytes(shard.read_bytes()[:-100])
    with pytest.raises(SystemExit, match=rf"^pagefork {name}: {shard} is damaged or cut off; .*delete .*$"):
        main(words)


def test_a_datasets_settings_that_are_not_json_are_named(command, tmp_path):
    main(command("import", tmp_path / "out"))
    (tmp_path / "out/settings.json").write_text("{")
    with pytest.raises(SystemExit, match=r"out/settings\.json"):
        main(["train", "tiny", "--dataset", str(tmp_path / "out"), "--output", str(tmp_path / "run")])


def on_a_small_disk(folder, size_kib, *words):
    """Runs the command with a disk of that size in place of `folder`, and copies what is left there back."""
    if run(*NAMESPACES, "mount", "-t", "tmpfs", "none", folder, check=False).returncode:
        pytest.skip("this user cannot mount a disk")
    script = f"""cp -a "$0" "$0.before" && mount -t tmpfs -o size={size_kib}k none "$0" && cp -a "$0.before/." "$0"
        ip link set lo up; "$@"; status=$?; cp -a "$0" "$0.after"; exit $status"""
    done = run(*NAMESPACES, "bash", "-c", script, folder, *words, check=False)
    assert done.returncode == 1 and "Traceback" not in done.stdout, done.stdout
    assert done.stdout.endswith(f"the disk of {folder} is full; free some space, and run the same command again\n")
    return contents(folder.with_suffix(".after"))


def test_a_full_disk_leaves_the_viewers_good_file(command, tmp_path):
    main(words := command("view", tmp_path / "out"))
    before = contents(tmp_path / "out")
    assert on_a_small_disk(tmp_path / "out", len(before["report.html"]) // 1000 + 16, "pagefork", *words) == before


@pytest.mark.parametrize(
    ("name", "size_kib"),
    [
        ("import", 12),
        ("export", 100),
        ("parse", 12),
        ("parse --parquet", 8),
        pytest.param("train", 2000, marks=pytest.mark.long),
    ],
)
def test_a_full_disk_is_named_and_leaves_no_cut_file(command, tmp_path, name, size_kib):
    (output := tmp_path / "out").mkdir()
    left = on_a_small_disk(output, size_kib, "pagefork", *command(name, output))
    assert not [file for file in left if file.endswith((".parquet", ".distcp", ".partial", "report.md", ".html"))]


def test_a_full_disk_under_many_files_is_one_line(tmp_path):
    for number in range(40):
        page_of(f"{CREWS} {number}").parent.save(tmp_path / f"{number}.pdf")
    (output := tmp_path / "out").mkdir()
    on_a_small_disk(output, 40, "pagefork", "parse", *tmp_path.glob("*.pdf"), "-o", output, "--effort", "fast")


def test_a_rerun_clears_what_a_parse_left_that_was_killed_after_its_last_write(tmp_path):
    page_of(CREWS).parent.save(tmp_path / "a.pdf")
    words = ["parse", str(tmp_path / "a.pdf"), "-o", str(output := tmp_path / "out"), "--effort", "fast"]
    dying = "import os, sys, pagefork.storage.output as o; o.Output.remove = lambda *_: os.kill(os.getpid(), 9)"
    run("python", "-c", f"{dying}; from pagefork.pipelines.cli import main; main(sys.argv[1:])", *words, check=False)
    assert len(list(output.glob(".pagefork*"))) > 2
    main(words)
    assert sorted(file.name for file in output.iterdir()) == ["a.html", "a.json", "a.md"]


def test_a_full_disk_ends_a_fetch(tmp_path):
    (tmp_path / "e-print").mkdir()
    (tmp_path / "e-print/1707.08043").write_bytes(gzip.compress(os.urandom(100_000)))
    (output := tmp_path / "out").mkdir()
    server = f"{sys.executable} -m http.server 8000 --bind 127.0.0.1 --directory {tmp_path} >/dev/null 2>&1"
    fetch = f"pagefork fetch 1707.08043 --server http://127.0.0.1:8000 -o {output}"
    assert on_a_small_disk(output, 32, "bash", "-c", f"{server} & {fetch}") == {}


def embedded_sizes(file):
    data = json.loads(file.read_text().partition('id="data">')[2].partition("</script>")[0])
    return sorted((sheet["name"], sheet["image"] and round(sheet["aspect"], 2)) for sheet in data["sheets"])


def test_view_embeds_only_the_file_that_was_parsed(reader_model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, size in {
        "far/away/a/scan.png": (200, 100),
        "far/away/b/scan.jpg": (300, 100),
        "scan.png": (50, 100),
    }.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", size, 255).save(name)
    main(["parse", "far/away/a/scan.png", "far/away/b/scan.jpg", "-o", "out", "--model", str(reader_model)])
    for named in ([], ["--files", "scan.png"]):
        main(["view", "out", "-o", "view.html", *named])
        assert embedded_sizes(Path("view.html")) == [("scan", None)] * 2
        assert "2 pages, such as scan, have no image" in capsys.readouterr().err
    main(["view", "out", "-o", "view.html", "--files", "."])
    assert embedded_sizes(Path("view.html")) == [("scan", 2), ("scan", 3)]
    Path("bare.json").write_text(Document((Page("scan", 0, 50, 100),)).to_json())
    main(["view", "bare.json", "-o", "view.html"])
    assert embedded_sizes(Path("view.html")) == [("scan", None)], "a result with no hash takes no file by its name"
