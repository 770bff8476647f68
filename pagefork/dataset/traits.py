"""What sets a page apart from plain prose. Pages with the same traits are of one kind."""

import re

from pagefork.dataset.scripts import scripts_of
from pagefork.formats.latex import INLINE_MATH
from pagefork.page import FURNITURE, Page

_ENVIRONMENT = re.compile(r"\\begin\{(\w+)")
_LARGE_TABLE_CELLS = 100


def traits(page: Page) -> set[str]:
    """Its blocks' categories, its scripts, the forms of its formulas and tables, and how it is laid out."""
    blocks = [block for block in page.blocks if block.category not in FURNITURE]
    found = {block.category for block in blocks} | scripts_of((block.category, block.content) for block in blocks)
    for block in blocks:
        content = block.content or ""
        if block.category == "formula":
            found.update(_ENVIRONMENT.findall(content))
        elif block.category == "tabular":
            found.update(span for span in ("rowspan", "colspan") if f" {span}=" in content)
            if content.count("</td>") > _LARGE_TABLE_CELLS:
                found.add("large table")
        elif block.category != "code" and INLINE_MATH.search(content):
            found.add("inline mathematics")
    if any(block.category == "text" and block.bbox.x0 > 0.5 for block in blocks):
        found.add("columns")
    return found | {"landscape"} if page.width > page.height else found
