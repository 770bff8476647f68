"""Turns a detector's boxes into blocks, which are tight around their ink and share none of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pagefork.page import Box, Region
from pagefork.reading.ink import Ink
from pagefork.reading.masks import Mask, grown, labelled, long_runs

_MAX_OVERLAP = 0.6  # Two blocks may overlap by this share of the smaller one.
_WORD_GAP_PX, _RULE_PX, _SLACK_PX = 7, 41, 8
_RULED = ("tabular", "graphic", "formula")  # A rule counts as part of a block only in these categories.


def tidied(found: Sequence[Region], ink: Ink) -> list[Region]:
    """The blocks without overlaps, and tightened. `found` must be in order of score, from the highest."""
    return _apart(_tightened(_apart(found), ink)) if found else []


def _apart(blocks: Sequence[Region]) -> list[Region]:
    kept: list[Region] = []
    for block in blocks:
        if all(max(block.bbox.cover(other.bbox), other.bbox.cover(block.bbox)) < _MAX_OVERLAP for other in kept):
            kept.append(block)
    return kept


def _tightened(blocks: Sequence[Region], ink: Ink) -> list[Region]:
    """Shrinks each block to the words and rules that lie mostly in it. A block that has none is dropped."""
    ruled = long_runs(ink.mask, _RULE_PX, axis=1)
    words_N4, rules_N4 = _patches(ink.mask & ~ruled), _patches(ruled)
    edges_N4, scale = np.concatenate([words_N4, rules_N4]), np.array(ink.mask.shape[::-1] * 2)
    areas_N = (edges_N4[:, 2:] - edges_N4[:, :2]).prod(1)

    def covered(box: Box, slack_px: int) -> np.ndarray:
        own = np.array(box) * scale + slack_px * np.array([-1, -1, 1, 1])
        return (np.minimum(edges_N4[:, 2:], own[2:]) - np.maximum(edges_N4[:, :2], own[:2])).clip(0).prod(1) / areas_N

    shares_BN = np.stack([covered(block.bbox, 0) + covered(block.bbox, _SLACK_PX) for block in blocks])
    shares_BN[[block.category not in _RULED for block in blocks], len(words_N4) :] = 0
    owners_N, tight = np.where(shares_BN.max(0) > 0.7, shares_BN.argmax(0), -1), []
    for index, block in enumerate(blocks):
        if len(own := edges_N4[owners_N == index] / scale):
            box = Box(*own[:, :2].min(0).tolist(), *own[:, 2:].max(0).tolist())
            # Only a photograph's edges count as ink, so it keeps its detected box.
            is_photograph = block.category == "graphic" and box.iou(block.bbox) < 0.7
            tight.append(block if is_photograph else replace(block, bbox=box))
    return tight


def _patches(mask: Mask) -> np.ndarray:
    """The box of each connected patch of ink, in pixels. The letters of a word are joined into one patch."""
    reach = _WORD_GAP_PX // 2
    joined = grown(np.pad(mask, ((0, 0), (reach, reach))), 1, _WORD_GAP_PX)
    return (labelled(joined, connectivity=4)[1] - (0, 0, 2 * reach, 0)).astype(float)
