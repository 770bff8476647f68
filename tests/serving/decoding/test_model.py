"""One page through a real engine."""

import io

import numpy as np
import pymupdf
import pytest
from PIL import Image
from rapidfuzz.distance import Levenshtein

from pagefork import PageforkError
from pagefork.serving.engines.local import LocalEngine
from pagefork.storage.hub import find_model
from tests.support.layered import parse_image
from tests.support.samples import EXAMPLES, label, noise


def test_the_default_model_reads_a_page(granite, tmp_path):
    paper = label(EXAMPLES / "tides")
    page = parse_image(LocalEngine.load(granite), Image.open(io.BytesIO(paper.pages[0][1])), tmp_path)[-1].page
    read = " ".join(block.content or "" for block in page.blocks)
    layer = " ".join(pymupdf.open(stream=paper.pdf)[0].get_text().split())
    assert not page.problems
    assert Levenshtein.normalized_similarity(read, layer) > 0.97


def test_a_blank_page_gives_nothing_and_a_failing_page_costs_only_itself(random_qwen, monkeypatch, tmp_path):
    chance = np.random.default_rng(0)
    paper = np.linspace(190, 240, 1200) + chance.normal(0, 3, (1600, 1200))  # a scan: uneven, grainy and dusty
    paper[chance.integers(0, 1600, 40), chance.integers(0, 1200, 40)] = 0
    engine = LocalEngine.load(random_qwen)
    monkeypatch.setattr(engine.model.lm_head, "forward", lambda _: 1 / 0)
    failed, blank = (
        parse_image(engine, each, tmp_path)[-1] for each in (noise(50, 50), Image.fromarray(paper.astype(np.uint8)))
    )
    assert failed.failed and "ZeroDivisionError" in failed.page.problems[0]
    assert (blank.page.regions, blank.page.problems) == ((), ())


def test_a_model_whose_markup_is_unknown_is_refused(random_qwen, tmp_path):
    for file in random_qwen.iterdir():
        if file.name != "pagefork.json":
            (tmp_path / file.name).symlink_to(file)
    with pytest.raises(PageforkError, match=r"markup of .* is unknown"):
        LocalEngine.load(tmp_path)
    (tmp_path / "pagefork.json").write_text('{"format_version": 1, "markup": "runes", "image_px": 64}')
    with pytest.raises(PageforkError, match="'runes'"):
        LocalEngine.load(tmp_path)
    with pytest.raises(PageforkError, match="neither a folder nor a name"):
        find_model(str(tmp_path / "missing"))
