"""Reads OmniDocBench's truth, and detections in the form that its scorer takes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from pagefork.page import Box, Page, Region

# `abandon` is ink that a parser may leave out. It has no category of ours, and no place in reading order.
_CATEGORIES = {
    "title": "heading", "text_block": "text", "plain text": "text", "code_txt": "code", "code_algorithm": "code",
    "code_txt_caption": "text", "code_algorithm_caption": "figure_caption", "reference": "reference",
    "equation_isolated": "formula", "isolate_formula": "formula", "equation_caption": "formula_number",
    "formula_caption": "formula_number", "table": "tabular", "figure": "graphic", "figure_caption": "figure_caption",
    "table_caption": "table_caption", "figure_footnote": "footnote", "table_footnote": "footnote",
    "page_footnote": "footnote", "header": "header", "footer": "footer", "page_number": "page_number",
}  # fmt: skip


def read_truth(pages: list[dict[str, Any]]) -> Iterator[Page]:
    for page in pages:
        info = page["page_info"]
        width, height = _size(page)
        items = sorted(page["layout_dets"], key=lambda item: item.get("order") or float("inf"))
        regions = []
        for order, (item, continues) in enumerate(_pieces_together(items, page.get("extra", {}).get("relation", []))):
            xs, ys = item["poly"][::2], item["poly"][1::2]
            bbox = Box(min(xs) / width, min(ys) / height, max(xs) / width, max(ys) / height)
            category = _CATEGORIES.get(item["category_type"], "abandon")
            content = item.get({"formula": "latex", "tabular": "html"}.get(category, "text"))
            content = content.strip().strip("$").strip() if content and category == "formula" else content
            regions.append(
                Region(order, category, bbox, None if category == "abandon" else order, content, continues=continues)
            )
        yield Page(PurePosixPath(info["image_path"]).stem, 0, width, height, tuple(regions))


def read_detections(data: dict[str, Any]) -> Iterator[Page]:
    """The pages of a file of detections. It gives no page sizes, so they are 0 and the boxes stay in pixels."""
    pages = defaultdict(list)
    for found in data["results"]:
        name = data["categories"][str(found["category_id"])]
        category = _CATEGORIES.get(name, "text" if name == "text" else "abandon")
        pages[found["image_name"]].append(
            Region(0, category, Box(*map(float, found["bbox"])), score=found.get("score"))
        )
    for name, regions in pages.items():
        numbered = (replace(r, id=i, order=None if r.category == "abandon" else i) for i, r in enumerate(regions))
        yield Page(name, 0, 0, 0, tuple(numbered))


def _size(page: dict[str, Any]) -> tuple[float, float]:
    """The page's width and height. Many published pages have the two swapped, which shows in where their boxes lie."""
    width, height = page["page_info"]["width"], page["page_info"]["height"]
    right, bottom = (max((x for item in page["layout_dets"] for x in item["poly"][i::2]), default=0) for i in (0, 1))
    is_swapped = max(right / width, bottom / height) > max(right / height, bottom / width, 1)
    return (height, width) if is_swapped else (width, height)


def _pieces_together(
    items: list[dict[str, Any]], relations: list[dict[str, Any]]
) -> Iterator[tuple[dict[str, Any], bool]]:
    """Each item, and whether it continues the one before it. A `truncated` block's pieces follow its first."""
    group = {item["anno_id"]: index for index, item in enumerate(items) if "anno_id" in item}
    for relation in relations:
        ends = [group[relation[end]] for end in ("source_anno_id", "target_anno_id") if relation[end] in group]
        if relation.get("relation_type") == "truncated":
            group = {key: min(ends) if place in ends else place for key, place in group.items()}
    places = [group.get(item.get("anno_id"), index) for index, item in enumerate(items)]
    yield from ((items[index], places[index] != index) for index in sorted(range(len(items)), key=places.__getitem__))
