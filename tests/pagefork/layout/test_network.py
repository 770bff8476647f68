"""The network is the same in NumPy and in torch, and whatever its weights, no word is lost."""

import re
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import pagefork
from pagefork import Page, PageforkError
from pagefork.layout import graph, network
from pagefork.layout.analysis import Analysis
from pagefork.layout.features import Features, features
from pagefork.reading.render import open_pages
from pagefork.serving.analysis.merge.page import merge
from tests.serving.analysis.test_tables import draw_table
from tests.support.layered import CRANE, CREWS, page_of


@pytest.fixture(scope="module")
def pdf(tmp_path_factory):
    page = draw_table(page_of(f"<h2>Water</h2><p>{CREWS} {CRANE}</p><ul><li>Moor<li>Pay</ul>"), is_ruled=True)
    page.parent.save(path := tmp_path_factory.mktemp("layout") / "page.pdf")
    return path


@pytest.fixture(scope="module")
def page(pdf):
    image, size, words = open_pages(pdf).draw(0)
    return Analysis.of(Page("page", 0, *size), image, words)


def test_the_shipped_model_is_small():
    assert network.SHIPPED.stat().st_size < 3e6


def test_training_and_parsing_run_the_same_network(page):
    found, weights = features(page, graph.Graph.of(page.phrases, [])), network.load()
    tensors = {name: torch.from_numpy(values) for name, values in weights.items()}
    in_torch = network.forward(tensors, Features(*map(torch.from_numpy, found)))
    for ours, theirs in zip(network.forward(weights, found), in_torch, strict=True):
        np.testing.assert_allclose(ours, theirs.numpy(), atol=1e-3)


def test_a_page_in_bands_has_the_neighbours_of_the_whole_page(page, monkeypatch):
    whole = graph.Graph.of(page.phrases, []).neighbours_NK
    monkeypatch.setattr(graph, "_CHUNK", 8)
    assert len(whole) > 16
    assert (graph.Graph.of(page.phrases, []).neighbours_NK == whole).all()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from(["tabular", "text", "item", "code"]))
def test_no_weights_lose_a_word_or_give_it_twice(page, seed, category):
    chance, weights = np.random.default_rng(seed), dict(network.load())
    for name in ("links", "flags"):
        weights[name] = chance.normal(0, 1, weights[name].shape)
        weights[f"{name} bias"] = chance.normal(0, 3, weights[f"{name} bias"].shape)
    weights["categories bias"] = 100.0 * (np.array(network.CATEGORIES) == category)
    written = " ".join(block.written for block in merge(page, weights))
    assert Counter(re.findall(r"\w+", written)) == Counter(re.findall(r"\w+", " ".join(w.text for w in page.words)))


@pytest.mark.parametrize("content", [b"", b"not a model", b"PK\x03\x04", None])
def test_a_file_that_is_no_layout_model_is_refused_by_name(pdf, tmp_path, content):
    if content is not None:
        (tmp_path / "mine.npz").write_bytes(content)
    with pytest.raises(PageforkError, match=r"mine\.npz"):
        pagefork.parse(pdf, layout_model=tmp_path / "mine.npz")


def test_a_later_format_is_refused(monkeypatch):
    monkeypatch.setattr(network, "FORMAT_VERSION", 2)
    data = network.to_bytes({})
    monkeypatch.undo()
    with pytest.raises(PageforkError, match="format version 2"):
        network.load(data)
