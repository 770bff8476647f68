"""Gives categories to the blocks of the front matter. Each class sets it differently, so their words decide."""

import re
from collections.abc import Sequence
from statistics import median

from rapidfuzz import fuzz

from pagefork.weak_labels.compiling.marks import Step
from pagefork.weak_labels.content.latex import letters
from pagefork.weak_labels.layout.blocks import Block
from pagefork.weak_labels.layout.owners import first

_ABSTRACT = Step("abstract", "", 0)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DATE = re.compile(
    rf"(dated?|received|draftversion)?(\d\d?(st|nd|rd|th)?{_MONTH}|{_MONTH}(\d\d?(st|nd|rd|th)?)?)\d{{4}}"
)
_KEYWORDS = re.compile(r"(additional)?keywords|indexterms|subjectheadings|ccsconcepts|pacs|\d*mathematicssubjectclass")
_INSTITUTION = re.compile("universit|institut|department|laborator|college|school|cent(er|re)")
_PROSE = ("text", "tabular", "heading", "item")


class FrontMatter:
    """Follows one document through its pages. `typed` is the category and letters of each command such as `\\title`."""

    def __init__(self, typed: Sequence[tuple[str, str]]) -> None:
        self._typed = [(category, text.lower()) for category, text in typed if category != "abstract"]
        self._authors = tuple(text for category, text in self._typed if category == "author" and len(text) > 4)
        self._typed.append(("author", "".join(self._authors)))
        self._abstract = "".join(text for category, text in typed if category == "abstract").lower()
        self._seen: set[str] = set()
        self._in_body = self._after_references = self._under_abstract_heading = False

    def name(self, blocks: list[Block], page_index: int) -> list[Block]:
        """Sets the categories of a page's front matter, and returns its blocks with the pieces of a title joined."""
        self._in_body |= page_index > 2
        front, named = [], list[Block]()
        for block in blocks:
            self._after_references = block.category == "reference" or (
                self._after_references and block.category != "heading"
            )
            if self._in_body:
                self._name_in_body(block)
            elif block.category in _PROSE:
                self._name(block)
                if not self._in_body and "abstract" not in self._seen:
                    front.append(block)
        if page_index == 0:
            self._name_by_look(front, blocks)
        for block in blocks:
            if block.category == "title" and named and named[-1].category == "title":
                named[-1].add(block.box, block.glyphs)
            else:
                named.append(block)
        self._seen |= {block.category for block in named}
        return named

    def _name(self, block: Block) -> None:
        printed = _printed(block)
        score, category = self._likeliest(printed)
        if _KEYWORDS.match(printed):
            block.category = "keywords"
        elif printed == "abstract":
            self._under_abstract_heading = block.category == "heading" and not first(block.mark, "abstract")
            self._put_in_abstract(block, "heading")
        elif len(printed) > 3 and score >= 80 and not (category == "title" and "title" in self._seen):
            block.category = "author" if category == "affiliation" and printed.startswith(self._authors) else category
        elif first(block.mark, "abstract") or _likeness(printed.removeprefix("abstract"), self._abstract, 40) >= 80:
            self._put_in_abstract(block, block.category if "abstract" in self._seen else "text")
        elif block.category == "heading":
            self._in_body = not first(block.mark, "front")
        elif self._under_abstract_heading:
            self._put_in_abstract(block, block.category)
        elif _DATE.fullmatch(printed):
            block.category = "date"
        elif printed.startswith(self._authors) and "abstract" not in self._seen and len(printed) < 200:
            block.category = "author"

    def _name_in_body(self, block: Block) -> None:
        if "abstract" in self._seen:  # A class may set the first page's footnotes from inside the abstract.
            block.mark = tuple(step for step in block.mark if step.kind != "abstract") or block.mark
        # Mathematical journals print the authors' addresses after the references.
        if self._after_references and block.category == "text":
            score, category = self._likeliest(_printed(block))
            block.category = category if category == "affiliation" and score >= 80 else block.category

    def _name_by_look(self, front: list[Block], blocks: list[Block]) -> None:
        """For front matter that the author set by hand: the largest type is the title, and the authors follow it."""
        usual = median(glyph.size for block in blocks for glyph in block.glyphs) if front else 0
        if front and not any(block.category == "title" for block in front):
            largest = max(front, key=_size)
            largest.category = (
                "title" if largest.category == "text" and _size(largest) > 1.4 * usual else largest.category
            )
        categories = [block.category for block in front]
        if "title" in categories:
            for block in front[categories.index("title") + 1 :]:
                if block.category == "text" and len(block.glyphs) < 300 and _size(block) < 1.35 * usual:
                    if "author" not in categories or first(block.mark, "tabular"):
                        block.category = "author"
                        categories.append("author")
                    elif _INSTITUTION.search(_printed(block)):
                        block.category = "affiliation"

    def _likeliest(self, printed: str) -> tuple[float, str]:
        return max((_likeness(printed, typed), category) for category, typed in self._typed)

    def _put_in_abstract(self, block: Block, category: str) -> None:
        block.category, block.mark = category, block.mark if first(block.mark, "abstract") else (_ABSTRACT, *block.mark)
        self._seen.add("abstract")


def _printed(block: Block) -> str:
    return letters("".join(glyph.char for glyph in block.glyphs if not glyph.math)).lower()


def _size(block: Block) -> float:
    return median(glyph.size for glyph in block.glyphs)


def _likeness(printed: str, typed: str, least: int = 8) -> float:
    """A similarity from 0 to 100. The block may be only a part of what was typed, or have a little more."""
    is_part = least <= len(printed) <= len(typed)
    return max(fuzz.ratio(printed, typed), 0.9 * fuzz.partial_ratio(printed, typed) if is_part else 0)
