"""A page as a graph. Its N nodes are its phrases and then its pictures, and each has an edge to K neighbours."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pagefork.layout.phrases import Line
from pagefork.layout.pictures import Picture

# Above and below, a node has the nearest node at each of its ends, and one more that need not be in line with it.
NEIGHBOURS = (
    "left", "right", "above left", "above right", "above other", "below left", "below right", "below other",
    "earlier in the PDF", "later in the PDF", "picture around it",
)  # fmt: skip
_CHUNK = 200  # Nodes are compared with a few times this many near them, so that time grows as the page does.


@dataclass(frozen=True)
class Graph:
    phrases: Sequence[Line]
    pictures: Sequence[Picture]
    boxes_N4: np.ndarray
    neighbours_NK: np.ndarray  # A node that lacks a neighbour has itself in that place.

    @classmethod
    def of(cls, phrases: Sequence[Line], pictures: Sequence[Picture]) -> Self:
        nodes: list[Line | Picture] = [*phrases, *pictures]
        boxes_N4 = np.array([node.bbox for node in nodes], np.float32).reshape(-1, 4)
        neighbours_NK = np.repeat(np.arange(len(nodes))[:, None], len(NEIGHBOURS), axis=1)
        for own, near in nearby(boxes_N4):
            neighbours_NK[own, :8] = _around(own, near, boxes_N4)
        count = len(phrases)
        neighbours_NK[1:count, 8] -= 1
        neighbours_NK[: max(count - 1, 0), 9] += 1
        middles_N2 = (boxes_N4[:count, :2] + boxes_N4[:count, 2:]) / 2
        for index in sorted(range(count, len(nodes)), key=lambda index: -nodes[index].bbox.area):
            is_inside = (boxes_N4[index, :2] < middles_N2) & (middles_N2 < boxes_N4[index, 2:])
            neighbours_NK[np.flatnonzero(is_inside.all(axis=1)), 10] = index
        return cls(phrases, pictures, boxes_N4, neighbours_NK)

    @property
    def has_edge_NK(self) -> np.ndarray:
        return self.neighbours_NK != np.arange(len(self.boxes_N4))[:, None]


def nearby(boxes_N4: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The indexes of each band of nodes down the page, with those of the nodes in and around that band."""
    downwards = np.argsort(boxes_N4[:, 1] + boxes_N4[:, 3], kind="stable")
    for start in range(0, len(downwards), _CHUNK):
        yield downwards[start : start + _CHUNK], downwards[max(start - _CHUNK, 0) : start + 2 * _CHUNK]


def _around(own: np.ndarray, near: np.ndarray, boxes_N4: np.ndarray) -> np.ndarray:
    (x0, y0, x1, y1), (left, top, right, bottom) = boxes_N4[own].T[:, :, None], boxes_N4[near].T
    across, down = np.maximum(left - x1, x0 - right), np.maximum(top - y1, y0 - bottom)
    rise, shift = (y0 + y1 - top - bottom) / 2, (left + right - x0 - x1) / 2
    is_level = down < -np.minimum(y1 - y0, bottom - top) / 3
    is_beside = is_level & (across > -np.minimum(x1 - x0, right - left) / 2)

    def nearest(is_allowed: np.ndarray, cost: np.ndarray) -> np.ndarray:
        return np.where(is_allowed.any(axis=1), near[np.where(is_allowed, cost, np.inf).argmin(axis=1)], own)

    found = [nearest(is_beside & (side * shift > 0), across + abs(rise) / 2) for side in (-1, 1)]
    for side in (1, -1):
        is_beyond = ~is_level & (side * rise > 0)
        ends = [nearest(is_beyond & (across < 0), down + abs(offset) / 100) for offset in (left - x0, right - x1)]
        is_other = is_beyond & (near != ends[0][:, None]) & (near != ends[1][:, None])
        found += [*ends, nearest(is_other, down + across.clip(0) / 4 + abs(shift) / 100)]
    return np.stack(found, axis=1)
