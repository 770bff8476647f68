"""Puts blocks in reading order, and gives a block that was found another way its place in it."""

from collections.abc import Sequence

from pagefork.hierarchy.ordering import by_columns
from pagefork.hierarchy.placing import place_of
from pagefork.layout.analysis import Analysis
from pagefork.layout.phrases import gap_across
from pagefork.page import FURNITURE, Region, bounds
from pagefork.serving.analysis.block import Block

_HEADER, _BODY, _FOOTNOTE, _FOOTER = range(4)
_MAX_PLACED = (
    40  # Where the large model missed more blocks than this, its order is worth less than that of the columns.
)
_MARGIN = 0.2  # What the layout model calls furniture further in, as a share of the page, keeps its place.


def in_reading_order(given: Sequence[Block], new: Sequence[Block], page: Analysis) -> list[Block]:
    """`given` are in the large model's order. Headers come first, and footnotes and then footers last."""
    numbers = {block: _formula_of(block, [*given, *new]) for block in new if block.category == "formula_number"}
    body = [block for block in new if not numbers.get(block) and _rank(block, page) == _BODY]
    if given and len(body) <= _MAX_PLACED:
        ordered = list(given)
        for block in body:
            insert(ordered, [block], page)
    else:
        ordered = _by_columns([*given, *body], page)
    ordered += _by_columns([block for block in new if _rank(block, page) != _BODY], page)
    for number, formula in sorted(numbers.items(), key=lambda pair: -pair[0].bbox.y0):
        if formula:
            ordered.insert(ordered.index(formula) + 1, number)
    return sorted(ordered, key=lambda block: _rank(block, page))


def insert(blocks: list[Block], new: Sequence[Block], page: Analysis) -> None:
    """Puts blocks that belong together in their place in reading order."""
    if new:
        placed = [(block.category, page.in_fractions(block.bbox)) for block in blocks]
        place = place_of(page.in_fractions(bounds(block.bbox for block in new)), placed)
        blocks[place:place] = new


def _by_columns(blocks: Sequence[Block], page: Analysis) -> list[Block]:
    regions = [Region(index, block.category, page.in_fractions(block.bbox)) for index, block in enumerate(blocks)]
    return [blocks[region.id] for region in (by_columns(regions) if regions else ())]


def _rank(block: Block, page: Analysis) -> int:
    is_low = block.bbox.y0 > page.page.height / 2
    is_in_margin = not _MARGIN < (block.bbox.y0 + block.bbox.y1) / 2 / page.page.height < 1 - _MARGIN
    if block.category in FURNITURE and (is_in_margin or block.score is None):
        return _FOOTER if is_low else _HEADER
    return _FOOTNOTE if block.category == "footnote" and is_low else _BODY


def _formula_of(number: Block, blocks: Sequence[Block]) -> Block | None:
    """A long formula has its number on the line below."""
    box = number.bbox

    def distance(formula: Block) -> tuple[bool, float]:
        return formula.bbox.y1 < (box.y0 + box.y1) / 2, gap_across(formula.bbox, box)

    formulas = (block for block in blocks if block.category == "formula")
    level = [each for each in formulas if each.bbox.y0 < box.y1 and box.y0 < each.bbox.y1 + box.height]
    return min(level, key=distance, default=None)
