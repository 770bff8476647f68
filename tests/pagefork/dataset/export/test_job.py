"""Which pages an export takes, and what it does to its folder."""

import json
import shutil
import tracemalloc
from itertools import islice

import fsspec
import pytest

from pagefork.dataset.export.folder import MANIFEST
from pagefork.dataset.split import is_held_out
from pagefork.dataset.writer import LabelledPaper
from pagefork.storage import files
from pagefork.training.config import read_config
from pagefork.training.data.corpus import read_sources, validation_pages
from tests.pagefork.dataset.export.conftest import drawn
from tests.support.samples import dataset_writer, run, write_dataset


def stems(output, split="*"):
    return sorted(file.stem for file in output.glob(f"images/{split}/*"))


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def wrong(tmp_path):
    (file := tmp_path / "wrong.txt").write_text("tides_0\nsorting_1\nsorting_7\n")
    return file


def test_it_takes_verified_pages_and_either_split(export, tmp_path, capsys):
    assert stems(export("yolo")) == ["pendulum_0", "sorting_0", "sorting_1", "tides_0"]
    out, err = capsys.readouterr()
    assert "3 train, 1 validation" in out and "1 pages that are not verified" in err and "4/4" in err
    assert "pendulum_1" in stems(export("yolo", "--unverified"))
    assert stems(export("yolo", "--split=validation", output=tmp_path / "held")) == ["tides_0"]


@pytest.mark.parametrize("share", [0.02, 0.4])
def test_the_split_is_trainings(export, tmp_path, share):
    names = islice((name for name in map(str, range(99)) if not is_held_out(name, 0.02)), 12)
    ids = [f"{name}@{style}.0" for name in names for style in ("exam", "form")]
    source = write_dataset(tmp_path / "d", {own: LabelledPaper(None, [drawn(f"{own}_0")]) for own in ids})
    config = read_config("tiny", {"dataset": str(source), "output": "o", "validation_share": share})
    held_out = sorted(page.name for page, _ in validation_pages(read_sources(config), 0, 1))
    output = export("coco", f"--validation-share={share}", source=source)
    assert len(held_out) >= 2 and stems(output, "validation") == held_out and len(stems(output)) == 24


def test_a_rerun_removes_the_pages_marked_as_wrong_and_none_of_the_users_files(export, wrong, capsys):
    output = export("yolo")
    (output / "labels/train.cache").write_text("mine")
    (output / "labels/train/sorting_1.txt").write_text("corrected")
    assert stems(export("yolo", "--exclude-pages", wrong)) == ["pendulum_0", "sorting_0"]
    assert "--exclude-pages: 2\nNames in --exclude-pages that match no page: 1 (sorting_7)" in capsys.readouterr().err
    assert {b"mine", b"corrected"} <= set(contents(output).values()) and not (output / "images/validation").exists()
    assert run("sha256sum", "--check", "--strict", MANIFEST, cwd=output).stdout.count(": OK") == 5


def test_a_moved_export_is_replaced_unless_a_file_was_edited(export, tmp_path):
    output = shutil.move(export("markdown"), tmp_path / "moved")
    first = contents(output)
    assert contents(export("markdown", output=output)) == first
    (output / "arxiv/validation/tides_0.md").write_text("corrected")
    edited = contents(output)
    with pytest.raises(SystemExit, match=r"tides_0\.md exists, and is not as pagefork wrote it"):
        export("markdown", "--unverified", output=output)
    assert contents(output) == edited


@pytest.mark.parametrize("words", [["yolo"], ["coco", "--split=validation"]])
def test_another_layout_or_side_does_not_replace_an_export(export, words):
    before = contents(output := export("coco", "--split=train"))
    with pytest.raises(SystemExit, match="made with `--to coco --split train`; give another output"):
        export(*words)
    assert contents(output) == before


def test_a_rerun_mends_an_export_that_died_while_its_files_moved(export, tmp_path, monkeypatch, wrong):
    export("sharegpt")
    with monkeypatch.context() as crashing, pytest.raises(ZeroDivisionError):
        move = files.move
        crashing.setattr(files, "move", lambda *names: 1 / 0 if names[1].endswith("info.json") else move(*names))
        export("sharegpt", "--unverified", "--validation-share=0")
    mended, fresh = (export("sharegpt", "--exclude-pages", wrong, output=tmp_path / name) for name in ("out", "new"))
    assert contents(mended) == contents(fresh)


def test_a_manifest_claims_no_file_outside_its_folder(export, tmp_path):
    (mine := tmp_path / "mine.txt").write_text("mine")
    with (export("yolo") / MANIFEST).open("a") as manifest:
        manifest.write(f"{files.sha256(str(mine))}  ../mine.txt\n")
    export("yolo")
    assert mine.exists()


def test_any_name_gets_a_file_of_its_own_in_the_folder(export, tmp_path):
    names = ["../../up", ".hidden", "a/b", "a_b", "A_b", "twin", "twin", "line\nbreak", "潮" * 200, "marée 1"]
    source = write_dataset(tmp_path / "d", {"sorting": LabelledPaper(None, list(map(drawn, names)))})
    found = stems(export("yolo", source=source), "train")
    assert len(found) == len(names) and {"a_b", "twin", "marée 1"} < set(found) and found[0][0] != "."
    assert stems(export("yolo", source=source)) == found


def test_it_writes_to_an_object_store(export, tmp_path):
    local, store = contents(export("markdown")), fsspec.filesystem("memory")
    export("markdown", "--unverified", output=f"memory://{tmp_path.name}")
    export("markdown", output=f"memory://{tmp_path.name}")
    assert {name.split("/", 2)[2]: store.cat_file(name) for name in store.find(tmp_path.name)} == local


def test_memory_does_not_grow_with_the_dataset(export, tmp_path):
    page, file = drawn("a")
    for number in range(6):
        write_dataset(tmp_path / "d", {f"p{number}": LabelledPaper(None, [(page, file + bytes(1 << 20))] * 4)})
    tracemalloc.start()
    try:
        output = export("coco", source=tmp_path / "d")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(stems(output)) == 24 and peak < 12 << 20


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["coco", "--categories=tables"], "coco has no category 'tables'; choose from title"),
        (["sharegpt", "--categories=text"], "takes no --categories"),
        (["coco", "--validation-share=nan"], "must be at least 0"),
        (["coco", "--validation-share=0", "--split=validation"], "on the validation side; raise --validation-share"),
        (["coco", "--exclude-pages=nowhere.txt"], r"nowhere\.txt, is not a file"),
    ],
)
def test_a_wrong_request_is_named(export, tmp_path, words, message):
    with pytest.raises(SystemExit, match=message):
        export(*words)
    assert not (tmp_path / "out").exists()


def test_a_dataset_that_cannot_give_the_layout_is_named(export, dataset, tmp_path):
    with pytest.raises(SystemExit, match="is not a dataset"):
        export("coco", source=tmp_path)
    with dataset_writer(tables := tmp_path / "tables", has_only_tables=True):
        shutil.copytree(dataset / "pages", tables / "pages")
    with pytest.raises(SystemExit, match="tables alone"):
        export("coco", source=tables)
    coco = export("coco", "--categories=tabular", source=tables) / "annotations/instances_train.json"
    assert len(json.loads(coco.read_text())["annotations"]) == 3
