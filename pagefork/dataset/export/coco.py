"""COCO's folders: the images of each side, and one JSON file of their boxes."""

import json
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import IO, Any

from pagefork.dataset.export.folder import ExportFolder
from pagefork.dataset.export.writer import Item, Writer
from pagefork.formats.coco import to_coco
from pagefork.page import BLOCKS, CONTAINERS, PARTS


class CocoWriter(Writer):
    default_categories, known_categories = BLOCKS, (*BLOCKS, *CONTAINERS, *PARTS)

    def __init__(self, folder: ExportFolder, categories: Sequence[str]) -> None:
        super().__init__(folder, categories)
        self._image_ids, self._annotation_ids = count(1), count(1)
        # The file's two lists grow together, so each waits in a temporary file of its own.
        self._lists = defaultdict[tuple[str, str], IO[bytes]](tempfile.TemporaryFile)

    def indexes(self, split: str) -> list[str]:
        return [f"annotations/instances_{split}.json"]

    def add(self, item: Item) -> None:
        (width, height), regions = item.image().size, item.regions(self.categories)
        self.folder.add(f"images/{item.split}/{item.file_name}", item.file)
        coco = to_coco([replace(item.page, width=width, height=height, regions=tuple(regions))])
        image_id = next(self._image_ids)
        self._append(item.split, "images", coco["images"][0] | {"id": image_id, "file_name": item.file_name})
        for region, annotation in zip(regions, coco["annotations"], strict=True):
            category_id = self.categories.index(region.category) + 1
            ids = {"id": next(self._annotation_ids), "image_id": image_id, "category_id": category_id}
            self._append(item.split, "annotations", annotation | ids)

    def finish(self, splits: Sequence[str]) -> None:
        categories = [{"id": number, "name": name} for number, name in enumerate(self.categories, 1)]
        for split in splits:
            file = self.folder.stream(*self.indexes(split))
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
