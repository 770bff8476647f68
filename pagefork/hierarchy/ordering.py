"""Puts sibling regions in reading order: by DocParser's rule for two columns, or by an XY-cut for any number."""

from collections.abc import Sequence
from itertools import combinations

from pagefork.hierarchy.grammar import FRONT, Rules
from pagefork.page import Box, Region

_LOOK_AHEAD = 8  # How many bands of a single column may pass before a second column begins beside it.


def by_halves(regions: Sequence[Region], rules: Rules) -> list[Region]:
    """DocParser's order. Boxes that are in neither half of the page cut it into horizontal bands.

    Within a band, the left half comes first, then the centre, then the right half, and each is read downwards.
    """

    def side(box: Box) -> int:
        left = min(max(0.5 - box.x0, 0), box.width) / box.width if box.width else float(box.x0 < 0.5)
        return 0 if left > rules.side_share else 2 if 1 - left > rules.side_share else 1

    cuts = [edge for region in regions if side(region.bbox) == 1 for edge in (region.bbox.y0, region.bbox.y1)]

    def place(region: Region) -> tuple[int, int, float, float]:
        x0, y0, _, y1 = region.bbox
        return sum(cut < (y0 + y1) / 2 for cut in cuts), side(region.bbox), y0, x0

    return sorted(regions, key=place)


def by_columns(regions: Sequence[Region]) -> list[Region]:
    """A recursive XY-cut. Horizontal bands are read downwards, and those that share a gutter a column at a time."""
    ordered, waiting = [], [list(regions)]
    while waiting:
        group = waiting.pop()
        columns = _cut(group, axis=0)
        parts = columns if _side_by_side(columns) and not _is_front(group) else _zones(_cut(group, axis=1))
        if len(parts := parts if len(parts) > 1 else columns) > 1:
            waiting += reversed(parts)
        else:
            ordered += sorted(group, key=lambda region: (region.bbox.y0, region.bbox.x0))
    return ordered


def by_rows(regions: Sequence[Region]) -> list[Region]:
    """Reads the regions row by row, as the parts of a figure are read."""
    return [region for band in _cut(regions, axis=1) for region in by_columns(band)]


def _zones(bands: list[list[Region]]) -> list[list[Region]]:
    """Merges each run of horizontal bands that is set in the same columns."""
    zones, start = [], 0
    while start < len(bands):
        end, run, zone = start + 1, bands[start], bands[start]
        for stop, band in enumerate(bands[start + 1 :], start + 2):
            columns = _cut(run := run + band, axis=0)
            if _is_front(bands[start]) or (len(columns) == 1 and zone is not bands[start]):
                break
            if _side_by_side(columns):
                end, zone = stop, run
            elif zone is bands[start] and (stop - start > _LOOK_AHEAD or (len(columns) == 1 and _width(run) > 0.5)):
                break
        zones.append(zone)
        start = end
    return zones if len(zones) > 1 else bands


def _is_front(regions: Sequence[Region]) -> bool:
    """Whether the regions begin with front matter, which is in no column even if it is narrower than one."""
    return min(regions, key=lambda region: region.bbox.y0).category in FRONT - {"keywords"}


def _width(regions: Sequence[Region]) -> float:
    return max(region.bbox.x1 for region in regions) - min(region.bbox.x0 for region in regions)


def _side_by_side(columns: list[list[Region]]) -> bool:
    """Whether these are real columns, in which some region has a neighbour across the gutter.

    A short line above a centred formula also leaves a gutter, and has no such neighbour.
    """
    spans = [[_span(region, axis=1) for region in column] for column in columns]
    return any(a[0] < b[1] and b[0] < a[1] for left, right in combinations(spans, 2) for a in left for b in right)


def _cut(regions: Sequence[Region], axis: int) -> list[list[Region]]:
    """Splits the regions into groups wherever a straight line can pass between them."""
    groups, reach = list[list[Region]](), -float("inf")
    for region in sorted(regions, key=lambda region: _span(region, axis)):
        start, end = _span(region, axis)
        if start > reach:
            groups.append([])
        groups[-1].append(region)
        reach = max(reach, end)
    return groups


def _span(region: Region, axis: int) -> tuple[float, float]:
    """The region's extent on an axis, less a margin, since detected boxes and overfull lines overlap others."""
    start, end = region.bbox[axis], region.bbox[axis + 2]
    margin = min(0.2 * (end - start), 0.012 if axis else 0.025)
    return start + margin, end - margin
