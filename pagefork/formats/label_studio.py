"""Label Studio's JSON: a task for each page, whose boxes are in percent of the image."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from pagefork.errors import PageforkError
from pagefork.formats import edits
from pagefork.formats.edits import Edit
from pagefork.page import BLOCKS, MAX_LEVEL, Box, Page, Region, bounds

Task = Mapping[str, Any]

_LABELS = "\n".join(f'        <Label value="{category}"/>' for category in BLOCKS)
CONFIG = f"""\
<View>
  <Header value="$page" size="4"/>
  <Header value="$problems" size="5"/>
  <View style="display: flex; gap: 1em; align-items: flex-start">
    <View style="flex: 3; min-width: 0">
      <Image name="image" value="$image" zoom="true" zoomControl="true"/>
    </View>
    <View style="flex: 2; min-width: 0">
      <RectangleLabels name="category" toName="image" canRotate="false" opacity="0.1">
{_LABELS}
      </RectangleLabels>
      <View visibleWhen="region-selected">
        <Header value="Text, with LaTeX for a formula and HTML for a table" size="5"/>
        <TextArea name="text" toName="image" perRegion="true" editable="true" maxSubmissions="1" rows="6"/>
        <Header value="Place in reading order (2.5 goes between 2 and 3)" size="5"/>
        <Number name="order" toName="image" perRegion="true"/>
        <Choices name="continues" toName="image" perRegion="true" choice="multiple">
          <Choice value="continues" hint="It is the rest of an earlier paragraph, table or footnote"/>
        </Choices>
      </View>
      <View visibleWhen="region-selected" whenTagName="category" whenLabelValue="heading">
        <Header value="Heading level" size="5"/>
        <Number name="level" toName="image" perRegion="true" min="1" max="{MAX_LEVEL}"/>
      </View>
    </View>
  </View>
</View>
"""
_OUR_ID = re.compile(r"block-(\d+)")
_LABEL_KEYS = ("rectanglelabels", "polygonlabels", "labels")


def to_task(page: Page, document: str, image_url: str, stem: str, size: tuple[int, int]) -> dict[str, Any]:
    """The page's blocks are the task's prediction. Label Studio hands its `data` back unchanged."""
    prediction: dict[str, Any] = {"model_version": "pagefork"}
    prediction["result"] = [result for block in page.blocks for result in _results(block, size)]
    if scores := [block.score for block in page.blocks if block.score is not None]:
        prediction["score"] = min(scores)
    record = edits.to_record(page, document, page.regions) | {"image": stem}
    data = {"image": image_url, "page": page.name, "problems": "; ".join(page.problems), "pagefork": record}
    return {"data": data, "predictions": [prediction]}


def categories_in(tasks: Iterable[Task]) -> dict[str, str]:
    """Our category for each label that the tasks use."""
    results = (result for task in tasks for result in (_annotation(task) or _prediction(task) or {}).get("result", ()))
    return edits.our_categories(name for result in results if (name := _label(result.get("value", {}))))


def saved_at(task: Task) -> str:
    """When the task was last annotated, as text that sorts. It is empty if it never was."""
    annotation = _annotation(task)
    return f"at {annotation.get('updated_at') or ''}" if annotation else ""


def read_task(task: Task, categories: Mapping[str, str]) -> Edit | None:
    """The task's latest annotation, or else what it was given. None if it has neither."""
    record, annotation = task["data"].get("pagefork"), _annotation(task)
    original = edits.from_record(record) if record else None
    if original and not annotation:
        return Edit(original, {}, record["image"], original=original, document=record["document"])
    if not (chosen := annotation or _prediction(task)):
        return None
    values = defaultdict[str, dict[str, Any]](dict)  # Each field of a region is a result with the region's id.
    for index, result in enumerate(chosen["result"]):
        value = dict(result.get("value", {}))
        value |= {result.get("from_name", ""): value[kind] for kind in ("number", "choices") if kind in value}
        values[result.get("id") or str(index)] |= value
    sized = (result for result in chosen["result"] if result.get("original_width"))
    width, height = next(((result["original_width"], result["original_height"]) for result in sized), (1, 1))
    known = {block.id for block in original.blocks} if original else set()
    new_ids = count(max((region.id for region in original.regions), default=-1) + 1 if original else 0)
    regions, numbers, orders = list[Region](), dict[int, float](), count()
    for name, value in values.items():
        if not (box := _box(value, (width, height))):
            continue
        if not (label := _label(value)):
            raise PageforkError("a region has no category; give it one, or delete it")
        found, category = _OUR_ID.fullmatch(name), edits.category_of(label, categories)
        text, level = value.get("text") or [], edits.number_of(value.get("level"), "level")
        region = Region(
            int(found[1]) if found and int(found[1]) in known else next(new_ids),
            category,
            box,
            next(orders) if category in BLOCKS else None,
            text if isinstance(text, str) else "\n".join(text) or None,
            level=int(level) if level else None,
            continues=bool(value.get("continues")),
            score=None if annotation else chosen.get("score") or 0,
        )
        regions.append(region)
        if (number := edits.number_of(value.get("order"), "order")) is not None:
            numbers[region.id] = number
    stem, is_uploaded = (record["image"], False) if record else _image_name(task["data"])
    page = Page(stem, 0, width, height, tuple(regions))
    if not original:
        return Edit(page, numbers, stem, is_uploaded)
    # "Create Annotations From Predictions" makes annotations that nobody has opened, and so they took no time.
    is_checked = not (chosen.get("parent_prediction") and chosen.get("lead_time") is None)
    hidden = tuple(region for region in original.regions if region.order is None)
    return Edit(page, numbers, stem, False, is_checked, original, record["document"], hidden)


def _results(block: Region, size: tuple[int, int]) -> Iterator[dict[str, Any]]:
    box = block.bbox.scaled(100, 100)
    place = {"x": box.x0, "y": box.y0, "width": box.width, "height": box.height, "rotation": 0}
    shared = {"id": f"block-{block.id}", "to_name": "image", "original_width": size[0], "original_height": size[1]}
    shared |= {"image_rotation": 0} | ({} if block.score is None else {"score": block.score})
    for name, kind, key, value in (
        ("category", "rectanglelabels", "rectanglelabels", [block.category]),
        ("text", "textarea", "text", block.content and [block.content]),
        ("order", "number", "number", (block.order or 0) + 1),
        ("level", "number", "number", block.level),
        ("continues", "choices", "choices", block.continues and ["continues"]),
    ):
        if value:
            yield {**shared, "from_name": name, "type": kind, "value": place | {key: value}}


def _annotation(task: Task) -> Mapping[str, Any] | None:
    """The one that is marked as the truth, or else the latest. Skipping a task saves one that is cancelled."""
    submitted = [each for each in task.get("annotations") or () if not each.get("was_cancelled")]
    return max(submitted[::-1], key=lambda a: (bool(a.get("ground_truth")), a.get("updated_at") or ""), default=None)


def _prediction(task: Task) -> Mapping[str, Any] | None:
    """An export has only the ids of predictions."""
    return next((each for each in reversed(task.get("predictions") or ()) if isinstance(each, dict)), None)


def _label(value: Mapping[str, Any]) -> str | None:
    return next((value[key][0] for key in _LABEL_KEYS if value.get(key)), None)


def _box(value: Mapping[str, Any], size: Sequence[float]) -> Box | None:
    """The bounds of a polygon, or of a rectangle, which is rotated about its top left corner."""
    points = value.get("points")
    if "width" in value:
        angle, aspect = math.radians(value.get("rotation") or 0), size[0] / size[1]
        cos, sin = math.cos(angle), math.sin(angle)
        corners = ((across, down) for across in (0, value["width"]) for down in (0, value["height"]))
        points = [
            (value["x"] + a * cos - d * sin / aspect, value["y"] + a * sin * aspect + d * cos) for a, d in corners
        ]
    return bounds(Box(x / 100, y / 100, x / 100, y / 100) for x, y in points) if points else None


def _image_name(data: Mapping[str, Any]) -> tuple[str, bool]:
    """The stem of the task's image, and whether it was uploaded. A project may call the image's field anything."""
    for url in (urlsplit(value) for value in (data.get("image"), *data.values()) if isinstance(value, str)):
        if local := parse_qs(url.query).get("d"):
            return edits.stem_of(local[0]), False
        if re.search(r"\.(png|jpe?g|webp|tiff?|bmp|gif)$", url.path, re.IGNORECASE):
            is_uploaded = "upload/" in url.path
            return edits.stem_of(url.path if is_uploaded else unquote(url.path), is_uploaded=is_uploaded), is_uploaded
    raise PageforkError("its data names no image file")
