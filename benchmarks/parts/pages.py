"""Samples labelled pages for a benchmark, by seed."""

import json
import random
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from pagefork.dataset.writer import LabelledPaper
from pagefork.errors import PageforkError
from pagefork.evaluation.text.score import score_page
from pagefork.model.card import DEFAULT_MODEL
from pagefork.model.codec import Codec
from pagefork.page import Page
from pagefork.storage.hub import find_model
from pagefork.weak_labels.corpus.folders import find_inputs
from pagefork.weak_labels.corpus.inputs import read_paper
from pagefork.weak_labels.paper import label_paper
from parts.held_out import save_page
from parts.shapes import SHAPES, Shape

_SAVED = 384


class Sample(NamedTuple):
    truth: Page
    pdf: Path  # It has only this page.
    image: Path


def draw(papers: Path, count: int, seed: int, folder: Path) -> list[Sample]:
    """One random verified page from each of `count` papers. Its files go into `folder`."""
    chance, sample = random.Random(seed), []
    for paper in islice(_verified(papers, chance), count):
        page, png = chance.choice(paper.pages)
        sample.append(each := Sample(page, folder / f"{page.name}.pdf", folder / f"{page.name}.png"))
        each.image.write_bytes(png)
        assert paper.pdf, "a compiled paper has its PDF"
        save_page(paper.pdf, page.page_index, each.pdf)
    if not sample:
        raise SystemExit(f"{papers} has no paper with a verified page")
    return sample


def mean_scores(sample: Sequence[Sample], pages: Sequence[Page]) -> dict[str, float]:
    """Each score is the mean over the pages that have text, formulas or tables."""
    rows = [score_page(each.truth, page, with_cdm=False) for each, page in zip(sample, pages, strict=True)]
    scores = {
        name: [row[name] for row in rows if name in row] for name in ("text_edit", "formula_edit", "teds", "order_edit")
    }
    return {name: round(fmean(values), 4) for name, values in scores.items() if values}


def shapes(papers: Path, seed: int) -> list[Shape]:
    """The shape of every verified page's tree, in random order. Lengths are in the default model's tokens."""
    chance, markup = random.Random(seed), Codec.load(find_model(DEFAULT_MODEL)).markup
    pages, found = [page for paper in _verified(papers, chance) for page, _ in paper.pages], []
    for page in chance.sample(pages, len(pages)):
        trees = ([tree for _, tree in markup.tree((), [block]).branches] for block in page.blocks)
        lengths = [sum(len(tree.predicted) for tree in own) for own in trees]
        found.append(Shape(round(page.width), round(page.height), lengths))
    return found


def save_shapes(papers: Path, seed: int) -> None:
    lines = (json.dumps(shape[:3], separators=(",", ":")) + "\n" for shape in shapes(papers, seed)[:_SAVED])
    SHAPES.write_text("".join(lines))


def _verified(papers: Path, chance: random.Random) -> Iterator[LabelledPaper]:
    inputs = list(find_inputs([str(papers)]))
    for item in chance.sample(inputs, len(inputs)):
        try:
            paper = label_paper(item.name, read_paper(item), timeout_s=300)
        except PageforkError:
            continue
        if own := [(page, png) for page, png in paper.pages if page.blocks and not page.problems]:
            yield LabelledPaper(paper.pdf, own)
