"""DoclingDocument's JSON. Its items lie in lists and point to each other, and its pages count from 1."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pagefork.formats.table import Cell, from_places, to_html
from pagefork.page import MAX_LEVEL, Box, Page, Region

_CATEGORIES = {
    "title": "title", "section_header": "heading", "list_item": "item", "formula": "formula", "code": "code",
    "table": "tabular", "document_index": "tabular", "picture": "graphic", "chart": "graphic", "footnote": "footnote",
    "caption": "figure_caption", "reference": "reference", "page_header": "header", "page_footer": "footer",
}  # fmt: skip

Item = dict[str, Any]


def read_document(document: Item) -> Iterator[Page]:
    """Its blocks, in its own order. An item that is printed in several places gives a block for each."""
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
        # What else they hold is text inside the picture, or a cell's.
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
    """None where the document does not say it, as for a formula that was found and not read."""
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
