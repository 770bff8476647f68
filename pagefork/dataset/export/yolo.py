"""Ultralytics' folders: a text file of boxes for each image, and `data.yaml`."""

from collections.abc import Sequence

import yaml

from pagefork.dataset.export.writer import Item, Writer
from pagefork.page import BLOCKS, CONTAINERS, PARTS

_DATA = "data.yaml"
_NO_VALIDATION = "# No page is held out. Ultralytics cannot train without `val`, so its scores are of training pages.\n"


class YoloWriter(Writer):
    default_categories, known_categories = BLOCKS, (*BLOCKS, *CONTAINERS, *PARTS)

    def indexes(self, split: str) -> list[str]:
        return [_DATA]

    def add(self, item: Item) -> None:
        lines = []
        for region in item.regions(self.categories):
            box = region.bbox
            numbers = (box.x0 + box.x1) / 2, (box.y0 + box.y1) / 2, box.width, box.height
            lines.append(f"{self.categories.index(region.category)} {' '.join(f'{n:.6f}' for n in numbers)}\n")
        self.folder.add(f"images/{item.split}/{item.file_name}", item.file)
        self.folder.add(f"labels/{item.split}/{item.stem}.txt", "".join(lines).encode())

    def finish(self, splits: Sequence[str]) -> None:
        # Without a `path`, the folders are found beside this file, so the export can be moved.
        data = {
            "train": "images/train" if "train" in splits else None,
            "val": "images/validation" if "validation" in splits else "images/train",
            "names": dict(enumerate(self.categories)),
        }
        note = "" if "validation" in splits else _NO_VALIDATION
        self.folder.add(_DATA, (note + yaml.safe_dump(data, sort_keys=False)).encode())
