"""How much of the labels' tree comes back from their boxes and categories: DocParser's rules, and ours.

Order, parents, content and `continues` are removed, and the regions are shuffled and renumbered. A heading keeps its
level, except in the row that says otherwise. The truth is pagefork's own labels, on their verified pages.
"""

import argparse
import json
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from parts.corpus import add_corpus_arguments, labelled_corpus, paper_of

from pagefork.dataset import Dataset
from pagefork.evaluation.pairs import Pair
from pagefork.evaluation.structure import score_structure
from pagefork.hierarchy.grammar import PAPER, Rules
from pagefork.hierarchy.tree import Hierarchy, paper_tree
from pagefork.page import CONTAINERS, PARTS, Box, Page, Region

Builder = Callable[[], Callable[[Page], Page]]  # Makes a new builder for each document.

UNREFINED = Rules(rounds=0)
SYSTEMS: dict[str, tuple[Builder, dict[str, Any]]] = {
    "ours": (lambda: Hierarchy(PAPER).add, {}),
    "ours, unrefined": (lambda: Hierarchy(UNREFINED).add, {}),
    "paper": (lambda: partial(paper_tree, rules=PAPER), {}),
    "paper, unrefined": (lambda: partial(paper_tree, rules=UNREFINED), {}),
    "ours, without levels": (lambda: Hierarchy().add, {"levels": False}),
    "ours, from blocks alone": (lambda: Hierarchy().add, {"containers": False}),
    "ours, from a parser's blocks": (lambda: Hierarchy().add, {"containers": False, "is_parsed": True}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_corpus_arguments(parser)
    parser.add_argument("--full", action="store_true", help="add larger jitters")
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    args = parser.parse_args()
    with labelled_corpus(args) as dataset:
        papers = read_papers(dataset)
    rows = {}
    for jitter in (0, 0.02, 0.05, 0.1) if args.full else (0, 0.02):
        for name, (builder, kept) in SYSTEMS.items():
            rows[f"{name}, jitter {jitter}"] = row = measure(papers, builder, partial(stripped, jitter=jitter, **kept))
            print(f"{name:30} jitter {jitter:<4}  F1 {row['relation_f1']:.3f}  {row['ms_a_page']:.1f} ms", flush=True)
    if args.json:
        print(json.dumps({**rows["ours, jitter 0"], "rows": rows}))


def read_papers(dataset: Path) -> list[list[Page]]:
    pages = sorted(Dataset(str(dataset)).labels(), key=lambda page: (paper_of(page), page.page_index))
    return [list(own) for _, own in groupby(pages, paper_of)]


def stripped(
    page: Page, jitter: float, *, levels: bool = True, containers: bool = True, is_parsed: bool = False
) -> Page:
    """The page as a detector or a parser would give it.

    Each edge gets Gaussian noise of `jitter` times its box's side.
    """
    chance = random.Random(page.name)
    regions = [r for r in page.regions if r.category not in PARTS and (containers or r.category not in CONTAINERS)]

    def bare() -> Iterator[Region]:
        for number, region in enumerate(chance.sample(regions, len(regions))):
            sides = (region.bbox.width, region.bbox.height) * 2
            box = Box(*(edge + chance.gauss(0, jitter) * side for edge, side in zip(region.bbox, sides, strict=True)))
            known = replace(region, parent=None) if is_parsed else Region(0, region.category, box)
            yield replace(known, id=number, bbox=box, level=region.level if levels else None)

    return replace(page, regions=tuple(bare()))


def measure(papers: Sequence[list[Page]], builder: Builder, strip: Callable[[Page], Page]) -> dict[str, float]:
    pairs, seconds = [], 0.0
    for pages in papers:
        build, given = builder(), list(map(strip, pages))
        began = time.perf_counter()
        built = list(map(build, given))
        seconds += time.perf_counter() - began
        for truth, found in zip(pages, built, strict=True):
            whole = replace(truth, regions=tuple(region for region in truth.regions if region.category not in PARTS))
            if not truth.problems:
                pairs.append(Pair(whole, found, False))
    figures = score_structure(pairs).figures()
    scores = {name: figures[name] for name in ("relation_f1", "parent_of_f1", "followed_by_f1")}
    return scores | {"ms_a_page": 1000 * seconds / sum(map(len, papers)), "pages": len(pairs)}


if __name__ == "__main__":
    main()
