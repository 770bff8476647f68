"""Checks a page's labels against the text that was set, which a paper's verifier has no way to know.

The print does not show which way mixed directions are read, or whether a gap in Chinese is a space. The text does.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from pagefork.formats.direction import is_right_to_left
from pagefork.formats.katex import letters
from pagefork.formats.latex import INLINE_MATH
from pagefork.formats.paragraphs import BLANK
from pagefork.page import Page
from pagefork.weak_labels.problems import Finding, in_block, in_cell

NOT_AS_TYPED = "content is not as the document has it"

# A style puts a bullet, a number, "Figure 3." or a word and a colon before a text, and a number or a colon after it.
_BEFORE = re.compile(r"(\S+ )?[\d.]+ ?|\S+: |\S{1,6} |\(?\w[.)]$|\W")
_AFTER = re.compile(r"( ?\(?\d+\)?|[:-])$")
_LOOK_BACK = 20_000


class TextCheck:
    def __init__(self, text: str) -> None:
        self._text, self._place = " ".join(text.split()), 0

    def findings(self, page: Page) -> Iterator[Finding]:
        for block in page.blocks:
            if block.category == "tabular":
                cells = (cell for cell in page.regions if cell.parent == block.id and cell.content)
                if wrong := [cell for cell in cells if not self._has(cell.content or "")]:
                    is_sound = all(self._is_one_passage(cell.content or "") for cell in wrong)
                    yield Finding(in_cell(NOT_AS_TYPED, block, wrong[0]), block.id if is_sound else None)
            elif block.category not in ("formula", "code") and not self._has(block.content or ""):
                is_sound = self._is_one_passage(block.content or "")
                yield Finding(in_block(NOT_AS_TYPED, block), block.id if is_sound else None)

    def _is_one_passage(self, content: str) -> bool:
        """Whether only its spaces, its signs or the order of its two directions differ.

        Any other difference may mean that the block holds the words of two places.
        """
        if any(map(is_right_to_left, content)):
            return all(letters(word) in self._letters for prose in _prose(content) for word in _bare(prose)[0].split())
        return all(any(letters(way) in self._letters for way in _bare(prose)) for prose in _prose(content))

    @cached_property
    def _letters(self) -> str:
        return letters(self._text)

    def _has(self, content: str) -> bool:
        return all(map(self._has_prose, _prose(content)))

    def _has_prose(self, prose: str) -> bool:
        ways = _bare(prose)
        # Pages follow the document, so the search starts near the last find, and a long book is not read many times.
        for start in (max(self._place - _LOOK_BACK, 0), 0):
            for way in ways:
                if (place := self._text.find(way, start)) >= 0:
                    self._place = place if len(way) > 40 else self._place
                    return True
        return False


def _prose(content: str) -> Iterator[str]:
    """The stretches of words between the formulas and the blanks."""
    for text in INLINE_MATH.split(content)[::2]:
        yield from (" ".join(piece.split()) for piece in text.replace(r"\$", "$").split(BLANK))


def _bare(prose: str) -> list[str]:
    """What the document may have of the prose, without what a style adds. The shortest comes first."""
    bare = _AFTER.sub("", prose)
    before = _BEFORE.match(bare)
    return [bare[before.end() :], bare] if before else [bare]
