"""Checks a page's labels against the text that was set, which a paper's verifier has no way to know.

The print does not show which way mixed directions are read, or whether a gap in Chinese is a space. The text does.
"""

import re
from collections.abc import Iterator

from pagefork.formats.latex import INLINE_MATH
from pagefork.formats.paragraphs import BLANK
from pagefork.page import Page
from pagefork.weak_labels.problems import in_block, in_cell

NOT_AS_TYPED = "content is not as the document has it"

# A style puts a bullet, a number, "Figure 3." or a word and a colon before a text, and a number or a colon after it.
_BEFORE = re.compile(r"(\S+ )?[\d.]+ ?|\S+: |\S{1,6} |\(?\w[.)]$|\W")
_AFTER = re.compile(r"( ?\(?\d+\)?|[:-])$")
_LOOK_BACK = 20_000


class TextCheck:
    def __init__(self, text: str) -> None:
        self._text, self._place = " ".join(text.split()), 0

    def problems(self, page: Page) -> Iterator[str]:
        for block in page.blocks:
            if block.category == "tabular":
                cells = (cell for cell in page.regions if cell.parent == block.id and cell.content)
                wrong = next((cell for cell in cells if not self._has(cell.content or "")), None)
                yield from [in_cell(NOT_AS_TYPED, block, wrong)] if wrong else []
            elif block.category not in ("formula", "code") and not self._has(block.content or ""):
                yield in_block(NOT_AS_TYPED, block)

    def _has(self, content: str) -> bool:
        prose = (piece for text in INLINE_MATH.split(content)[::2] for piece in text.replace(r"\$", "$").split(BLANK))
        return all(self._has_prose(" ".join(piece.split())) for piece in prose)

    def _has_prose(self, prose: str) -> bool:
        bare = _AFTER.sub("", prose)
        before = _BEFORE.match(bare)
        ways = [bare[before.end() :], bare] if before else [bare]
        # Pages follow the document, so the search starts near the last find, and a long book is not read many times.
        for start in (max(self._place - _LOOK_BACK, 0), 0):
            for way in ways:
                if (place := self._text.find(way, start)) >= 0:
                    self._place = place if len(way) > 40 else self._place
                    return True
        return False
