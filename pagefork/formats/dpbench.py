"""Reads the truth of Upstage's DP-Bench, `reference.json`, which maps each PDF's name to its elements."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from pagefork.formats import table
from pagefork.page import Box, Page, Region

_CATEGORIES = {
    "Heading1": "heading", "List": "item", "Caption": "figure_caption", "Footnote": "footnote", "Header": "header",
    "Footer": "footer", "Equation": "formula", "Table": "tabular", "Figure": "graphic", "Chart": "graphic",
}  # fmt: skip


def is_truth(data: object) -> bool:
    match next(iter(data.values()), None) if isinstance(data, dict) else None:
        case {"elements": list()}:
            return True
    return False


def read_truth(documents: dict[str, Any]) -> Iterator[Page]:
    """The file gives boxes as fractions and no page's size, so every page is a unit square."""
    for name, document in documents.items():
        pages = defaultdict[int, list[Region]](list)
        for element in document["elements"]:
            xs, ys = ([min(max(point[axis], 0), 1) for point in element["coordinates"]] for axis in "xy")
            category, regions = _CATEGORIES.get(element["category"], "text"), pages[element["page"] - 1]
            box = Box(min(xs), min(ys), max(xs), max(ys))
            regions.append(Region(len(regions), category, box, len(regions), _content(category, element["content"])))
        for index, regions in pages.items():
            yield Page(f"{PurePosixPath(name).stem}_{index}", index, 1, 1, tuple(regions))


def _content(category: str, content: dict[str, str]) -> str | None:
    match category:
        case "graphic":
            return None
        case "tabular":
            return table.to_html(table.from_html(content["html"]))
        case "formula":
            return content["text"]
    return " ".join(content["text"].split()).replace("$", r"\$")
