"""COCO's folders: the images of each side, and one JSON file of their boxes."""

import json
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import IO, Any

from pagefork.dataset.export.folder import ExportFolder
from pagefork.dataset.export.writer import Item, Writer
from pagefork.formats.coco import cvat_labels, numbered, with_records
from pagefork.page import BLOCKS, CONTAINERS, PARTS

_CVAT_LABELS = "cvat-labels.json"


class CocoWriter(Writer):
    default_categories, known_categories = BLOCKS, (*BLOCKS, *CONTAINERS, *PARTS)

    def __init__(self, folder: ExportFolder, categories: Sequence[str]) -> None:
        super().__init__(folder, categories)
        self._image_ids, self._annotation_ids = count(1), count(1)
        # The file's two lists grow together, so each waits in a temporary file of its own.
        self._lists = defaultdict[tuple[str, str], IO[bytes]](tempfile.TemporaryFile)

    def indexes(self, split: str) -> list[str]:
        return [f"annotations/instances_{split}.json", _CVAT_LABELS]

    def add(self, item: Item) -> None:
        size, shown, image_id = item.image().size, item.regions(self.categories), next(self._image_ids)
        image, annotations = with_records(item.page, item.document, shown, size, self.categories)
        self.folder.add(f"images/{item.split}/{item.file_name}", item.file)
        self._append(item.split, "images", {"id": image_id, "file_name": item.file_name, **image})
        for annotation in annotations:
            self._append(
                item.split, "annotations", {"id": next(self._annotation_ids), "image_id": image_id, **annotation}
            )

    def finish(self, splits: Sequence[str]) -> None:
        categories = numbered(self.categories)
        self.folder.add(_CVAT_LABELS, json.dumps(cvat_labels(self.categories)).encode() + b"\n")
        for split in splits:
            file = self.folder.stream(self.indexes(split)[0])
            file.write(b'{"info": {}, "licenses": [], "categories": ' + json.dumps(categories).encode())
            for key in ("images", "annotations"):
                file.write(f',\n"{key}": ['.encode())
                with self._lists[split, key] as members:
                    members.seek(0)
                    shutil.copyfileobj(members, file)
                file.write(b"]")
            file.write(b"}\n")

    def _append(self, split: str, key: str, member: dict[str, Any]) -> None:
        members = self._lists[split, key]
        members.write((b",\n" if members.tell() else b"\n") + json.dumps(member).encode())
