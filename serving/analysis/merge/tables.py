"""Finds a table's cells from its rules and its words. Where it has no rules, the white space stands in for them."""

import re
from bisect import bisect
from collections.abc import Callable, Sequence
from itertools import pairwise, product

import numpy as np

from pagefork.formats.table import Cell, Rows, from_places
from pagefork.page import Box, Word, bounds
from pagefork.serving.analysis.lines import BULLET, Line, as_lines, phrases
from pagefork.serving.analysis.rules import Rules

_SPACE = 0.6  # A gap between words that is narrower than this, in ems, is never a gutter.
NUMBER = re.compile(r"[-−–+(<>~$€£¥ ]*\.?\d[\d., ]*[%)*]*")
# A number, perhaps with its error, its range or a short unit, such as `0.86 ± 0.01`, `7.48(5)` or `31 ms`.
_MEASURE = re.compile(rf"{NUMBER.pattern}(?:[-−–±/(]{NUMBER.pattern})*(?: ?[a-zµ°]{{1,2}})?")
_YEAR = re.compile(r"(19|20)\d\d")
_LEADER = re.compile(r"[.·…_-]{4,}|[.·…]+")

Place = tuple[int, int]


class Grid:
    def __init__(self, words: Sequence[Word], rules: Rules) -> None:
        self._rules = rules
        self._parts = _with_signs(phrases(_without_leaders(words, rules) or words, _SPACE, rules.between))
        self._box = box = bounds(part.bbox for part in self._parts)
        self._ruled_xs = _parting(rules.xs(box, 0.4), [part.bbox[::2] for part in self._parts])
        self._xs = self._columns()
        self._ruled_ys = _parting(self._level_rules(), [part.bbox[1::2] for part in self._parts])
        self._rows: list[list[Line]] = []
        self._opens_band: list[float | None] = []  # For each row, the place of the rule above it, if it has one.
        bands: list[list[Line]] = [[] for _ in range(len(self._ruled_ys) + 1)]
        for part in self._parts:
            bands[bisect(self._ruled_ys, _middle(part))].append(part)
        for top, band in zip([-np.inf, *self._ruled_ys], bands, strict=True):
            rows = self._rows_of(band)
            self._rows += rows
            self._opens_band += [top if top > 0 else None] + [None] * (len(rows) - 1)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._rows), len(self._xs) + 1

    @property
    def is_ruled(self) -> bool:
        """Whether rules part both its columns and its rows."""
        return bool(self._ruled_xs and self._ruled_ys)

    @property
    def is_full(self) -> bool:
        """Whether most of its places have words."""
        filled = {(r, c) for r, row in enumerate(self._rows) for part in row for c in self._span(part)}
        return len(filled) > 0.6 * self.shape[0] * self.shape[1]

    def cells(self, write: Callable[[Sequence[Line]], str], header_rows: int | None) -> Rows:
        """The first rows are headers if they alone are bold. Otherwise `header_rows` says how many, if it is known."""
        held: dict[Place, list[Line]] = {(r, c): [] for r, c in np.ndindex(self.shape)}
        for r, row in enumerate(self._rows):
            for part in row:
                held[r, self._span(part).start].append(part)
        is_bold = [
            all(span.is_bold for part in row for span in part.spans if re.search(r"\w", span.text))
            for row in self._rows
        ]
        header_rows = count_headers(is_bold) or (self._header_rows() if header_rows is None else header_rows)
        places, taken = {}, set[Place]()
        for r, c in held:
            if (r, c) not in taken:
                down, across = self._extent(r, c, held, taken)
                own = list(product(range(r, r + down), range(c, c + across)))
                taken.update(own)
                parts = [part for place in own for part in held[place]]
                places[r, c] = Cell(write(as_lines(parts)) if parts else "", down, across, r < header_rows)
        return from_places(places)

    def _header_rows(self) -> int:
        """The first row, and below a heading that spans columns the next one too, unless they have figures."""
        for r, row in enumerate(self._rows[: min(3, len(self._rows) - 1)]):
            if any(NUMBER.fullmatch(part.text) and not _YEAR.fullmatch(part.text) for part in row):
                return r
            if not self._spanning(row):
                return r + 1
        return min(1, len(self._rows) - 1)

    def _columns(self) -> list[float]:
        found = list(self._ruled_xs)
        for left, right in pairwise([-np.inf, *self._ruled_xs, np.inf]):
            inside = [part for part in self._parts if left <= part.bbox.x0 and part.bbox.x1 <= right]
            found += _gutters(inside, is_in_rules=bool(self._ruled_xs))
        return sorted(found)

    def _level_rules(self) -> list[float]:
        """The rules that cross two whole columns, or one if they meet an upright rule. Others underline a word."""
        edges = [self._box.x0, *self._xs, self._box.x1]
        narrowest, found = min(right - left for left, right in pairwise(edges)), []
        for y in self._rules.ys(self._box, 0.7 * narrowest / (self._box.width or 1)):
            crossed = sum(self._has_rule_at(y, c) for c in range(len(edges) - 1))
            meets = any(
                self._rules.across(Box(x + side, y - 3, x + side + 2, y + 3))
                for x in self._ruled_xs
                for side in (-3.5, 1.5)
            )
            if crossed >= (1 if meets or len(edges) == 2 else 2):
                found.append(y)
        return found

    def _has_rule_at(self, y: float, column: int) -> bool:
        left, right = [self._box.x0, *self._xs, self._box.x1][column : column + 2]
        inset = 0.15 * (right - left)
        return self._rules.across(Box(left + inset, y - 3, right - inset, y + 3))

    def _span(self, part: Line) -> range:
        """The columns that a phrase lies in. It may stick out a little."""
        slack = min(0.4 * part.size, part.bbox.width / 2)
        return range(bisect(self._xs, part.bbox.x0 + slack), bisect(self._xs, part.bbox.x1 - slack) + 1)

    def _rows_of(self, band: Sequence[Line]) -> list[list[Line]]:
        """Splits what lies between two rules into rows."""
        strips = _strips(band)
        if self._are_alike(strips):
            return strips
        records = sum(map(self._is_record, strips))
        has_records = records >= max(2, len(strips) / 3)
        is_header = not self._rows and self._ruled_ys and len(strips) <= 5
        if not has_records and (self.is_ruled or len(self._ruled_ys) > 2) and not (is_header and not self.is_ruled):
            return [list(band)]
        rows, gaps = [strips[0]], [_gap_down(upper, lower) for upper, lower in pairwise(strips)]
        extremes = min(gaps, default=0), max(gaps, default=0)
        for above, strip in pairwise(strips):
            if is_header and not has_records:
                is_new = self._spanning(above) != self._spanning(strip)
            else:
                is_new = self._opens_row(strip, rows[-1], *extremes)
            if is_new:
                rows.append(list(strip))
            else:
                rows[-1] = rows[-1] + strip
        return rows

    def _are_alike(self, strips: Sequence[Sequence[Line]]) -> bool:
        """Whether each of many strips fills every column. Wrapped cells differ in length, or go on in lower case."""
        is_full = all(len({self._span(part).start for part in strip}) > len(self._xs) > 0 for strip in strips)
        goes_on = any(max(strip, key=lambda part: part.bbox.x0).text[0].islower() for strip in strips)
        return len(strips) > 3 and is_full and not goes_on

    def _spanning(self, strip: Sequence[Line]) -> bool:
        return any(len(self._span(part)) > 1 for part in strip)

    def _is_record(self, strip: Sequence[Line]) -> bool:
        """Whether the strip has a number beside something else, as a row of data has and a wrapped line has not."""
        columns = {self._span(part).start for part in strip}
        return 2 * len(columns) > len(self._xs) + 1 and any(_is_measure(part) for part in strip)

    def _opens_row(self, strip: Sequence[Line], row: Sequence[Line], least_gap: float, most_gap: float) -> bool:
        """The gaps are those between all the strips of the band."""
        own, above = ({self._span(part).start: part for part in parts[::-1]} for parts in (strip, row))
        if any(_is_measure(part) and column in above for column, part in own.items()):
            return True
        gap, size = _gap_down(row, strip), strip[0].size
        if gap > least_gap + 0.3 * size or gap > 0.7 * size:
            return 0 in own or len(own) > 1
        if most_gap > gap + 0.3 * size and len(own) <= len(self._xs):
            return False
        return 0 in own and not any(part.text[0].islower() for part in own.values() if len(own) <= len(self._xs))

    def _extent(self, r: int, c: int, held: dict[Place, list[Line]], taken: set[Place]) -> tuple[int, int]:
        """How many rows and columns the cell at this place spans."""
        (height, width), down, across = self.shape, 1, 1
        while c + across < width and (r, c + across) not in taken and self._is_open_at_left(r, c, c + across, held):
            across += 1
        while r + down < height and self._is_open_at_top(r + down, c):
            has_both = any(held[row, c] for row in range(r, r + down)) and held[r + down, c]
            if has_both and not self.is_ruled:
                break
            down += 1
        return down, across

    def _is_open_at_left(self, r: int, first: int, c: int, held: dict[Place, list[Line]]) -> bool:
        if any(c - 1 in self._span(part) and c in self._span(part) for part in self._rows[r]):
            return True
        x, row = self._xs[c - 1], bounds(part.bbox for part in self._rows[r])
        has_both = held[r, c] and any(held[r, column] for column in range(first, c))
        is_corner = r == first == 0 and not held[0, 0]
        return (
            x in self._ruled_xs
            and not has_both
            and not is_corner
            and not self._rules.down(Box(x - 3, row.y0, x + 3, row.y1))
        )

    def _is_open_at_top(self, r: int, c: int) -> bool:
        y = self._opens_band[r]
        return y is not None and not self._has_rule_at(y, c)


def count_headers(looks_like_header: Sequence[bool]) -> int:
    """How many of the first rows look like headers. If every row does, none is one."""
    return 0 if all(looks_like_header) else looks_like_header.index(False)


def _is_measure(part: Line) -> bool:
    return len(part.text) < 30 and bool(_MEASURE.fullmatch(part.text))


def _middle(part: Line) -> float:
    return part.baseline - 0.3 * part.size


def _gap_down(upper: Sequence[Line], lower: Sequence[Line]) -> float:
    return min(part.baseline - part.size for part in lower) - max(part.baseline for part in upper)


def _without_leaders(words: Sequence[Word], rules: Rules) -> list[Word]:
    """Leaves out rows of dots that lead the eye, and rules that are typed as dashes. A few are a missing value."""
    typed = phrases([word for word in words if _LEADER.fullmatch(word.text)], 1, rules.between)
    long = (
        run for run in typed if len(run.text) > 3 and run.bbox.width > (3 if run.text[0] in ".·…" else 5) * run.size
    )
    leaders = {id(word) for run in long for word in run.words}
    return [word for word in words if id(word) not in leaders]


def _with_signs(parts: Sequence[Line]) -> list[Line]:
    """Joins a currency's sign to its amount. Accountants set it at the far left of the column."""
    joined: list[Line] = []
    for part in parts:
        is_after_sign = joined and joined[-1].text in ("$", "€", "£", "¥") and NUMBER.fullmatch(part.text)
        if is_after_sign and abs(joined[-1].baseline - part.baseline) < 1:
            joined[-1] = Line(joined[-1].words + part.words)
        else:
            joined.append(part)
    return joined


def _parting(places: Sequence[float], extents: Sequence[Sequence[float]]) -> list[float]:
    """The rules that have text on both sides. Of two with no text between them, the first is kept."""
    middles = sorted((start + end) / 2 for start, end in extents)
    by_count = {bisect(middles, place): place for place in reversed(places)}
    return sorted(place for count, place in by_count.items() if 0 < count < len(middles))


def _strips(parts: Sequence[Line]) -> list[list[Line]]:
    """Groups phrases between the level lines of white space. A cell that is centred on two lines joins them."""
    strips: list[list[Line]] = []
    for part in sorted(parts, key=_middle):
        if strips and _middle(part) - _middle(strips[-1][-1]) < 0.75 * part.size:
            strips[-1].append(part)
        else:
            strips.append([part])
    return strips


def _gutters(parts: Sequence[Line], *, is_in_rules: bool) -> list[float]:
    """Splits the phrases where most lines have a gap and few cross it, and then splits each side."""
    lines = _strips(parts)
    edges = np.unique([edge for part in parts for edge in part.bbox[::2]])
    if len(edges) < 3:
        return []
    xs = (edges[:-1] + edges[1:]) / 2
    crossed, parted = np.zeros(len(xs)), np.zeros(len(xs))
    for line in lines:
        starts, ends = np.array([part.bbox[::2] for part in line]).T
        is_crossed = ((starts[:, None] < xs) & (xs < ends[:, None])).any(axis=0)
        crossed += is_crossed
        after = min((part.bbox.x1 for part in line if not BULLET.fullmatch(part.text)), default=np.inf)
        parted += ~is_crossed & (after < xs) & (xs < starts.max())
    merit = parted - 2 * crossed
    best = int(np.lexsort((np.diff(edges), merit))[-1])
    least = max(0.6 * len(lines), 3) if is_in_rules else min(2, len(lines) - 1)
    # In a table that is to be filled in, only the headings show the columns.
    is_over_blanks = not is_in_rules and not crossed[best] and all(part.is_bold for part in lines[0]) and lines[0][1:]
    if merit[best] <= 0 or (parted[best] < least and not is_over_blanks):
        return []
    x = float(xs[best])
    left, right = [part for part in parts if part.bbox.x1 < x], [part for part in parts if part.bbox.x0 > x]
    return [*_gutters(left, is_in_rules=is_in_rules), x, *_gutters(right, is_in_rules=is_in_rules)]
