"""Builds a table's grid from the layout model's odds that two phrases share a row, a column or a cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from pagefork.layout.grouping import Edges, bands, clusters
from pagefork.layout.phrases import Line
from pagefork.layout.prediction import Prediction
from pagefork.layout.rules import Rules

_MAX_SPAN = 100


@dataclass
class GridCell:
    rows: range
    columns: range
    phrases: list[Line]
    is_header: bool = False


class _Axis(NamedTuple):
    """A table's B rows, or its B columns."""

    extents_N2: np.ndarray  # Where each phrase begins and ends along this axis.
    spans_N: np.ndarray  # Whether each phrase is in several.
    band_N: np.ndarray  # The one that each phrase is in, or for one that spans, the nearest.
    extents_B2: np.ndarray
    edges: Edges

    @classmethod
    def of(cls, extents_N2: np.ndarray, spans_N: np.ndarray, edges: Edges) -> "_Axis":
        spans_N, middles_N = spans_N & ~spans_N.all(), extents_N2.mean(axis=1)
        single, places_N = np.flatnonzero(~spans_N), np.cumsum(~spans_N) - 1
        kept = ~spans_N[edges.starts_E] & ~spans_N[edges.ends_E]
        found = bands(
            middles_N[single], Edges(places_N[edges.starts_E[kept]], places_N[edges.ends_E[kept]], edges.logits_E[kept])
        )
        return cls.in_bands(extents_N2, spans_N, found, edges)

    @classmethod
    def in_bands(cls, extents_N2: np.ndarray, spans_N: np.ndarray, found: np.ndarray, edges: Edges) -> "_Axis":
        """`found` has the band of each phrase that does not span."""
        single, middles_N = np.flatnonzero(~spans_N), extents_N2.mean(axis=1)
        extents_B2 = np.tile([np.inf, -np.inf], (found.max() + 1, 1))
        np.minimum.at(extents_B2[:, 0], found, extents_N2[single, 0])
        np.maximum.at(extents_B2[:, 1], found, extents_N2[single, 1])
        band_N = np.searchsorted(np.sort(extents_B2[1:, 0] + extents_B2[:-1, 1]) / 2, middles_N)
        band_N[single] = found
        return cls(extents_N2, spans_N, band_N, extents_B2, edges)

    def ruled(self, rules_R4: np.ndarray, other: "_Axis") -> np.ndarray:
        """Whether a rule runs between each two bands, at each of the other axis's bands."""
        along, (x0, y0, _, y1) = other.extents_B2.mean(axis=1)[:, None], rules_R4.T
        between = ((a < x0) & (x0 < b) for a, b in pairwise(self.extents_B2.mean(axis=1)))
        found = [((y0[own] < along) & (along < y1[own])).any(axis=1) for own in between]
        return np.array(found, bool).reshape(-1, len(along))

    def openings(self, rules_R4: np.ndarray, other: "_Axis") -> np.ndarray | None:
        """Where a rule between two bands stops. None if no two are parted by a rule."""
        is_ruled = self.ruled(rules_R4, other)
        is_usual = is_ruled.mean(axis=1, keepdims=True) >= 0.5
        return is_usual & ~is_ruled if is_usual.any() else None

    def cut_at(self, rules_R4: np.ndarray, other: "_Axis") -> "_Axis":
        """Cuts a band wherever a rule runs through it for most of the table."""
        along, (x0, y0, _, y1), is_single = other.extents_B2.mean(axis=1)[:, None], rules_R4.T, ~self.spans_N
        places = np.sort(x0[((y0 < along) & (along < y1)).mean(axis=0) > 0.5])
        keys = self.band_N + np.searchsorted(places, self.extents_N2.mean(axis=1))
        found = np.unique(keys[is_single], return_inverse=True)[1]
        return self.in_bands(self.extents_N2, self.spans_N, found, self.edges)

    def joined_between(self, rules_R4: np.ndarray, other: "_Axis") -> "_Axis":
        """Joins the bands between two rules that are never filled side by side, as under a centred heading."""
        is_parted = self.ruled(rules_R4, other).mean(axis=1) >= 0.5
        if not is_parted.any():
            return self
        starts, filled = [0], set[int]()
        for band in range(len(self.extents_B2)):
            own = set(other.band_N[(self.band_N == band) & ~self.spans_N].tolist())
            if band and (is_parted[band - 1] or own & filled):
                starts.append(band)
                filled = set()
            filled |= own
        firsts_B, lasts_B = self.extents_B2.T
        extents_B2 = np.column_stack([np.minimum.reduceat(firsts_B, starts), np.maximum.reduceat(lasts_B, starts)])
        return self._replace(band_N=np.searchsorted(starts, self.band_N, "right") - 1, extents_B2=extents_B2)

    def support_N(self) -> np.ndarray:
        starts_E, ends_E, logits_E = self.edges
        is_joined_E = self.band_N[starts_E] == self.band_N[ends_E]
        is_free_E = self.spans_N[starts_E] | self.spans_N[ends_E]
        odds_E = np.where(is_free_E, abs(logits_E), np.where(is_joined_E, logits_E, -logits_E))
        np.minimum.at(support_N := np.ones(len(self.band_N)), starts_E, 1 / (1 + np.exp(-odds_E)))
        return support_N

    def span(self, nodes: Sequence[int], at: int, free: range) -> range:
        """The free bands around `at` that the phrases stand in the middle of, or else at the start of."""
        start, end = self.extents_N2[nodes, 0].min(), self.extents_N2[nodes, 1].max()
        starts_E, ends_E, logits_E = self.edges
        votes_B = np.zeros(len(self.extents_B2))  # The odds that each band is one of them.
        for own, other in ((starts_E, ends_E), (ends_E, starts_E)):
            is_theirs = np.isin(own, nodes) & ~self.spans_N[other]
            np.add.at(votes_B, self.band_N[other[is_theirs]], logits_E[is_theirs])

        def cost(span: range) -> float:
            first, last = self.extents_B2[span.start, 0], self.extents_B2[span.stop - 1, 1]
            misfit = min(abs(start + end - first - last) / 2, abs(start - first) + 1 + (free.stop - span.stop))
            outside = max(first - start, 0) + max(end - last, 0)
            return misfit + outside - votes_B[span.start : span.stop].sum() + _MAX_SPAN * (len(span) == 1)

        return min((range(a, b + 1) for a in range(free.start, at + 1) for b in range(at, free.stop)), key=cost)


class Grid(NamedTuple):
    cells: list[GridCell]  # Those that have phrases. Each phrase is in one, and no two overlap.
    score: float  # The mean, over the phrases, of the lowest probability of a choice made on one of its edges.


def find_grid(phrases: Sequence[Line], layout: Prediction) -> Grid:
    boxes_N4 = np.array([phrase.bbox for phrase in phrases])
    rows, columns = axes = [
        _Axis.of(boxes_N4[:, edges], layout.flag_logits(phrases, f"spans {name}s") > 0, layout.edges(phrases, name))
        for name, edges in (("row", [1, 3]), ("column", [0, 2]))
    ]
    vertical_R4 = layout.page.rules.vertical_R4
    columns = axes[1] = columns.cut_at(vertical_R4, rows).joined_between(vertical_R4, rows)
    spans_N, held = rows.spans_N | columns.spans_N, dict[tuple[int, int], list[int]]()
    for node in np.flatnonzero(~spans_N).tolist():
        held.setdefault((int(rows.band_N[node]), int(columns.band_N[node])), []).append(node)
    wide = np.flatnonzero(spans_N)
    spanning = []
    for own in clusters(len(wide), layout.edges([phrases[node] for node in wide], "cell")) if len(wide) else ():
        nodes = wide[own].tolist()
        r, c = (int(np.median(axis.band_N[nodes])) for axis in axes)
        spanning += [] if (r, c) in held else [(r, c)]
        held.setdefault((r, c), []).extend(nodes)
    cells = {
        (r, c): GridCell(range(r, r + 1), range(c, c + 1), [phrases[n] for n in sorted(own)])
        for (r, c), own in held.items()
    }
    taken = np.zeros((len(rows.extents_B2), len(columns.extents_B2)), bool)
    taken[tuple(np.array(list(held)).T)] = True
    # Columns come first, since a heading over several would otherwise lose its places to the stubs beside it.
    for index, (r, c) in product((1, 0), sorted(spanning)):
        cell, nodes = cells[r, c], held[r, c]
        if axes[index].spans_N[nodes].any():
            if index:
                cell.columns = columns.span(nodes, c, _free(taken[r], c))
            else:
                cell.rows = rows.span(nodes, r, _free(np.any(taken[:, cell.columns], axis=1), r))
            taken[np.ix_(cell.rows, cell.columns)] = True
    _span_missing_rules(list(cells.values()), taken, rows, columns, layout.page.rules)
    # The headers are the first rows, for as long as most of a row says so. A first row in bold is one.
    votes_B = np.bincount(rows.band_N, np.tanh(layout.flag_logits(phrases, "is a header")))
    is_bold_B = np.bincount(rows.band_N, [not phrase.main.is_bold for phrase in phrases]) == 0
    votes_B[0] += len(phrases) * (is_bold_B[0] and not is_bold_B.all())
    header_rows = int(np.argmax(np.append(votes_B[:-1], 0) <= 0))
    for cell in cells.values():
        cell.is_header = cell.rows.start < header_rows
    return Grid(list(cells.values()), float(np.minimum(rows.support_N(), columns.support_N()).mean()))


def _span_missing_rules(
    cells: Sequence[GridCell], taken: np.ndarray, rows: _Axis, columns: _Axis, rules: Rules
) -> None:
    """In a table with vertical rules, a cell also has each free place that lacks the rule which most others have."""
    if (open_across := columns.openings(rules.vertical_R4, rows)) is None:
        return
    for cell in cells:
        cell.columns = _grown(cell.columns, cell.rows, taken.T, open_across)
    if (open_down := rows.openings(rules.horizontal_R4[:, [1, 0, 3, 2]], columns)) is not None:
        for cell in cells:
            cell.rows = _grown(cell.rows, cell.columns, taken, open_down)


def _grown(span: range, beside: range, taken: np.ndarray, is_open: np.ndarray) -> range:
    start, stop = span.start, span.stop
    while stop < len(taken) and is_open[stop - 1, beside].all() and not taken[stop, beside].any():
        stop += 1
    while start and is_open[start - 1, beside].all() and not taken[start - 1, beside].any():
        start -= 1
    taken[start:stop, beside] = True
    return range(start, stop)


def _free(taken_B: np.ndarray, at: int) -> range:
    """The run of places around this one that no other cell has."""
    others = np.flatnonzero(taken_B)
    first, stop = others[others < at].max(initial=-1) + 1, others[others > at].min(initial=len(taken_B))
    return range(max(first, at - _MAX_SPAN // 2), min(stop, at + _MAX_SPAN // 2))
