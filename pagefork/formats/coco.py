"""COCO's JSON: boxes in pixels. As in CVAT, what else a region has is in its annotation's `attributes`."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from pagefork.errors import PageforkError
from pagefork.formats import edits
from pagefork.formats.edits import CATEGORIES, Edit
from pagefork.page import BLOCKS, Box, Page, Region

_TEXT = ("text", "transcription", "content")  # The names that people give the attribute.
_TEXT_ATTRIBUTES = ("text", "doubtful_text", "order", "level", "pagefork_region", "pagefork_page")
_CVAT_LIMIT = 4096  # CVAT cuts an attribute to this many characters.
_EDITABLE = ("category", "bbox", "content", "order", "level", "continues")


class AnnotatedImage(NamedTuple):
    image: dict[str, Any]
    annotations: list[dict[str, Any]]
    categories: list[str]  # Ours, for each annotation.
    is_uploaded: bool  # Whether Label Studio has renamed the image's file.


def to_coco(pages: Iterable[Page], pixels_per_unit: float = 1) -> dict[str, Any]:
    """A page's image is `NAME.png`. As in DocParser, a region's mask is its whole box."""
    images, annotations = list[dict[str, Any]](), list[dict[str, Any]]()
    for page in pages:
        width, height = (round(side * pixels_per_unit) for side in (page.width, page.height))
        images.append({"id": len(images) + 1, "file_name": f"{page.name}.png", "width": width, "height": height})
        for region in (*page.blocks, *(region for region in page.regions if region.order is None)):
            ids = {"id": len(annotations) + 1, "image_id": len(images)}
            annotations.append(ids | _annotation(page, region, (width, height), CATEGORIES))
    return {"info": {}, "images": images, "annotations": annotations, "categories": numbered(CATEGORIES)}


def numbered(categories: Sequence[str]) -> list[dict[str, Any]]:
    return [{"id": number, "name": name} for number, name in enumerate(categories, 1)]


def with_records(
    page: Page, document: str, shown: Sequence[Region], size: tuple[int, int], categories: Sequence[str]
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The page's image and the annotations of the `shown` regions, without ids, and with all that reads them back.

    CVAT keeps nothing of an image but its name and its size. So each annotation has a short copy of the page's record.
    """
    ids, annotations = {region.id for region in shown}, []
    record = edits.to_record(page, document, (region for region in page.regions if region.id not in ids))
    record["shown"] = len(shown)
    copy = record | {"regions": [], "problems": page.problems[:1]}
    for region in shown:
        # A change is of interest only where it clears the page's problems, or moves a mark.
        fields = {name: value for name, value in edits.fields_of(region).items() if name not in _EDITABLE}
        fields |= {name: getattr(region, name) for name in (_EDITABLE if page.problems else ("order",))}
        fields |= {"content": region.content} if region.marks else {}
        annotations.append(annotation := _annotation(page, region, size, categories))
        for name, value in (("pagefork_region", fields), ("pagefork_page", copy)):
            annotation["attributes"][name] = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return {"width": size[0], "height": size[1], "pagefork": record}, annotations


def cvat_labels(categories: Sequence[str]) -> list[dict[str, Any]]:
    """The labels of a CVAT project. CVAT drops any attribute that they do not declare."""
    kinds = [*((name, "text", "") for name in _TEXT_ATTRIBUTES), ("continues", "checkbox", "false")]
    attributes = [
        {"name": name, "input_type": kind, "mutable": False, "default_value": default, "values": [default]}
        for name, kind, default in kinds
    ]
    return [{"name": category, "type": "any", "attributes": attributes} for category in categories]


def annotated_images(data: dict[str, Any]) -> Iterator[AnnotatedImage]:
    names = {str(item["id"]): item["name"] for item in data["categories"]}  # Tools write an id as a number or as text.
    ours, annotations = edits.our_categories(names.values()), defaultdict(list)
    for annotation in data["annotations"]:
        annotations[str(annotation["image_id"])].append(annotation)
    if strays := annotations.keys() - {str(image["id"]) for image in data["images"]}:
        raise PageforkError(f"an annotation is for the image {min(strays)}, which is not among its images")
    is_uploaded = isinstance(info := data.get("info"), dict) and info.get("contributor") == "Label Studio"
    for image in data["images"]:
        own = annotations[str(image["id"])]
        categories = [edits.category_of(names[str(annotation["category_id"])], ours) for annotation in own]
        yield AnnotatedImage(image, own, categories, is_uploaded)


def _annotation(page: Page, region: Region, size: tuple[int, int], categories: Sequence[str]) -> dict[str, Any]:
    x0, y0, x1, y1 = region.bbox.scaled(*size)
    attributes = {
        # Content that is in doubt has another name, so that no reader takes it for truth.
        "doubtful_text" if region.id in page.doubtful_blocks else "text": region.content,
        "order": None if region.order is None else region.order + 1,
        "level": region.level,
        "continues": region.continues or None,
    }
    annotation = {
        "category_id": categories.index(region.category) + 1,
        "bbox": [x0, y0, x1 - x0, y1 - y0],
        "area": (x1 - x0) * (y1 - y0),
        "segmentation": [[x0, y0, x1, y0, x1, y1, x0, y1]],
        "iscrowd": 0,
        "attributes": {name: value for name, value in attributes.items() if value is not None},
    }
    return annotation | ({} if region.score is None else {"score": region.score})


def read_image(annotated: AnnotatedImage) -> Edit:
    image, annotations, categories, is_uploaded = annotated
    attributes = list(map(_attributes, annotations))
    stored = [_object(own.get("pagefork_region")) for own in attributes]
    copies = (_object(own.get("pagefork_page")) for own in attributes)
    record = image.get("pagefork") or next(filter(None, copies), None)
    exported = edits.from_record(record) if record else None
    hidden = exported.regions if exported else ()
    taken = [region.id for region in hidden] + [own.get(name, -1) for own in stored for name in ("id", "parent")]
    new_ids, orders = count(max(taken, default=-1) + 1), count()
    regions, originals, numbers, doubtful = list[Region](), dict[int, Region](), dict[int, float](), list[int]()
    for annotation, category, own, fields in zip(annotations, categories, attributes, stored, strict=True):
        is_new = not fields or fields["id"] in originals  # A shape that is copied takes its attributes along.
        text = next((str(own[name]) for name in _TEXT if name in own), None)
        level = edits.number_of(own.get("level"), "level")
        region = Region(
            next(new_ids) if is_new else fields["id"],
            category,
            _box(annotation["bbox"], image),
            next(orders) if category in BLOCKS else None,
            text or own.get("doubtful_text"),
            level=int(level) if level else None,
            continues=str(own.get("continues")).lower() == "true",
            score=annotation.get("score"),
        )
        regions.append(region)
        # A record that CVAT has cut cannot show a change, so its region is taken to be as it was.
        if not is_new or (not fields and "pagefork_region" in own):
            originals[region.id] = Region.from_dict(edits.fields_of(region) | fields)
        if (number := edits.number_of(own.get("order"), "order")) is not None:
            numbers[region.id] = number
        if (len(text) == _CVAT_LIMIT and "pagefork" not in image) if text else "doubtful_text" in own:
            doubtful.append(region.id)
    stem = edits.stem_of(image["file_name"], is_uploaded=is_uploaded)
    page = Page(stem, 0, image["width"], image["height"], tuple(regions), doubtful_blocks=tuple(doubtful))
    if not (record and exported):
        return Edit(page, numbers, stem, is_uploaded)
    original = replace(exported, regions=(*originals.values(), *hidden))
    return Edit(page, numbers, stem, is_uploaded, len(regions) != record["shown"], original, record["document"], hidden)


def _box(bbox: Sequence[float], image: Mapping[str, Any]) -> Box:
    (x, y, across, down), width, height = bbox, image["width"], image["height"]
    return Box(x / width, y / height, (x + across) / width, (y + down) / height)


def _attributes(annotation: Mapping[str, Any]) -> dict[str, Any]:
    """Those that have a value. CVAT writes every attribute that is declared, filled in or not."""
    found = annotation.get("attributes")
    pairs = found.items() if isinstance(found, dict) else ()
    return {name.strip().lower(): value for name, value in pairs if value is not None and str(value).strip()}


def _object(text: str | None) -> dict[str, Any]:
    try:
        return dict(json.loads(text or "{}"))
    except ValueError:
        return {}
