"""Reads pages from a dataset, from parse results or from another project's labels, and indexes them by name."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from pagefork.api.document import Document
from pagefork.dataset.export.selection import Selection
from pagefork.dataset.reader import Dataset
from pagefork.errors import PageforkError
from pagefork.formats import coco, docling, docparser, dpbench, icdar, omnidocbench
from pagefork.formats.markdown_reader import read_markdown
from pagefork.page import DPI, Box, Page
from pagefork.reading.skipped import Skipped
from pagefork.storage.parquet import shards_in

MARKDOWN_SUFFIXES = (".md", ".mmd", ".markdown")
_DAMAGED = (
    PageforkError,
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    ParseError,
    RecursionError,
)


@dataclass
class Pages:
    location: str
    by_key: dict[str, Page] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)  # The files that could not be read, each with the reason.
    unverified: set[str] = field(default_factory=set)  # The keys of a dataset's pages that are not verified.
    pixels_per_unit: float = 1
    has_boxes: bool = True
    has_only_tables: bool = False  # Whether only tables are labelled, as in ICDAR.
    # The hash of each page's file, where a parse result records it.
    sha256: dict[str, str] = field(default_factory=dict)
    skipped: Skipped = field(default_factory=Skipped)
    keeps_namesakes: bool = False  # Pages of one name cannot be paired with others, but they can be shown.

    def add(self, page: Page, sha256: str | None = None) -> None:
        own = key(page.name)
        if own in self.by_key and not self.keeps_namesakes:
            raise PageforkError(f"{self.location} has two pages named {page.name}; name the folder of just one set")
        if own in self.by_key:
            own += f"/{len(self.by_key)}"
        self.by_key[own] = page
        if sha256:
            self.sha256[own] = sha256

    def complaints(self) -> Iterator[str]:
        """A line for each file that could not be read, and for each kind that was not used."""
        yield from (f"{file} cannot be read: {reason}" for file, reason in self.unreadable.items())
        yield from self.skipped.lines()


def key(name: str) -> str:
    """The key by which a name is paired. It ignores letter case and an image's suffix."""
    stem = re.sub(r"\.(jpe?g|png|webp|tiff?)$", "", unicodedata.normalize("NFC", name).casefold())
    return re.sub(r"-(?=\d+$)", "_", stem)  # DocParser writes `ID-0` for our `ID_0`.


def is_dataset(location: str) -> bool:
    return "://" in location or bool(shards_in(f"{Path(location).expanduser()}/pages"))


def read(location: str, *, is_truth: bool, keeps_namesakes: bool = False) -> Pages:
    """Reads the pages at a location.

    A damaged file of truth is an error, and a damaged prediction loses only its pages.
    """
    if not is_dataset(location):
        return read_files(location, is_truth=is_truth, keeps_namesakes=keeps_namesakes)
    pages = Pages(location, pixels_per_unit=DPI / 72)
    for page in Dataset(location if "://" in location else str(Path(location).expanduser())).labels():
        if is_truth and page.problems:
            pages.unverified.add(key(page.name))
        else:
            pages.add(page)
    return pages


def side_of(location: str, split: str, validation_share: float) -> Selection:
    """The verified pages on one side of a dataset's split, as training has it. Raises if there are none."""
    if not 0 <= validation_share < 1:
        raise PageforkError("--validation-share must be at least 0, and less than 1")
    if not is_dataset(location):
        raise PageforkError(f"--split needs a dataset, and {location} has no pages/*.parquet")
    selection = Selection(Dataset(location), (split,), validation_share)
    if not any(map(selection.is_chosen, selection.entries())):
        raise PageforkError(
            f"{location} has no verified page on the {split} side, with a --validation-share of {validation_share}"
        )
    return selection


def read_side(location: str, split: str, validation_share: float) -> Pages:
    """Reads one side of a dataset's split as truth."""
    selection, pages = side_of(location, split, validation_share), read(location, is_truth=True)
    keys = {key(entry.name) for entry in selection.entries() if selection.split_of(entry) == split}
    by_key = {own: page for own, page in pages.by_key.items() if own in keys}
    return replace(pages, by_key=by_key, unverified=pages.unverified & keys)


def read_files(location: str, *, is_truth: bool, keeps_namesakes: bool = False) -> Pages:
    """Like `read`, but it ignores a dataset that is in the same folder."""
    pages, path = Pages(location, keeps_namesakes=keeps_namesakes), Path(location).expanduser()
    if not path.exists():
        raise PageforkError(f"no such file or folder: {location}")
    files = (
        [file for file in sorted(path.rglob("*")) if file.is_file() and not file.name.startswith(".")]
        if path.is_dir()
        else [path]
    )
    # The richer kind of file is preferred.
    for endings in ((".json", "-str.xml") if path.is_dir() else (".json", ".xml"), MARKDOWN_SUFFIXES):
        for file in (file for file in files if file.name.lower().endswith(endings)):
            try:
                found, sha256 = _read_file(file)
            except _DAMAGED as error:
                pages.unreadable[str(file)], found = f"{type(error).__name__}: {error}", []
            else:
                if not found:
                    pages.skipped.add("files with no labels of a kind that pagefork reads", file)
            pages.has_only_tables |= bool(found) and file.suffix.lower() == ".xml"
            for page in found:
                pages.add(page, sha256)
        if pages.by_key:
            pages.has_boxes = endings != MARKDOWN_SUFFIXES
            break
    if pages.unreadable and (is_truth or not pages.by_key):
        raise PageforkError("{} cannot be read: {}".format(*next(iter(pages.unreadable.items()))))
    if not pages.by_key:
        raise PageforkError(
            f"{location} has no pages: expected a dataset, parse results, Markdown, OmniDocBench's JSON, "
            "DP-Bench's reference.json, a DoclingDocument, COCO, DocParser's annotations or ICDAR's NAME-str.xml"
        )
    return pages


def sized(page: Page, size: tuple[float, float]) -> Page:
    """Gives a size to a page that has none: a unit square, or one of size 0, whose boxes are still in pixels."""
    if (page.width, page.height) == (1, 1):
        return replace(page, width=size[0], height=size[1])
    if page.width:
        return page
    width, height = size
    scaled = (
        replace(r, bbox=Box(*(edge / side for edge, side in zip(r.bbox, size * 2, strict=True)))) for r in page.regions
    )
    return replace(page, width=width, height=height, regions=tuple(scaled))


def upright(page: Page, size: tuple[float, float]) -> Page:
    """Corrects labels whose width and height are swapped. With few boxes, their own reader cannot detect that."""
    if not page.width or (page.height, page.width) != size:
        return page
    sides = (page.width / page.height, page.height / page.width) * 2
    regions = (
        replace(r, bbox=Box(*(edge * side for edge, side in zip(r.bbox, sides, strict=True)))) for r in page.regions
    )
    return replace(page, width=page.height, height=page.width, regions=tuple(regions))


def _read_file(file: Path) -> tuple[list[Page], str | None]:
    """The file's pages, and the hash of the document that they were parsed from, if the file records it."""
    if file.suffix.lower() in MARKDOWN_SUFFIXES:
        return [read_markdown(file.read_text("utf-8-sig"), file.stem)], None
    if file.suffix.lower() == ".xml":
        return list(icdar.read_structure(file)), None
    match data := json.loads(file.read_bytes()):
        case {"format_version": _, "pages": list(), "source": {"sha256": str(sha256)}}:
            return list(Document.from_dict(data).pages), sha256
    return list(_pages_in(data, file)), None


def _pages_in(data: Any, file: Path) -> Iterable[Page]:
    """The pages in a JSON file. JSON of an unknown kind, such as another parser's own, has none."""
    match data:
        case {"format_version": _, "pages": list()}:
            return Document.from_dict(data).pages
        case {"schema_name": "DoclingDocument"}:
            return docling.read_document(data)
        case {"images": _, "annotations": _, "categories": _}:
            return coco.read_annotations(data)
        case {"results": _, "categories": _}:
            return omnidocbench.read_detections(data)
        case [{"layout_dets": _, "page_info": {"image_path": _}}, *_]:
            return omnidocbench.read_truth(data)
        case [{"id": _, "category": _}, *_]:
            return docparser.read_annotations(data, file)
        case dict() if dpbench.is_truth(data):
            return dpbench.read_truth(data)
    return ()
