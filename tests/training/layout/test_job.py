"""A user's corrected pages teach the layout model, and `parse --layout-model` then follows them."""

import json
from dataclasses import replace

import pymupdf
import pytest

import pagefork
from pagefork import Document
from pagefork.dataset import Dataset
from pagefork.dataset.split import lot_of
from pagefork.dataset.writer import LabelledPaper
from pagefork.pipelines.cli import main
from pagefork.training.layout.fit import Fit
from tests.support.layered import CRANE, CREWS
from tests.support.samples import write_dataset


def write_notice(path, number):
    """This firm's notices have a heading that looks like any other line."""
    page = (pdf := pymupdf.open()).new_page()
    for index, text in enumerate([CREWS, f"Now see berth {number} for this.", f"{CRANE} {CREWS}"]):
        page.insert_textbox((60, 80 + 3 * number + 50 * index, 500 + number, 400), text)
    pdf.save(path)


def categories(result):
    return [block.category for block in Document.from_json(result.read_text()).pages[0].blocks]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corrected")
    for name in ("pdfs", "labels"):
        (folder / name).mkdir()
    for number in range(10):
        write_notice(pdf := folder / f"pdfs/notice-{'abcdefghij'[number]}.pdf", number)
        (page,) = pagefork.parse(pdf, effort="fast").pages
        corrected = [replace(each, category="heading") if each.order == 1 else each for each in page.blocks]
        (folder / f"labels/{pdf.stem}.json").write_text(Document((replace(page, regions=tuple(corrected)),)).to_json())
    main(["import", str(folder / "pdfs"), "--labels", str(folder / "labels"), "-o", str(folder / "dataset")])
    return str(folder / "dataset")


def test_corrections_are_learned_and_an_interrupted_run_resumes(dataset, tmp_path, monkeypatch):
    command, epoch, ran = ["train", "layout", "--dataset", dataset, "--output", str(tmp_path / "run")], Fit.epoch, []

    def stopping_once(self, examples, number, *rest):
        ran.append(number)
        if ran == [0, 1, 2]:
            raise KeyboardInterrupt
        return epoch(self, examples, number, *rest)

    monkeypatch.setattr(Fit, "epoch", stopping_once)
    with pytest.raises(SystemExit):
        main(command)
    main(command)
    main(command)
    assert ran == [0, 1, 2, *range(2, 20)]
    record = json.loads((tmp_path / "run/layout.json").read_text())
    assert (record["before"]["heading"], record["after"]["heading"]) == (0, 1)

    write_notice(new := tmp_path / "new.pdf", 23)
    main(parse := ["parse", str(new), "-o", str(tmp_path / "parsed"), "--effort", "fast"])
    assert categories(tmp_path / "parsed/new.json") == ["text", "text", "text"]
    main([*parse, "--layout-model", str(tmp_path / "run")])
    assert categories(tmp_path / "parsed/new.json") == ["text", "heading", "text"]


def test_sound_pages_train_and_a_paper_that_validates_trains_in_no_dataset(dataset, tmp_path):
    pages = sorted(Dataset(dataset).pages(), key=lambda pair: lot_of(pair[0].name.rpartition("_")[0]))[:2]
    pdfs, papers = dict(Dataset(dataset).pdfs(lambda _: True)), {}
    for page, image in pages:
        paper = page.name.rpartition("_")[0]
        papers[paper] = LabelledPaper(pdfs[paper], [(replace(page, problems=("a",), has_sound_layout=True), image)])
    datasets = ["--dataset", dataset, "--dataset", str(write_dataset(tmp_path / "sound", papers))]
    main(["train", "layout", *datasets, "--output", str(tmp_path / "run"), "--epochs=1", "--validation-share=1e-9"])
    counts = json.loads((tmp_path / "run/layout.json").read_text())["pages"]
    counts["training"] += counts.pop("with no text layer", 0)  # A page may be varied into pictures of its text.
    assert counts == {"training": 10, "validation": 1, "unverified": 1}


def test_a_file_of_the_users_is_not_replaced(dataset, tmp_path):
    (tmp_path / "layout.npz").write_text("mine")
    with pytest.raises(SystemExit, match="is not as pagefork wrote it"):
        main(["train", "layout", "--dataset", dataset, "--output", str(tmp_path)])
    assert (tmp_path / "layout.npz").read_text() == "mine"


@pytest.mark.parametrize(("flag", "message"), [("--steps", "no such setting"), ("--epochs", "greater than 0")])
def test_a_wrong_setting_is_named(dataset, tmp_path, flag, message):
    with pytest.raises(SystemExit, match=f"{flag}: .*{message}"):
        main(["train", "layout", "--dataset", dataset, "--output", str(tmp_path), flag, "0"])
