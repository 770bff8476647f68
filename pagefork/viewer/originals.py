"""Finds the images of the pages that `view` shows."""

import io
import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from pagefork.dataset import Dataset
from pagefork.dataset.labels import is_dataset, key
from pagefork.dataset.originals import Originals
from pagefork.errors import PageforkError
from pagefork.reading.render import open_pages


class Wanted(NamedTuple):
    name: str  # The page's, as `labels.key` gives it.
    sha256: str | None  # The hash of the file that was parsed, where the result records it.
    source: str | None = None  # Where that file was, if a shard records it.


def find_images(pages: set[Wanted], labels: Sequence[str], named: Sequence[str]) -> dict[Wanted, Image.Image]:
    """The pages' images, from any datasets among `labels` and then from the files that `Originals` finds."""
    images: dict[Wanted, Image.Image] = {}
    names, originals = {page.name for page in pages}, Originals(labels, named)
    for location in filter(is_dataset, labels):
        for stored, file in Dataset(location).named(lambda name: key(name) in names):
            images |= {page: Image.open(io.BytesIO(file)) for page in pages if page.name == key(stored.name)}
    # A name is either an image's stem, or a file's stem and a page's index.
    for pattern in (r"(.*)()", r"(.*)_(\d+)"):
        by_file = defaultdict[Wanted, dict[Wanted, str]](dict)
        for page in pages - images.keys():
            name = page.name.replace(f"~{(page.sha256 or '')[:8]}", "") if page.source else page.name
            if found := re.fullmatch(pattern, name, re.DOTALL):
                by_file[page._replace(name=found[1])][page] = found[2]
        for wanted, indexes in by_file.items():
            try:
                with originals.find(*wanted) as path:
                    images |= _drawn(path, indexes) if path else {}
            except (PageforkError, OSError) as error:
                print(f"{wanted.source or wanted.name}: {error}", file=sys.stderr)
    return images


def _drawn(path: Path, indexes: dict[Wanted, str]) -> dict[Wanted, Image.Image]:
    opened = open_pages(path)
    return {
        page: opened.draw(int(index or 0)).image
        for page, index in indexes.items()
        if (int(index) < opened.count and not opened.is_one_image if index else opened.is_one_image or not page.source)
    }
