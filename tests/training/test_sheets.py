"""A run shows its shares of the pages as sheets, caches their features apart, and says so in its export."""

import sys

import pytest

from pagefork import Dataset, PageforkError
from pagefork.model.card import Card
from pagefork.training.config import read_config
from tests.support.samples import ROOT, label, run
from tests.support.workers import assert_same, train


def config_of(dataset, output, **settings):
    places = {"dataset": str(dataset), "output": str(output), "wandb": "disabled"}
    return read_config("tiny", places | {"steps": 2, "image_px": 512, "packing": False, "global_batch": 4} | settings)


def test_sheets_take_fewer_tokens_and_never_a_whole_pages_cached_features(examples_dataset, tmp_path):
    cache, shares = {"feature_cache": str(tmp_path / "features")}, {"cropped": 0.5, "squeezed": 0.4}
    whole = train(config_of(examples_dataset, tmp_path / "whole", **cache))
    sheets = train(config_of(examples_dataset, tmp_path / "sheets", **shares))
    assert sum(line["tokens"] for line in sheets) < sum(line["tokens"] for line in whole)
    assert_same(train(config_of(examples_dataset, tmp_path / "cached", **shares, **cache)), sheets)
    assert Card.load(tmp_path / "whole/model").sheets == ()
    assert Card.load(tmp_path / "sheets/model").sheets == ("cropped", "squeezed")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"cropped": 0.6, "squeezed": 0.4}, "may add up to"), ({"cropped": 0.5, "objective": "sequential"}, "a branch")],
)
def test_some_pages_stay_whole_and_crops_need_branches(settings, cause):
    with pytest.raises(PageforkError, match=cause):
        config_of("d", "o", **settings)


def test_recombined_papers_are_labelled_with_new_formulas(examples_dataset, tmp_path):
    run(sys.executable, ROOT / "scripts/recombine.py", examples_dataset, "-o", tmp_path / "sources", "--papers", "3")
    dense, known = label(tmp_path / "sources/recombined-2.tex"), list(Dataset(examples_dataset).labels())
    printed = " ".join(block.content or "" for page in known for block in page.blocks)
    formulas = [block.content for block in dense.pages[0][0].blocks if block.category == "formula"]
    assert len(set(formulas)) >= max(10, 0.9 * len(formulas)) and not dense.pages[0][0].problems
    assert sum(formula in printed for formula in formulas) < len(formulas) / 4
