"""Turns the network's odds on edges into groups of nodes. No one edge decides: each choice weighs all that it parts."""

import heapq
from collections import defaultdict
from typing import NamedTuple

import numpy as np


class Edges(NamedTuple):
    starts_E: np.ndarray
    ends_E: np.ndarray
    logits_E: np.ndarray  # The log odds that the two nodes belong together.


def clusters(count: int, edges: Edges) -> list[list[int]]:
    """Joins the two clusters whose edges have the highest sum, while that is positive."""
    sums, members = [defaultdict[int, float](float) for _ in range(count)], {node: [node] for node in range(count)}
    for a, b, logit in zip(*(each.tolist() for each in edges), strict=True):
        sums[a][b] = sums[b][a] = sums[a][b] + logit
    heap = sorted((-total, a, b) for a in range(count) for b, total in sums[a].items() if a < b and total > 0)
    while heap:
        total, a, b = heapq.heappop(heap)
        if a in members and b in members and sums[a][b] == -total:
            kept, gone = (a, b) if len(members[a]) >= len(members[b]) else (b, a)
            members[kept] += members.pop(gone)
            for other, logit in sums[gone].items():
                if other != kept and other in members:
                    sums[kept][other] = sums[other][kept] = sums[kept][other] + logit
                    if sums[kept][other] > 0:
                        heapq.heappush(heap, (-sums[kept][other], kept, other))
    return sorted(map(sorted, members.values()))


def bands(places_N: np.ndarray, edges: Edges) -> np.ndarray:
    """Cuts a line into the bands whose inner edges have the highest sum, and gives the band of each place on it.

    Where the edges do not decide, it makes fewer cuts, and makes them at the wider gaps.
    """
    places_P, ranks_N = np.unique(places_N.round(), return_inverse=True)
    first_E, last_E = np.sort([ranks_N[edges.starts_E], ranks_N[edges.ends_E]], axis=0)
    by_last, costs_P = np.argsort(last_E), 1 / (1 + np.diff(places_P, prepend=-np.inf))
    within_P, best_P, starts = np.zeros(len(places_P)), np.zeros(len(places_P) + 1), []
    for last, own in enumerate(np.split(by_last, np.searchsorted(last_E[by_last], np.arange(1, len(places_P))))):
        # `within_P` has the sum of the edges in a band from each place to this one.
        within_P[: last + 1] += np.bincount(first_E[own], edges.logits_E[own], last + 1)[::-1].cumsum()[::-1]
        totals = (best_P[:-1] + within_P - costs_P)[: last + 1]
        starts.append(int(totals.argmax()))
        best_P[last + 1] = totals.max()
    is_start_P, end = np.zeros(len(places_P), bool), len(places_P)
    while end:
        is_start_P[end := starts[end - 1]] = True
    return is_start_P.cumsum()[ranks_N] - 1
