"""Matches predicted texts to true ones, as OmniDocBench's quick match does.

Either side may have split a text that the other keeps whole.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from rapidfuzz import fuzz, process
from rapidfuzz.distance import Levenshtein
from scipy.optimize import linear_sum_assignment

SAME = 0.25  # Two texts whose normalised edit distance is below this are matched at once.
_APART = 0.7
_PART_OF_TRUTH, _PART_OF_PREDICTION = 0.6, 0.4

Match = tuple[list[int], range]  # The indexes of some true texts, and of the predicted texts that match them.


def distances(truth: Sequence[str], predicted: Sequence[str]) -> np.ndarray:
    return process.cdist(truth, predicted, scorer=Levenshtein.normalized_distance, dtype=np.float64)


def assign(truth: Sequence[str], predicted: Sequence[str]) -> Iterator[tuple[int, int, float]]:
    """The one-to-one assignment with the least total distance."""
    costs = distances(truth, predicted)
    return ((int(t), int(p), costs[t, p]) for t, p in zip(*linear_sum_assignment(costs), strict=True))


def match(truth: Sequence[str], predicted: Sequence[str]) -> list[Match]:
    """Every true text is in exactly one match. A prediction that matches nothing is in none."""
    runs = _runs(truth, predicted)
    joined = [" ".join(predicted[run.start : run.stop]) for run in runs]
    answers = {runs[run]: [true] for true, run, cost in assign(truth, joined) if cost <= _APART}
    unanswered = sorted(set(range(len(truth))).difference(*answers.values()))

    left = dict.fromkeys(unanswered)
    for index, text in enumerate(predicted):
        if inside := [true for true in unanswered if _holds(text, truth[true], _PART_OF_PREDICTION)]:
            answers.setdefault(range(index, index + 1), []).extend(true for true in inside if true in left)
            left = {true: None for true in left if true not in inside}

    trues, spare = list(left), sorted(set(range(len(predicted))).difference(*answers))
    for true, index, _ in assign([truth[true] for true in trues], [predicted[index] for index in spare]):
        answers[range(spare[index], spare[index] + 1)] = [trues[true]]
        del left[trues[true]]
    return [(sorted(own), run) for run, own in answers.items() if own] + [([true], range(0)) for true in left]


def _runs(truth: Sequence[str], predicted: Sequence[str]) -> list[range]:
    """The predictions in order, with neighbours joined where they are the pieces of one true text."""
    is_same = distances(truth, predicted) < SAME
    is_free = is_same.sum(axis=0) == 0
    wishes = [
        min(_joins(truth[true], predicted, is_free), key=lambda wish: wish[0])
        for true in np.flatnonzero(~is_same.any(axis=1))
        if is_free.any()
    ]
    starts, taken = {}, set[int]()
    for _, run in sorted(wishes, key=lambda wish: wish[0]):
        if taken.isdisjoint(run):
            starts[run.start] = run
            taken.update(run)
    return [starts.get(i, range(i, i + 1)) for i in range(len(predicted)) if i in starts or i not in taken]


def _joins(true: str, predicted: Sequence[str], is_free: np.ndarray) -> Iterator[tuple[float, range]]:
    """For each unmatched prediction, the run from it that grows for as long as it gets closer to `true`."""
    is_part = cache(lambda index: _holds(true, predicted[index], _PART_OF_TRUTH))
    for start in np.flatnonzero(is_free).tolist():
        text, end = predicted[start], start + 1
        cost = Levenshtein.normalized_distance(true, text)
        while end < len(predicted) and is_free[end] and len(text) <= len(true):
            longer = f"{text} {predicted[end]}"
            if (nearer := Levenshtein.normalized_distance(true, longer)) > cost or not (
                is_part(end - 1) and is_part(end)
            ):
                break
            text, end, cost = longer, end + 1, nearer
        yield cost, range(start, end)


def _holds(whole: str, part: str, within: float) -> bool:
    """Whether some stretch of `whole`, as long as `part`, is within this normalised edit distance of it.

    rapidfuzz's partial ratio is a fast lower bound on that distance, and also finds the place to look.
    """
    if len(part) > len(whole) or not (
        found := fuzz.partial_ratio_alignment(part, whole, score_cutoff=100 * (1 - within))
    ):
        return False
    starts = range(max(found.dest_start - 4, 0), min(found.dest_start + 4, len(whole) - len(part)) + 1) or [
        len(whole) - len(part)
    ]
    return any(Levenshtein.distance(part, whole[start : start + len(part)]) < within * len(part) for start in starts)
