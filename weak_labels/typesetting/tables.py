"""Writes a table as LaTeX, with columns as wide as their text needs, in pieces that each fit on a page."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pagefork.weak_labels.typesetting.text import Text, TextWriter, plain

_AMOUNT = re.compile(r"[-+−(]?[$€£¥]? ?[\d.,\s]+[%)]?|[–—-]")


class Cell(NamedTuple):
    text: Text
    rowspan: int = 1
    colspan: int = 1


class Placed(NamedTuple):
    cell: Cell
    rows: range
    columns: range


class Table(NamedTuple):
    rows: Sequence[Sequence[Cell]]  # As in HTML, a row leaves out the places that a cell above it covers.
    header_rows: int = 0

    @property
    def columns(self) -> int:
        return max((placed.columns.stop for placed in self.placed()), default=0)

    @property
    def narrowest(self) -> int:
        """The fewest characters in a line that hold each column's longest word."""
        return math.ceil(sum(_least(list(self.placed()), self.columns)))

    def placed(self) -> Iterator[Placed]:
        free_from: dict[int, int] = {}  # For each column, the first row that no cell covers.
        for row, cells in enumerate(self.rows):
            column = 0
            for cell in cells:
                while free_from.get(column, 0) > row:
                    column += 1
                rows = range(row, min(row + max(cell.rowspan, 1), len(self.rows)))
                columns = range(column, column + min(max(cell.colspan, 1), 100))
                free_from |= dict.fromkeys(columns, rows.stop)
                yield Placed(cell, rows, columns)
                column = columns.stop

    def without_blanks(self) -> "Table":
        """Drops the rows and columns in which no text begins. A label has none of those, since they only make space."""
        placed = list(self.placed())
        inked = [own for own in placed if plain(own.cell.text)]
        rows, columns = {own.rows.start for own in inked}, {own.columns.start for own in inked}
        kept: dict[int, list[Cell]] = {row: [] for row in sorted(rows)}
        for cell, own_rows, own_columns in placed:
            down, across = sorted(rows.intersection(own_rows)), len(columns.intersection(own_columns))
            if down and across:
                kept[down[0]].append(Cell(cell.text, len(down), across))
        return Table(list(kept.values()), sum(row < self.header_rows for row in rows))


class Look(NamedTuple):
    rules: str = "ends"  # `grid`, `rows`, `ends` (above, below and under the header) or `none`.
    header: str = "plain"  # `plain`, `tint` or `dark`.
    has_stripes: bool = False
    is_full_width: bool = True


def tabulars(table: Table, look: Look, writer: TextWriter, measure: int, most_lines: int) -> list[str]:
    """`measure` is how many characters fit in a line. Each piece has the header, and about `most_lines` at most."""
    placed = list(table.placed())
    widths = _widths(placed, table.columns, measure, is_full_width=look.is_full_width)
    layout = _Layout(table, placed, look, [width / measure for width in widths], writer)
    heights = [1] * len(table.rows)
    for cell, rows, columns in placed:
        room = max(sum(widths[column] for column in columns) - 2, 1)
        heights[rows[0]] = max(heights[rows[0]], math.ceil(1.15 * _width(plain(cell.text)) / room / len(rows)))
    uncut = {row for own in placed for row in own.rows[1:]}
    header, pieces, lines = list(range(table.header_rows)), [list[int]()], 0
    for row in range(table.header_rows, len(table.rows)):
        is_last = row == len(table.rows) - 1  # A piece of one row would not look like a table.
        if lines + heights[row] > most_lines and len(pieces[-1]) > 1 and row not in uncut and not is_last:
            pieces, lines = [*pieces, []], 0
        pieces[-1].append(row)
        lines += heights[row]
    return [layout.tabular(header + piece) for piece in pieces]


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def _widths(placed: list[Placed], count: int, measure: int, *, is_full_width: bool) -> list[float]:
    """Each column's width in characters. It gets its longest word, and a share of the rest by its longest text."""
    least = _least(placed, count)
    wanted = least.copy()
    for cell, _, columns in placed:
        for column in columns:
            wanted[column] = max(wanted[column], (1.1 * _width(plain(cell.text)) + 3) / len(columns))
    if sum(wanted) <= measure:
        return [width * measure / sum(wanted) for width in wanted] if is_full_width else wanted
    if sum(least) >= measure:
        return [width * measure / sum(least) for width in least]
    share = (measure - sum(least)) / (sum(wanted) - sum(least))
    return [own + share * (most - own) for own, most in zip(least, wanted, strict=True)]


def _least(placed: list[Placed], count: int) -> list[float]:
    least = [4.0] * count
    for cell, _, columns in placed:
        word = max(map(len, re.findall(r"[^\s\u3000-\u9fff/]{1,24}", plain(cell.text))), default=2)
        for column in columns:
            least[column] = max(least[column], (1.15 * word + 3) / len(columns))
    return least


class _Layout:
    def __init__(self, table: Table, placed: list[Placed], look: Look, shares: list[float], writer: TextWriter) -> None:
        self._table, self._look, self._shares, self._writer = table, look, shares, writer
        self._at = {(row, own.columns.start): own for own in placed for row in own.rows}
        self._bar = "|" if look.rules == "grid" else ""
        # A row's colour would paint over the text of a cell that reaches down from the row above.
        self._unfilled = {row < table.header_rows for own in placed if len(own.rows) > 1 for row in own.rows}
        self._is_amount = [True] * len(shares)
        for cell, rows, columns in placed:
            if rows.start >= table.header_rows and len(columns) == 1 and (text := plain(cell.text)):
                self._is_amount[columns.start] &= bool(_AMOUNT.fullmatch(text)) and columns.start > 0

    def tabular(self, rows: list[int]) -> str:
        columns = self._bar + "".join(self._column(range(n, n + 1)) + self._bar for n in range(len(self._shares)))
        edge = {"none": "", "ends": r"\heavyrule"}.get(self._look.rules, r"\hline")
        lines = [rf"\begin{{tabular}}{{{columns}}}{edge}"]
        for index, row in enumerate(rows):
            rule = edge if row == rows[-1] else self._rule_under(row)
            lines.append(rf"{self._fill(row, index)}{' & '.join(self._cells(row))}\tabularnewline{rule}")
        return "\n".join([*lines, r"\end{tabular}"])

    def _column(self, columns: range, *, is_centred: bool = False) -> str:
        align = "centering" if is_centred else "cellend" if self._is_amount[columns.start] else "cellstart"
        return rf">{{\{align}}}p{{\cellwidth{{{sum(self._shares[column] for column in columns):.4f}}}}}"

    def _fill(self, row: int, index: int) -> str:
        is_header = row < self._table.header_rows
        if is_header in self._unfilled:
            return ""
        if is_header:
            return {"tint": r"\rowcolor{tint}", "dark": r"\rowcolor{accent}"}.get(self._look.header, "")
        return r"\rowcolor{pale}" if self._look.has_stripes and index % 2 == 0 else ""

    def _cells(self, row: int) -> Iterator[str]:
        column, is_header = 0, row < self._table.header_rows
        while column < len(self._shares):
            cell, rows, columns = self._at.get((row, column)) or (
                Cell(()),
                range(row, row + 1),
                range(column, column + 1),
            )
            latex = self._writer.line(cell.text) if row == rows.start else ""
            if latex and is_header:
                latex = rf"\{'darkhead' if 'accent' in self._fill(row, 0) else 'textbf'}{{{latex}}}"
            if latex and len(rows) > 1:
                latex = rf"\multirow[t]{{{len(rows)}}}{{=}}{{{latex}}}"
            if len(columns) > 1:
                spec = (self._bar if column == 0 else "") + self._column(columns, is_centred=is_header) + self._bar
                latex = rf"\multicolumn{{{len(columns)}}}{{{spec}}}{{{latex}}}"
            yield latex
            column = columns.stop

    def _rule_under(self, row: int) -> str:
        """A rule passes no cell that goes on in the next row."""
        if self._look.rules in ("none", "ends"):
            return r"\hline" if self._look.rules == "ends" and row == self._table.header_rows - 1 else ""
        count = len(self._shares)
        crossing = (own for column in range(count) if (own := self._at.get((row, column))) and row + 1 in own.rows)
        covered = {column for own in crossing for column in own.columns}
        if not covered:
            return r"\hline"
        return "".join(rf"\cline{{{column + 1}-{column + 1}}}" for column in range(count) if column not in covered)
