"""Cuts a document's Markdown into chunks for retrieval. They follow its sections, and keep rows and formulas whole."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from pagefork.errors import PageforkError
from pagefork.formats import table
from pagefork.formats.footnotes import REFERENCE
from pagefork.formats.latex import INLINE_MATH
from pagefork.formats.long_tables import header_rows, uncut
from pagefork.formats.markdown import to_markdown
from pagefork.formats.passage import Passage, Place
from pagefork.formats.passages import BULLET, NUMBER
from pagefork.page import Box

_HEADINGS = ("title", "heading")
# What is never cut: a character or a formula, with a list's marker before it and the marks of footnotes after it.
_WHOLE = re.compile(
    rf"(?s)(?:{NUMBER.pattern}|{BULLET.pattern})?(?:{INLINE_MATH.pattern}|{REFERENCE.pattern}|\\\$|\S)"
    rf"(?:\s*{REFERENCE.pattern})*\s*"
)
_SENTENCE_END = re.compile(r"[.!?]\W*\s$|[。！？]$")
_MAX_MARKER = 11  # The most that each level of a list indents its items by.


@dataclass(frozen=True)
class Chunk:
    text: str  # Markdown.
    headings: tuple[str, ...]  # The title and the headings that it stands under, from the outermost.
    boxes: tuple[tuple[int, Box], ...]  # The page's index and the box of each block that it has text of.

    @property
    def pages(self) -> tuple[int, ...]:
        """The indexes of its pages, from 0."""
        return tuple(sorted({page_index for page_index, _ in self.boxes}))


def chunks(passages: Sequence[Passage], max_chars: int) -> Iterator[Chunk]:
    if max_chars < 1:
        raise PageforkError(f"max_chars must be at least 1, and is {max_chars}")
    headings, held, size = list[Passage](), list[Passage](), 0
    for passage in _with_notes_at_their_marks(passages):
        if passage.category in _HEADINGS:
            # A heading with nothing under it yet goes with the subsection that follows.
            if held and (held[-1].category not in _HEADINGS or held[-1].rank >= passage.rank):
                yield _chunk(held, headings)
                held, size = [], 0
            headings = [*(each for each in headings if each.rank < passage.rank), passage]
        # A heading or a caption should not be left alone, so what follows it is cut to fit beside it.
        leads = held and held[-1].category in (*_HEADINGS, "table_caption") and size < max_chars / 2
        for part in _parts(passage, max_chars - size * bool(leads), max_chars):
            if held and size + _size(part) > max_chars:
                yield _chunk(held, headings)
                held, size = [], 0
            held.append(part)
            size += _size(part) + len("\n\n")
    if held:
        yield _chunk(held, headings)


def _chunk(passages: Sequence[Passage], headings: Sequence[Passage]) -> Chunk:
    boxes = dict.fromkeys((place.page_index, place.bbox) for passage in passages for place in passage.places)
    titles = tuple(REFERENCE.sub("", heading.content).strip() for heading in headings)
    return Chunk(to_markdown(passages).rstrip("\n"), titles, tuple(boxes))


def _size(passage: Passage) -> int:
    return len(to_markdown([passage])) - len("\n") + _MAX_MARKER * passage.depth


def _with_notes_at_their_marks(passages: Sequence[Passage]) -> Iterator[Passage]:
    """A note is printed at the foot of its page, which may be in a later section than its mark."""
    notes = {passage.label: passage for passage in passages if passage.label}
    for passage in passages:
        if not passage.label or passage.label in notes:
            notes.pop(passage.label, None)
            yield passage
            yield from (notes.pop(label) for label in REFERENCE.findall(passage.content) if label in notes)


def _parts(passage: Passage, first_room: int, room: int) -> Iterator[Passage]:
    """The passage, in as few parts as fit. A part is too long only if it cannot be cut."""
    if passage.category == "formula" or _size(passage) <= first_room:
        yield passage
        return
    cuts, part, is_good = (_of_a_table if passage.category == "tabular" else _of_a_text)(passage)
    start = 0
    while start < len(cuts) - 1:
        fits, step = first_room if not start else room, 1

        def size(end: int, start: int = start) -> int:
            return _size(part(cuts[start], cuts[end]))

        while start + step < len(cuts) and size(start + step) <= fits:  # Doubling keeps a long passage's time linear.
            step *= 2
        ends = range(start + 1, min(start + step + 1, len(cuts)))
        ends = ends[: max(bisect_right(ends, fits, key=size), 1)]
        end = ends[-1]
        if end < len(cuts) - 1:
            end = max(reversed(ends[len(ends) // 2 :]), key=lambda end: is_good(cuts[end]))
        yield part(cuts[start], cuts[end])
        start = end


# The places where a passage may be cut, its part between two of them, and how good a place is.
_Cuts = tuple[Sequence[int], Callable[[int, int], Passage], Callable[[int], int]]


def _of_a_text(passage: Passage) -> _Cuts:
    content, is_code = passage.content, passage.category == "code"

    def part(start: int, end: int) -> Passage:
        own = passage.between(start, end)._replace(places=_places(passage, start, end))
        if is_code:
            return own._replace(content=own.content.removesuffix("\n"))
        return own._replace(category="text", label="", depth=0) if start else own

    def is_good(cut: int) -> int:
        before = content[max(cut - 8, 0) : cut]
        return before[-1].isspace() + 2 * bool(before[-1] == "\n" if is_code else _SENTENCE_END.search(before))

    ends = range(1, len(content)) if is_code else [found.end() for found in _WHOLE.finditer(content)][:-1]
    return [0, *ends, len(content)], part, is_good


def _of_a_table(passage: Passage) -> _Cuts:
    rows = table.from_html(passage.content)
    header = header_rows(rows) % max(len(rows), 1)  # A table of nothing but headers has none to repeat.

    def part(start: int, end: int) -> Passage:
        content = table.to_html([*rows[:header], *rows[start:end]])
        return passage._replace(content=content, places=_places(passage, start, end))

    cuts = [header]
    while cuts[-1] < len(rows):
        cuts.append(uncut(rows, cuts[-1] + 1, cuts[-1]))
    return cuts, part, lambda _: 0


def _places(passage: Passage, start: int, end: int) -> tuple[Place, ...]:
    pairs = pairwise([*passage.places, None])
    return tuple(own for own, after in pairs if own and own.start < end and (not after or start < after.start))
