"""Turns pages into passages: the document as it is read, without headers and footers, and with whole paragraphs."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pagefork.formats import table
from pagefork.formats.paragraphs import ASIDES, PROSE, join
from pagefork.page import FURNITURE, MAX_LEVEL, Page

BULLET, NUMBER = re.compile(r"^[•◦▪·∙–*-]\s+"), re.compile(r"(\d{1,9})[.)] ")

Figures = Mapping[tuple[int, int], str]  # The URL of each graphic's image, by its page's index and its id.


class Passage(NamedTuple):
    category: str
    content: str  # For a graphic, this is its image's URL.
    rank: int = 1  # The depth of a heading in the output: 1 for the title, 2 for a heading of level 1, and so on.


class Passages:
    def __init__(self, figures: Figures) -> None:
        self._figures = figures
        # A paragraph that the next page may continue, and the floats and footnotes after it.
        self.open: list[Passage] = []

    def add(self, page: Page) -> list[Passage]:
        """Takes the next page, and returns the passages that no later page can change."""
        ended: list[Passage] = []
        for block in page.blocks:
            category = block.category
            content = self._figures.get((page.page_index, block.id)) if category == "graphic" else block.content
            if category in FURNITURE or not content:
                continue
            rank = min((block.level or 1) + 1, MAX_LEVEL) if category == "heading" else 1
            passage = Passage(category, _plain_table(content) if category == "tabular" else content, rank)
            if category in ASIDES:
                (self.open or ended).append(passage)
            elif block.continues and self.open:
                self.open[0] = self.open[0]._replace(content=join(self.open[0].content, content))
            else:
                ended += self.open
                self.open = []
                (self.open if category in PROSE else ended).append(passage)
        return ended


def passages(pages: Iterable[Page], figures: Figures) -> list[Passage]:
    reader = Passages(figures)
    return [passage for page in pages for passage in reader.add(page)] + reader.open


def _plain_table(html: str) -> str:
    """The table with only its own tags, and with no blank line, which would end it in Markdown."""
    rows = table.from_html(html)
    return table.to_html([cell._replace(text=" ".join(cell.text.split())) for cell in row] for row in rows)
