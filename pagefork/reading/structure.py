"""What a PDF says of its own structure: its bookmarks, and the tags that give its text an order and its headings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import pymupdf

from pagefork.page import Box

_HEADINGS = {f"H{level}": level for level in range(1, 7)}
# Structure is optional, so a page whose structure is damaged is read without it.
_DAMAGE = (RuntimeError, ValueError, pymupdf.mupdf.FzErrorBase)


class Bookmark(NamedTuple):
    title: str
    level: int | None  # From 1. Bookmarks that all have one level say nothing of levels.


class TaggedLine(NamedTuple):
    bbox: Box  # In fractions of the page as displayed.
    heading: tuple[int, int] | None = None  # If it is in a heading: that element's number on the page, and its level.


class Structure(NamedTuple):
    bookmarks: Sequence[Bookmark] = ()
    earlier: Sequence[Bookmark] = ()  # The last of the page before, which may point just ahead of a page break.
    lines: Sequence[TaggedLine] = ()  # In the order of the tags.
    title: str = ""  # The one in the file's properties. Only the first page has it.


class StructureReader:
    def __init__(self, pdf: pymupdf.Document) -> None:
        self._pdf = pdf

    def of(self, index: int) -> Structure:
        lines: list[TaggedLine] = []
        with suppress(*_DAMAGE):
            if self._pdf.xref_get_key(self._pdf.pdf_catalog(), "StructTreeRoot")[0] != "null":
                lines = _tagged_lines(self._pdf[index])
        title = "" if index else (self._pdf.metadata or {}).get("title") or ""
        return Structure(self._bookmarks.get(index, ()), self._bookmarks.get(index - 1, [])[-1:], lines, title)

    @cached_property
    def _bookmarks(self) -> dict[int, list[Bookmark]]:
        by_page = defaultdict(list)
        with suppress(*_DAMAGE):
            contents = self._pdf.get_toc()
            is_flat = all(level == 1 for level, _, _ in contents)
            for level, title, number in contents:
                by_page[number - 1].append(Bookmark(title, None if is_flat else level))
        return by_page


def _tagged_lines(page: pymupdf.Page) -> list[TaggedLine]:
    to_fractions, numbers = page.rotation_matrix * pymupdf.Matrix(1 / page.rect.width, 1 / page.rect.height), count()

    def within(element: dict[str, Any], heading: tuple[int, int] | None) -> Iterator[TaggedLine]:
        if level := _HEADINGS.get(element.get("std", "")):
            heading = next(numbers), level
        for line in element.get("lines", ()):
            if any(span["text"].strip() for span in line["spans"]):
                yield TaggedLine(Box(*pymupdf.Rect(line["bbox"]) * to_fractions), heading)
        for child in element.get("blocks", ()):
            yield from within(child, heading)

    blocks = page.get_text("dict", flags=pymupdf.TEXT_COLLECT_STRUCTURE | pymupdf.TEXT_MEDIABOX_CLIP)["blocks"]
    return [line for block in blocks if "std" in block for line in within(block, None)]
