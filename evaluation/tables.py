"""ICDAR 2013's score: how many links between neighbouring cells a parser gets right, averaged over documents."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from pagefork.evaluation.pairs import Pair
from pagefork.evaluation.scores import Scores, averaged, each_page, f1, ratio
from pagefork.evaluation.text.normalise import without_math
from pagefork.formats.table import Rows, from_html, to_places
from pagefork.page import Page


def first_truth(name: str) -> str:
    """A document that can be read in two ways has the truths `NAMEa` and `NAMEb`, and the PDF `NAMEa`."""
    return re.sub(r"(?<=^(?:eu|us)-\d{3})b$", "a", name)


def score_tables(documents: Sequence[Pair], workers: int | None = None) -> Scores:
    """Where a document has two truths, the one that gives the prediction the better score counts."""
    guesses = {pair.truth.name: pair.predicted for pair in documents}
    names = [first_truth(name) if first_truth(name) in guesses else name for name in guesses]
    pairs = [pair._replace(predicted=guesses[name]) for pair, name in zip(documents, names, strict=True)]
    best: dict[str, dict[str, float]] = {}
    for name, scores in zip(names, each_page(score_document, pairs, workers), strict=True):
        best[name] = max(best.get(name, scores), scores, key=lambda scores: scores.get("f1", 0))
    means = averaged(list(best.values()), ("precision", "recall"))

    def total(weights: np.ndarray) -> dict[str, float]:
        figures = means(weights)
        return figures | {"f1": f1(**figures)}

    return Scores(list(best), list(best.values()), total)


def score_document(truth: Page, predicted: Page) -> dict[str, float]:
    """Empty if neither side has a table. A prediction that misses every table has a precision of 0."""
    true, found = (
        Counter(link for r in page.regions if r.category == "tabular" for link in _links(from_html(r.content or "")))
        for page in (truth, predicted)
    )
    right = (true & found).total()
    precision, recall = right / (found.total() or 1), ratio(right, true.total())
    return {"precision": precision, "recall": recall, "f1": f1(precision, recall)} if true or found else {}


def _links(rows: Rows) -> Iterator[tuple[str, str, str]]:
    """The adjacency relations: from each cell with text to the nearest such cell on its right, and to that below it.

    Dollar signs are ignored, since a parser may or may not escape them.
    """
    places = to_places(rows)
    texts = {
        place: re.sub(r"\s|\\?\$", "", unicodedata.normalize("NFKC", without_math(cell.text)).casefold())
        for place, cell in places.items()
    }
    lines = defaultdict(list)
    for (row, column), cell in places.items():
        if texts[row, column]:
            for r in range(row, row + cell.rowspan):
                lines["right", r].append((column, (row, column)))
            for c in range(column, column + cell.colspan):
                lines["below", c].append((row, (row, column)))
    neighbours = {(way, a, b) for (way, _), line in lines.items() for (_, a), (_, b) in pairwise(sorted(line))}
    return ((way, texts[a], texts[b]) for way, a, b in neighbours)
