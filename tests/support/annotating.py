"""What annotation tools make of an export. Label Studio's fields are those of a real export from its version 1.23."""

import json
from copy import deepcopy


def submitted(task, at="2027-01-04T02:58:44Z", **fields):
    """The task as it is exported after somebody has opened it and pressed Submit."""
    results = [own | {"origin": "prediction"} for own in deepcopy(task["predictions"][0]["result"])]
    annotation = {"result": results, "was_cancelled": False, "ground_truth": False, "updated_at": at}
    annotation |= {"lead_time": 58.6, "parent_prediction": 1}
    return {"data": deepcopy(task["data"]), "annotations": [annotation | fields], "predictions": [1]}


def results_of(task):
    return task["annotations"][0]["result"]


def values_of(task, block_id):
    """The block's fields, by their names in the configuration. Changing one changes the task."""
    return {own["from_name"]: own["value"] for own in results_of(task) if own["id"] == f"block-{block_id}"}


def delete(task, block_id):
    results_of(task)[:] = [own for own in results_of(task) if own["id"] != f"block-{block_id}"]


def draw(task, box, category, text=None):
    place = {"x": 100 * box.x0, "y": 100 * box.y0, "width": 100 * box.width, "height": 100 * box.height, "rotation": 0}
    shared = results_of(task)[0] | {"id": f"xi0IPrlI{len(results_of(task))}", "origin": "manual"}
    fields = [("category", "rectanglelabels", "rectanglelabels", category), ("text", "textarea", "text", text)]
    for name, kind, key, value in fields:
        if value:
            results_of(task).append(shared | {"from_name": name, "type": kind, "value": place | {key: [value]}})


def through_cvat(coco, labels):
    """CVAT keeps only an image's name and size, rounds boxes, and writes each declared attribute and no other."""
    declared = {own["name"]: own["input_type"] == "checkbox" for own in labels[0]["attributes"]}
    images = [{key: image[key] for key in ("id", "file_name", "width", "height")} for image in coco["images"]]
    annotations = []
    for own in coco["annotations"]:
        given = own["attributes"]
        attributes = {
            name: bool(given.get(name)) if is_box else str(given.get(name, ""))[:4096]
            for name, is_box in declared.items()
        }
        ids = {key: own[key] for key in ("id", "image_id", "category_id")}
        box = [round(edge, 2) for edge in own["bbox"]]
        annotations.append(ids | {"bbox": box, "attributes": attributes | {"occluded": False, "rotation": 0.0}})
    return {"images": images, "annotations": annotations, "categories": coco["categories"]}


def save(path, data):
    """As an editor on Windows saves it."""
    path.write_text(json.dumps(data, indent=1, ensure_ascii=False), encoding="utf-8-sig", newline="\r\n")
    return path
