"""A user's corrected pages teach the layout model, and `parse --layout-model` then follows them."""

import json
from dataclasses import replace

import pymupdf
import pytest

from pagefork import Document
from pagefork.dataset import Dataset
from pagefork.dataset.split import lot_of
from pagefork.dataset.writer import LabelledPaper
from pagefork.pipelines.cli import main
from pagefork.training.layout.fit import Fit
from tests.support.annotating import save, submitted, values_of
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


def corrected_notices(folder, numbers):
    """Parses them, and corrects each heading in Label Studio's tasks. Returns the file that it would export."""
    (folder / "pdfs").mkdir(parents=True)
    for letter, number in zip("abcdefghij", numbers, strict=True):
        write_notice(folder / f"pdfs/notice-{letter}.pdf", number)
    main(["parse", f"{folder}/pdfs", "-o", f"{folder}/parsed", "--effort=fast"])
    main(["export", f"{folder}/parsed", "--to=label-studio", "--doubtful=10", "-o", f"{folder}/tasks"])
    tasks = list(map(submitted, json.loads((folder / "tasks/tasks.json").read_text())))
    for task in tasks:
        values_of(task, 1)["category"]["rectanglelabels"] = ["heading"]
    return save(folder / "corrected.json", tasks)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corrected")
    main(["import", f"{folder}/pdfs", f"--labels={corrected_notices(folder, range(10))}", "-o", f"{folder}/dataset"])
    return str(folder / "dataset")


def test_corrections_are_learned_and_an_interrupted_run_resumes(dataset, tmp_path, monkeypatch, capsys):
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

    truth, after = corrected_notices(new := tmp_path / "new", range(20, 30)), tmp_path / "after"
    assert categories(new / "parsed/notice-d.json") == ["text", "text", "text"]
    main(["parse", f"{new}/pdfs", "-o", str(after), "--effort=fast", f"--layout-model={tmp_path}/run"])
    assert categories(after / "notice-d.json") == ["text", "heading", "text"]
    capsys.readouterr()
    main(["eval", "structure", f"--truth={truth}", f"--predicted={after}", f"--baseline={new}/parsed", "--json"])
    assert json.loads(capsys.readouterr().out)["baseline"]["map_50"]["verdict"] == "better"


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
