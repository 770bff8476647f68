"""Gives categories to the blocks of the front matter, by the words of commands such as `\\author`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from statistics import median

from rapidfuzz import fuzz

from pagefork.formats.katex import letters
from pagefork.page import FURNITURE
from pagefork.weak_labels.compiling.marks import Step
from pagefork.weak_labels.content.front import Field, alphabetic
from pagefork.weak_labels.content.words import words_of
from pagefork.weak_labels.layout.blocks import Block
from pagefork.weak_labels.layout.direction import in_typed_order
from pagefork.weak_labels.layout.ink import Glyph, bounds_of
from pagefork.weak_labels.layout.lines import lines, separator, split
from pagefork.weak_labels.layout.owners import first

_ABSTRACT = Step("abstract", "", 0)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DATE = re.compile(
    rf"(dated?|draftversion|compiled)?(\d\d?(st|nd|rd|th)?{_MONTH}|{_MONTH}(\d\d?(st|nd|rd|th)?)?)\d{{4}}"
    r"|(received|accepted|submitted)(?=.*\d|.*(accepted|received|xxx)).{0,100}"
)
_KEYWORDS = re.compile(
    r"(additional)?keywords?|indexterms|subjectheadings|ccsconcepts|pacs|mathematic(s|al)subjectclass"
)
_ABSTRACT_HEADINGS = (
    "abstract",
    "summary",
    "résumé",
    "resume",
    "zusammenfassung",
    "resumen",
    "аннотация",
    "摘要",
    "概要",
)
_NAME = re.compile(r"[A-Z][\w.’-]*\s+([A-Z][\w.’-]*\s*){1,3}([^\w\s:]|\d|and\b|\n|$)")
_PROSE = ("text", "tabular", "heading", "item")
_GRAM = 4  # A line is compared with the fields by its runs of this many letters, since classes reorder names.


class FrontMatter:
    """Follows one document through its pages."""

    def __init__(self, fields: Sequence[Field]) -> None:
        self._typed: dict[str, list[str]] = defaultdict(list)
        for category, typed in fields:
            self._typed[category] += [typed] if typed else []
        self._grams = {
            category: {gram for typed in self._typed[category] for gram in _grams(typed)}
            for category in ("author", "affiliation", "date", "keywords")
        }
        self._seen: set[str] = set()
        self._usual_size = 0.0
        self._previous = ""  # The letters of the block before.
        self._in_body = self._after_references = self._under_abstract_heading = False

    def name(self, blocks: list[Block], page_index: int) -> list[Block]:
        """Returns a page's blocks with their front matter named. A block that holds several fields is split."""
        self._in_body |= page_index > 2
        front, named = list[Block](), list[Block]()
        sizes = (
            [glyph.size for block in blocks if block.category in _PROSE for glyph in block.glyphs]
            if not self._in_body
            else []
        )
        self._usual_size = median(sizes) if sizes else 0
        for block in blocks:
            self._after_references = block.category == "reference" or (
                self._after_references and block.category != "heading"
            )
            parts = [block]
            if self._in_body:
                self._name_in_body(block)
            elif block.category in _PROSE:
                parts = self._name(block)
                front += parts if not self._in_body and "abstract" not in self._seen else []
            named += parts
            self._seen |= {part.category for part in parts} - {"title"}
        _fill_gaps(front)
        if page_index == 0:
            self._guess(front)
            named = _with_notes_last(named)
        self._seen |= {block.category for block in named}
        return list(_with_titles_joined(named))

    def _name(self, block: Block) -> list[Block]:
        printed, rows = _printed(block.glyphs), list(lines(block.glyphs))
        if len(rows) > 1 and _printed(rows[0]) in _ABSTRACT_HEADINGS and block.category != "tabular":
            heading, rest = _part(block, rows[0], "text"), _part(block, block.glyphs[len(rows[0]) :], "text")
            self._name(heading)
            self._put_in_abstract(rest, "text")
            return [heading, rest]
        if len(rows) > 1 and _printed(rows[-1]) in _ABSTRACT_HEADINGS and block.category != "tabular":
            # A heading in a bare box has no paragraph, and so no mark, of its own.
            above, last_row = block.glyphs[: -len(rows[-1])], rows[-1]
            return [*self._name(_part(block, above, block.category)), *self._name(_part(block, last_row, "text"))]
        is_under_keywords, self._previous = _KEYWORDS.fullmatch(self._previous), printed
        if (_KEYWORDS.match(printed) and block.category != "tabular") or (
            is_under_keywords and block.category == "text"
        ):
            block.category, self._under_abstract_heading = "keywords", False
        elif printed in _ABSTRACT_HEADINGS and "abstract" not in self._seen:
            self._under_abstract_heading = not first(block.mark, "abstract") and not self._typed["abstract"]
            self._put_in_abstract(block, "heading")
        elif printed.startswith("anonymous") and len(printed) < 30:
            block.category = "affiliation" if re.search("affil|instit", printed) else "author"
        elif self._is_title(printed, block):
            block.category = "title"
            if fuzz.ratio(printed, "".join(self._typed["title"])) > 95:
                self._seen.add("title")  # It is whole, so the same words later on the page are no part of it.
        elif self._is_abstract(printed):
            self._put_in_abstract(block)
        elif block.category == "heading" and not first(block.mark, "front") and not self._is_whole_field(printed):
            self._in_body = True
        elif first(block.mark, "float") and block.category == "tabular":
            pass
        elif parts := self._fields(block, rows):
            return parts
        elif first(block.mark, "abstract") or self._under_abstract_heading:
            self._put_in_abstract(block)
        return [block]

    def _is_title(self, printed: str, block: Block) -> bool:
        if "title" in self._seen or (block.category == "heading" and "abstract" in self._seen):
            return False
        if _size(block) < 0.95 * self._usual_size:
            return False  # It is a note that says how to cite the paper.
        titles = [*self._typed["title"], "".join(self._typed["title"][:2])]
        least = 1000 if block.category == "heading" and not first(block.mark, "front") else 6
        return len(printed) > 1 and max(_likeness(printed, title, least) for title in titles) >= 85

    def _is_abstract(self, printed: str) -> bool:
        return _likeness(printed.removeprefix("abstract"), "".join(self._typed["abstract"]), 40) >= 80

    def _is_whole_field(self, printed: str) -> bool:
        return any(fuzz.ratio(printed, typed) > 90 for typed in self._typed["author"])

    def _fields(self, block: Block, rows: list[Sequence[Glyph]]) -> list[Block]:
        """The block as runs of lines that each belong to one field. It is empty if most of the block is in none."""
        found = [self._field_of(row) for row in rows]
        if 2 * sum(len(row) for row, category in zip(rows, found, strict=True) if category) < len(block.glyphs):
            return []
        categories, current = [], next(filter(None, found))
        for category in found:
            categories.append(current := category or current)
        if len(set(categories)) == 1:
            block.category = current
            return [block]
        runs = groupby(zip(categories, rows, strict=True), key=lambda pair: pair[0])
        return [_part(block, [glyph for _, row in run for glyph in row], category) for category, run in runs]

    def _field_of(self, row: Sequence[Glyph]) -> str | None:
        if _DATE.fullmatch(letters("".join(glyph.char for glyph in row)).lower()):
            return "date"
        # An e-mail address repeats its author's name, so it says nothing about the rest of its line.
        words = [word for word in split(row, separator) if not any(glyph.char in "@{}" for glyph in word)]
        has_address = any(glyph.char == "@" for glyph in row)
        printed = re.sub(r"^(and|emails?|correspondingauthors?)", "", _printed([g for word in words for g in word]))
        grams = _grams(printed)
        shares = {category: len(grams & own) / len(grams) for category, own in self._grams.items() if grams}
        # Some classes print an author's affiliation after the name, in the same line.
        if any(printed.startswith(name) for name in self._typed["author"] if len(name) > 4):
            shares["author"] += shares["affiliation"]
        category = max(shares, key=shares.__getitem__, default=None)
        least = 0.8 if "abstract" in self._seen else 0.6
        if (
            has_address
            and self._typed["author"]
            and (printed.startswith("correspond") or (len(printed) < 25 and shares.get("author", 0) <= 0.6))
        ):
            return "affiliation"
        if category == "author" and "abstract" in self._seen and "author" in self._seen:
            return None
        return category if category and shares[category] >= least else None

    def _name_in_body(self, block: Block) -> None:
        if "abstract" in self._seen:  # A class may set the first page's footnotes from inside the abstract.
            block.mark = tuple(step for step in block.mark if step.kind != "abstract") or block.mark
        # Mathematical journals print the authors' addresses after the references.
        if self._after_references and block.category == "text" and self._field_of(block.glyphs) == "affiliation":
            block.category = "affiliation"

    def _guess(self, front: list[Block]) -> None:
        """For front matter that no command declares: the largest type is the title, and the authors follow it."""
        plain = [block for block in front if block.category == "text"]
        if not plain:
            return
        largest = max(plain, key=_size)
        if not any(block.category == "title" for block in front) and _size(largest) > 1.15 * self._usual_size:
            largest.category, largest.is_guess = "title", True
        categories = [block.category for block in front]
        if "title" in categories and "author" not in categories:
            for block in front[categories.index("title") + 1 :][:6]:
                if block.category == "text" and len(block.glyphs) < 300 and _NAME.match(words_of(block.glyphs)):
                    block.category, block.is_guess = "author", True

    def _put_in_abstract(self, block: Block, category: str | None = None) -> None:
        # Some classes set the abstract as a list's item, whose label is the word "Abstract".
        is_item = block.category == "item" and "abstract" in self._seen
        category = category or ("item" if is_item else "text")
        block.category, block.mark = category, block.mark if first(block.mark, "abstract") else (_ABSTRACT, *block.mark)
        self._seen.add("abstract")


def _with_notes_last(blocks: list[Block]) -> list[Block]:
    """Some classes set the first page's notes before its title, in a box that they lower to the foot or the margin."""
    title = next((index for index, block in enumerate(blocks) if block.category == "title"), 0)
    notes = [b for b in blocks[:title] if b.category in ("text", "date") and b.box.y0 > blocks[title].box.y1]
    for note in notes:
        note.category = "footnote" if note.category == "text" else note.category
    rest = [block for block in blocks if block not in notes]
    end = max((index + 1 for index, block in enumerate(rest) if block.category not in FURNITURE), default=0)
    return [*rest[:end], *notes, *rest[end:]]


def _fill_gaps(front: list[Block]) -> None:
    """A short line between two lines of affiliations is one too. A class's own commands may hide its words."""
    for before, block, after in zip(front, front[1:], front[2:], strict=False):
        if block.category == "text" and before.category == after.category == "affiliation" and len(block.glyphs) < 120:
            block.category = "affiliation"


def _with_titles_joined(blocks: list[Block]) -> Iterator[Block]:
    for is_title, group in groupby(blocks, key=lambda block: block.category == "title"):
        opening, *rest = group
        for block in rest if is_title else ():
            opening.add(block.box, block.glyphs)
        yield from [opening] if is_title else [opening, *rest]


def _part(block: Block, glyphs: Sequence[Glyph], category: str) -> Block:
    """Some of the block's lines. A font's box may reach into the next line, so their heights come from their sizes."""
    box = bounds_of(glyphs)._replace(
        y0=min(glyph.baseline - 0.85 * glyph.size for glyph in glyphs),
        y1=max(glyph.baseline + 0.25 * glyph.size for glyph in glyphs),
    )
    return replace(block, category=category, box=block.box & box, glyphs=list(glyphs))


def _printed(glyphs: Sequence[Glyph]) -> str:
    """The letters, without the raised ones, which only mark who belongs where."""
    typed = in_typed_order(glyphs)
    size = max((glyph.size for glyph in typed), default=0)
    return alphabetic("".join(glyph.char for glyph in typed if not glyph.math or glyph.size > 0.8 * size))


def _grams(text: str) -> set[str]:
    return {text[start : start + _GRAM] for start in range(len(text) - _GRAM + 1)} or {text} - {""}


def _size(block: Block) -> float:
    return median(glyph.size for glyph in block.glyphs)


def _likeness(printed: str, typed: str, least: int) -> float:
    """A similarity from 0 to 100. A block with at least `least` letters may be only a part of what was typed."""
    if not (printed and typed):
        return 0
    is_part = least <= len(printed) <= len(typed)
    return max(fuzz.ratio(printed, typed), 0.9 * fuzz.partial_ratio(printed, typed) if is_part else 0)
