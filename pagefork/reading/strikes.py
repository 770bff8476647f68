"""Finds the characters that are struck out, by the text's own decoration or by a reviewer's annotation."""

from collections.abc import Iterable, Sequence

import numpy as np

from pagefork.reading.characters import Characters
from pagefork.reading.masks import Mask

_LOW, _HIGH = 0.12, 0.45  # A strike lies between these heights above the baseline, in ems. An underline is lower.
_OVERHANG = 0.8  # A line that runs on further past its letters, in ems, is a rule or part of a drawing.
_MAX_THICKNESS_PT = 3
_MAX_LINES = 2000  # A page with more is a plot.


def struck(characters: Characters, drawn: Iterable[tuple[str, Sequence[float]]], shows: Mask) -> Mask:
    """`drawn` has the kind and the box of all that the page draws."""
    paths = (box for kind, box in drawn if kind != "clip-path" and kind.endswith("path"))
    lines = [box for box in paths if box[3] - box[1] < min(_MAX_THICKNESS_PT, (box[2] - box[0]) / 1.5)]
    is_struck, is_horizontal = np.zeros(len(shows), bool), shows & (characters.directions_N2[:, 0] > 0.99)
    (x0, _, x1, _), baselines, sizes = characters.boxes_N4.T, characters.origins_N2[:, 1], characters.sizes_N
    downwards = np.flatnonzero(is_horizontal)[np.argsort(baselines[is_horizontal])]
    sorted_baselines, tallest = baselines[downwards], sizes.max()
    for left, top, right, bottom in lines[:_MAX_LINES]:
        y = (top + bottom) / 2
        near = downwards[slice(*sorted_baselines.searchsorted((y, y + _HIGH * tallest)))]
        heights, middles = (baselines[near] - y) / sizes[near].clip(0.01), (x0[near] + x1[near]) / 2
        if len(own := near[(heights > _LOW) & (heights < _HIGH) & (left < middles) & (middles < right)]):
            is_struck[own] |= max(x0[own].min() - left, right - x1[own].max()) < _OVERHANG * sizes[own].max()
    return is_struck
