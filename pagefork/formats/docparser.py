"""DocParser's annotation files: a flat list of entities, whose geometry is in children of category `box`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from PIL import Image

from pagefork.formats.entity import Entity
from pagefork.page import BLOCKS, CONTAINERS, FURNITURE, PARTS, Box, Page, Region, bounds

CATEGORIES = {
    "content_block": "text", "bib_block": "reference", "itemize": "list", "figure_graphic": "graphic",
    "equation_formula": "formula", "equation_label": "formula_number", "head": "header", "foot": "footer",
    "page_nr": "page_number", "subject": "keywords", "table_col": "table_column",
    **{name: name for name in (*BLOCKS, *CONTAINERS, *PARTS)},
}  # fmt: skip
_THEIRS = {ours: theirs for theirs, ours in reversed(CATEGORIES.items())}
_META = {*FURNITURE, "keywords"}

Item = dict[str, Any]


def read_annotations(entities: list[Item], file: Path) -> Iterator[Page]:
    """The pages of `ID/ID-VERSION.json`, whose images lie beside it as `ID-PAGE.png`.

    If a page's image is missing, its size is 0 and its boxes stay in pixels.
    """
    document = file.parent.name if file.stem.startswith(f"{file.parent.name}-") else file.stem
    children = defaultdict(list)
    for entity in entities:
        children[entity.get("parent")].append(entity)
    for index in sorted({entity["page"] for entity in entities if entity["category"] == "box"}):
        width = height = 0
        if (image := file.with_name(f"{document}-{index}.png")).exists():
            with Image.open(image) as opened:
                width, height = opened.size
        yield Page(
            f"{document}-{index}", index, width, height, tuple(_regions(children, index, width or 1, height or 1))
        )


def _regions(children: dict[Any, list[Item]], page: int, width: int, height: int) -> Iterator[Region]:
    ids, orders = count(), count()

    def boxes(entity: Item) -> Iterator[Box]:
        if entity["category"] == "box" and entity["page"] == page:
            x, y, across, down = entity["bbox"]
            yield Box(x / width, y / height, (x + across) / width, (y + down) / height)
        for child in children[entity["id"]]:
            yield from boxes(child)

    def visit(entity: Item, parent: int | None) -> Iterator[Region]:
        """An entity that has no category of ours, such as a root or a line, gives its children to its own parent."""
        inside = children[entity["id"]]
        if (category := CATEGORIES.get(entity["category"])) and (own := list(boxes(entity))):
            is_leaf = not any(child["category"] in CATEGORIES for child in inside)
            category = "formula" if category == "equation" and is_leaf else category
            spans = entity.get("row_range"), entity.get("col_range")
            rows, columns = (tuple(span) if span and None not in span else None for span in spans)
            is_block = category in BLOCKS or (is_leaf and not category.startswith("table_"))
            region = Region(
                next(ids),
                category,
                bounds(own),
                next(orders) if is_block else None,
                parent=parent,
                rows=rows,
                columns=columns,
            )
            yield region
            parent = region.id
        for child in inside:
            yield from visit(child, parent)

    for root in children[None]:
        yield from visit(root, None)


def to_annotations(root: Entity, pages: Sequence[Page], pixels_per_unit: float = 1) -> list[Item]:
    """The annotations of a tree. A category that DocParser lacks keeps our name. Containers get no boxes."""
    sizes = {page.page_index: (page.width * pixels_per_unit, page.height * pixels_per_unit) for page in pages}
    items: list[Item] = []

    def add(category: str, parent: int | None, **more: Any) -> int:
        items.append({"id": len(items) + 1, "category": category, "parent": parent, **more})
        return len(items)

    def visit(entity: Entity, parent: int) -> None:
        first = entity.pieces[0].region
        spans = {key: list(span) for key, span in (("row_range", first.rows), ("col_range", first.columns)) if span}
        own = add(_THEIRS.get(entity.category, "unk"), parent, **spans)
        pieces = [] if entity.category in CONTAINERS and entity.children else entity.pieces
        for index, region in pieces:
            box, (width, height) = region.bbox, sizes[index]
            add("box", own, page=index, bbox=[box.x0 * width, box.y0 * height, box.width * width, box.height * height])
        for child in entity.children:
            visit(child, own)

    _, meta, document = (add(name, None) for name in ("unk", "meta", "document"))
    for entity in root.children:
        visit(entity, meta if entity.category in _META else document)
    return items
