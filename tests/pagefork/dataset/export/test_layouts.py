"""Each layout, as a reader that is not ours sees it. `test_trainers.py` has the trainers themselves."""

import json
from dataclasses import replace

import datasets
import numpy as np
import pytest
import yaml
from globox import AnnotationSet
from markdown_it import MarkdownIt
from PIL import Image
from pycocotools.coco import COCO

from pagefork import Dataset, Document
from pagefork.dataset.writer import LabelledPaper
from pagefork.page import Box, Region
from tests.pagefork.dataset.export.conftest import SIZE, TAGS, drawn
from tests.support.samples import BLOCKS, STORED, TABLE, write_dataset

IN_PIXELS = np.array([block.bbox.scaled(*SIZE) for block in BLOCKS])


def rows(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


@pytest.mark.parametrize("layout", ["sharegpt", "markdown", "crops"])
def test_one_print_has_one_target_however_an_older_dataset_spells_it(export, tmp_path, layout):
    box = Box(0.1, 0.1, 0.9, 0.2)
    blocks = (Region(0, "formula", box, 0, "y ^2_i"), Region(1, "text", box, 1, "Of $0.5$ and $z^3$."))
    source = write_dataset(tmp_path / "old", {"old": LabelledPaper(None, [drawn("old_0", blocks)])})
    words = ("--categories", "formula,text") if layout == "crops" else ()
    written = "".join(file.read_text() for file in export(layout, *words, source=source).rglob("*.jsonl"))
    assert "y_{i}^{2}" in written and "Of 0.5 and $z^{3}$." in written


def test_sharegpt_is_as_its_info_describes(export, tmp_path):
    info = json.loads((export("sharegpt") / "dataset_info.json").read_text())
    for name, count in (("pagefork_train", 3), ("pagefork_validation", 1)):
        file, columns, tags = (info[name][key] for key in ("file_name", "columns", "tags"))
        found = datasets.Dataset.from_json(str(tmp_path / "out" / file), cache_dir=str(tmp_path / "cache"))
        assert len(found) == count
        for row in found:
            messages, (image,) = row[columns["messages"]], row[columns["images"]]
            assert [message[tags["role_tag"]] for message in messages] == [tags["user_tag"], tags["assistant_tag"]]
            assert [message[tags["content_tag"]].count("<image>") for message in messages] == [1, 0]
            assert Image.open(tmp_path / "out" / image).size == SIZE


def test_a_placeholder_in_a_pages_text_stays_text(export):
    (row,) = (row for row in rows(export("sharegpt") / "train.jsonl") if "sorting_0" in row["images"][0])
    answer = row["messages"][1]["content"]
    assert not [tag for tag in ("<image>", "<video>", "<audio>", "<|image_pad|>") if tag in answer]
    assert "```\n<p>\n```" in answer
    ours, plain = map(MarkdownIt().render, (answer, Document((drawn("a", TAGS)[0],)).to_markdown()))
    assert ours == plain.replace("\n</code></pre>\n<pre>", "</code></pre>\n<pre>")


def test_markdown_has_a_seek_map_of_its_index(export):
    output = export("markdown")
    offsets, index = json.loads((output / "train.seek.map").read_text()), (output / "train.jsonl").open()
    assert len(offsets) == 3
    with index:
        index.seek(offsets[2])
        row = json.loads(index.readline())
    image = output / "arxiv" / row["image"]
    assert (image.name, Image.open(image).format) == ("sorting_1.jpg", "JPEG")
    assert row["markdown"] == image.with_suffix(".md").read_text() == Document((drawn("a")[0],)).to_markdown()


def test_pycocotools_reads_coco(export):
    output = export("coco")
    train, validation = (COCO(output / f"annotations/instances_{split}.json") for split in ("train", "validation"))
    assert (len(train.imgs), len(train.anns), len(validation.imgs)) == (3, 16, 1)
    image = train.loadImgs(train.getImgIds()[0])[0]
    assert Image.open(output / "images/train" / image["file_name"]).size == (image["width"], image["height"]) == SIZE
    found = train.loadAnns(train.getAnnIds(image["id"]))
    assert [train.cats[own["category_id"]]["name"] for own in found] == [block.category for block in BLOCKS]
    assert np.array([[x, y, x + w, y + h] for x, y, w, h in (own["bbox"] for own in found)]) == pytest.approx(IN_PIXELS)
    assert train.annToMask(found[4]).sum() == pytest.approx(found[4]["area"])


def test_globox_reads_yolo(export):
    output = export("yolo")
    data = yaml.safe_load((output / "data.yaml").read_text())
    images = output / data["val"]
    (found,) = AnnotationSet.from_yolo_v5(output / "labels/validation", image_folder=images, image_extension=".png")
    assert [data["names"][int(box.label)] for box in found.boxes] == [block.category for block in BLOCKS]
    assert np.array([box.ltrb for box in found.boxes]) == pytest.approx(IN_PIXELS, abs=0.001)


def test_datasets_reads_crops(export, tmp_path):
    output = export("crops")
    for category, block in (("formula", BLOCKS[3]), ("tabular", BLOCKS[4])):
        found = datasets.load_dataset(str(output / category), cache_dir=str(tmp_path / "cache"))
        assert found.keys() == {"train", "validation"}
        (row,) = found["validation"]
        ink, box = np.asarray(row["image"]) < 128, block.bbox.scaled(*SIZE)
        assert (row["text"], row["page"]) == (block.content, "tides_0")
        assert ink.sum() == round(box.area) and ink.size < 1.6 * box.area and not ink[0].any()
    assert row["text"] == TABLE


def test_categories_choose_and_number_the_classes(export):
    output = export("yolo", "--categories", "tabular,section")
    assert yaml.safe_load((output / "data.yaml").read_text())["names"] == {0: "tabular", 1: "section"}
    assert [line[0] for line in (output / "labels/train/pendulum_0.txt").read_text().splitlines()] == ["0", "1"]


def test_a_box_is_cut_to_its_page(export, tmp_path):
    regions = [replace(BLOCKS[0], bbox=Box(-0.5, 0.5, 0.5, 1.5)), replace(BLOCKS[1], bbox=Box(1.1, 0, 1.2, 1))]
    source = write_dataset(tmp_path / "d", {"sorting": LabelledPaper(None, [drawn("a", regions)])})
    output = export("yolo", source=source)
    assert (output / "labels/train/a.txt").read_text() == "5 0.250000 0.750000 0.500000 0.500000\n"
    assert "No page is held out" in (output / "data.yaml").read_text()


def test_labels_without_words_go_to_detectors_alone(export, tmp_path):
    page = drawn("a", [replace(block, content=None) for block in BLOCKS])
    source = write_dataset(tmp_path / "d", {"sorting": LabelledPaper(None, [page])})
    for layout, reason in (("sharegpt", "no content"), ("markdown", "no content"), ("crops", "no formula or tabular")):
        with pytest.raises(SystemExit, match=f"no page can be exported as {layout}\nNot used: 1 .*{reason}"):
            export(layout, source=source)
    assert not (tmp_path / "out").exists()
    assert len(COCO(export("coco", source=source) / "annotations/instances_train.json").anns) == len(BLOCKS)


def test_a_dataset_of_the_first_version_is_exported(export):
    output = export("markdown", "--validation-share=0", "--unverified", source=STORED / "dataset-1")
    ((page, image),) = Dataset(STORED / "dataset-1").pages()
    assert (output / "arxiv/train/a_0.png").read_bytes() == image
    assert (output / "arxiv/train/a_0.md").read_text() == Document((page,)).to_markdown()


def test_a_damaged_image_costs_only_its_page(export, tmp_path, capsys):
    source = write_dataset(tmp_path / "d", {"sorting": LabelledPaper(None, [(drawn("a")[0], b"?"), drawn("b")])})
    assert [file.name for file in export("coco", source=source).glob("images/*/*")] == ["b.png"]
    assert "1 pages whose image cannot be read (a)" in capsys.readouterr().err
