"""What every kind of score has in common: a value for each page, a total, and an interval for a difference."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np
from tqdm import tqdm

from pagefork.evaluation.pairs import Pair
from pagefork.page import Page

T = TypeVar("T")

RESAMPLES = 1000
MIN_PAGES = 10  # With fewer, the bootstrap's interval is far too narrow. With one it has no width.


class Scores(NamedTuple):
    names: list[str]  # The names of the pages, or of the documents.
    by_page: Sequence[Mapping[str, float]]  # A score that does not apply to a page is absent.
    # Gives the totals from a weight for each page, so that the bootstrap can resample. A score that no page has is NaN.
    total: Callable[[np.ndarray], dict[str, float]]

    def figures(self) -> dict[str, float]:
        return self.total(np.ones(len(self.names)))


class Difference(NamedTuple):
    baseline: float
    difference: float
    low: float
    high: float


def each_page(score: Callable[[Page, Page], T], pairs: Sequence[Pair], workers: int | None = None) -> list[T]:
    workers = min(workers or len(os.sched_getaffinity(0)), len(pairs))
    if workers == 1:  # A training worker, which has threads and may hold a GPU, must not fork.
        return [score(pair.truth, pair.predicted) for pair in tqdm(pairs, unit=" pages", delay=2, leave=False)]
    with ProcessPoolExecutor(workers) as pool:
        chunk = min(len(pairs) // (8 * workers) + 1, 16)
        scored = pool.map(score, [pair.truth for pair in pairs], [pair.predicted for pair in pairs], chunksize=chunk)
        return list(tqdm(scored, total=len(pairs), unit=" pages", delay=2, leave=False))


def averaged(by_page: Sequence[Mapping[str, float]], keys: Sequence[str]) -> Callable[[np.ndarray], dict[str, float]]:
    """A function from page weights to each score's weighted mean, over the pages that have that score."""
    values = np.array([[page.get(key, np.nan) for key in keys] for page in by_page])
    present, values = (~np.isnan(values)).astype(float), np.nan_to_num(values)

    def total(weights: np.ndarray) -> dict[str, float]:
        with np.errstate(invalid="ignore"):
            return dict(zip(keys, (weights @ values / (weights @ present)).tolist(), strict=True))

    return total


def ratio(part: float, whole: float) -> float:
    """The ratio, or 1 if there was nothing to find."""
    return float(part / whole) if whole else 1.0


def f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def compare(ours: Scores, baseline: Scores) -> dict[str, Difference]:
    """Each score's difference, with a 95% interval from the paired bootstrap.

    Each resample takes the same pages from both sides, so the pages' difficulty cancels out.
    """
    count = len(ours.names)
    chance, mine, theirs = np.random.default_rng(0), ours.figures(), baseline.figures()
    samples = []
    for _ in range(RESAMPLES):
        weights = np.bincount(chance.integers(count, size=count), minlength=count).astype(float)
        a, b = ours.total(weights), baseline.total(weights)
        samples.append([a[key] - b.get(key, np.nan) for key in mine])
    return {
        key: Difference(theirs[key], mine[key] - theirs[key], *np.nanpercentile(column, [2.5, 97.5]).tolist())
        for key, column in zip(mine, np.array(samples).T, strict=True)
        if not np.isnan(column).all()
    }


def on_too_few_pages(*sides: Scores) -> set[str]:
    """The scores that fewer than `MIN_PAGES` pages have on every side."""
    count, having = len(sides[0].names), dict.fromkeys(sides[0].figures(), 0)
    # A total takes time for every page, so beyond this many, pages are counted in groups.
    groups = np.arange(count) % RESAMPLES
    for group in range(min(count, RESAMPLES)):
        totals = [side.total((groups == group).astype(float)) for side in sides]
        for key in having:
            having[key] += not any(np.isnan(total.get(key, np.nan)) for total in totals)
    return {key for key, pages in having.items() if pages < MIN_PAGES}
