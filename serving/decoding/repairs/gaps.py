"""Repairs for a trunk that skips part of the page. Each starts another trunk at the ink that is in no block."""

from collections.abc import Container, Sequence

from pagefork.model.tree import Tokens
from pagefork.page import FURNITURE, WHOLE_PAGE, Box, Region
from pagefork.reading.ink import MIN_LOOSE_CORNERS
from pagefork.serving.decoding.repairs.repair import Gap, Repair

_JUST_BELOW = 0.05  # As a share of the page's height.


class GapAfterWords(Repair):
    """For a model that was trained on sequences, for which a trunk without text is out of distribution.

    It is given the page up to the gap as a sequence, with the text that the branches wrote, and goes on from there.
    A gap is ink just below a block, or anywhere once the last block is reached.
    """

    def find_gap(self, regions: Sequence[Region], tried: Container[Box]) -> Gap | None:
        loose = self._ink.without(region.bbox for region in regions)
        for place, box in enumerate((region.bbox for region in regions), 1):
            below = Box(box.x0, box.y1, box.x1, box.y1 + _JUST_BELOW)
            if (
                box not in tried
                and loose.count_loose(WHOLE_PAGE if place == len(regions) else below) >= MIN_LOOSE_CORNERS
            ):
                return Gap(place, self._markup.sequence_prefix(regions[:place]), box)
        return None


class GapAtCorner(Repair):
    """Forces a text block that begins at the top left corner of the ink, and lets the model say where it ends.

    Left to itself, the model would skip the same ink again. The category is forced too, so the ink must be prose.
    """

    def find_gap(self, regions: Sequence[Region], tried: Container[Box]) -> Gap | None:
        grammar = self._markup.grammar
        for patch in self._ink.without(region.bbox for region in regions).patches():
            if patch not in tried and self._ink.is_prose(patch):
                place = max((place for place, region in enumerate(regions, 1) if _precedes(region, patch)), default=0)
                corner = grammar.layout_tokens(Region(0, "text", patch))[: -grammar.far_corner_tokens]
                return Gap(place, self._trunk_of(regions[:place]) + corner, patch)
        return None

    def _trunk_of(self, blocks: Sequence[Region]) -> Tokens:
        trunk = self._markup.grammar.trunk_opening
        for block in blocks:
            _, trunk = self._markup.fork_after(trunk, block)
        return trunk


def _precedes(region: Region, patch: Box) -> bool:
    """Whether the region is above the patch, or in a column to its left."""
    box = region.bbox
    is_above = box.y0 < patch.y0 and box.x0 < patch.x1
    return is_above or (box.x1 <= patch.x0 and region.category not in FURNITURE)
