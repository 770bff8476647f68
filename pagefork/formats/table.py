"""A table's cells, and the HTML that a `tabular` block holds."""

import html
from collections.abc import Iterable, Sequence
from html.parser import HTMLParser
from typing import NamedTuple


class Cell(NamedTuple):
    text: str
    rowspan: int = 1
    colspan: int = 1


Rows = Sequence[Sequence[Cell]]  # as in HTML: a cell stands once, in the row where it starts


def to_html(rows: Iterable[Iterable[Cell]]) -> str:
    def td(cell: Cell) -> str:
        spans = {"rowspan": cell.rowspan, "colspan": cell.colspan}
        attributes = "".join(f' {name}="{span}"' for name, span in spans.items() if span > 1)
        return f"<td{attributes}>{html.escape(cell.text, quote=False)}</td>"

    return "<table>" + "".join(f"<tr>{''.join(map(td, row))}</tr>" for row in rows) + "</table>"


def from_html(markup: str) -> Rows:
    reader = _Reader()
    reader.feed(markup)
    return reader.rows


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
            self.rows[-1].append(Cell("", int(spans.get("rowspan") or 1), int(spans.get("colspan") or 1)))
            self._in_cell = True

    def handle_endtag(self, tag: str) -> None:
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data: str) -> None:
        if self._in_cell:
            cell = self.rows[-1][-1]
            self.rows[-1][-1] = cell._replace(text=cell.text + data)
