"""Adds the containers that a flat list of blocks implies: equations, floats, lists, bibliographies and abstracts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from pagefork.page import CONTAINERS, Box, Region, bounds

_REACH = 0.06  # The largest gap, as a share of the page, between the parts of a float.
_INDENT = 0.012
_DESCRIBED = {"figure_caption": ("graphic", "code", "tabular"), "table_caption": ("tabular", "graphic")}
_SUBCAPTION = re.compile(r"\(?[a-z]\)")
_ABSTRACT = re.compile(r"\W*(abstract|summary)\b", re.IGNORECASE)


@dataclass(eq=False)
class Node:
    """A region and its children. A container that is implied has no id yet."""

    region: Region
    children: list["Node"] = field(default_factory=list)

    @property
    def category(self) -> str:
        return self.region.category

    @property
    def bbox(self) -> Box:
        return self.region.bbox

    def blocks(self) -> Iterator[Region]:
        if self.category not in CONTAINERS:
            yield self.region
            return
        for child in self.children:
            yield from child.blocks()

    def add(self, child: "Node") -> None:
        self.children.append(child)
        self.region = replace(self.region, bbox=self.bbox | child.bbox)


def container(category: str, children: Sequence[Node]) -> Node:
    scores = [child.region.score for child in children if child.region.score is not None]
    box = bounds(child.bbox for child in children)
    return Node(Region(-1, category, box, score=fmean(scores) if scores else None), list(children))


def with_equations(nodes: Sequence[Node]) -> list[Node]:
    """Wraps each formula in an equation, with the formula numbers that are on its lines."""
    nodes = [container("equation", [node]) if node.category == "formula" else node for node in nodes]
    equations, kept = [(node, node.bbox) for node in nodes if node.category == "equation"], []
    for node in nodes:
        beside = [(e, box) for e, box in equations if _gap(box, node.bbox, 1) < 0.012 and _gap(box, node.bbox, 0) < 0.4]
        others = (
            [other.bbox for other in nodes if other.category == "text"] if node.category == "formula_number" else []
        )
        # No line of text runs across a gutter, so one that spans both shows that they share a column.
        # Of the lines of one display, the number belongs to the one that it is level with.
        middle = (node.bbox.y0 + node.bbox.y1) / 2
        beside.sort(
            key=lambda pair: (
                not _spanned(pair[1], node.bbox, others),
                not pair[1].y0 <= middle <= pair[1].y1,
                _distance(pair[1], node.bbox),
            )
        )
        if node.category == "formula_number" and beside:
            beside[0][0].add(node)
        else:
            kept.append(node)
    return kept


def with_floats(nodes: Sequence[Node]) -> list[Node]:
    """Groups captions and what they describe into figures and tables.

    Each caption takes the nearest block that it can describe, with the closest pairs first, and then any that adjoin
    that block.
    """
    captions = [node for node in nodes if node.category in _DESCRIBED]
    floats = {caption: container(caption.category.removesuffix("_caption"), [caption]) for caption in captions}
    free = dict.fromkeys(node for node in nodes if node not in floats)
    pairs = [
        (_distance(caption.bbox, node.bbox) + _misfit(caption, node), place, caption, node)
        for caption in captions
        for place, node in enumerate(free)
        if node.category in _DESCRIBED[caption.category] and _gap(caption.bbox, node.bbox, 0) < _REACH
    ]
    for distance, _, caption, node in sorted(pairs, key=lambda pair: pair[:2]):
        if distance < 2 * _REACH and node in free and len(floats[caption].children) == 1:
            floats[caption].add(node)
            del free[node]
    _gather_subfigures(floats)
    joins = [join for whole in floats.values() for shown in whole.children for join in _joins(whole, shown, free)]
    while joins := [join for join in joins if join[2] in free]:
        _, whole, node = min(joins, key=lambda join: join[0])
        whole.add(node)
        del free[node]
        joins += _joins(whole, node, free)
    return [floats.get(node, node) for node in nodes if node in floats or node in free]


def with_runs(nodes: Sequence[Node], *, is_first_page: bool) -> list[Node]:
    """Groups nodes, which must be in reading order, into lists, bibliographies and the abstract."""
    result: list[Node] = []
    lists: list[Node] = []  # The lists that are open, from the outermost.
    run: Node | None = None
    for node in nodes:
        if node.category in ("figure", "table", "footnote"):
            result.append(node)  # A list or a bibliography goes on past these.
            continue
        if node.category == "item":
            _place_item(node, lists, result)
            run = None
            continue
        if lists and node.category in ("equation", "text", "code") and _is_indented(node, lists[-1]):
            lists[-1].add(node)
            continue
        lists.clear()
        kind = "bibliography" if node.category == "reference" else None
        opens_abstract = is_first_page and node.category in ("heading", "text") and _opens_abstract(node.region)
        if opens_abstract or (run and run.category == "abstract" and node.category in ("text", "equation")):
            kind = "abstract"
        if kind and run and run.category == kind:
            run.add(node)
        else:
            run = container(kind, [node]) if kind else None
            result.append(run or node)
    return result


def _opens_abstract(block: Region) -> bool:
    found = _ABSTRACT.match(block.content or "")
    rest = (block.content or "")[found.end() :].strip() if found else ""
    return bool(found) and (not rest.strip(".:") if block.category == "heading" else not rest[:1].islower())


def _place_item(item: Node, lists: list[Node], result: list[Node]) -> None:
    """Adds an item to the open list. An item that is indented under the one before it opens a nested list."""
    while len(lists) > 1 and _is_under(item, lists[-1]) and item.bbox.x0 < _margin(lists[-1]) - _INDENT:
        lists.pop()
    if lists and not (_is_indented(item, lists[-1]) and not item.region.continues):
        lists[-1].add(item)
        return
    inner = container("list", [item])
    if lists:
        lists[-1].add(inner)
    else:
        result.append(inner)
    lists.append(inner)


def _last_item(list_: Node) -> Node:
    items = [child for child in list_.children if child.category == "item"]
    return next((item for item in reversed(items) if not item.region.continues), items[-1])


def _margin(list_: Node) -> float:
    return _last_item(list_).bbox.x0


def _is_under(node: Node, list_: Node) -> bool:
    return node.bbox.y0 > _last_item(list_).bbox.y0


def _is_indented(node: Node, list_: Node) -> bool:
    return _is_under(node, list_) and _INDENT < node.bbox.x0 - _margin(list_) < (0.3 if node.children else 0.08)


def _gather_subfigures(floats: dict[Node, Node]) -> None:
    """Nests subfigures in the float of the main caption, which is one that `(a)` and `(b)` adjoin or that has no
    graphic.
    """
    for caption, whole in sorted(floats.items(), key=lambda pair: pair[0].bbox.y0):
        if caption not in floats or _SUBCAPTION.match(caption.region.content or ""):
            continue
        is_bare = len(whole.children) == 1
        while parts := [
            other
            for other, part in floats.items()
            if part is not whole
            and part.category == whole.category
            and (_SUBCAPTION.match(other.region.content or "") or (is_bare and other.region.content is None))
            and len(part.children) > 1
            and _distance(part.bbox, whole.bbox) < _REACH
        ]:
            for other in parts:
                whole.add(floats.pop(other))


def _joins(whole: Node, shown: Node, free: Iterable[Node]) -> Iterator[tuple[float, Node, Node]]:
    """The free nodes that could join a float: those of the same kind as `shown`, near it, and on its side of the
    caption.
    """
    caption = whole.children[0].bbox
    for node in (node for node in free if node.category == shown.category):
        distance = _distance(shown.bbox, node.bbox) + _gap(caption, node.bbox, 0) / 8
        if distance < _REACH and (node.bbox.y0 < caption.y0) == (shown.bbox.y0 < caption.y0):
            yield distance, whole, node


def _misfit(caption: Node, node: Node) -> float:
    """A penalty for an unusual pair. A figure's caption is usually below a graphic, and a table's is by a tabular."""
    is_above = caption.category == "figure_caption" and node.category == "graphic" and caption.bbox.y0 < node.bbox.y0
    is_other_kind = node.category != _DESCRIBED[caption.category][0]
    return (0.03 if is_above else 0) + (0.04 if is_other_kind else 0)


def _spanned(a: Box, b: Box, lines: Sequence[Box]) -> bool:
    return any(_gap(line, a, 0) == _gap(line, b, 0) == 0 for line in lines)


def _gap(a: Box, b: Box, axis: int) -> float:
    return max(a[axis] - b[axis + 2], b[axis] - a[axis + 2], 0)


def _distance(a: Box, b: Box) -> float:
    return _gap(a, b, 0) + _gap(a, b, 1)
