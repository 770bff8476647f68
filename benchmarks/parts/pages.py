"""Samples labelled pages for a benchmark, by seed."""

import json
import random
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pagefork.errors import PageforkError
from pagefork.model.card import DEFAULT_MODEL
from pagefork.model.codec import Codec
from pagefork.page import Page
from pagefork.storage.hub import find_model
from pagefork.weak_labels.corpus.folders import find_inputs
from pagefork.weak_labels.corpus.inputs import read_paper
from pagefork.weak_labels.paper import label_paper
from parts.shapes import SHAPES, Shape

Labelled = tuple[Page, bytes]
_SAVED = 384


def draw(papers: Path, count: int, seed: int) -> list[Labelled]:
    """One random verified page from each of `count` papers."""
    chance = random.Random(seed)
    if pages := [chance.choice(own) for own in islice(_verified(papers, chance), count)]:
        return pages
    raise SystemExit(f"{papers} has no paper with a verified page")


def shapes(papers: Path, seed: int) -> list[Shape]:
    """The shape of every verified page's tree, in random order. Lengths are in the default model's tokens."""
    chance, markup = random.Random(seed), Codec.load(find_model(DEFAULT_MODEL)).markup
    pages, found = [page for own in _verified(papers, chance) for page, _ in own], []
    for page in chance.sample(pages, len(pages)):
        trees = ([tree for _, tree in markup.tree((), [block]).branches] for block in page.blocks)
        lengths = [sum(len(tree.predicted) for tree in own) for own in trees]
        found.append(Shape(round(page.width), round(page.height), lengths))
    return found


def save_shapes(papers: Path, seed: int) -> None:
    lines = (json.dumps(shape, separators=(",", ":")) + "\n" for shape in shapes(papers, seed)[:_SAVED])
    SHAPES.write_text("".join(lines))


def _verified(papers: Path, chance: random.Random) -> Iterator[list[Labelled]]:
    inputs = list(find_inputs([str(papers)]))
    for item in chance.sample(inputs, len(inputs)):
        try:
            paper = label_paper(item.name, read_paper(item), timeout_s=300)
        except PageforkError:
            continue
        if own := [(page, png) for page, png in paper.pages if page.blocks and not page.problems]:
            yield own
