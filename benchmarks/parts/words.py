"""How many of a PDF's visible words are in its parse result."""

import re
import unicodedata
from collections.abc import Sequence

from pylatexenc.latex2text import LatexNodes2Text

from pagefork.formats import table
from pagefork.formats.latex import INLINE_MATH
from pagefork.page import Box, Page, Region, Word

_NEAR = 0.01  # A word counts only in a block that is this near to it, as a share of the page.


def words_found(page: Page, words: Sequence[Word]) -> tuple[int, int]:
    """How many words are found, and how many there are outside graphics and formulas."""
    aside = [block.bbox for block in page.blocks if block.category in ("graphic", "formula")]
    wanted = [word for word in words if _letters(word.text) and not any(map(word.is_in, aside))]
    blocks = [(_widened(block.bbox), _letters(_text(block))) for block in page.blocks]
    return sum(any(word.is_in(box) and _letters(word.text) in text for box, text in blocks) for word in wanted), len(
        wanted
    )


def _widened(box: Box) -> Box:
    return Box(box.x0 - _NEAR, box.y0 - _NEAR, box.x1 + _NEAR, box.y1 + _NEAR)


def _text(block: Region) -> str:
    content = block.content or ""
    if block.category == "tabular":
        content = " ".join(cell.text for row in table.from_html(content) for cell in row)
    return INLINE_MATH.sub(lambda math: LatexNodes2Text().latex_to_text(math[1]), content)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text))
