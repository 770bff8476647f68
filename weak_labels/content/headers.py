"""Finds a table's header rows. LaTeX has no command for them, so they are told as a reader does: by rules and by type."""

import re
from collections import defaultdict
from collections.abc import Sequence

from pagefork.formats.grid import Slot
from pagefork.weak_labels.layout.ink import Glyph, Stroke
from pagefork.weak_labels.layout.rules import BAR, as_glyph

_MOST_ROWS = 4
_VALUE = re.compile(r"\W*(?!(19|20)\d\d\W*$)\d[\d\W]*")  # It is a number, and not a year.

_Cells = Sequence[tuple[Slot, Sequence[Glyph]]]


def header_rows(cells: _Cells, rules: Sequence[Stroke]) -> int:
    """How many rows at the top are headers. `cells` are those that have ink, and `rules` those of the table itself."""
    rows: dict[int, list[tuple[Slot, Sequence[Glyph]]]] = defaultdict(list)
    for slot, glyphs in cells:
        rows[slot.rows.start] += [(slot, glyphs)] if glyphs else []
    if len(rows) < 2 or not all(rows.get(row) for row in range(len(rows))):
        return 0
    ruled = _rules_under([rows[row] for row in range(len(rows))], rules)
    # A heading over several columns or rows has the next row for its subheadings.
    least = 1
    while least < min(_MOST_ROWS, len(rows) - 1) and any(
        slot.rows.stop > least or (len(slot.columns) > 1 and slot.rows.stop == least and not ruled[least - 1] > 1)
        for row in range(least)
        for slot, _ in rows[row]
        if len(rows[row]) > 1 or slot.columns.start or not ruled[row]
    ):
        least += 1
    first_ruled = next((row + 1 for row, count in enumerate(ruled[:_MOST_ROWS]) if count), 0)
    if first_ruled and not (all(ruled) and len(set(ruled)) == 1 and len(rows) > 2):
        if first_ruled < least and ruled[least - 1]:
            return least
        # A rule after several rows of values ends a group of rows, or comes before the totals.
        if first_ruled == 1 or not any(_has_values(rows[row]) for row in range(1, first_ruled - 1)):
            is_subheading = first_ruled <= least or not _has_values(rows[first_ruled - 1])
            if is_subheading and (first_ruled <= len(rows) / 2 or first_ruled <= least):
                return first_ruled
    is_bold = [
        all(glyph.is_bold for _, own in rows[row] for glyph in own if glyph.char.isalpha() and not glyph.math)
        and any(glyph.is_bold for _, own in rows[row] for glyph in own)
        for row in (0, len(rows) - 1)
    ]
    if is_bold == [True, False] or (all(ruled) and not _has_values(rows[0])):
        return least if not any(_has_values(rows[row]) for row in range(least)) else 1
    return 0


def _has_values(row: _Cells) -> bool:
    return 2 * sum(bool(_VALUE.fullmatch(re.sub(r"\\[a-z]+", "", slot.text))) for slot, _ in row) >= len(row)


def _rules_under(rows: list[_Cells], rules: Sequence[Stroke]) -> list[int]:
    """For each row but the last, how many rules run under most of it."""
    glyphs = [glyph for row in rows for _, own in row for glyph in own]
    beside = max(glyphs[:50], key=lambda glyph: sum(other.direction == glyph.direction for other in glyphs[::7]))
    level = [glyph for glyph in glyphs if glyph.direction == beside.direction]
    width = max(glyph.end for glyph in level) - min(glyph.start for glyph in level)
    lengths: dict[float, float] = defaultdict(float)  # Some packages draw a rule cell by cell.
    for rule in rules:
        if line := as_glyph(rule, beside, BAR):
            lengths[round(line.baseline, 1)] += line.end - line.start
    heights = [height for height, length in lengths.items() if length > 0.9 * width]

    def baselines(row: _Cells) -> list[float]:
        own = [g for slot, cell in row if len(slot.rows) == 1 for g in cell if g.direction == beside.direction]
        return [glyph.baseline for glyph in own] or [
            glyph.baseline if glyph.direction == beside.direction else glyph.box[3] for glyph in row[0][1]
        ]

    lowest = [max(baselines(row)) for row in rows]
    return [sum(above < height < below for height in heights) for above, below in zip(lowest, lowest[1:], strict=False)]
