"""Moves a caption ahead of its table or picture if it is printed above it. DocTags always writes it afterwards."""

from dataclasses import replace
from itertools import pairwise

from pagefork.page import CAPTIONS, Page


def order_captions(page: Page) -> Page:
    orders: dict[int, int | None] = {}
    for holder, caption in pairwise(page.blocks):
        is_above = caption.bbox.y0 + caption.bbox.height / 2 < holder.bbox.y0
        if CAPTIONS.get(holder.category) == caption.category and is_above and (holder.bbox & caption.bbox).width:
            orders |= {caption.id: holder.order, holder.id: caption.order}
    return replace(page, regions=tuple(replace(each, order=orders.get(each.id, each.order)) for each in page.regions))
