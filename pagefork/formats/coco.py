"""COCO's JSON: boxes in pixels, with no content and no tree."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import PurePosixPath
from typing import Any

from pagefork.errors import PageforkError
from pagefork.formats.docparser import CATEGORIES as _DOCPARSER
from pagefork.page import BLOCKS, CONTAINERS, PARTS, Box, Page, Region

_OURS = (*BLOCKS, *CONTAINERS, *PARTS)
# The names that DocLayNet and PubLayNet use. `_LEAVES` is for sets in which, say, a `table` has no `tabular` inside.
_FOREIGN = {
    "caption": "figure_caption", "list_item": "item", "page_header": "header", "page_footer": "footer",
    "picture": "graphic", "image": "graphic", "section_header": "heading", "paragraph": "text",
}  # fmt: skip
_LEAVES = {"table": "tabular", "figure": "graphic", "list": "item", "equation": "formula"}


def read_annotations(data: dict[str, Any]) -> Iterator[Page]:
    """A page for each image. Its blocks are in the order of their annotations."""
    categories, annotations = _categories(data["categories"]), defaultdict(list)
    for annotation in data["annotations"]:
        annotations[str(annotation["image_id"])].append(annotation)  # Tools write an id as a number or as text.
    if strays := annotations.keys() - {str(image["id"]) for image in data["images"]}:
        raise PageforkError(f"an annotation is for the image {min(strays)}, which is not among its images")
    for image in data["images"]:
        width, height, regions, orders = image["width"], image["height"], list[Region](), count()
        for annotation in annotations[str(image["id"])]:
            (x, y, across, down), (name, category) = annotation["bbox"], categories[str(annotation["category_id"])]
            if category is None:
                raise PageforkError(f"the category {name!r} is unknown; rename it to one of {', '.join(_OURS)}")
            box = Box(x / width, y / height, (x + across) / width, (y + down) / height)
            order = next(orders) if category in BLOCKS else None
            regions.append(Region(len(regions), category, box, order, score=annotation.get("score")))
        yield Page(PurePosixPath(image["file_name"].replace("\\", "/")).stem, 0, width, height, tuple(regions))


def to_coco(pages: Iterable[Page], pixels_per_unit: float = 1) -> dict[str, Any]:
    """A page's image is `NAME.png`. As in DocParser, a region's mask is its whole box."""
    images, annotations = list[dict[str, Any]](), list[dict[str, Any]]()
    for page in pages:
        width, height = (round(side * pixels_per_unit) for side in (page.width, page.height))
        images.append({"id": len(images) + 1, "file_name": f"{page.name}.png", "width": width, "height": height})
        for region in (*page.blocks, *(region for region in page.regions if region.order is None)):
            x0, y0, x1, y1 = (edge * side for edge, side in zip(region.bbox, (width, height) * 2, strict=True))
            annotation = {
                "id": len(annotations) + 1,
                "image_id": len(images),
                "category_id": _OURS.index(region.category) + 1,
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                "area": (x1 - x0) * (y1 - y0),
                "segmentation": [[x0, y0, x1, y0, x1, y1, x0, y1]],
                "iscrowd": 0,
            }
            annotations.append(annotation | ({} if region.score is None else {"score": region.score}))
    categories = [{"id": number, "name": name} for number, name in enumerate(_OURS, 1)]
    return {"info": {}, "images": images, "annotations": annotations, "categories": categories}


def _categories(listed: list[dict[str, Any]]) -> dict[str, tuple[str, str | None]]:
    """For each category's id, its name in the file, and ours for it if we know one."""
    known = _FOREIGN | _DOCPARSER | {name: name for name in _OURS}
    ours = {item["id"]: known.get(re.sub(r"[\s-]+", "_", item["name"].strip().lower())) for item in listed}
    leaves = {container: leaf for container, leaf in _LEAVES.items() if leaf not in ours.values()}
    return {str(item["id"]): (item["name"], leaves.get(ours[item["id"]] or "", ours[item["id"]])) for item in listed}
