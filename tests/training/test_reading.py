"""Validation that reads pages: its pages, its scores, and the best model."""

import json
import shutil
from dataclasses import replace

import pytest

from pagefork import PageforkError
from pagefork.dataset.writer import LabelledPaper
from pagefork.evaluation.summary import summary
from pagefork.page import Box, Page, Region
from pagefork.pipelines.train import make_reader, sources_of, train_in_turn
from pagefork.training.config import read_config
from pagefork.training.data.corpus import pages_to_read
from pagefork.training.reading import Reading
from pagefork.training.run_folder import RunFolder
from tests.support.samples import write_dataset
from tests.support.workers import train


def page_of(*blocks):
    regions = (
        Region(place, category, Box(0, place / 4, 1, (place + 1) / 4), place, content)
        for place, (category, content) in enumerate(blocks)
    )
    return Page("a", 0, 1, 1, tuple(regions))


def test_the_score_is_the_mean_of_those_that_the_pages_have():
    truth = page_of(("text", "Neap tides"), ("formula", "a+b=c"))
    figures = summary([(truth, page_of(("text", "Neap tides"), ("formula", "a-b=c")))])
    assert (figures["formula_edit"], figures["layout_f1"], figures["score"]) == pytest.approx((0.2, 1, 0.9))
    assert "teds" not in figures
    failed = summary([(truth, replace(page_of(), problems=("the engine failed",)))])
    assert (failed["score"], failed["pages_with_problems"]) == (0, 1)
    assert summary([(page_of(("graphic", None)), page_of())])["score"] == 0


def test_even_three_pages_have_a_table_a_formula_and_neither(tmp_path):
    categories = ["text"] * 9 + ["formula", "tabular", "tabular"]
    pages = [(replace(page_of((own, "a")), name=f"tides_{index}"), b"") for index, own in enumerate(categories)]
    papers = {"tides": LabelledPaper(None, pages), "sorting": LabelledPaper(None, [(page_of(), b"")])}
    settings = {"dataset": str(write_dataset(tmp_path / "d", papers)), "output": str(tmp_path / "run")}
    sources = sources_of(read_config("tiny", settings | {"validation_share": 0.34}))
    assert [page.blocks[0].category for page, _ in pages_to_read(sources, 3)] == ["tabular", "formula", "text"]
    assert len({page.name for page, _ in pages_to_read(sources, 99)}) == len(categories)


@pytest.mark.long
def test_the_best_reader_is_kept_when_the_run_resumes(strip_dataset, reader_model, tmp_path):
    places = {"model": str(reader_model), "dataset": str(strip_dataset), "output": str(tmp_path)}
    settings = places | {"image_px": 128, "sequence_tokens": 100, "validation_share": 0.34, "read_every": 1}
    # The model already reads these pages without a fault, and so low a rate leaves it so.
    settings |= {"lora_rank": 2, "learning_rate": 1e-4, "warmup_steps": 9}
    (first,) = train(read_config("tiny", settings | {"steps": 1, "workers": 2}))
    assert (first["read_score"], first["read_text_edit"], first["read_best_step"]) == (1, 0, 1)
    # Of three classes it fails one, with a graphic that these labels lack.
    assert first["read_layout_f1"] == pytest.approx(2 / 3, abs=0.05)
    boxes = next(tmp_path.glob("wandb/*/files/media/metadata/boxes2D/read_pages*"))
    assert json.loads(boxes.read_text())["box_data"][0]["box_caption"] == "text"

    config, run = read_config("tiny", settings | {"steps": 3, "wandb": "disabled"}), RunFolder(str(tmp_path))
    sources, reader = sources_of(config), make_reader(config)
    assert Reading(config, run, sources, reader, resumed_at=1).best == run.standing()
    assert Reading(config, run, sources, reader, resumed_at=0).best is None
    assert Reading(config, run, sources, reader._replace(pages=2), resumed_at=1).best is None

    # With a lower score on record, the second step is better, and the third only equals it.
    record, earlier = tmp_path / "best/.pagefork-export.json", (tmp_path / "best/model.safetensors").read_bytes()
    record.write_text(json.dumps(json.loads(record.read_text()) | {"score": 0.5}))
    assert [line["read_best_step"] for line in train(config)] == [1, 2, 2] and run.standing()[:2] == (2, 1)
    best, last = ((tmp_path / name / "model.safetensors").read_bytes() for name in ("best", "model"))
    assert len({earlier, best, last}) == 3 and not list(tmp_path.glob(".pagefork-*.partial"))

    shutil.rmtree(tmp_path / "best")
    shutil.copytree(tmp_path / "model", tmp_path / "best")
    with pytest.raises(PageforkError, match=r"best/\S+ exists"):
        train_in_turn([read_config("tiny", settings | {"steps": 4})])
