"""Reads and writes DoclingDocument's JSON. Its items lie in lists and point to each other, and its pages count from 1.

docling-core could build it, but would add pandas and more to every install for this one format. The tests validate
what is written here with docling-core.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pagefork.formats.entity import Entity
from pagefork.formats.table import Cell, from_html, from_places, to_html, to_places
from pagefork.page import CONTAINERS, MAX_LEVEL, Box, Page, Region

_CATEGORIES = {
    "title": "title", "section_header": "heading", "list_item": "item", "formula": "formula", "code": "code",
    "table": "tabular", "document_index": "tabular", "picture": "graphic", "chart": "graphic", "footnote": "footnote",
    "caption": "figure_caption", "reference": "reference", "page_header": "header", "page_footer": "footer",
}  # fmt: skip
_LABELS = {ours: theirs for theirs, ours in reversed(_CATEGORIES.items())}
_LABELS |= {"table_caption": "caption", "page_number": "page_footer"}

Item = dict[str, Any]


def read_document(document: Item) -> Iterator[Page]:
    """The document's pages, with blocks in its own order. An item that is printed in several places gives several."""
    sizes = {int(number): page["size"] for number, page in document["pages"].items()}
    blocks: dict[int, list[Region]] = {number: [] for number in sorted(sizes)}
    of_tables = {ref["$ref"] for table in document.get("tables", ()) for ref in table.get("captions", ())}
    roots = [document[name] for name in ("body", "furniture") if name in document]
    for item in (item for root in roots for item in _in_order(document, root, sizes)):
        category = "table_caption" if item["self_ref"] in of_tables else _CATEGORIES.get(item["label"], "text")
        for piece, place in enumerate(item["prov"]):
            own = blocks[place["page_no"]]
            level = min(item.get("level", 1), MAX_LEVEL) if category == "heading" else None
            region = Region(len(own), category, _box(place, sizes), len(own), level=level, continues=piece > 0)
            own.append(replace(region, content=_content(item, category, piece)))
    is_image = len(sizes) == 1 and (document.get("origin") or {}).get("mimetype", "").startswith("image/")
    for number, own in blocks.items():
        name = document["name"] if is_image else f"{document['name']}_{number - 1}"
        yield Page(name, number - 1, sizes[number]["width"], sizes[number]["height"], tuple(own))


def _in_order(document: Item, item: Item, sizes: dict[int, Item]) -> Iterator[Item]:
    children = [document[kind][int(n)] for _, kind, n in (ref["$ref"].split("/") for ref in item.get("children", ()))]
    if item.get("prov") and _CATEGORIES.get(item["label"]) in ("graphic", "tabular"):
        # Their other children are text inside the picture or in a cell, and are not blocks.
        own = [item, *(child for child in children if child["label"] in ("caption", "footnote") and child["prov"])]
        yield from sorted(own, key=lambda each: (each["prov"][0]["page_no"], _box(each["prov"][0], sizes).y0))
        return
    if item.get("prov") and item["label"] not in ("form", "key_value_region"):
        yield item
    for child in children:
        yield from _in_order(document, child, sizes)


def _box(place: Item, sizes: dict[int, Item]) -> Box:
    box, size = place["bbox"], sizes[place["page_no"]]
    top, bottom = (box[edge] / size["height"] for edge in "tb")
    top, bottom = sorted((1 - top, 1 - bottom) if box.get("coord_origin") == "BOTTOMLEFT" else (top, bottom))
    return Box(box["l"] / size["width"], top, box["r"] / size["width"], bottom)


def _content(item: Item, category: str, piece: int) -> str | None:
    """The item's content, or None if the document lacks it, as for a formula that was detected but not read."""
    if category == "graphic":
        return None
    if category == "tabular":
        cells = {
            (cell["start_row_offset_idx"], cell["start_col_offset_idx"]): Cell(
                cell["text"], *(cell[f"end_{a}_offset_idx"] - cell[f"start_{a}_offset_idx"] for a in ("row", "col"))
            )
            for cell in item["data"]["table_cells"]
        }
        return to_html(from_places(cells)) if cells and len(item["prov"]) == 1 else None
    text = item["text"][slice(*item["prov"][piece]["charspan"])] if len(item["prov"]) > 1 else item["text"]
    marker = item.get("marker") if category == "item" and not piece else None
    return (f"{marker} {text}" if marker and text else text).strip() or None


def to_document(root: Entity, pages: Sequence[Page], name: str) -> Item:
    """The DoclingDocument of a tree.

    Containers become groups, and a float's captions go to its first picture or table.
    """
    sizes = {page.page_index: page for page in pages}
    body = {"self_ref": "#/body", "children": [], "name": "_root_", "label": "unspecified"}
    document: Item = {"schema_name": "DoclingDocument", "version": "1.7.0", "name": name, "body": body}
    document |= {"groups": [], "texts": [], "pictures": [], "tables": []}
    document["pages"] = {
        str(index + 1): {"page_no": index + 1, "size": {"width": page.width, "height": page.height}}
        for index, page in sizes.items()
    }

    def add(kind: str, parent: Item, **fields: Any) -> Item:
        own = {"self_ref": f"#/{kind}/{len(document[kind])}", "parent": {"$ref": parent["self_ref"]}, "children": []}
        document[kind].append(item := own | fields)
        parent["children"].append({"$ref": item["self_ref"]})
        return item

    def visit(entity: Entity, parent: Item) -> Item:
        if entity.category == "item" and parent["label"] != "list":
            parent = add("groups", parent, label="list", name="list")
        elif entity.category != "item" and parent["label"] == "list" and parent["children"]:
            # A Docling list may hold only items, so this goes inside the last one.
            parent = document["texts"][int(parent["children"][-1]["$ref"].rpartition("/")[2])]
        if entity.category not in CONTAINERS:
            kind = {"graphic": "pictures", "tabular": "tables"}.get(entity.category, "texts")
            return add(kind, parent, **_fields(entity, sizes))
        is_list = entity.category == "list" and entity.children and entity.children[0].category == "item"
        label = "list" if is_list else "section" if entity.category == "section" else "unspecified"
        group = add("groups", parent, label=label, name=entity.category)
        children = [visit(child, group) for child in entity.children]
        for shown in [child for child in children if child["label"] in ("picture", "table")][:1]:
            shown["captions"] = [{"$ref": child["self_ref"]} for child in children if child["label"] == "caption"]
        return group

    for entity in root.children:
        visit(entity, body)
    return document


def _fields(entity: Entity, pages: dict[int, Page]) -> Item:
    label, places, texts = _LABELS.get(entity.category, "text"), [], list[str]()
    for index, region in entity.pieces:
        edges = (
            edge * side for edge, side in zip(region.bbox, (pages[index].width, pages[index].height) * 2, strict=True)
        )
        start, text = sum(len(text) + 1 for text in texts), "" if label == "table" else region.content or ""
        box = dict(zip("ltrb", edges, strict=True), coord_origin="TOPLEFT")
        places.append({"page_no": index + 1, "bbox": box, "charspan": [start, start + len(text)]})
        texts.append(text)
    fields: Item = {"label": label, "prov": places, "content_layer": "furniture" if "page_" in label else "body"}
    if label == "table":
        return fields | {"data": _table_data(entity.content or "")}
    fields |= {} if label == "picture" else dict.fromkeys(("text", "orig"), " ".join(texts))
    fields |= {"marker": ""} if label == "list_item" else {}  # The item's text already begins with its marker.
    return fields | ({"level": entity.pieces[0].region.level or 1} if label == "section_header" else {})


def _table_data(html: str) -> Item:
    cells: list[Item] = [
        {"text": cell.text, "row_span": cell.rowspan, "col_span": cell.colspan, "column_header": cell.is_header}
        | {"start_row_offset_idx": row, "end_row_offset_idx": row + cell.rowspan}
        | {"start_col_offset_idx": column, "end_col_offset_idx": column + cell.colspan}
        for (row, column), cell in to_places(from_html(html)).items()
    ]
    rows, columns = (max((cell[f"end_{axis}_offset_idx"] for cell in cells), default=0) for axis in ("row", "col"))
    return {"table_cells": cells, "num_rows": rows, "num_cols": columns}
