"""Makes up a table, with its rules, shading and alignment, for a text or for a slide."""

import re
from html import escape

from pagefork.weak_labels.printing.invented.cells import invent_table
from pagefork.weak_labels.printing.open_document.document import BOLD, Document, paragraph
from pagefork.weak_labels.typesetting.tables import Placed, Table
from pagefork.weak_labels.typesetting.text import plain

_CHARACTER_EM = 0.56
_SMALLEST_PT = 6
_COVERED = "<table:covered-table-cell/>"


def table_xml(document: Document, width: float, size: float, lines: int, place: str = "") -> str:
    """`place` is the position and the width of a table in a text. One on a slide has a frame for those."""
    table, is_slide = invent_table(document.chance, document.words, width / size, lines).without_blanks(), not place
    needs = [_characters(table, column) for column in range(table.columns)]
    size, look = min(size, max(width / sum(needs) / _CHARACTER_EM, _SMALLEST_PT)), _TableLook(document, table)
    cells = {(own.rows.start, own.columns.start): look.cell(own, size, is_slide) for own in table.placed()}
    widths = (f'style:column-width="{width * need / sum(needs):.1f}pt"' for need in needs)
    names = (document.style("table-column", table_column=own) for own in widths)
    columns = "".join(f'<table:table-column table:style-name="{name}"/>' for name in names)
    whole = document.style("table-row", table_row='fo:keep-together="always"')
    insides = ("".join(cells.get((r, c), _COVERED) for c in range(len(needs))) for r in range(len(table.rows)))
    rows = [f'<table:table-row table:style-name="{whole}">{inside}</table:table-row>' for inside in insides]
    head, body = "".join(rows[: table.header_rows]), "".join(rows[table.header_rows :])
    if is_slide:
        attributes = 'table:use-first-row-styles="true"' * bool(head)
    else:
        attributes = f'table:style-name="{document.style("table", table=place)}"'
        head = head and f"<table:table-header-rows>{head}</table:table-header-rows>"
    return f"<table:table {attributes}>{columns}{head}{body}</table:table>"


def _characters(table: Table, column: int) -> float:
    """How wide a column should be: its longest word, its padding, and a share of its longest cell."""
    texts = [plain(own.cell.text) for own in table.placed() if own.columns == range(column, column + 1)]
    return max(map(len, " ".join(texts).split()), default=1) + 3 + min(max(map(len, texts), default=0), 80) / 5


class _TableLook:
    def __init__(self, document: Document, table: Table) -> None:
        chance, self._document, self._table = document.chance, document, table
        self._rule = (
            f"{chance.pick(0.5, 0.5, 1)}pt solid {chance.pick('#000000', '#000000', document.accent, '#bbbbbb')}"
        )
        self._rules = chance.weighted({"grid": 5, "rows": 2, "ends": 2, "none": 1})
        self._stripe = chance.sometimes(0.25, chance.tint(document.accent))
        self._head = chance.pick("", "", chance.tint(document.accent), document.accent)
        self._padding, self._is_bold = chance.skewed(1, 5), chance.maybe(0.8)
        self._amounts, self._heads = chance.pick("end", "end", "center", "start"), chance.pick("", "center")
        self._vertical = chance.pick("top", "top", "middle")

    def cell(self, own: Placed, size: float, is_slide: bool) -> str:
        document, heads, text = self._document, self._table.header_rows, own.cell.text
        is_head = own.rows.start < heads
        fill = self._head if is_head else self._stripe * (own.rows.start % 2)
        is_end = self._rules == "ends" and own.rows.stop in (heads, len(self._table.rows))
        edges = {"top": self._rules == "ends" and not own.rows.start, "bottom": is_end or self._rules == "rows"}
        border = " ".join(
            f'fo:border-{side}="{self._rule if self._rules == "grid" or edges.get(side) else "none"}"'
            for side in ("top", "bottom", "left", "right")
        )
        padding = " ".join(
            f'fo:padding-{side}="{pt:.1f}pt"'
            for side, pt in zip(("top", "bottom", "left", "right"), (self._padding, self._padding, 4, 4), strict=True)
        )
        if is_slide:
            paint = f'draw:fill="solid" draw:fill-color="{fill}"' if fill else 'draw:fill="none"'
            cell = document.style("table-cell", graphic=f"{paint} {padding}", paragraph=border)
        else:
            paint = f'fo:background-color="{fill or "transparent"}" style:vertical-align="{self._vertical}"'
            cell = document.style("table-cell", table_cell=f"{paint} {border} {padding}")
        is_amount = own.columns.start > 0 and not re.search(r"[^\W\d]{2}", plain(text))
        align = (is_head and self._heads) or (
            "center" if len(own.columns) > 1 else self._amounts if is_amount else "start"
        )
        is_bold = (is_head and self._is_bold) or any("textbf" in span.commands for span in text)
        ink = f'fo:color="{"#ffffff" if fill == document.accent else "#000000"}" {BOLD * is_bold}'
        style = document.style("paragraph", paragraph=f'fo:text-align="{align}"', text=f"{document.font(size)} {ink}")
        is_stacked = any({"line", "paragraph", "bullet"} & set(span.commands) for span in text)
        inside = "".join(
            paragraph(style, escape(line.strip()))
            for line in ([span.text for span in text] if is_stacked else [plain(text)])
        )
        spans = f'table:number-rows-spanned="{len(own.rows)}" table:number-columns-spanned="{len(own.columns)}"'
        return f'<table:table-cell table:style-name="{cell}" {spans}>{inside}</table:table-cell>'
