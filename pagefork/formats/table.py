"""A table's cells, and the HTML that a `tabular` block holds."""

import html
import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from html.parser import HTMLParser
from typing import NamedTuple

MAX_SPAN = 1000


class Cell(NamedTuple):
    text: str
    rowspan: int = 1
    colspan: int = 1
    is_header: bool = False


Rows = Sequence[Sequence[Cell]]  # As in HTML, a cell appears once, in the row where it starts.


def to_html(rows: Iterable[Iterable[Cell]]) -> str:
    def td(cell: Cell) -> str:
        spans = {"rowspan": cell.rowspan, "colspan": cell.colspan}
        attributes = "".join(f' {name}="{span}"' for name, span in spans.items() if span > 1)
        tag = "th" if cell.is_header else "td"
        return f"<{tag}{attributes}>{html.escape(cell.text, quote=False)}</{tag}>"

    return "<table>" + "".join(f"<tr>{''.join(map(td, row))}</tr>" for row in rows) + "</table>"


def from_html(markup: str) -> Rows:
    reader = _Reader()
    reader.feed(markup)
    return reader.rows


def to_places(rows: Rows) -> dict[tuple[int, int], Cell]:
    """Each cell by the row and the column where it starts."""
    # `free_from` has, for each column, the first row that no cell above reaches.
    places, free_from = {}, dict[int, int]()
    for r, row in enumerate(rows):
        c = 0
        for cell in row:
            while free_from.get(c, 0) > r:
                c += 1
            places[r, c] = cell
            free_from |= dict.fromkeys(range(c, c + cell.colspan), r + cell.rowspan)
    return places


def from_places(places: Mapping[tuple[int, int], Cell]) -> Rows:
    """The rows of a table, with any gaps filled by empty cells. A row or column in which no cell starts is left out."""
    down, across = (sorted({place[axis] for place in places}) for axis in (0, 1))
    rows: list[list[Cell]] = []
    covered: set[tuple[int, int]] = set()
    for r in down:
        rows.append([])
        for c in across:
            if (r, c) in places or (r, c) not in covered:
                cell = places.get((r, c), Cell(""))
                own = _within(down, r, cell.rowspan), _within(across, c, cell.colspan)
                covered |= {(i, j) for i in own[0] for j in own[1]}
                rows[-1].append(Cell(cell.text, len(own[0]), len(own[1]), cell.is_header))
    return rows


def _within(starts: Sequence[int], first: int, span: int) -> Sequence[int]:
    return starts[bisect_left(starts, first) : bisect_left(starts, first + span)]


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[Cell]] = []
        self._in_cell = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "tr":
            self.rows.append([])
            self._in_cell = False
        elif tag in ("td", "th") and self.rows:
            spans = dict(attrs)
            self.rows[-1].append(Cell("", _span(spans.get("rowspan")), _span(spans.get("colspan")), tag == "th"))
            self._in_cell = True

    def handle_endtag(self, tag: str) -> None:
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data: str) -> None:
        if self._in_cell:
            cell = self.rows[-1][-1]
            self.rows[-1][-1] = cell._replace(text=cell.text + data)


def _span(typed: str | None) -> int:
    """The value of a `rowspan` or `colspan` attribute, read as a browser reads it."""
    found = re.match(r"\s*([0-9]{1,9})", typed or "")
    return min(max(int(found[1]), 1), MAX_SPAN) if found else 1
