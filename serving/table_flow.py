"""Finds the tables that go on from the page or the column before. Where the evidence is in doubt, they stay apart."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pagefork.formats import table
from pagefork.formats.long_tables import header_rows, is_notice, repeated_rows, width, without_notices
from pagefork.page import FURNITURE, Page, Region
from pagefork.serving.clues import TableLook, covered

_FIGURE = re.compile(r"\W*\d[\d\W]*")
_SLACK = 0.08  # The share of a page's height that may be left under a table which the page's end broke off.


class _Piece(NamedTuple):
    block: Region
    page_index: int
    rows: table.Rows
    look: TableLook | None
    floor: float  # Where the footnotes or the footer under it begin.


class TableFlow:
    def __init__(self) -> None:
        self._pieces: tuple[_Piece, _Piece] | None = None  # The open table's first and last.
        self._caption: str | None = None  # The one above it.
        self._is_announced = False  # Whether a notice has said that it goes on.

    def continuing(self, page: Page, looks: Mapping[int, TableLook]) -> Iterator[Region]:
        """The page's tables that continue the one before. Pages must come in order, and upright."""
        body = [block for block in page.blocks if block.category not in (*FURNITURE, "footnote")]
        for index, block in enumerate(body):
            text = block.content or ""
            if block.category != "tabular":
                self._is_announced = is_notice(text) or (block.category == "table_caption" and text == self._caption)
                self._pieces = self._pieces if self._is_announced else None
                continue
            printed = table.from_html(text)
            piece = _Piece(block, page.page_index, without_notices(printed), looks.get(block.id), _floor(block, page))
            self._is_announced |= piece.rows[:1] != printed[:1]
            if self._pieces and self._goes_on(*self._pieces, piece, body[index + 1 : index + 3]):
                self._pieces = self._pieces[0], piece
                yield block
            else:
                above = body[index - 1] if index and body[index - 1].category == "table_caption" else None
                self._pieces, self._caption = (piece, piece), above.content if above else None
            self._is_announced = piece.rows[-1:] != printed[-1:]

    def _goes_on(self, first: _Piece, last: _Piece, piece: _Piece, following: Sequence[Region]) -> bool:
        before, box = last.block.bbox, piece.block.bbox
        is_next_column = piece.page_index == last.page_index and box.x0 > before.x1 - 0.02 and box.y0 < before.y1
        if not (is_next_column or piece.page_index == last.page_index + 1):
            return False
        if not (piece.rows and last.rows) or width(piece.rows) != width(last.rows):
            return False
        is_repeated = repeated_rows(first.rows, piece.rows) > 0
        if not is_repeated and _has_header(piece, first):
            return False
        if self._is_announced:
            return True
        kinds = [block.category for block in following]
        if self._caption and kinds[:1] == ["table_caption"] and kinds[1:] != ["tabular"]:
            return False  # Each of the two has a caption.
        # The bottom margin is taken to be like the top one. A tall row moves to the next page as a whole.
        is_full = min(last.floor, 1 - box.y0) - before.y1 < _SLACK + 2 * box.height / max(len(piece.rows), 4)
        # Columns may be balanced, and then end anywhere.
        return (is_full or (is_next_column and not is_repeated)) and _is_aligned(last, piece)


def _floor(block: Region, page: Page) -> float:
    below = (each for each in page.blocks if each.category in (*FURNITURE, "footnote"))
    return min((each.bbox.y0 for each in below if each.bbox.y0 > block.bbox.y1 - 0.01), default=1)


def _has_header(piece: _Piece, first: _Piece) -> bool:
    """Whether the piece's first row is a header. The page alone often cannot show that, and the first piece helps."""
    if piece.look and piece.look.is_top_bold and not piece.look.is_body_bold:
        return True
    columns: dict[int, list[str]] = {}
    for (row, column), cell in table.to_places(first.rows).items():
        if row >= max(header_rows(first.rows), 1) and any(map(str.isalnum, cell.text)):
            columns.setdefault(column, []).append(cell.text)
    top = {column: cell.text for (_, column), cell in table.to_places(piece.rows[:1]).items()}
    over_figures = [top.get(column, "") for column, texts in columns.items() if all(map(_FIGURE.fullmatch, texts))]
    if over_figures := [text for text in over_figures if any(map(str.isalnum, text))]:
        has_years = len(over_figures) > 1 and all(re.fullmatch(r"(19|20)\d\d", text) for text in over_figures)
        return has_years or not any(map(_FIGURE.fullmatch, over_figures))
    is_plainer = first.look and piece.look and first.look.is_top_bold and not piece.look.is_top_bold
    return not is_plainer and header_rows(piece.rows) > 0


def _is_aligned(last: _Piece, piece: _Piece) -> bool:
    """Whether one set of gaps parts the columns of both. Another column or a facing page moves the whole table."""
    before, box = last.block.bbox, piece.block.bbox
    if not (last.look and piece.look):
        return abs(before.width - box.width) < 0.05
    own, other = last.look.covered, piece.look.covered
    needed = min(len(own), len(other), width(piece.rows))
    shifts = (0, before.x0 - box.x0) if abs(before.width - box.width) < 0.25 * before.width else (0,)
    moved = ([(start + shift, end + shift) for start, end in other] for shift in shifts)
    return any(needed <= len(covered([*own, *each])) <= max(len(own), len(other), width(piece.rows)) for each in moved)
