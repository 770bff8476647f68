"""Writes a document's Markdown and HTML a page at a time, so that the front page can hand over any part that it has.

Each page gives a `settled` piece, which follows the earlier ones, and an `open` piece, which the next page replaces.
The settled pieces and the last open one make the document that `/v1/parse` would give for those pages.

Writing a very long table or list again for each of its pages would take quadratic time. So after a few, each page's
own text is added to the open piece instead, until the table ends or the last page comes.
"""

from base64 import b64encode
from typing import Any

from pagefork.events import PageDone
from pagefork.formats.html import to_html
from pagefork.formats.markdown import to_markdown
from pagefork.formats.passage import Passage
from pagefork.formats.passages import Figures, Passages, passages
from pagefork.page import Page
from pagefork.viewer.preview import preview

_END_OF_HEAD = "</title>\n"
_MAX_REWRITES = 8


class Exports:
    """Only the HTML has the figures. Markdown is mostly pasted, and they would bury its text in base64."""

    def __init__(self) -> None:
        self._figures: dict[tuple[int, int], str] = {}
        self._markdown, self._html = _Pieces({}), _Pieces(self._figures)
        self._title: list[Passage] = []  # The first heading, once it has come.
        self._open_pages = 0  # How many pages in a row have settled nothing.

    def add(self, done: PageDone, *, is_last: bool = False) -> dict[str, Any]:
        self._figures.clear()
        for number, png in done.figures.items():
            self._figures[done.page.page_index, number] = f"data:image/png;base64,{b64encode(png).decode()}"
        text, html = ({"settled": own.add(done.page)} for own in (self._markdown, self._html))
        self._open_pages = 0 if text["settled"] or html["settled"] else self._open_pages + 1
        if adds := self._open_pages > _MAX_REWRITES and not is_last:
            text["open"], html["open"] = (passages([done.page], own, ties_notes=False) for own in ({}, self._figures))
        else:
            text["open"], html["open"] = self._markdown.open, self._html.open
        markdown = {name: "\n" * (adds and bool(own)) + to_markdown(own) for name, own in text.items()}
        self._title = self._title or [each for each in html["settled"] if each.category in ("title", "heading")][:1]
        return {
            "adds_to_open": adds,
            "markdown": markdown,
            "preview": {name: preview(text) for name, text in markdown.items()},
            "html": {name: to_html(own).partition(_END_OF_HEAD)[2] for name, own in html.items()},
            "html_head": to_html(self._title).partition(_END_OF_HEAD)[0] + _END_OF_HEAD,
        }


class _Pieces:
    def __init__(self, figures: Figures) -> None:
        self._passages = Passages(figures)
        self._items: list[Passage] = []  # A list that the next page may go on with, and that is written as a whole.

    @property
    def open(self) -> list[Passage]:
        return self._items + self._passages.open

    def add(self, page: Page) -> list[Passage]:
        """Returns what the page settles."""
        ended = self._items + self._passages.add(page)
        end = max((place for place, each in enumerate(ended, 1) if each.category != "item"), default=0)
        self._items = ended[end:]
        return ended[:end]
