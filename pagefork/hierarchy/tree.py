"""Builds a page's tree, either by DocParser's rules alone or by ours, which extend them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count

from pagefork.hierarchy.grammar import FLOATS, GRAMMAR, PAPER, Rules
from pagefork.hierarchy.implied import Node, container, with_equations, with_floats, with_runs
from pagefork.hierarchy.nesting import children_of, refine
from pagefork.hierarchy.ordering import by_columns, by_halves, by_rows
from pagefork.page import CONTAINERS, FURNITURE, PARTS, Page, Region, bounds

# These may go on in the next column, so their own boxes say nothing of the order.
_RUNS = ("list", "bibliography", "abstract")


def paper_tree(page: Page, rules: Rules = PAPER) -> Page:
    """The page's tree by DocParser's rules alone. It nests only the boxes that the page has, and adds no container."""
    regions, _ = refine(page.regions, rules)

    def arrange(nodes: Sequence[Node]) -> list[Node]:
        for node in nodes:
            node.children = arrange(node.children)
        return _sorted(nodes, lambda own: by_halves(own, rules))

    return _flattened(page, arrange(_forest(regions)))


class Hierarchy:
    """Follows one document through its pages, because sections, lists and bibliographies run over them."""

    def __init__(self, rules: Rules = PAPER) -> None:
        self._rules = rules
        self._levels: list[int] = []  # The levels of the sections that are open.
        # The page index and the category of the last node that went into a section.
        self._last: tuple[int, str] | None = None

    def add(self, page: Page) -> Page:
        """Returns the next page with its tree. Sections come from the headings' levels.

        Blocks keep their ids and boxes. They keep their order too, if all of them have one.
        """
        parts = [region for region in page.regions if region.category in PARTS]
        given = [region for region in page.regions if region.category not in (*PARTS, "section")]
        nodes = _forest(refine(given, self._rules, wraps=False)[0])
        nodes = with_floats(_with_equations([node for node in nodes if _prune(node)]))
        is_ordered = all(block.order is not None for node in nodes for block in node.blocks())
        nodes = _in_own_order(nodes) if is_ordered else _in_reading_order(nodes)
        nodes = self._in_sections(with_runs(nodes, is_first_page=page.page_index < 2), page.page_index)
        built = _flattened(page, nodes, keeps_order=is_ordered)
        return replace(built, regions=(*built.regions, *_in_tables(parts, built.blocks)))

    def _in_sections(self, nodes: Sequence[Node], page_index: int) -> list[Node]:
        """Nests the nodes in sections. Floats, footnotes and front matter are in none."""
        result, opened = list[Node](), list[Node]()
        last = self._last[1] if self._last and self._last[0] == page_index - 1 else None
        for node in nodes:
            if node.category not in GRAMMAR["section"] or (node.category == "graphic" and not opened):
                result.append(node)
                continue
            if node.category in _RUNS and node.category == last and not opened and self._is_first(page_index):
                node.region = replace(node.region, continues=True)
            begun = len(self._levels)
            if node.category == "heading":
                level = node.region.level or 1
                self._levels = [above for above in self._levels if above < level]
                begun, self._levels = len(self._levels), [*self._levels, level]
                del opened[begun:]
            while len(opened) < len(self._levels):
                section = container("section", [node])
                section.region, section.children = replace(section.region, continues=len(opened) < begun), []
                (opened[-1].children if opened else result).append(section)
                opened.append(section)
            (opened[-1].children if opened else result).append(node)
            self._last = page_index, node.category
        return result

    def _is_first(self, page_index: int) -> bool:
        return not self._last or self._last[0] != page_index


def _forest(regions: Sequence[Region]) -> list[Node]:
    children = children_of(regions)

    def grow(parent: int | None) -> list[Node]:
        return [Node(region, grow(region.id)) for region in children[parent]]

    return grow(None)


def _prune(node: Node) -> bool:
    """Drops the containers that hold no block. Returns False if this node is such a container."""
    node.children = [child for child in node.children if _prune(child)]
    return node.category not in CONTAINERS or bool(node.children)


def _with_equations(nodes: Sequence[Node]) -> list[Node]:
    for node in nodes:
        if node.category in (*FLOATS, "list"):
            node.children = _with_equations(node.children)
    return with_equations(nodes)


def _sorted(nodes: Sequence[Node], order: Callable[[Sequence[Region]], list[Region]]) -> list[Node]:
    return [nodes[region.id] for region in order([replace(node.region, id=i) for i, node in enumerate(nodes)])]


def _in_own_order(nodes: Sequence[Node]) -> list[Node]:
    for node in nodes:
        node.children = _in_own_order(node.children)
    return sorted(nodes, key=lambda node: min(block.order or 0 for block in node.blocks()))


def _in_reading_order(nodes: Sequence[Node]) -> list[Node]:
    def units(node: Node) -> Iterator[Node]:
        if node.category not in _RUNS:
            yield _in_rows(node)
            return
        for child in node.children:
            yield from units(child)

    own = [unit for node in nodes for unit in units(node)]
    margins = _sorted([unit for unit in own if unit.category in FURNITURE], by_rows)
    body = _sorted([unit for unit in own if unit.category not in FURNITURE], by_columns)
    head = [unit for unit in margins if unit.bbox.y1 < 0.5]
    places = {unit: place for place, unit in enumerate([*head, *body, *(u for u in margins if u not in head)])}

    def place(node: Node) -> int:
        if node.category in _RUNS:
            node.children.sort(key=place)
            return place(node.children[0])
        return places[node]

    return sorted(nodes, key=place)


def _in_rows(node: Node) -> Node:
    node.children = [_in_rows(child) for child in _sorted(node.children, by_rows)]
    if node.category == "equation":
        node.children.sort(key=lambda child: child.category != "formula")
    return node


def _flattened(page: Page, nodes: Sequence[Node], *, keeps_order: bool = False) -> Page:
    """The page with the tree's blocks in order, and then its containers, whose boxes are fitted to their children."""
    ids, blocks, others = count(max((r.id for r in page.regions), default=-1) + 1), list[Region](), list[Region]()

    def visit(node: Node, parent: int | None) -> Region:
        region = replace(node.region, parent=parent)
        if node.category not in (*CONTAINERS, *PARTS):
            blocks.append(region if keeps_order else replace(region, order=len(blocks)))
            others.extend(replace(part.region, order=None) for part in node.children)
            return region
        others.append(region := replace(region, id=next(ids), order=None))
        place, inside = len(others) - 1, [visit(child, region.id).bbox for child in node.children]
        others[place] = replace(region, bbox=bounds(inside or [region.bbox]))
        return others[place]

    for node in nodes:
        visit(node, None)
    return replace(page, regions=(*sorted(blocks, key=lambda block: block.order or 0), *others))


def _in_tables(parts: Sequence[Region], blocks: Sequence[Region]) -> Iterator[Region]:
    tables = {block.id: block for block in blocks if block.category == "tabular"}
    for part in parts:
        best = max(tables.values(), key=lambda table: part.bbox.cover(table.bbox), default=None)
        found = best.id if best and part.bbox.cover(best.bbox) > 0.5 else None
        yield replace(part, parent=part.parent if part.parent in tables else found, order=None)
