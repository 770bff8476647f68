"""Turns pages into passages: the document as it is read, with whole paragraphs, and as a rule no furniture."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from pagefork.formats import table
from pagefork.formats.paragraphs import ASIDES, PROSE, join
from pagefork.page import FURNITURE, MAX_LEVEL, Mark, Page, Region

BULLET = re.compile(r"^(?![–-]\s+[.$€£]?\d)[•◦▪·∙–*-]\s+")  # A dash before a number may be a minus.
NUMBER = re.compile(r"(\d{1,9})[.)] ")
_WEB_LINK = re.compile(r"(https?|ftp)://|mailto:|tel:", re.IGNORECASE)  # Any other kind might run a script.
_ICON = 0.07  # As a share of the page's longer side.
_MAX_DEPTH = 9

Figures = Mapping[tuple[int, int], str]  # The URL of each graphic's image, by its page's index and its id.


class Passage(NamedTuple):
    category: str
    content: str  # For a graphic, this is its image's URL.
    rank: int = 1  # The depth of a heading in the output: 1 for the title, 2 for a heading of level 1, and so on.
    marks: tuple[Mark, ...] = ()
    depth: int = 0  # For an item, how many lists its own list is nested in.
    alt_text: str = ""


class Passages:
    def __init__(self, figures: Figures, *, furniture: bool = False) -> None:
        self._figures, self._keeps_furniture = figures, furniture
        # A paragraph that the next page may continue, and the floats and footnotes after it.
        self.open: list[Passage] = []

    def add(self, page: Page) -> list[Passage]:
        """Takes the next page, and returns the passages that no later page can change."""
        ended: list[Passage] = []
        regions = {region.id: region for region in page.regions}
        for block in page.blocks:
            category = block.category
            content = self._figures.get((page.page_index, block.id)) if category == "graphic" else block.content
            if (category in FURNITURE and not self._keeps_furniture) or not content or _is_icon(block, page):
                continue
            rank = min((block.level or 1) + 1, MAX_LEVEL) if category == "heading" else 1
            content = _plain_table(content) if category == "tabular" else content
            passage = Passage(category, content, rank, _marks(block), _depth(block, regions), block.alt_text or "")
            if category in ASIDES | FURNITURE:
                (self.open or ended).append(passage)
            elif block.continues and self.open and category in PROSE:
                self.open[0] = _joined(self.open[0], passage)
            else:
                ended += self.open
                self.open = []
                (self.open if category in PROSE else ended).append(passage)
        return ended


def passages(pages: Iterable[Page], figures: Figures, *, furniture: bool = False) -> list[Passage]:
    reader = Passages(figures, furniture=furniture)
    return [passage for page in pages for passage in reader.add(page)] + reader.open


def _is_icon(block: Region, page: Page) -> bool:
    """Whether it is a graphic as small as a bullet or a badge, and so no figure. A very long page has no such scale."""
    box, (short, long) = block.bbox.scaled(page.width, page.height), sorted((page.width, page.height))
    is_small = max(box.width, box.height) < _ICON * long and long < 2 * short
    return block.category == "graphic" and is_small and not block.alt_text


def _marks(block: Region) -> tuple[Mark, ...]:
    """The marks worth writing. A heading's or a running head's own type is no emphasis, and a link must be harmless."""
    has_own_type = block.category in ("title", "heading", *FURNITURE)
    kept = ("struck",) if has_own_type else ("struck", "bold", "italic")
    return tuple(mark for mark in block.marks if mark.kind in kept or _WEB_LINK.match(mark.url or ""))


def _depth(block: Region, regions: Mapping[int, Region]) -> int:
    depth, parent = 0, block.parent
    while depth < _MAX_DEPTH and parent is not None and parent in regions and regions[parent].category == "list":
        depth, parent = depth + 1, regions[parent].parent
    return max(depth - 1, 0)


def _joined(first: Passage, second: Passage) -> Passage:
    content = join(first.content, second.content)
    start = len(content) - len(second.content)
    kept = (replace(mark, end=min(mark.end, start)) for mark in first.marks)
    moved = (replace(mark, start=mark.start + start, end=mark.end + start) for mark in second.marks)
    return first._replace(content=content, marks=(*kept, *moved))


def _plain_table(html: str) -> str:
    """The table with only its own tags, and with no blank line, which would end it in Markdown."""
    rows = table.from_html(html)
    return table.to_html([cell._replace(text=" ".join(cell.text.split())) for cell in row] for row in rows)
