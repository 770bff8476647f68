"""`pagefork eval`: its readers, the structure and table scores, pairing, and the report."""

import json
import sys
from dataclasses import replace

import pytest
from PIL import Image

from pagefork.api.document import Document
from pagefork.dataset import Dataset
from pagefork.page import Box, Page, Region
from pagefork.pipelines.cli import main
from tests.support.samples import ICDAR, OMNIDOCBENCH, run

PERFECT = {
    "layout": {"f1": 1, "iou": 1},
    "text": {
        "text_edit": 0,
        "formula_edit": 0,
        "formula_cdm": 1,
        "teds": 1,
        "teds_s": 1,
        "order_edit": 0,
        "overall": 100,
    },
    "structure": {"map_50": 1, "map_65": 1, "relation_f1": 1},
    "tables": {"f1": 1},
}
ENTITIES = [
    ("document", None, None), ("meta", None, None), ("page_nr", 1, [90, 190, 20, 5]), ("heading", 0, [10, 10, 80, 10]),
    ("content_block", 0, [10, 30, 180, 40]), ("figure", 0, None), ("figure_graphic", 5, [10, 80, 100, 50]),
    ("figure_caption", 5, [10, 140, 100, 10]), ("equation", 0, [50, 160, 50, 10]),
]  # fmt: skip
ICDAR_XML = (
    """<document><table id="1"><region page="2" row-increment="0" col-increment="0">{}</region></table></document>"""
)
ICDAR_CELL = (
    '<cell start-row="{}" start-col="{}" {}><bounding-box x1="1" y1="1" x2="9" y2="9"/><content>{}</content></cell>'
)


@pytest.fixture
def evaluate(capsys):
    def evaluate(kind, truth, predicted, *options):
        main(["eval", kind, "--truth", str(truth), "--predicted", str(predicted), "--json", *map(str, options)])
        return json.loads(capsys.readouterr().out)

    return evaluate


def results(folder, *pages):
    folder.mkdir(exist_ok=True)
    (folder / "result.json").write_text(Document(pages).to_json())
    return folder


@pytest.fixture
def docparser(tmp_path):
    entities = [{"id": i, "category": category, "parent": parent} for i, (category, parent, _) in enumerate(ENTITIES)]
    entities += [
        {"id": 100 + i, "category": "box", "parent": i, "page": 0, "bbox": box}
        for i, (_, _, box) in enumerate(ENTITIES)
        if box
    ]
    (folder := tmp_path / "truth/paper").mkdir(parents=True)
    (folder / "paper-clean.json").write_text(json.dumps(entities))
    Image.new("L", (200, 200)).save(folder / "paper-0.png")
    return folder.parent


@pytest.fixture
def icdar(tmp_path):
    """A title over two columns, and then two rows of which one has a blank cell."""
    cells = [(0, 0, 'end-col="1"', "Trees"), (1, 0, "", "Alder"), (2, 0, "", "Birch"), (2, 1, "", "1 2")]
    (folder := tmp_path / "truth").mkdir()
    (folder / "eu-001a-str.xml").write_text(ICDAR_XML.format("".join(ICDAR_CELL.format(*cell) for cell in cells)))
    return folder


def chosen(result, kind):
    return {key: pytest.approx(result[key]) for key in PERFECT[kind]}


@pytest.mark.parametrize("kind", PERFECT)
def test_a_dataset_is_perfect_against_its_own_pages(evaluate, examples_dataset, tmp_path, kind):
    predicted = results(tmp_path, *Dataset(str(examples_dataset)).labels())
    assert chosen(evaluate(kind, examples_dataset, predicted), kind) == PERFECT[kind]


def test_a_split_scores_only_its_side_of_a_dataset(evaluate, small_dataset, tmp_path):
    predicted = results(tmp_path, *(page for page in Dataset(str(small_dataset)).labels() if "tides" in page.name))
    options = ("--workers=1", "--validation-share=0.34")
    held_out = evaluate("layout", small_dataset, predicted, "--split=validation", *options)
    assert (held_out["pages"], held_out["missing"], held_out["f1"]) == (5, 0, 1)
    assert evaluate("layout", small_dataset, small_dataset, "--split=train", *options)["pages"] == 10
    for truth, wrong, message in (
        (small_dataset, ["--split=validation"], "no verified page on the validation side"),
        (small_dataset, ["--split=train", "--validation-share=2"], "less than 1"),
        (small_dataset, ["--validation-share=0.34"], "goes with --split"),
        (predicted, ["--split=train"], "needs a dataset"),
    ):
        with pytest.raises(SystemExit, match=message):
            evaluate("layout", truth, predicted, *wrong)


@pytest.mark.parametrize(
    ("reader", "kind"), [("docparser", "layout"), ("docparser", "structure"), ("icdar", "tables"), ("icdar", "layout")]
)
def test_other_truths_are_perfect_against_themselves(evaluate, request, reader, kind):
    truth = request.getfixturevalue(reader)
    assert chosen(evaluate(kind, truth, truth), kind) == PERFECT[kind]


@pytest.mark.skipif(not ICDAR.is_dir(), reason="the published truths are not beside this checkout")
@pytest.mark.parametrize("kind", PERFECT)
def test_published_truths_are_perfect_against_themselves(evaluate, kind):
    truth = OMNIDOCBENCH / "OmniDocBench_demo.json"
    assert chosen(evaluate(kind, truth, truth), kind) == PERFECT[kind]
    if kind == "tables":
        result = evaluate(kind, ICDAR, ICDAR)
        assert (result["f1"], result["pages"]) == (1, 67)


def as_docparser_has_it():
    """With a section around it all, which that truth never has."""
    blocks = [
        ("heading", 9, 3),
        ("text", 9, 4),
        ("graphic", 8, 6),
        ("figure_caption", 8, 7),
        ("formula", 9, 8),
        ("page_number", None, 2),
    ]
    boxes = {
        i: Box(x / 200, y / 200, (x + w) / 200, (y + h) / 200)
        for i, (_, _, box) in enumerate(ENTITIES)
        if box
        for x, y, w, h in [box]
    }
    regions = [
        Region(i, category, boxes[entity], i, parent=parent) for i, (category, parent, entity) in enumerate(blocks)
    ]
    return [*regions, Region(8, "figure", boxes[6] | boxes[7], parent=9), Region(9, "section", Box(0, 0, 1, 1))]


# There are seven categories, two parent_of relations and four followed_by.
STRUCTURE_DAMAGE = {
    "nothing": ({}, {}),
    "a box at IoU 0.6": ({1: {"bbox": Box(0.05, 0.15, 0.59, 0.35)}}, {"map_65": 6 / 7}),
    "a wrong category": (
        {0: {"category": "title"}},
        {"map_50": 6 / 7, "map_65": 6 / 7, "relation_f1": 5 / 6, "followed_by_f1": 3 / 4},
    ),
    "a wrong order": ({2: {"order": 3}, 3: {"order": 2}}, {"relation_f1": 5 / 6, "followed_by_f1": 3 / 4}),
    "a lost parent": (
        {3: {"parent": None}},
        {"relation_f1": 1 / 2 + 1 / 22, "parent_of_f1": 2 / 3, "followed_by_f1": 1 / 2},
    ),
}


@pytest.mark.parametrize("damage", STRUCTURE_DAMAGE)
def test_structure_damage(evaluate, docparser, tmp_path, damage):
    changes, changed = STRUCTURE_DAMAGE[damage]
    regions = tuple(replace(region, **changes.get(region.id, {})) for region in as_docparser_has_it())
    result = evaluate("structure", docparser, results(tmp_path / "ours", Page("paper_0", 0, 100, 100, regions)))
    expected = PERFECT["structure"] | {"parent_of_f1": 1, "followed_by_f1": 1} | changed
    assert {key: result[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("confidence", "precision"), [(0.4, 1), (0.5, 0.5), (0.6, 0.5)])
def test_a_false_detection_costs_unless_it_is_less_sure(evaluate, docparser, tmp_path, confidence, precision):
    false = Region(20, "text", Box(0.8, 0.8, 0.9, 0.9), 20, score=confidence)
    regions = (*(replace(region, score=0.5) for region in as_docparser_has_it()), false)
    result = evaluate("structure", docparser, results(tmp_path / "ours", Page("paper_0", 0, 1, 1, regions)))
    assert result["text"]["ap_50"] == precision


def test_table_links_by_hand_and_the_better_of_two_truths(evaluate, icdar, tmp_path):
    (ours := tmp_path / "ours").mkdir()
    (ours / "EU-001a.md").write_text("| TREES | |\n|---|---|\n| Alder | |\n| Birch | 12 |\n")
    # With no span, the link from the title down to 12 is lost. The other three stand.
    result = evaluate("tables", icdar, ours)
    assert (result["precision"], result["recall"], result["f1"]) == pytest.approx((1, 3 / 4, 6 / 7))
    (icdar / "eu-001b-str.xml").write_text((icdar / "eu-001a-str.xml").read_text().replace('end-col="1"', ""))
    result = evaluate("tables", icdar, ours)
    assert (result["f1"], result["pages"], result["missing"]) == (1, 1, 0)


def test_a_tables_pages_pair_as_images_or_as_one_document(evaluate, examples_dataset, tmp_path):
    pages = list(Dataset(str(examples_dataset)).labels())
    for folder in ("pages", "documents"):
        (tmp_path / folder).mkdir()
        for page in pages:
            with (tmp_path / folder / f"{page.name if folder == 'pages' else page.name[:-2]}.md").open("a") as file:
                file.write(Document((page,)).to_markdown() + "\n")
        assert evaluate("tables", examples_dataset, tmp_path / folder)["f1"] == 1


def omnidocbench(file, count):
    def item(number, text, y):
        return {
            "category_type": "text_block",
            "poly": [0, y, 50, y, 50, y + 50, 0, y + 50],
            "order": number,
            "anno_id": number,
            "text": text,
        }

    joined = {"relation": [{"relation_type": "truncated", "source_anno_id": 2, "target_anno_id": 1}]}
    info = ({"image_path": f"Page {n}.v2.jpg", "width": 100, "height": 200} for n in range(count))
    file.write_text(
        json.dumps(
            [
                {"page_info": i, "layout_dets": [item(1, "Rivers ca", 0), item(2, "rry silt.", 50)], "extra": joined}
                for i in info
            ]
        )
    )
    return file


def markdown(folder, texts):
    folder.mkdir()
    for number, text in enumerate(texts):
        (folder / f"page {number}.v2.md").write_bytes(text if isinstance(text, bytes) else text.encode("utf-8-sig"))
    return folder


def test_a_missing_or_unreadable_page_is_empty_and_counted(evaluate, tmp_path):
    ours = markdown(tmp_path / "ours", ["Rivers carry silt.\r\n", b"\xff\xfe"])
    (ours / "page 0.v2.json").write_text('{"another parser": "its own output"}')
    result = evaluate("text", omnidocbench(tmp_path / "truth.json", 3), ours)
    assert (result["pages"], result["missing"], result["text_edit"], result["teds"]) == (
        3,
        2,
        pytest.approx(2 / 3),
        None,
    )


def test_detections_are_in_the_truths_pixels(evaluate, tmp_path):
    found = {"image_name": "Page 0.v2", "bbox": [0, 0, 50, 50], "category_id": 1, "score": 0.9}
    (tmp_path / "found.json").write_text(json.dumps({"results": [found], "categories": {"1": "plain text"}}))
    result = evaluate("layout", omnidocbench(tmp_path / "truth.json", 1), tmp_path / "found.json")
    assert result["text"] == pytest.approx({"iou": 0.5, "precision": 1, "recall": 0.5, "f1": 2 / 3})


@pytest.mark.parametrize("box", [(100, 1200, 900, 1900), (100, 100, 900, 500)], ids=["overflows", "fits"])
def test_a_truth_that_states_its_width_as_its_height(evaluate, tmp_path, box):
    x0, y0, x1, y1 = box
    block = {"category_type": "text_block", "poly": [x0, y0, x1, y0, x1, y1, x0, y1], "order": 1, "text": "a"}
    page = {"page_info": {"image_path": "p.jpg", "width": 2000, "height": 1000}, "layout_dets": [block]}
    (tmp_path / "truth.json").write_text(json.dumps([page]))
    region = Region(0, "text", Box(x0 / 1000, y0 / 2000, x1 / 1000, y1 / 2000), 0, "a")
    found = results(tmp_path / "found", Page("p", 0, 1000, 2000, (region,)))
    assert evaluate("layout", tmp_path / "truth.json", found)["f1"] == pytest.approx(1)


def test_a_baseline_tells_a_gain_from_noise(evaluate, tmp_path):
    truth, right, wrong = omnidocbench(tmp_path / "truth.json", 20), "Rivers carry silt.", "Rivers carry salt."
    ours = markdown(tmp_path / "ours", [right] * 19 + [wrong])
    gain = evaluate("text", truth, ours, "--baseline", markdown(tmp_path / "worse", [wrong] * 20))["baseline"][
        "text_edit"
    ]
    noise = evaluate("text", truth, ours, "--baseline", markdown(tmp_path / "same", [wrong] * 2 + [right] * 18))[
        "baseline"
    ]["text_edit"]
    assert gain["difference"] == pytest.approx(-19 / 20 / 15) and gain["low"] <= gain["difference"] <= gain["high"] < 0
    assert noise["low"] < noise["difference"] < 0 < noise["high"]


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("text", "other.md", "share no page. Pages pair by name"),
        ("layout", "page 0.v2.md", "no boxes"),
        ("text", "a.txt", "has no pages"),
    ],
)
def test_what_cannot_be_scored_says_why(evaluate, tmp_path, kind, name, message):
    (tmp_path / name).write_text("Text.")
    with pytest.raises(SystemExit, match=message):
        evaluate(kind, omnidocbench(tmp_path / "truth.json", 1), tmp_path / name)


def test_the_table_names_the_worst_pages_and_no_torch_is_loaded(tmp_path):
    ours = markdown(tmp_path / "ours", ["Rivers carry silt.", "Rivers."])
    code = "import sys; from pagefork.pipelines.cli import main; main(); assert 'torch' not in sys.modules"
    text = run(
        sys.executable, "-c", code, "eval", "text", "--truth", omnidocbench(tmp_path / "t.json", 3), "--predicted", ours
    ).stdout
    assert "on 3 pages; 1 missing or failed" in text
    assert "Worst in text_edit:\n    1.000  Page 2.v2\n    0.600  Page 1.v2\n" in text
