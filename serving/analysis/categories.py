"""Refines the blocks' categories by their words, and puts captions in their places.

A detector cannot read the words, and DocTags has no tag for some categories and writes every caption last.
"""

from collections.abc import Sequence
from itertools import pairwise

from pagefork.formats.numbers import BARE_PAGE_NUMBER, FORMULA_NUMBER, NAMED_PAGE_NUMBER
from pagefork.page import CAPTIONS
from pagefork.serving.analysis.block import Block

_CAPTIONS = {"fig": "figure_caption", "tab": "table_caption"}


def refine_categories(blocks: Sequence[Block]) -> Sequence[Block]:
    formulas = [block.bbox for block in blocks if block.category == "formula"]
    for block in blocks:
        text, box = block.content or "", block.bbox
        if block.category in _CAPTIONS.values():
            block.category = _CAPTIONS.get(text[:3].lower(), block.category)
        elif block.category in ("header", "footer"):
            if BARE_PAGE_NUMBER.fullmatch(text) or NAMED_PAGE_NUMBER.fullmatch(text):
                block.category = "page_number"
        elif block.category == "text" and FORMULA_NUMBER.fullmatch(text):
            # The number of a long formula is set on the line below it.
            is_beside = any(box.y0 - box.height < each.y1 and box.y1 > each.y0 for each in formulas)
            block.category = "formula_number" if is_beside else "text"
    return blocks


def order_captions(blocks: Sequence[Block]) -> list[Block]:
    """Moves a caption ahead of its table or picture if it is printed above it."""
    ordered = list(blocks)
    for index, (holder, caption) in enumerate(pairwise(blocks)):
        is_above = caption.bbox.y0 + caption.bbox.height / 2 < holder.bbox.y0
        if CAPTIONS.get(holder.category) == caption.category and is_above and (holder.bbox & caption.bbox).width:
            ordered[index : index + 2] = caption, holder
    return ordered
