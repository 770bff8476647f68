"""The detector: a few steps of training, its export, and parsing with it."""

import asyncio
import copy

import pytest
import torch
from PIL import Image, ImageDraw
from safetensors.torch import load_file
from torchvision.models.detection import maskrcnn_resnet50_fpn

from pagefork import Document, PageforkError
from pagefork.api.options import Options
from pagefork.dataset import Dataset
from pagefork.formats.table import from_html
from pagefork.model.card import Detectors, DetectorSpec
from pagefork.model.detector import weights
from pagefork.model.detector.network import Detector
from pagefork.page import BLOCKS, PARTS, Box, Region
from pagefork.pipelines.cli import main
from pagefork.reading.ink import Ink
from pagefork.reading.render import open_pages
from pagefork.serving.decoding.model import Model
from pagefork.serving.engines.detections import tidied
from pagefork.serving.engines.detector import DetectorEngine
from pagefork.serving.page_parser import Models, PageParser, PageSource
from pagefork.training.config import read_config
from pagefork.training.detector import arm, task
from tests.support.layered import InlineReaders
from tests.support.workers import assert_same, train

SMALL = {"image_px": 128, "sampled": 16, "frozen_until": 1, "partly_frozen_until": 2, "warmup_steps": 0}
SMALL |= {"steps": 3, "wandb": "disabled", "validation_share": 0.34, "validate_every": 1}


@pytest.fixture(scope="module")
def configure(examples_dataset, tmp_path_factory):
    def make(name="detector-cpu", **overrides):
        places = {"dataset": str(examples_dataset), "output": str(tmp_path_factory.mktemp("detector"))}
        return read_config(name, places | SMALL | overrides)

    return make


@pytest.fixture(scope="module")
def trained(configure):
    train(tables := configure("detector-tables-cpu", steps=1))
    config = configure(table_model=f"{tables.output}/model", steps=20, validate_every=20, decay_to=1)
    return config, train(config)


@pytest.fixture(scope="module")
def paper(examples_dataset, tmp_path_factory):
    """A PDF, and the labels of its page that has a table."""
    dataset = Dataset(str(examples_dataset))
    page = next(page for page in dataset.labels() if any(block.category == "tabular" for block in page.blocks))
    ((_, pdf),) = dataset.pdfs(lambda paper_id: page.name.startswith(paper_id))
    (path := tmp_path_factory.mktemp("paper") / "paper.pdf").write_bytes(pdf)
    return path, page


def test_it_trains_exports_and_parses_a_pdf_and_an_image(trained, paper, tmp_path, capsys, monkeypatch):
    config, lines = trained
    assert [line["phase"] for line in lines[:3]] == [1, 2, 3] and lines[-1]["loss"] < 0.8 * lines[0]["loss"]
    assert lines[-1]["loss_mask"] < lines[0]["loss_mask"] and "validation_map_50" in lines[-1]
    open_pages(paper[0]).draw(0).image.save(tmp_path / "scan.png")
    monkeypatch.setattr("pagefork.serving.engines.detector._SURE", 0)  # so few steps make it sure of nothing
    command = [
        "parse",
        str(paper[0]),
        str(tmp_path / "scan.png"),
        "-o",
        str(tmp_path),
        "--model",
        f"{config.output}/model",
    ]
    main(command)
    pdf, scan = (Document.load(tmp_path / f"{name}.json").pages[0] for name in ("paper", "scan"))
    assert any(block.content for block in pdf.blocks) and all(0 < block.score < 1 for block in scan.blocks)
    assert scan.blocks and {region.content for region in scan.regions} == {None}
    assert "the page has no text layer" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="leave out --engine"):
        main([*command, "--engine", "vllm"])


def test_two_workers_that_break_off_in_a_frozen_phase_resume_on_one(trained, configure):
    train(broken := configure(workers=2, checkpoint_every=1, decay_to=1, validate_every=20), dies_in_step=2)
    assert_same(train(broken.model_copy(update={"workers": 1})), trained[1][:3], tolerance=2e-3)


@pytest.mark.parametrize(("steps", "moved"), [(1, set()), (2, {"layer3", "layer4"})])
def test_each_phase_frees_more_of_the_backbone(configure, steps, moved):
    train(config := configure(steps=steps, validation_share=0))
    before = weights.initial_detector(config.model, task.spec_of(config)).state_dict()
    after = load_file(f"{config.output}/model/pages.safetensors")
    assert {n.split(".")[3] for n in before if ".body." in n and not torch.equal(before[n], after[n])} == moved


def test_it_stops_when_validation_no_longer_improves_and_exports_the_best(configure):
    """The steps are too small to change the score, so the first one's weights stay the best."""
    settings = {"learning_rate": 1e-6, "decay_to": 1, "frozen_until": 0, "partly_frozen_until": 0, "global_batch": 1}
    config = configure(steps=9, patience=2, **settings)
    assert len(train(config)) == len(train(config)) == 3
    train(first := configure(steps=1, **settings))
    best, expected = (load_file(f"{each.output}/model/pages.safetensors") for each in (config, first))
    initial = weights.initial_detector(config.model, task.spec_of(config)).state_dict()
    assert all(torch.equal(best[name], expected[name]) for name in expected)
    assert not all(torch.equal(best[name], initial[name]) for name in expected), "a step must move the weights"


def test_cocos_weights_fit_all_but_what_depends_on_anchors_and_categories():
    theirs = weights.from_torchvision(maskrcnn_resnet50_fpn(weights=None, weights_backbone=None).state_dict())
    ours = Detector(DetectorSpec("pages", "resnet50", BLOCKS, 1024, 1)).state_dict()
    new = {name.rsplit(".", 2)[-2] for name in ours if name not in theirs or theirs[name].shape != ours[name].shape}
    assert new == {"backbone", "cls_logits", "cls_score", "bbox_pred", "mask_fcn_logits"}


@pytest.mark.parametrize(("side", "stride", "has_bias"), [(7, 2, False), (3, 1, True), (1, 2, False)])
def test_arms_convolutions_match_torchs(side, stride, has_bias, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    plain, pixels, results = (
        torch.nn.Conv2d(8, 8, side, stride, side // 2, bias=has_bias),
        torch.randn(1, 8, 20, 12),
        [],
    )
    arm.tune(tuned := copy.deepcopy(plain))
    for layer in (plain, tuned):
        output = layer(pixels.requires_grad_())
        results.append([output, *torch.autograd.grad(output.square().sum(), [pixels, *layer.parameters()])])
    assert type(tuned) is not type(plain)
    assert all((ours - theirs).norm() < 0.02 * theirs.norm() for theirs, ours in zip(*results, strict=True))


def test_a_model_of_another_kind_is_refused(configure, random_qwen):
    with pytest.raises(PageforkError, match="no weights of a resnet18"):
        task.check_model(configure(model=str(random_qwen)))
    with pytest.raises(PageforkError, match="no detector of tables"):
        task.check_model(configure(table_model=str(random_qwen)))


class Oracle:
    """Finds what a detector is taught to, a little off."""

    def __init__(self, page, subject, categories):
        ((_, taught),) = task.views(page, DetectorSpec(subject, "resnet18", categories, 640, 1))
        self._found = [Region(r.id, r.category, Box(*(edge + 0.003 for edge in r.bbox)), score=0.9) for r in taught]

    def detect(self, *_):
        return self._found


def test_the_text_layer_fills_in_blocks_and_cells(paper):
    path, truth = paper
    engine = DetectorEngine(path, Detectors())
    engine._pages, engine._tables = Oracle(truth, "pages", BLOCKS), Oracle(truth, "tables", PARTS)
    parser = PageParser(InlineReaders(1), Model(engine), Models(is_detector=True))
    page = asyncio.run(parser(PageSource(path, "page", truth.page_index), Options(), lambda _: None)).done.page
    assert set(page.problems) <= {
        f"block {n} is a formula that the model did not read" for n in range(len(page.blocks))
    }
    assert sum(region.category == "table_cell" for region in page.regions) > 4
    for found, block in zip(page.blocks, truth.blocks, strict=True):
        assert (found.category, list(found.bbox)) == (block.category, pytest.approx(list(block.bbox), abs=0.006))
        if block.category == "tabular":
            ours, theirs = (from_html(region.content) for region in (found, block))
            assert list(map(len, ours)) == list(map(len, theirs)) and ours[-1][0] == theirs[-1][0]
        elif block.category in ("text", "heading") and "$" not in block.content:
            assert found.content == block.content


def test_a_box_is_drawn_to_its_ink_and_one_on_bare_paper_is_dropped():
    image = Image.new("RGB", (800, 1600), "white")
    for left in (100, 150, 600):
        ImageDraw.Draw(image).rectangle((left, 200, left + 39, 207), "black")
    blocks = [Region(0, "text", Box(0.14, 0.127, 0.3, 0.14)), Region(1, "text", Box(0.1, 0.5, 0.9, 0.6))]
    assert [block.bbox for block in tidied(blocks, Ink(image))] == [pytest.approx((0.125, 0.125, 0.2375, 0.13))]
