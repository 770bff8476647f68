"""Writes a document's Markdown and HTML a page at a time, so that the front page can hand over any part that it has.

Each page gives a `settled` piece, which follows the earlier ones, and an `open` piece, which the next page replaces.
The settled pieces and the last open one make the document that `/v1/parse` would give for those pages.
"""

from base64 import b64encode
from typing import Any

from pagefork.events import PageDone
from pagefork.formats.html import to_html
from pagefork.formats.markdown import to_markdown
from pagefork.formats.passage import Passage
from pagefork.formats.passages import Figures, Passages
from pagefork.page import Page
from pagefork.viewer.preview import preview

_END_OF_HEAD = "</title>\n"


class Exports:
    """Only the HTML has the figures. Markdown is mostly pasted, and they would bury its text in base64."""

    def __init__(self) -> None:
        self._figures: dict[tuple[int, int], str] = {}
        self._markdown, self._html = _Pieces({}), _Pieces(self._figures)
        self._title: list[Passage] = []  # The first heading, once it has come.

    def add(self, done: PageDone) -> dict[str, Any]:
        self._figures.clear()
        for number, png in done.figures.items():
            self._figures[done.page.page_index, number] = f"data:image/png;base64,{b64encode(png).decode()}"
        markdown = {name: to_markdown(own) for name, own in self._markdown.add(done.page).items()}
        html = self._html.add(done.page)
        self._title = self._title or [each for each in html["settled"] if each.category in ("title", "heading")][:1]
        return {
            "markdown": markdown,
            "preview": {name: preview(text) for name, text in markdown.items()},
            "html": {name: to_html(own).partition(_END_OF_HEAD)[2] for name, own in html.items()},
            "html_head": to_html(self._title).partition(_END_OF_HEAD)[0] + _END_OF_HEAD,
        }


class _Pieces:
    def __init__(self, figures: Figures) -> None:
        self._passages = Passages(figures)
        self._items: list[Passage] = []  # A list that the next page may go on with, and that is written as a whole.

    def add(self, page: Page) -> dict[str, list[Passage]]:
        ended = self._items + self._passages.add(page)
        end = max((place for place, each in enumerate(ended, 1) if each.category != "item"), default=0)
        self._items = ended[end:]
        return {"settled": ended[:end], "open": self._items + self._passages.open}
