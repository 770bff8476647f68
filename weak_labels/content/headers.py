"""Finds a table's header rows. LaTeX has no command for them, so its rules, values and type decide."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise, takewhile

from pagefork.formats.grid import Slot
from pagefork.weak_labels.layout.ink import Glyph, Stroke
from pagefork.weak_labels.layout.rules import BAR, as_glyph

_MOST_ROWS = 4
_VALUE = re.compile(r"\W*(?!(19|20)\d\d\W*$)\d")  # It begins with a number, and is not a year.

_Cells = Sequence[tuple[Slot, Sequence[Glyph]]]


def header_rows(cells: _Cells, rules: Sequence[Stroke]) -> int:
    """How many rows at the top are headers. `cells` are those that have ink, and `rules` those of the table itself."""
    by_row: dict[int, list[tuple[Slot, Sequence[Glyph]]]] = defaultdict(list)
    for slot, glyphs in cells:
        by_row[slot.rows.start] += [(slot, glyphs)] if glyphs else []
    rows: list[_Cells] = list(takewhile(bool, (by_row[row] for row in range(len(by_row)))))
    if len(rows) < 2:
        return 0
    ruled = _rules_under(rows, rules)
    count = next((row + 1 for row, under in enumerate(ruled[:_MOST_ROWS]) if under), 0)
    stands_out = _is_bold(rows[0]) and not all(map(_is_bold, rows[1:3]))
    # A rule after one row marks a header unless every row has one. After more, it may only end a group of values.
    is_marked = count == 1 and (not all(ruled) or ruled[0] > ruled[-1])
    if all(ruled) and not is_marked and not (stands_out or _names_columns(rows)):
        return 0
    if not (count and (is_marked or not _is_like(rows[0], rows[count]))):
        count = int(stands_out)
    while 0 < count < min(_MOST_ROWS, len(rows) - 1) and _goes_on(rows[:count], rows[count], ruled[count - 1]):
        count += 1
    return count


def _goes_on(header: list[_Cells], row: _Cells, rules_between: int) -> bool:
    """Whether the row is part of the header: a cell of the header reaches into it, or it has the subheadings."""
    if any(slot.rows.stop > len(header) for above in header for slot, _ in above):
        return True
    has_span = any(len(slot.columns) > 1 for slot, _ in header[-1]) and len(row) > len(header[-1])
    has_free_corner = row[0][0].columns.start > 0 or header[0][0][0].columns.start > 0 or len(header[-1]) == 1
    return has_span and (has_free_corner or not rules_between) and not any(_values(row).values())


def _names_columns(rows: list[_Cells]) -> bool:
    """Whether the first row differs from the next ones: by a free corner, a span, words over numbers, or brevity."""
    own, below = _values(rows[0]), _values(rows[1])
    has_span = any(len(slot.columns) > 1 or len(slot.rows) > 1 for slot, _ in rows[0])
    is_over_numbers = any(is_value and own.get(column) is False for column, is_value in below.items())
    first, *later = (max(len(glyphs) for _, glyphs in row) for row in rows[:4])
    is_brief = 2 * first < max(later) and first < 25
    return 0 not in own or has_span or is_over_numbers or is_brief or (len(own) > 2 and first < 25)


def _is_like(row: _Cells, other: _Cells) -> bool:
    """Whether the two rows both have a label, and have numbers in the same columns."""
    own, others = _values(row), _values(other)
    return 0 in own and any(own.values()) and all(own[column] == others[column] for column in own.keys() & others)


def _values(row: _Cells) -> dict[int, bool]:
    return {slot.columns.start: bool(_VALUE.match(re.sub(r"\\[a-z]+", "", slot.text))) for slot, _ in row}


def _is_bold(row: _Cells) -> bool:
    words = [glyph for _, own in row for glyph in own if glyph.char.isalnum() and not glyph.math]
    return bool(words) and all(glyph.is_bold for glyph in words)


def _rules_under(rows: list[_Cells], rules: Sequence[Stroke]) -> list[int]:
    """For each row but the last, how many rules run under all of it."""
    glyphs = [glyph for row in rows for _, own in row for glyph in own]
    beside = max(glyphs[:50], key=lambda glyph: sum(other.direction == glyph.direction for other in glyphs[::7]))
    level = [glyph for glyph in glyphs if glyph.direction == beside.direction]
    width = max(glyph.end for glyph in level) - min(glyph.start for glyph in level)
    lengths: dict[float, float] = defaultdict(float)  # Some packages draw a rule cell by cell.
    for rule in rules:
        if line := as_glyph(rule, beside, BAR):
            lengths[round(line.baseline, 1)] += line.end - line.start
    longest = max(lengths.values(), default=0)
    width = longest if 0.85 * width < longest < width else width  # A cell may stick out past the rules.
    heights = [height for height, length in lengths.items() if length > 0.97 * width]

    def baselines(row: _Cells) -> list[float]:
        own = [g for slot, cell in row if len(slot.rows) == 1 for g in cell if g.direction == beside.direction]
        return [glyph.baseline for glyph in own] or [
            glyph.baseline if glyph.direction == beside.direction else glyph.box[3] for glyph in row[0][1]
        ]

    lowest = [max(baselines(row)) for row in rows]
    return [sum(above < height < below for height in heights) for above, below in pairwise(lowest)]
