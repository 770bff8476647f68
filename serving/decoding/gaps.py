"""Where a trunk left ink out, and what to give the model so that it goes on from there."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from pagefork.hierarchy.grammar import FURNITURE
from pagefork.model.markup import Markup
from pagefork.model.tree import Tokens
from pagefork.page import Box, Region
from pagefork.reading.ink import MIN_LOOSE_MARKS, Ink


class Gap(NamedTuple):
    place: int  # in reading order
    start: Tokens  # of the trunk that fills it
    key: Box  # the same for as long as the gap stays open


def next_gap(markup: Markup, regions: Sequence[Region], ink: Ink, tried: Container[Box]) -> Gap | None:
    gap = _after_words(markup, regions, ink, tried) if markup.writes_sequences else None
    return gap or _at_corner(markup, regions, ink, tried)


def _after_words(markup: Markup, regions: Sequence[Region], ink: Ink, tried: Container[Box]) -> Gap | None:
    """A model that has seen few trees or none loses its way in a layout without words, and finds it again in the page
    as it would have written it. A gap is just below a block, or after the last."""
    loose = ink.loose([region.bbox for region in regions])
    for place, box in enumerate((region.bbox for region in regions), 1):
        below = loose if place == len(regions) else loose[ink.window(Box(box.x0, box.y1, box.x1, box.y1 + 0.05))]
        if box not in tried and below.sum() >= MIN_LOOSE_MARKS:
            return Gap(place, markup.sequence(regions[:place]), box)
    return None


def _at_corner(markup: Markup, regions: Sequence[Region], ink: Ink, tried: Container[Box]) -> Gap | None:
    """A model that would skip the same way again is told where the next block begins. Only prose is safe to call
    text."""
    for patch in ink.patches([region.bbox for region in regions]):
        if patch not in tried and ink.is_prose(patch):
            place = max((place for place, region in enumerate(regions, 1) if _precedes(region, patch)), default=0)
            return Gap(place, markup.trunk_to_corner(regions[:place], patch), patch)
    return None


def _precedes(region: Region, patch: Box) -> bool:
    """Whether it is above the patch, or in a column to its left."""
    box = region.bbox
    is_above = box.y0 < patch.y0 and box.x0 < patch.x1
    return is_above or (box.x1 <= patch.x0 and region.category not in FURNITURE)
