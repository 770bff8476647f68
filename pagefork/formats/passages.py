"""Turns pages into passages: the document as it is read, with whole paragraphs and tables, and its notes tied."""

import re
from collections.abc import Iterable, Iterator, Mapping

from pagefork.formats import long_tables, table
from pagefork.formats.footnotes import EDGES, Footnotes, signs_in
from pagefork.formats.paragraphs import ASIDES, PROSE
from pagefork.formats.passage import Passage, Place
from pagefork.formats.pieces import Piece, whole, with_notes
from pagefork.page import FURNITURE, MAX_LEVEL, Mark, Page, Region

BULLET = re.compile(r"^(?![–-]\s+[.$€£]?\d)[•◦▪·∙–*-]\s+")  # A dash before a number may be a minus.
NUMBER = re.compile(r"(\d{1,9})[.)] ")
_WEB_LINK = re.compile(r"(https?|ftp)://|mailto:|tel:", re.IGNORECASE)  # Any other kind might run a script.
_ICON = 0.07  # As a share of the page's longer side.
_MAX_DEPTH = 9
_WITHOUT_MARKS = {"footnote", "formula", "formula_number", "code", "graphic", *FURNITURE}
_EDGE = re.compile(f"[{EDGES}]")

Figures = Mapping[tuple[int, int], str]  # The URL of each graphic's image, by its page's index and its id.


class Passages:
    def __init__(self, figures: Figures, *, furniture: bool = False, ties_notes: bool = True) -> None:
        self._figures, self._keeps_furniture = figures, furniture
        self._footnotes = Footnotes() if ties_notes else None
        # A paragraph, a table or a note that the next page may continue, and the floats and footnotes after it.
        self._open: list[list[Piece]] = []
        self._last: dict[str, list[Piece]] = {}  # The last of those in each category.
        self._after_table = 0  # How many of them had come by the open table's last piece.
        self._caption = ""  # The one above the open table.

    @property
    def open(self) -> list[Passage]:
        return list(map(whole, self._open))

    def add(self, page: Page) -> list[Passage]:
        """Takes the next page, and returns the passages that no later page can change."""
        pieces, ended, previous = list(self._pieces(page)), list[Passage](), ""
        may_go_on = any(piece.passage.category in ("tabular", "footnote") for piece in pieces)
        # The rest of a note is printed after the page's body, and must join its start before that is handed on.
        rest = next((piece for piece in pieces if piece.passage.category == "footnote"), None)
        if rest and rest.continues and "footnote" in self._last:
            self._last["footnote"].append(rest)
            pieces.remove(rest)
        for piece in list(with_notes(pieces, self._footnotes)) if self._footnotes else pieces:
            category = piece.passage.category
            if piece.continues and category in PROSE and self._has_paragraph:
                self._open[0].append(piece)
            elif not (piece.continues and category == "tabular" and self._join_table(piece)):
                is_aside = self._is_aside(piece.passage)
                if not is_aside or (category == "tabular" and not self._has_paragraph):
                    ended += self._end()
                self._open.append([piece])
                self._last[category] = self._open[-1]
                self._caption = previous if category == "tabular" else self._caption
                if not is_aside and category not in PROSE:
                    ended += self._end()
            self._after_table = len(self._open) if category == "tabular" else self._after_table
            previous = piece.passage.content if category == "table_caption" else ""
        may_go_on &= "tabular" in self._last or "footnote" in self._last
        return ended if self._has_paragraph or may_go_on else ended + self._end()

    def _pieces(self, page: Page) -> Iterator[Piece]:
        regions = {region.id: region for region in page.regions}
        for block in page.blocks:
            category = block.category
            content = self._figures.get((page.page_index, block.id)) if category == "graphic" else block.content
            if (category in FURNITURE and not self._keeps_furniture) or not content or _is_icon(block, page):
                continue
            rank = min((block.level or 1) + 1, MAX_LEVEL) if category == "heading" else 1
            content = _EDGE.sub("\ufffd", _plain_table(content) if category == "tabular" else content)
            passage = Passage(category, content, rank, _marks(block), _depth(block, regions), block.alt_text or "")
            signs = () if category in _WITHOUT_MARKS else list(signs_in(content))
            yield Piece(passage._replace(places=(Place(page.page_index, block.bbox),)), block.continues, signs)

    @property
    def _has_paragraph(self) -> bool:
        return bool(self._open) and self._open[0][0].passage.category in PROSE

    def _is_aside(self, passage: Passage) -> bool:
        is_notice = "tabular" in self._last and long_tables.is_notice(passage.content)
        return is_notice or passage.category in ASIDES | FURNITURE

    def _end(self) -> list[Passage]:
        ended = self.open
        for mark in (mark for pieces in self._open for piece in pieces for mark in piece.note_marks):
            mark.is_written = True
        self._open, self._last = [], {}
        return ended

    def _join_table(self, piece: Piece) -> bool:
        """Adds the piece to the open table if it fits, and drops the notices and the repeated caption before it."""
        pieces = self._last.get("tabular", [])
        if not pieces or _width(pieces[-1]) != _width(piece):
            return False
        pieces.append(piece)
        self._open[self._after_table :] = [
            own
            for own in self._open[self._after_table :]
            if not (long_tables.is_notice(own[0].passage.content) or own[0].passage.content == self._caption)
        ]
        return True


def passages(
    pages: Iterable[Page], figures: Figures, *, furniture: bool = False, ties_notes: bool = True
) -> list[Passage]:
    reader = Passages(figures, furniture=furniture, ties_notes=ties_notes)
    return [passage for page in pages for passage in reader.add(page)] + reader.open


def _width(piece: Piece) -> int:
    return long_tables.width(long_tables.without_notices(table.from_html(piece.passage.content)))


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


def _plain_table(html: str) -> str:
    """The table with only its own tags, and with no blank line, which would end it in Markdown."""
    rows = table.from_html(html)
    return table.to_html([cell._replace(text=" ".join(cell.text.split())) for cell in row] for row in rows)
