"""The loop, by its commands: parse, export, correct, import and score."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pymupdf
import pytest

from pagefork import Dataset, Document
from pagefork.dataset.results import UNCORRECTED
from pagefork.pipelines.cli import main
from pagefork.viewer.file import ViewerFile
from tests.support.annotating import delete, draw, results_of, save, submitted, through_cvat, values_of
from tests.support.prose import page, words
from tests.support.samples import STORED

REPORT, NOTE = "Annual réport", "note"
NAMES = [f"{REPORT}_0", f"{REPORT}_1", f"{NOTE}_0"]
TYPED = 'Typed <b> & "quoted" árvíz, with $x^2$'


def write_pdf(path, seed, pages):
    pdf = pymupdf.open()
    for index in range(pages):
        sheet = pdf.new_page(width=420, height=595)
        sheet.insert_text((50, 90), f"{index + 1} Tides of {seed}", fontname="hebo", fontsize=14)
        for place in range(3):
            text = " ".join(words(f"{seed}{index}{place}", 36)).capitalize() + "."
            sheet.insert_textbox((50, 110 + 90 * place, 370, 190 + 90 * place), text, fontsize=10)
        for row, cells in enumerate([("Port", "High", "Low"), ("Dover", "6.1", "0.8"), ("Hull", "7.2", "1.3")]):
            for column, cell in enumerate(cells):
                left, top = 50 + 100 * column, 400 + 20 * row
                sheet.draw_rect((left, top, left + 100, top + 20), width=0.5)
                sheet.insert_text((left + 5, top + 14), cell, fontsize=10)
    pdf.save(path)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loop")
    (files := folder / "my files").mkdir()
    write_pdf(files / f"{REPORT}.pdf", "Kent", 2)
    write_pdf(files / f"{NOTE}.pdf", "Fife", 1)
    (folder / "list.txt").write_text("\n".join(map(str, files.iterdir())))
    main(["parse", str(files), "-o", f"{folder}/parsed", "--effort=fast"])
    main(["parse", f"--manifest={folder}/list.txt", "-o", f"{folder}/shards", "--effort=fast"])
    main(["export", f"{folder}/parsed", "--to=label-studio", "-o", f"{folder}/tasks"])
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "work"))


def load(path):
    return json.loads(Path(path).read_bytes())


def tasks_in(folder="tasks"):
    return {task["data"]["page"]: task for task in load(f"{folder}/tasks.json")}


def parsed():
    return {own.name: own for file in Path("parsed").glob("*.json") for own in Document.load(file).pages}


def imported(labels, *flags, files="my files", output="d"):
    if not isinstance(labels, str):
        labels = str(save(Path("project 1.json"), labels))
    main(["import", files, "--labels", labels, "-o", output, *flags])
    return stored(output)


def stored(folder="d"):
    pages = list(Dataset(folder).labels())
    assert len({own.name for own in pages}) == len(pages)
    return {own.name: own for own in pages}


def column(name, folder="d"):
    return {row["name"]: row[name] for row in Dataset(folder).rows(["name", name])}


def printed(regions):
    return [
        (r.category, *(round(edge, 9) for edge in r.bbox), r.content, r.level, r.continues, r.marks, r.rows, r.columns)
        for r in regions
    ]


def scored(capsys, truth, predicted="parsed"):
    capsys.readouterr()
    main(["eval", "text", f"--truth={truth}", f"--predicted={predicted}", "--no-cdm", "--json", "--workers=1"])
    return json.loads(capsys.readouterr().out)


def test_the_whole_loop_loses_no_box_word_or_order(capsys):
    before, tasks = parsed(), {name: submitted(task) for name, task in tasks_in().items()}
    heading, first, second, third, table = before[NAMES[0]].blocks
    assert table.category == "tabular" and sorted(tasks) == NAMES
    values_of(edited := tasks[NAMES[0]], first.id)["text"]["text"] = [TYPED]
    values_of(edited, first.id)["order"]["number"] = 3.5
    values_of(edited, table.id)["text"]["text"] = [retyped := table.content.replace("Dover", "Deal")]
    delete(edited, third.id)
    draw(edited, third.bbox, "item", "Drawn again.")

    after = imported(list(tasks.values()))
    expected = [heading, second, replace(first, content=TYPED), replace(table, content=retyped)]
    blocks = after[NAMES[0]].blocks
    assert printed(blocks[:2] + blocks[3:]) == printed(expected)
    # The new box has no number, so it follows the block above it.
    assert (blocks[2].category, blocks[2].content) == ("item", "Drawn again.")
    assert blocks[2].bbox == pytest.approx(third.bbox)
    for name in NAMES[1:]:
        assert set(printed(after[name].regions)) == set(printed(before[name].regions))
        assert printed(after[name].blocks) == printed(before[name].blocks)
    assert all(column("verified").values()) and list(column("paper_id").values()) == [REPORT, REPORT, NOTE]

    for truth in ("d", "project 1.json"):
        scores = scored(capsys, truth)["by_page"]
        assert [scores[name]["text_edit"] > 0 for name in NAMES] == [True, False, False]
        assert [scores[name]["teds"] < 1 for name in NAMES] == [True, False, False]


def test_the_configuration_has_a_control_for_each_field_of_a_task():
    config = ElementTree.parse("tasks/config.xml").getroot()
    controls = {own.get("name"): (own.tag.lower(), own.get("toName")) for own in config.iter() if own.get("toName")}
    for task in tasks_in().values():
        assert {own.get("value")[1:] for own in config.iter() if own.get("value", "")[:1] == "$"} <= task["data"].keys()
        for result in task["predictions"][0]["result"]:
            assert controls[result["from_name"]] == (result["type"], result["to_name"])
            assert {*result["value"].get("rectanglelabels", ())} <= {own.get("value") for own in config.iter("Label")}


def test_coco_keeps_the_text_and_each_pages_document():
    before = imported("parsed", "--checked")
    main(["export", "d", "--to=coco", "-o", "coco", "--validation-share=0"])
    after = imported("coco/annotations", files="coco/images", output="again")
    assert {name: printed(own.blocks) for name, own in after.items()} == {
        n: printed(p.blocks) for n, p in before.items()
    }
    assert column("paper_id", "again") == column("paper_id") and all(column("verified", "again").values())


def test_cvat_returns_the_text_and_only_a_changed_page_is_corrected():
    main(["export", "parsed", "--to=coco", "--unverified", "--validation-share=0", "-o", "coco"])
    coco = through_cvat(load("coco/annotations/instances_train.json"), load("coco/cvat-labels.json"))
    coco["annotations"][1]["attributes"]["text"] = TYPED
    before, after = parsed(), imported(coco, files="coco/images")
    blocks = before[NAMES[0]].blocks
    assert printed(after[NAMES[0]].blocks) == printed([blocks[0], replace(blocks[1], content=TYPED), *blocks[2:]])
    assert printed(after[NAMES[1]].blocks) == printed(before[NAMES[1]].blocks)
    assert [after[name].problems for name in NAMES] == [(), (UNCORRECTED,), (UNCORRECTED,)]
    assert list(column("paper_id").values()) == [REPORT, REPORT, NOTE]


def test_labels_that_began_in_either_tool_keep_their_text():
    block = parsed()[NAMES[2]].blocks[1]
    x0, y0, x1, y1 = block.bbox.scaled(840, 1190)
    coco = {
        "categories": [{"id": 1, "name": "Paragraph"}],
        "images": [{"id": 1, "file_name": "note_0.png", "width": 840, "height": 1190}],
        "annotations": [
            {"image_id": 1, "category_id": 1, "bbox": [x0, y0, x1 - x0, y1 - y0], "attributes": {"Text": TYPED}}
        ],
    }
    task = submitted(tasks_in()[NAMES[2]]) | {"data": {"ocr": "/data/upload/1/5efe1ff3-note_0.png"}}
    results_of(task)[:] = [own for own in results_of(task) if own["id"] == f"block-{block.id}"]
    values_of(task, block.id)["text"]["text"] = [TYPED]
    for output, labels in (("cvat", coco), ("studio", [task])):
        (own,) = imported(labels, files="my files/note.pdf", output=output)[NAMES[2]].blocks
        assert (own.category, own.content) == ("text", TYPED) and own.bbox == pytest.approx(block.bbox)


def test_export_import_and_view_take_shards(monkeypatch):
    main(["export", "shards", "--to=label-studio", "-o", "from-shards"])
    assert tasks_in("from-shards") == tasks_in()
    assert imported("shards", output="one") == imported("parsed", output="other")
    shown = {}
    monkeypatch.setattr(ViewerFile, "save", lambda _, data: shown.update(data))
    main(["view", "shards", "-o", "shards.html"])
    assert sorted(sheet["name"] for sheet in shown["sheets"] if sheet["image"]) == NAMES
    assert all(any("score" in own for own in sheet["sides"][0]["regions"]) for sheet in shown["sheets"])


def test_a_corrected_page_replaces_the_earlier_one_and_a_prediction_never_replaces_it(capsys):
    before = imported("parsed")
    task, block = submitted(tasks_in()[NAMES[1]]), before[NAMES[1]].blocks[1]
    for text in ("A wrod.", "A word."):
        values_of(task, block.id)["text"]["text"] = [text]
        after = imported([task])
        assert after[NAMES[1]].blocks[1].content == text and text in column("markdown")[NAMES[1]]
        assert after | {NAMES[1]: None} == before | {NAMES[1]: None}
        assert "Pages that replace earlier ones: 1" in capsys.readouterr().out
    assert "| Pages that are verified | 1 |" in Path("d/README.md").read_text()
    assert imported("parsed") == after and "1 predictions of pages that the dataset has" in capsys.readouterr().err
    main(["export", "parsed", "--to=label-studio", "--skip-corrected=d", "-o", "next"])
    assert sorted(tasks_in("next")) == [NAMES[0], NAMES[2]]


def test_predictions_that_nobody_corrected_are_marked_and_are_never_the_truth(capsys):
    assert {own.problems for own in imported("parsed").values()} == {(UNCORRECTED,)}
    assert not any(column("verified").values()) and all(column("can_train").values())
    for truth in ("parsed", "shards", "tasks/tasks.json", "d"):
        with pytest.raises(SystemExit, match="predictions"):
            scored(capsys, truth)
        with pytest.raises(SystemExit):
            main(["view", "parsed", f"--truth={truth}", "-o", "compared.html"])
    imported("parsed", "--checked")
    assert scored(capsys, "d")["pages"] == 3


def test_editing_one_page_of_a_result_corrects_only_that_page(capsys):
    file = Path(f"parsed/{REPORT}.json")
    assert '"width": 420.0,' in file.read_text()
    result = json.loads(file.read_text().replace(".0,", ","))  # JavaScript saves whole numbers in this way.
    next(own for own in result["pages"][1]["regions"] if own["category"] == "text")["content"] = TYPED
    save(file, result)
    imported("parsed")
    assert [column("verified")[name] for name in NAMES] == [False, True, False]
    scores = scored(capsys, "parsed", "shards")
    assert (list(scores["by_page"]), scores["unverified"]) == ([NAMES[1]], 2)


def test_a_result_that_a_program_saved_is_a_prediction_too(capsys):
    Path("saved").mkdir()
    Path("saved/note.json").write_text(Document.load("parsed/note.json").to_json())
    assert imported("saved", files="my files/note.pdf")[NAMES[2]].problems == (UNCORRECTED,)
    with pytest.raises(SystemExit, match="predictions"):
        scored(capsys, "saved")


def test_a_task_that_was_skipped_or_never_opened_is_not_corrected():
    skipped, copied, untouched = (tasks_in()[name] for name in NAMES)
    tasks = [submitted(skipped, was_cancelled=True), submitted(copied, lead_time=None), untouched]
    assert [own.problems for own in imported(tasks).values()] == [(UNCORRECTED,)] * 3


def test_a_bad_task_or_image_costs_only_itself(capsys):
    tasks = [submitted(tasks_in()[name]) for name in NAMES]
    results_of(tasks[0])[0]["value"]["rectanglelabels"] = ["stamp"]
    main(["export", "parsed", "--to=coco", "--unverified", "--validation-share=0", "-o", "coco"])
    coco = load("coco/annotations/instances_train.json")
    coco["annotations"][0]["attributes"]["order"] = "first"
    for output, labels, cause in (("a", tasks, "'stamp' is unknown"), ("b", coco, "'first', which is not a number")):
        with pytest.raises(SystemExit, match="1"):
            imported(labels, output=output)
        assert sorted(stored(output)) == NAMES[1:] and cause in capsys.readouterr().err


def test_doubtful_takes_pages_with_problems_and_then_the_least_confident():
    scores = {NAMES[0]: (0.9, 0.4), NAMES[1]: (0.6, 0.5), NAMES[2]: (0.99, 0.99)}
    pages = [
        replace(own, regions=tuple(replace(r, score=scores[own.name][r.order == 2]) for r in own.regions))
        for own in parsed().values()
    ]
    pages = [replace(own, problems=("ink is in no block",) * (own.name == NAMES[2])) for own in pages]
    Path("mine.json").write_text(Document(tuple(sorted(pages, key=lambda own: own.name))).to_json())
    for count, expected in ((1, [NAMES[2]]), (2, [NAMES[0], NAMES[2]])):
        main(["export", "mine.json", "--files", "my files", "--to=label-studio", f"--doubtful={count}", "-o", "few"])
        assert sorted(tasks_in("few")) == expected


def test_a_file_that_has_changed_or_a_damaged_result_costs_only_itself(capsys):
    write_pdf("my files/note.pdf", "Cork", 1)
    Path("parsed/cut.json").write_text('{"format_version": 1, "pag')
    main(["export", "parsed", "--to=label-studio", "-o", "tasks"])
    errors = capsys.readouterr().err
    assert sorted(tasks_in()) == NAMES[:2] and "file was not found" in errors and "cut.json" in errors


def test_a_result_of_the_first_release_is_exported_whole():
    (before,) = Document.load(STORED / "result-1.json").pages
    write_pdf("árvíz.pdf", "Buda", 1)
    main(["export", str(STORED / "result-1.json"), "--files=árvíz.pdf", "--to=label-studio", "-o", "old"])
    after = imported([submitted(tasks_in("old")[before.name])], files="árvíz.pdf")[before.name]
    assert printed(after.blocks) == printed(before.blocks)


@pytest.mark.parametrize(("count", "verdict"), [(1, None), (9, None), (10, "better")])
def test_eval_gives_no_verdict_on_too_few_pages(capsys, count, verdict):
    for name, kept in (("truth", 40), ("worse", 20)):
        pages = tuple(page(f"p_{n}", words(n, 40)[:kept]) for n in range(count))
        Path(f"{name}.json").write_text(Document(pages).to_json())
    command = ["eval", "text", "--truth=truth.json", "--predicted=truth.json", "--baseline=worse.json", "--workers=1"]
    main([*command, "--json"])
    assert json.loads(capsys.readouterr().out)["baseline"]["text_edit"]["verdict"] == verdict
    main(command)
    line = next(own for own in capsys.readouterr().out.splitlines() if own.startswith("text_edit"))
    assert line.endswith(verdict or "no verdict") and (" to " in line) == bool(verdict)
