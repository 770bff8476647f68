"""PaDoc's PageIoU: how well predicted boxes cover the truth's, however either side splits a column into blocks."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pagefork.evaluation.pairs import Pair
from pagefork.evaluation.scores import Scores, averaged, each_page, f1, ratio
from pagefork.page import BLOCKS, FURNITURE, Box, Page

_OPTIONAL = {*FURNITURE, "formula_number", "abandon"}
# For each class, the categories that a parser must find, and those that it may.
CLASSES = {
    "text": ({*BLOCKS, "abstract"} - _OPTIONAL - {"graphic", "tabular", "formula"}, _OPTIONAL),
    "image": ({"graphic"}, set()),
    "table": ({"tabular"}, set()),
    "formula": ({"formula"}, {"formula_number"}),
    "full_page": ({*BLOCKS, "abstract"} - _OPTIONAL, _OPTIONAL),
}
_MEASURES = ("iou", "precision", "recall")


class Protocol(NamedTuple):
    countable: bool = True  # If true, overlapping boxes each count their area, so a duplicate lowers the score.
    # If true, an acceptable box counts as truth where it is predicted. If false, its area is ignored.
    acceptable: bool = True


def score_layout(pairs: Sequence[Pair], protocol: Protocol, workers: int | None = None) -> Scores:
    by_page = each_page(partial(score_page, protocol=protocol), pairs, workers)
    means = averaged(by_page, [f"{name}.{measure}" for name in CLASSES for measure in _MEASURES])

    def total(weights: np.ndarray) -> dict[str, float]:
        figures = means(weights)
        figures |= {f"{name}.f1": f1(figures[f"{name}.precision"], figures[f"{name}.recall"]) for name in CLASSES}
        present = [name for name in CLASSES if not np.isnan(figures[f"{name}.iou"])]
        overall = {
            m: sum(figures[f"{name}.{m}"] for name in present) / (len(present) or np.nan) for m in (*_MEASURES, "f1")
        }
        return overall | figures

    return Scores([pair.truth.name for pair in pairs], by_page, total)


def score_page(truth: Page, predicted: Page, protocol: Protocol) -> dict[str, float]:
    """IoU, precision and recall for each class of which the truth or the prediction has a box."""
    scores: dict[str, float] = {}
    for name, (core, acceptable) in CLASSES.items():
        sides = _boxes(truth, core), _boxes(truth, acceptable), _boxes(predicted, core | acceptable)
        if any(sides):
            scores |= {f"{name}.{m}": value for m, value in zip(_MEASURES, page_iou(*sides, protocol), strict=True)}
    return scores


def page_iou(
    core: Sequence[Box], acceptable: Sequence[Box], predicted: Sequence[Box], protocol: Protocol
) -> tuple[float, float, float]:
    """IoU, precision and recall. The areas are exact, since the page is cut into cells at every edge of a box."""
    sides = [np.array(boxes, float).reshape(-1, 4).clip(0, 1) for boxes in (core, acceptable, predicted)]
    xs, ys = (np.unique(np.concatenate(sides)[:, axis::2]) for axis in (0, 1))
    a, b, c = (_coverage(boxes, xs, ys) for boxes in sides)
    if not protocol.countable:
        a, b, c = a.clip(max=1), b.clip(max=1), c.clip(max=1)
    if protocol.acceptable:
        a = c.clip(a, a + b)
    else:
        c = np.where((a == 0) & (b > 0), 0, c - (c - a).clip(0, b))
    shared, either, found, wanted = (
        np.diff(ys) @ count @ np.diff(xs) for count in (np.minimum(a, c), np.maximum(a, c), c, a)
    )
    return ratio(shared, either), ratio(shared, found), ratio(shared, wanted)


def _coverage(boxes: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """How many boxes cover each cell, computed with a 2D prefix sum over their corners."""
    corners = np.zeros((len(ys), len(xs)), np.int32)
    (x0, x1), (y0, y1) = xs.searchsorted(boxes[:, 0::2]).T, ys.searchsorted(boxes[:, 1::2]).T
    for rows, columns, sign in ((y0, x0, 1), (y0, x1, -1), (y1, x0, -1), (y1, x1, 1)):
        np.add.at(corners, (rows, columns), sign)
    return corners.cumsum(0, np.int32).cumsum(1, np.int32)[:-1, :-1]


def _boxes(page: Page, categories: set[str]) -> list[Box]:
    """The boxes of the page's blocks in these categories. An abstract counts only if it is a block itself."""
    blocks = (region for region in page.regions if region.order is not None or region.category == "abandon")
    return [region.bbox for region in blocks if region.category in categories and region.bbox.area]
