"""Refines a block's category by its words. A detector cannot read them, and DocTags has no tag for some categories."""

import re
from dataclasses import replace

from pagefork.page import Page, Region

FORMULA_NUMBER = re.compile(r"\((?:[A-Z]+[.-]?)?\d{1,3}(?:[.-]\d{1,3})*[a-z]?\)")
_PAGE_NUMBER = re.compile(r"\d{1,4}")
_CAPTIONS = {"fig": "figure_caption", "tab": "table_caption"}


def refine_categories(page: Page) -> Page:
    formulas = [block for block in page.blocks if block.category == "formula"]
    return replace(page, regions=tuple(replace(each, category=_category(each, formulas)) for each in page.regions))


def _category(region: Region, formulas: list[Region]) -> str:
    text, box = region.content or "", region.bbox
    if region.category in _CAPTIONS.values():
        return _CAPTIONS.get(text[:3].lower(), region.category)
    if region.category in ("header", "footer") and _PAGE_NUMBER.fullmatch(text):
        return "page_number"
    is_number = region.category == "text" and FORMULA_NUMBER.fullmatch(text)
    # The number of a long formula is set on the line below it.
    if is_number and any(box.y0 - (box.y1 - box.y0) < each.bbox.y1 and box.y1 > each.bbox.y0 for each in formulas):
        return "formula_number"
    return region.category
