"""DocParser's scores: mean average precision of the entities, and F1 of the relations between them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pagefork.evaluation.pairs import Pair
from pagefork.evaluation.scores import Scores, each_page, f1, ratio
from pagefork.hierarchy.outline import UNRELATED
from pagefork.page import BLOCKS, Page, Region

THRESHOLDS = {"map_50": 0.5, "map_65": 0.65}
_RELATIONS = ("parent_of", "followed_by")


class _PageResult(NamedTuple):
    wanted: Counter[str]
    # Each has a category, a confidence, and whether it is a hit at each IoU threshold.
    detections: list[tuple[str, float, list[bool]]]
    # For each kind of relation, at IoU 0.5: how many are right, how many were predicted, and how many are true.
    relations: list[list[int]]


def score_structure(pairs: Sequence[Pair], workers: int | None = None) -> Scores:
    """Categories of containers and parts that the truth never has are ignored, so a richer prediction loses nothing."""
    kinds = {region.category for pair in pairs for region in pair.truth.regions} - {"abandon"} | set(BLOCKS)
    pages = each_page(partial(_score_page, kinds=kinds), pairs, workers)
    by_page = [_Totals([page])(np.ones(1)) for page in pages]
    shown = [
        {key: value for key, value in page.items() if key in (*THRESHOLDS, "relation_f1") and not np.isnan(value)}
        for page in by_page
    ]
    return Scores([pair.truth.name for pair in pairs], shown, _Totals(pages))


def mean_average_precision(pairs: Sequence[tuple[Page, Page]]) -> float:
    """mAP at IoU 0.5 over pairs of truth and prediction. It starts no other process."""
    kinds = {region.category for truth, _ in pairs for region in truth.regions}
    return _Totals([_score_page(truth, predicted, kinds) for truth, predicted in pairs])(np.ones(len(pairs)))["map_50"]


class _Totals:
    def __init__(self, pages: Sequence[_PageResult]) -> None:
        self._relations = np.array([page.relations for page in pages], float)
        categories = sorted({category for page in pages for category in page.wanted})
        self._wanted = {category: np.array([page.wanted[category] for page in pages]) for category in categories}
        rows = defaultdict(list)
        for index, page in enumerate(pages):
            for category, confidence, hits in page.detections:
                rows[category].append((-confidence, index, *hits))
        self._found = {c: np.array(sorted(rows[c]), float).reshape(-1, 2 + len(THRESHOLDS)) for c in categories}

    def __call__(self, weights: np.ndarray) -> dict[str, float]:
        figures, by_category = {}, dict[str, float]()
        for column, name in enumerate(THRESHOLDS, 2):
            precisions = {}
            for category, found in self._found.items():
                if wanted := weights @ self._wanted[category]:
                    own_weights = weights[found[:, 1].astype(int)]
                    precisions[category] = _average_precision(found[:, 0], found[:, column], own_weights, wanted)
            figures[name] = sum(precisions.values()) / (len(precisions) or np.nan)
            by_category |= {f"{c}.{name.removeprefix('m')}": precisions.get(c, np.nan) for c in self._found}
        counts = np.tensordot(weights, self._relations, 1)
        for name, (right, predicted, true) in zip(("relation", *_RELATIONS), (counts.sum(0), *counts), strict=True):
            figures[f"{name}_f1"] = f1(ratio(right, predicted), ratio(right, true))
            if name in _RELATIONS and not predicted + true:
                figures[f"{name}_f1"] = np.nan
        return figures | by_category


def _average_precision(ranks: np.ndarray, hits: np.ndarray, weights: np.ndarray, wanted: float) -> float:
    """PASCAL VOC's all-point average precision. Detections with equal confidence are counted together."""
    ends = np.flatnonzero(np.diff(ranks, append=np.inf))
    right, found = (hits * weights).cumsum()[ends], weights.cumsum()[ends]
    best_later = np.maximum.accumulate((right / found.clip(1e-9))[::-1])[::-1]
    return float(np.diff(right, prepend=0) @ best_later / wanted)


def _score_page(truth: Page, predicted: Page, kinds: set[str]) -> _PageResult:
    true, found = _entities(truth, kinds), _entities(predicted, kinds)
    found.sort(key=lambda region: -_confidence(region))
    matches = [_match(true, found, threshold) for threshold in THRESHOLDS.values()]
    detections = [(r.category, _confidence(r), [r.id in match for match in matches]) for r in found]
    wanted, said = set(_relations(true)), list(_relations(found))
    right = [kind for kind, a, b in said if (kind, matches[0].get(a), matches[0].get(b)) in wanted]
    counts = [[right.count(kind), *(sum(r[0] == kind for r in side) for side in (said, wanted))] for kind in _RELATIONS]
    return _PageResult(Counter(region.category for region in true), detections, counts)


def _confidence(region: Region) -> float:
    return 1.0 if region.score is None else region.score


def _entities(page: Page, kinds: set[str]) -> list[Region]:
    """The regions of these categories.

    Each gets its nearest such ancestor as its parent, and its first block's order.
    """
    regions = {region.id: region for region in page.regions}

    def ancestors(region: Region) -> Iterator[Region]:
        for _ in regions:  # The loop is bounded, since a parser may send a cycle.
            if region.parent is None or region.parent not in regions:
                return
            yield (region := regions[region.parent])

    places: dict[int, int] = {}
    for block in page.blocks:
        for region in (block, *ancestors(block)):
            places.setdefault(region.id, block.order or 0)
    return [
        replace(
            r,
            order=places.get(r.id),
            parent=next((above.id for above in ancestors(r) if above.category in kinds), None),
        )
        for r in page.regions
        if r.category in kinds
    ]


def _match(true: list[Region], found: list[Region], threshold: float) -> dict[int, int]:
    """Greedy matching: in order of confidence, each detection takes the unmatched entity that it overlaps most."""
    free, match = defaultdict(list), {}
    for region in true:
        free[region.category].append(region)
    for region in found:
        best = max(free[region.category], key=lambda other: region.bbox.iou(other.bbox), default=None)
        if best and (region.bbox.iou(best.bbox) >= threshold or region.bbox == best.bbox):
            free[region.category].remove(best)
            match[region.id] = best.id
    return match


def _relations(entities: list[Region]) -> Iterator[tuple[str, int, int]]:
    siblings = defaultdict(list)
    for region in sorted((r for r in entities if r.category not in UNRELATED), key=lambda r: r.order or 0):
        siblings[region.parent].append(region.id)
    for parent, children in siblings.items():
        yield from (("parent_of", parent, child) for child in children if parent is not None)
        yield from (("followed_by", before, after) for before, after in pairwise(children))
