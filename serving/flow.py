"""Sets what depends on earlier pages: a heading's level, and which blocks continue a paragraph, table or note."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from statistics import median

from pagefork.formats.footnotes import Opening, openings
from pagefork.formats.long_tables import is_notice
from pagefork.formats.paragraphs import ASIDES, PROSE, UNSPACED
from pagefork.page import FURNITURE, MAX_LEVEL, Page, Region, Word
from pagefork.serving.clues import NO_CLUES, Clues
from pagefork.serving.table_flow import TableFlow

_DOTTED = re.compile(r"(?:\d{1,2}|[A-Z](?=\.\d))((?:\.\d{1,2})*)\.?\s")
_ROMAN, _LETTER = re.compile(r"[IVX]+\.\s"), re.compile(r"[A-Z]\.\s")
# The end of a sentence, perhaps followed by a footnote's number.
_ENDED = re.compile(r"[.!?:。！？：][\"'”’)\]）]*\s*\d{0,2}$")


class Flow:
    def __init__(self) -> None:
        self._levels: dict[float, int] = {}  # The level of the headings of each font height.
        self._next_letter: str | None = None  # The letter that the next subsection under a Roman numeral would have.
        self._paragraph: tuple[int, Region] | None = None  # The last paragraph, with its page's index.
        self._is_interrupted = False
        self._numbered: dict[str, int] = {}  # The level of each heading whose level the PDF stated, by its number.
        self._last_stated = 0, 0.0  # The level and the font height of the last heading whose level was stated.
        self._above = 0  # How many of the levels that the PDF states are the title's.
        self._note: tuple[int, str, str] | None = None  # The last footnote's page's index, its number and its text.
        self._tables = TableFlow()

    def add(self, page: Page, words: Sequence[Word] = (), clues: Clues = NO_CLUES) -> Page:
        """Returns the page with its `level` and `continues` fields set. Pages must come in order."""
        changed = {block.id: replace(block, continues=True) for block in self._tables.continuing(page, clues.tables)}
        for block, after in zip_longest(page.blocks, page.blocks[1:]):
            if block.category == "footnote" and self._note_goes_on(page.page_index, block, after):
                changed[block.id] = replace(block, continues=True)
            if block.category == "title":
                self._above = clues.levels.get(block.id, self._above)
            if block.category in FURNITURE | ASIDES or (block.category == "text" and is_notice(block.content or "")):
                self._is_interrupted |= block.category in ASIDES
                continue
            if block.category == "heading" and block.content:
                stated = self._stated(block.content, clues.levels.get(block.id))
                changed[block.id] = replace(block, level=self._level(block, block.content, words, stated))
            elif block.category == "text" and self._goes_on(page.page_index, block):
                changed[block.id] = replace(block, continues=True)
            self._paragraph = (page.page_index, block) if block.category in PROSE else None
            self._is_interrupted = False
        return replace(page, regions=tuple(changed.get(region.id, region) for region in page.regions))

    def _goes_on(self, page_index: int, block: Region) -> bool:
        """Whether this block finishes a sentence that a column, a page or a float broke off."""
        if not self._paragraph or not block.content or not (before := self._paragraph[1]).content:
            return False
        pages_apart = page_index - self._paragraph[0]
        is_next_column = block.bbox.x0 > before.bbox.x1 - 0.02 and block.bbox.y0 < before.bbox.y1
        if pages_apart > 1 or not (pages_apart or is_next_column or self._is_interrupted):
            return False
        if block.content[0].islower():
            return not _ENDED.search(before.content[-8:]) or before.content.endswith(("e.g.", "i.e.", "al."))
        is_open = re.fullmatch(rf"[a-z,-]|{UNSPACED}", before.content[-1]) and not _ENDED.search(before.content[-8:])
        return bool(is_open) and len(before.content) > 60  # A short line with no full stop is a label or a name.

    def _note_goes_on(self, page_index: int, block: Region, after: Region | None) -> bool:
        """Whether this is the rest of the last note of the page before. It must be called for every footnote."""
        earlier_page, number, before = self._note or (page_index, "", "")
        opening, text = _opening(block), block.content or ""
        # A number on the line begins a note if it is the next one, and may otherwise be the sentence's next word.
        following = ("1", str(int(number) + 1)) if number.isdecimal() else None
        is_new = opening and (opening.is_raised or not following or opening.name in following)
        is_open = not _ENDED.search(before[-8:]) or text[:1].islower()
        # A note may also break between two sentences. The next note, right below, shows that this is no small print.
        if after and after.category == "footnote" and abs(after.bbox.y0 - block.bbox.y1) < 0.02 and following:
            is_open |= (own := _opening(after)) is not None and own.name == following[1]
        goes_on = bool(number and earlier_page == page_index - 1 and is_open and not is_new)
        is_same = goes_on or (not opening and earlier_page == page_index)
        self._note = page_index, number if is_same else opening.name if opening else "", text
        return goes_on

    def _stated(self, text: str, level: int | None) -> int | None:
        """The level that the PDF's bookmarks or tags give. Whatever they say, heading 2.1 is below heading 2."""
        number = dotted[0].rstrip(". ") if (dotted := _DOTTED.match(text)) else ""
        if level:
            self._above = min(self._above, level - 1)
            level -= self._above
        if parent := self._numbered.get(number.rpartition(".")[0]):
            level = max(level or 0, parent + 1)
        if level and number:
            self._numbered[number] = level
        return level and min(level, MAX_LEVEL)

    def _level(self, block: Region, text: str, words: Sequence[Word], stated: int | None) -> int:
        """The stated level, or the model's if it is above 1, or that of the heading's number, or of its font size."""
        heights = [word.height_pt for word in words if word.is_in(block.bbox)]
        height = round(2 * median(heights)) / 2 if heights else None
        level = block.level if (block.level or 1) > 1 else self._by_number(text)
        level = stated or level
        if height is None:
            return level or 1
        if stated:
            self._last_stated = stated, height
        elif height < self._last_stated[1]:  # Whatever its number, the PDF would list it if it were not further down.
            return min(max(self._last_stated[0] + 1, self._levels.get(height, level or 0)), MAX_LEVEL)
        if level:
            self._levels[height] = min(level, self._levels.get(height, level) if level > 1 else 1)
            return level
        larger = min((known for known in self._levels if known > height), default=None)
        return self._levels.setdefault(height, min(self._levels[larger] + 1, MAX_LEVEL) if larger else 1)

    def _by_number(self, text: str) -> int | None:
        if self._next_letter and text.startswith(f"{self._next_letter}. "):
            self._next_letter = chr(ord(self._next_letter) + 1)
            return 2
        if _ROMAN.match(text):
            self._next_letter = "A"
            return 1
        if dotted := _DOTTED.match(text):
            return min(dotted[1].count(".") + 1, MAX_LEVEL) if dotted[1] or self._next_letter in (None, "A") else 3
        return 2 if self._next_letter and _LETTER.match(text) else None


def _opening(note: Region) -> Opening | None:
    return next((each for each in openings(note.content or "") if not each.start), None)
