"""DocParser's four heuristics for choosing each region's parent, and its refinement of the boxes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pagefork.hierarchy.grammar import GRAMMAR, NEVER_ALONE, Rules
from pagefork.page import CONTAINERS, Region

_OUTERMOST = {category: -place for place, category in enumerate(GRAMMAR, -len(GRAMMAR))}


def nest(regions: Sequence[Region], rules: Rules) -> list[Region]:
    """Sets each region's parent. A parent always ranks as the larger of the two, so there can be no cycle."""
    holders = [region for region in regions if region.category in GRAMMAR]
    above = {region.id: [other for other in holders if _may_hold(other, region, rules)] for region in regions}
    nested = []
    for region in regions:
        higher = {grandparent.id for parent in above[region.id] for grandparent in above[parent.id]}
        direct = (parent for parent in above[region.id] if parent.id not in higher)
        best = max(direct, key=lambda p: (p.bbox.iou(region.bbox), p.score or 1, p.bbox.area), default=None)
        nested.append(replace(region, parent=best.id if best else None))
    return nested


def refine(regions: Sequence[Region], rules: Rules, *, wraps: bool = True) -> tuple[list[Region], int]:
    """Nests and corrects the regions until nothing changes. Also returns how many rounds changed something."""
    nested, wrapped = nest(regions, rules), set[int]()
    for rounds in range(rules.rounds):
        mended = _adopt(_merge(_grow(nested)))
        mended += _wrappers(mended, wrapped) if wraps else []
        if mended == nested:
            return nested, rounds
        nested = nest(mended, rules)
    return nested, rules.rounds


def children_of(regions: Iterable[Region]) -> dict[int | None, list[Region]]:
    children = defaultdict(list)
    for region in regions:
        children[region.parent].append(region)
    return children


def _may_hold(parent: Region, child: Region, rules: Rules) -> bool:
    if child.category not in GRAMMAR[parent.category] or _rank(parent) <= _rank(child):
        return False
    is_larger = parent.bbox.area > rules.area_ratio * child.bbox.area
    return parent.bbox | child.bbox == parent.bbox or (is_larger and child.bbox.cover(parent.bbox) >= rules.cover)


def _rank(region: Region) -> tuple[float, int, int]:
    return region.bbox.area, _OUTERMOST.get(region.category, 0), -region.id


def _grow(regions: list[Region]) -> list[Region]:
    """Grows each container until it covers its children."""
    grown = {region.id: region for region in regions}
    for child in sorted(regions, key=_rank):
        if child.parent is not None and (parent := grown[child.parent]).category in CONTAINERS:
            grown[parent.id] = replace(parent, bbox=parent.bbox | grown[child.id].bbox)
    return list(grown.values())


def _merge(regions: list[Region]) -> list[Region]:
    """Drops an only child that has its parent's category, since the two are one region that was detected twice."""
    children = children_of(regions)
    doubles = set()
    for region in regions:
        own = children[region.id]
        if len(own) == 1 and own[0].category == region.category:
            doubles.add(own[0].id)
    return [region for region in regions if region.id not in doubles]


def _adopt(regions: list[Region]) -> list[Region]:
    """For each region that may not stand alone, grows the container that it touches, if there is just one."""
    mended = {region.id: region for region in regions}
    holders = [region for region in regions if region.category in CONTAINERS and region.category != "section"]
    for orphan in (region for region in regions if region.category in NEVER_ALONE):
        if orphan.parent in mended and mended[orphan.parent].category != "section":
            continue
        near = [r.id for r in holders if orphan.category in GRAMMAR[r.category] and (r.bbox & orphan.bbox).area]
        if len(near) == 1:
            mended[near[0]] = replace(mended[near[0]], bbox=mended[near[0]].bbox | orphan.bbox)
    return list(mended.values())


def _wrappers(regions: list[Region], wrapped: set[int]) -> list[Region]:
    """New figures, one around each graphic of a figure that has several. No graphic is wrapped twice."""
    children, graphics = children_of(regions), list[Region]()
    for figure in (region for region in regions if region.category == "figure"):
        own = [child for child in children[figure.id] if child.category == "graphic"]
        graphics += [graphic for graphic in own if len(own) > 1 and graphic.id not in wrapped]
    wrapped |= {graphic.id for graphic in graphics}
    first = max((region.id for region in regions), default=0) + 1
    return [
        Region(number, "figure", graphic.bbox, score=graphic.score) for number, graphic in enumerate(graphics, first)
    ]
