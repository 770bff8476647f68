"""A document as it is read: without its headers and footers, and with each paragraph whole."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pagefork.formats import table
from pagefork.page import MAX_LEVEL, Page

LEFT_OUT = {"header", "footer", "page_number"}
ASIDES = {"footnote", "graphic", "tabular", "figure_caption", "table_caption"}  # a paragraph goes on past them
PROSE = {"text", "item", "reference"}
MATH = re.compile(r"((?<!\\)\$.+?(?<!\\)\$)", re.DOTALL)
COMMAND = re.compile(r"\\[A-Za-z]+")  # of LaTeX
BULLET, NUMBER = re.compile(r"^[•◦▪·∙–*-]\s+"), re.compile(r"(\d{1,9})[.)] ")
UNSPACED = "[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]"  # Chinese and Japanese put no space between words

Figures = Mapping[tuple[int, int], str]  # the URL of each graphic's image, by its page's index and its id


class Passage(NamedTuple):
    category: str
    content: str  # for a graphic, its image's URL
    rank: int = 1  # 1 for the title, and 2 for a heading of level 1


class Passages:
    def __init__(self, figures: Figures) -> None:
        self._figures = figures
        self.open: list[Passage] = []  # a paragraph that the next page may go on with, and the asides after it

    def add(self, page: Page) -> list[Passage]:
        """Returns those that no later page can change."""
        ended: list[Passage] = []
        for block in page.blocks:
            category = block.category
            content = self._figures.get((page.page_index, block.id)) if category == "graphic" else block.content
            if category in LEFT_OUT or not content:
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


def join(first: str, second: str) -> str:
    """Two pieces of a paragraph."""
    if first.endswith("-") and first[-2:-1].isalpha():
        return first[: -1 if second[0].islower() else None] + second
    return first + ("" if re.fullmatch(UNSPACED * 2, first[-1] + second[0]) else " ") + second


def _plain_table(html: str) -> str:
    """With no tags but a table's own, and no blank line, which would end it in Markdown."""
    rows = table.from_html(html)
    return table.to_html([cell._replace(text=" ".join(cell.text.split())) for cell in row] for row in rows)
