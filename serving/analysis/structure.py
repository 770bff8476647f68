"""Applies a PDF's bookmarks and tags to a page's blocks. Tags count only where they agree with what is seen."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, groupby
from statistics import median

import numpy as np

from pagefork.layout.analysis import Analysis
from pagefork.page import FURNITURE
from pagefork.reading.structure import Bookmark, Structure, TaggedLine
from pagefork.serving.analysis.block import Block

_HEADINGS = ("title", "heading")
_MAY_BE_HEADINGS = {*_HEADINGS, "text", "item", "author", "affiliation", "date", "keywords", "reference", "code"}
_APART = {*FURNITURE, "footnote"}  # These keep their places, at the start and the end of the page.
_NUMBER = re.compile(r"^(?:(?i:chapter|part|appendix|section)\s+)?(?:\d+|[A-Z]|[IVXL]+)(?:\.\d+)*[.:)]?\s+")
_MIN_TAGGED = 0.9  # The share of a page's words that sound tags cover.
_MAX_HEADING = 200  # In characters. Tags that call a longer text a heading were not made with care.

Tagged = Mapping[Block, Sequence[TaggedLine]]


def with_structure(
    blocks: Sequence[Block], structure: Structure, page: Analysis, turns: int
) -> tuple[list[Block], dict[Block, int]]:
    """The blocks in order, and the levels that the PDF states. What it states to be a heading becomes one."""
    stated: dict[Block, int | None] = {}
    bookmarked = dict(_bookmarked(blocks, structure))
    if title := _title(blocks, structure.title, bookmarked):
        title.category = "title"
    if tagged := _sound_tags(blocks, structure.lines, page, turns):
        blocks = _in_tagged_order(blocks, tagged)
        stated |= _tagged_headings(tagged)
    for block, bookmark in bookmarked.items():
        stated[block] = bookmark.level or stated.get(block)
    for block in stated:
        if block.category not in _HEADINGS:
            block.category = "heading"
            block.content = block.content and block.content.replace("\n", " ").strip()
    return list(blocks), {block: level for block, level in stated.items() if level}


def _bookmarked(blocks: Sequence[Block], structure: Structure) -> Iterator[tuple[Block, Bookmark]]:
    """Each block whose whole text is a bookmark's title. Either of the two may lack the heading's number."""
    by_text = defaultdict(list)
    for block in blocks if structure.bookmarks or structure.earlier else ():
        if block.category in _MAY_BE_HEADINGS and block.parts and len(block.text) <= _MAX_HEADING:
            for key in _keys(block.text):
                by_text[key].append(block)
    taken: set[Block] = set()
    for index, bookmark in enumerate((*structure.bookmarks, *structure.earlier)):
        found = [block for key in _keys(bookmark.title) for block in by_text[key] if block not in taken]
        # A table of contents on the same page has the words too, in smaller type.
        best = max(found, key=lambda block: (block.category in _HEADINGS, round(_size(block))), default=None)
        if best and (index < len(structure.bookmarks) or best.category == "heading"):
            taken.add(best)
            yield best, bookmark


def _title(blocks: Sequence[Block], title: str, bookmarked: Mapping[Block, Bookmark]) -> Block | None:
    """The block whose whole text is the file's title. Some programs take that from the first section's heading."""
    if not title or any(block.category == "title" for block in blocks):
        return None
    prose = [block for block in blocks if block.category in _MAY_BE_HEADINGS and block.parts]
    found = next((block for block in prose if _keys(block.text)[:1] == _keys(title)[:1] != []), None)
    is_largest = found and all(_size(block) < _size(found) or block is found for block in prose)
    return found if is_largest and found not in bookmarked else None


def _keys(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).strip()
    keys = ("".join(filter(str.isalnum, own.casefold())) for own in (text, _NUMBER.sub("", text)))
    return [key for key in keys if key and not key.isdigit()]


def _size(block: Block) -> float:
    return median(line.size for line in block.parts)


def _sound_tags(blocks: Sequence[Block], lines: Sequence[TaggedLine], page: Analysis, turns: int) -> Tagged:
    """The body's blocks with their lines, in the order of the tags. It is empty if the tags are poor."""
    body = [block for block in blocks if block.category not in _APART and block.parts]
    if not lines or not body:
        return {}
    boxes_N4 = np.array([line.bbox.turned(turns).scaled(*page.size) for line in lines])
    x_N1, y_N1 = np.hsplit((boxes_N4[:, :2] + boxes_N4[:, 2:]) / 2, 2)
    x0_B, y0_B, x1_B, y1_B = np.array([block.bbox for block in body]).T
    inside_NB = (x0_B <= x_N1) & (x_N1 <= x1_B) & (y0_B <= y_N1) & (y_N1 <= y1_B)
    owned = [(body[inside_B.argmax()], line) for inside_B, line in zip(inside_NB, lines, strict=True) if inside_B.any()]
    runs = [(block, [line for _, line in own]) for block, own in groupby(owned, lambda pair: pair[0])]
    tagged, prose = dict(runs), [block for block in body if block.category != "graphic"]
    # Poor tags may go line by line across two columns. A table's repeated header may be tagged apart from its rows.
    is_interleaved = any(n > 1 and block.category != "tabular" for block, n in Counter(b for b, _ in runs).items())
    is_partial = sum(len(b.words) for b in prose if b in tagged) < _MIN_TAGGED * sum(len(b.words) for b in prose)
    # Tags that follow the order of drawing may go up within a column.
    goes_up = any(b.bbox.y1 <= a.bbox.y0 and (a.bbox & b.bbox).width for a, b in combinations(tagged, 2))
    return {} if is_interleaved or is_partial or goes_up else tagged


def _in_tagged_order(blocks: Sequence[Block], tagged: Tagged) -> list[Block]:
    """A block that has no tagged text, such as a picture, stays behind the block that it followed."""
    ranks, rank = {block: index for index, block in enumerate(tagged)}, -1
    body = [block for block in blocks if block.category not in _APART]
    for block in body:
        rank = ranks.setdefault(block, rank)
    ordered = iter(sorted(body, key=ranks.__getitem__))
    return [block if block.category in _APART else next(ordered) for block in blocks]


def _tagged_headings(tagged: Tagged) -> dict[Block, int]:
    """The blocks that are exactly one heading element, unless the page's headings are tagged carelessly."""
    lines = Counter(line.heading for own in tagged.values() for line in own)
    levels = {
        block: heading[1]
        for block, own in tagged.items()
        if (heading := own[0].heading) and sum(line.heading == heading for line in own) == len(own) == lines[heading]
        if block.category in _MAY_BE_HEADINGS
    }
    headings = [block for block in levels if block.category != "title"]
    has_prose = any(len(b.text) > _MAX_HEADING or (b.category != "heading" and b.text.endswith(".")) for b in headings)
    has_unlike = any(levels[a] == levels[b] and abs(_size(a) - _size(b)) > 1 for a, b in combinations(headings, 2))
    return {} if has_prose or has_unlike else levels
