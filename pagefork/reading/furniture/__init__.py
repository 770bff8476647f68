"""Finds the lines of a PDF's page that are proven to be furniture, and not part of the document's text.

Furniture is left out of the Markdown, so a line near the edge is never taken for it on a guess. The proof comes from
the page itself and from a few pages on each side, whichever pages a user has asked for.
"""

from functools import lru_cache

import pymupdf

from pagefork.page import WATERMARK
from pagefork.reading.furniture.margins import read_margins
from pagefork.reading.furniture.marks import artifacts, line_numbers, watermarks
from pagefork.reading.furniture.running_heads import running_heads
from pagefork.reading.words import Categories

_NEARBY = (-2, -1, 2, 1, -4, 4, -3, 3)  # A book has one running head on its left pages, and another on its right.


class Furniture:
    def __init__(self, pdf: pymupdf.Document) -> None:
        """It changes the document in memory, so it needs a copy of its own."""
        self._pdf, self._page = pdf, lru_cache(2 * len(_NEARBY))(lambda index: read_margins(pdf[index]))

    def of(self, index: int) -> Categories:
        page, count = self._page(index), len(self._pdf)
        found = {line.box: category for line, category in artifacts(self._pdf[index], page)}
        for row in page.rows:
            nearby = (self._page(index + offset) for offset in _NEARBY if 0 <= index + offset < count)
            found |= {line.box: row.category for line in running_heads(row, page, nearby, count)}
        found |= {line.box: "page_number" for line in line_numbers(page)}
        return found | {line.box: WATERMARK for line in watermarks(page)}
