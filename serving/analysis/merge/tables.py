"""Writes a table's cells from the grid that the layout model finds in its phrases."""

import re
from collections.abc import Callable, Sequence

from pagefork.formats.table import Cell, Rows, from_places
from pagefork.layout.cells import GridCell
from pagefork.layout.phrases import Line, phrases
from pagefork.page import Mark

_LEADER = re.compile(r"[.·…_-]{4,}|[.·…]+")


def table_rows(grid: Sequence[GridCell], write: Callable[[Sequence[Line]], str]) -> Rows:
    places = {
        (cell.rows.start, cell.columns.start): Cell(
            write(cell.phrases), len(cell.rows), len(cell.columns), cell.is_header
        )
        for cell in grid
    }
    rows = from_places(places)
    # An empty cell among headers is a header too.
    return [[cell._replace(is_header=any(each.is_header for each in row)) for cell in row] for row in rows]


def cell_text(content: str, marks: Sequence[Mark]) -> str:
    """A cell has no marks. Struck words must not read as live ones, so they are written as Markdown has them."""
    for mark in reversed([mark for mark in marks if mark.kind == "struck"]):
        content = f"{content[: mark.start]}~~{content[mark.start : mark.end]}~~{content[mark.end :]}"
    return content


def without_leaders(parts: Sequence[Line]) -> dict[Line, Line]:
    """Each phrase that has more than leaders, with the rest of it.

    Leaders are dots that lead the eye, and rules that are typed as dashes. A few such characters are a missing value.
    """
    typed = phrases([w for part in parts for w in part.words if _LEADER.fullmatch(w.text)], 1, lambda *_: False)
    long = (
        run for run in typed if len(run.text) > 3 and run.bbox.width > (3 if run.text[0] in ".·…" else 5) * run.size
    )
    leaders = {id(word) for run in long for word in run.words}
    kept = {part: tuple(word for word in part.words if id(word) not in leaders) for part in parts}
    return {part: part if len(words) == len(part.words) else Line(words) for part, words in kept.items() if words}
