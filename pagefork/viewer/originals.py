"""Finds the images of the pages that `view` shows. People share its file, so an image is never chosen by name alone."""

import io
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from pagefork.dataset import Dataset
from pagefork.dataset.labels import is_dataset, key
from pagefork.errors import PageforkError
from pagefork.reading.folders import SUFFIXES, documents_in
from pagefork.reading.render import open_pages
from pagefork.reading.skipped import Skipped
from pagefork.storage import files


class Wanted(NamedTuple):
    name: str  # The page's, as `labels.key` gives it.
    sha256: str | None  # The hash of the file that was parsed, where the result records it.


def find_images(pages: set[Wanted], labels: Sequence[str], named: Sequence[str]) -> dict[Wanted, Image.Image]:
    """The pages' images, from any datasets among `labels` and then from files.

    A page with a hash takes only the file that has that hash, which is sought near the labels if `named` is empty. A
    page without one takes only a file that the user named.
    """
    images: dict[Wanted, Image.Image] = {}
    names = {page.name for page in pages}
    for location in filter(is_dataset, labels):
        for stored, file in Dataset(location).named(lambda name: key(name) in names):
            images |= {page: Image.open(io.BytesIO(file)) for page in pages if page.name == key(stored.name)}
    missing = {page for page in pages - images.keys() if named or page.sha256}
    for path in _named(named) if named else _near(labels):
        if not missing:
            break
        try:
            images |= _drawn(path, missing)
        except (PageforkError, OSError) as error:
            print(f"{path}: {error}", file=sys.stderr)
        missing -= images.keys()
    return images


def _drawn(path: Path, pages: set[Wanted]) -> dict[Wanted, Image.Image]:
    stem = key(path.stem)
    namesakes = [page for page in pages if stem in (page.name, page.name.rpartition("_")[0])]
    sha256 = files.sha256(str(path)) if namesakes else None
    drawn = {}
    for page in namesakes:
        if page.sha256 in (None, sha256):
            opened, index = open_pages(path), page.name.removeprefix(stem).lstrip("_") or "0"
            if index.isdecimal() and int(index) < opened.count and (page.name == stem or not opened.is_one_image):
                drawn[page] = opened.draw(int(index)).image
    return drawn


def _named(locations: Sequence[str]) -> Iterator[Path]:
    for path in (Path(location).expanduser() for location in locations):
        if not path.exists():
            raise PageforkError(f"no such file or folder: {path}")
        if path.is_dir():
            yield from (Path(document) for document, _ in documents_in(str(path.absolute()), Skipped()))
        else:
            yield path


def _near(labels: Sequence[str]) -> Iterator[Path]:
    """The documents beside the labels, one folder up and in the current folder, and then those one level below."""
    folders = dict.fromkeys([*(folder for path in map(Path, labels) for folder in (path, path.parent)), Path.cwd()])
    for pattern in ("*", "*/*"):
        for folder in folders:
            yield from (path for path in sorted(folder.glob(pattern)) if path.suffix.lower() in SUFFIXES)
