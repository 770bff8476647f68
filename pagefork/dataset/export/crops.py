"""Blocks cut from their pages, each with its content. Each category is an `imagefolder` of Hugging Face's datasets."""

import io
import math
from collections.abc import Sequence

from PIL import Image

from pagefork.dataset.export.writer import Item, LeftOut, Writer, json_line
from pagefork.formats.spelling import spelled_block
from pagefork.page import BLOCKS, Box

_MARGIN_PX = 2  # A box is tight around its ink. A wider margin would take in parts of the lines above and below.


class CropWriter(Writer):
    default_categories = ("formula", "tabular")
    known_categories = tuple(category for category in BLOCKS if category != "graphic")

    def indexes(self, split: str) -> list[str]:
        return [f"{category}/{split}/metadata.jsonl" for category in self.categories]

    def add(self, item: Item) -> None:
        if not (
            blocks := [
                block for block in item.regions(self.categories) if block.content and block.id not in item.doubtful
            ]
        ):
            raise LeftOut(f"pages with no {' or '.join(self.categories)} that has content, or none that is sure")
        image = item.image()
        for block in blocks:
            folder, name = f"{block.category}/{item.split}", f"{item.stem}-{block.id}.png"
            self.folder.add(f"{folder}/{name}", _crop(image, block.bbox))
            row = {
                "file_name": name,
                "text": spelled_block(block).content,
                "page": item.page.name,
                "bbox": list(map(float, block.bbox)),
            }
            self.folder.stream(f"{folder}/metadata.jsonl").write(json_line(row))

    def finish(self, splits: Sequence[str]) -> None:
        """An `imagefolder` has no index but its `metadata.jsonl`."""


def _crop(image: Image.Image, bbox: Box) -> bytes:
    box = bbox.scaled(*image.size)
    left, top = (max(math.floor(edge) - _MARGIN_PX, 0) for edge in box[:2])
    right, bottom = (min(math.ceil(edge) + _MARGIN_PX, side) for edge, side in zip(box[2:], image.size, strict=True))
    crop = image.crop((left, top, right, bottom))
    (crop.convert("RGB") if crop.mode == "CMYK" else crop).save(png := io.BytesIO(), "PNG")
    return png.getvalue()
