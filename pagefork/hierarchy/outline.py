"""Builds a whole document's tree, in which a region that runs over a column or a page is one node."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from pagefork.formats.entity import Entity, Piece
from pagefork.formats.paragraphs import ASIDES
from pagefork.hierarchy.nesting import children_of
from pagefork.page import FURNITURE, PARTS, Page, Region

UNRELATED = {*FURNITURE, "keywords", *PARTS}  # As in DocParser, these categories take part in no relation.


class Relation(NamedTuple):
    subject: Entity
    kind: str  # `parent_of` or `followed_by`.
    object: Entity


class Heading(NamedTuple):
    depth: int  # Counted from 1.
    title: str | None
    page_index: int


def document_tree(pages: Iterable[Page]) -> Entity:
    """Joins the trees that the pages already have. The root's category is `document`."""
    root = Entity("document")
    for page in pages:
        children = page_children(page)
        waiting = [(root, region) for region in reversed(children[None])]
        while waiting:
            parent, region = waiting.pop()
            entity = _continued(parent, region)
            if not entity:
                parent.children.append(entity := Entity(region.category))
            entity.pieces.append(Piece(page.page_index, region))
            waiting += [(entity, child) for child in reversed(children[region.id])]
    return root


def page_children(page: Page) -> dict[int | None, list[Region]]:
    """The page's regions by their parent's id. Siblings are in the order of their first blocks."""
    children = children_of(page.regions)

    def first(region: Region) -> float:
        below = (first(child) for child in children[region.id])
        return min(below, default=float("inf")) if region.order is None else region.order

    return children_of(sorted(page.regions, key=first))


def relations(root: Entity) -> Iterator[Relation]:
    for parent in root.walk():
        related = [child for child in parent.children if child.category not in UNRELATED]
        yield from (Relation(parent, "parent_of", child) for child in related if parent is not root)
        yield from (Relation(before, "followed_by", after) for before, after in pairwise(related))


def outline(entities: Sequence[Entity], depth: int = 1) -> Iterator[Heading]:
    for section in (entity for entity in entities if entity.category == "section"):
        title = next((child.content for child in section.children if child.category == "heading"), None)
        yield Heading(depth, title, section.pieces[0].page_index)
        yield from outline(section.children, depth + 1)


def _continued(parent: Entity, region: Region) -> Entity | None:
    """The entity that this region continues, if any.

    It may lie before floats and footnotes. A paragraph that goes on after a display stays a separate entity, to keep
    the reading order.
    """
    if not region.continues:
        return None
    for sibling in reversed(parent.children):
        if sibling.category == region.category and region.category != "tabular":
            return sibling
        if sibling.category not in UNRELATED | ASIDES:
            break
    return None
