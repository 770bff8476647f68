"""Pages by name, from whatever holds them: a dataset, parse results, or another project's labels."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree.ElementTree import ParseError

from pagefork.dataset import Dataset
from pagefork.document import Document
from pagefork.errors import PageforkError
from pagefork.formats import coco, docling, docparser, icdar, omnidocbench
from pagefork.formats.markdown_reader import read_markdown
from pagefork.page import Box, Page
from pagefork.render import DPI

_MARKDOWN = (".md", ".mmd", ".markdown")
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
    unreadable: dict[str, str] = field(default_factory=dict)  # files, and why
    unverified: set[str] = field(default_factory=set)  # the keys of a dataset's doubtful pages
    pixels_per_unit: float = 1
    has_boxes: bool = True
    has_only_tables: bool = False  # as ICDAR labels its pages

    def add(self, page: Page) -> None:
        if self.by_key.setdefault(key(page.name), page) is not page:
            raise PageforkError(f"{self.location} has two pages named {page.name}; name the folder of just one set")


def key(name: str) -> str:
    """Names pair whatever their letter case, and with or without an image's suffix."""
    stem = re.sub(r"\.(jpe?g|png|webp|tiff?)$", "", unicodedata.normalize("NFC", name).casefold())
    return re.sub(r"-(?=\d+$)", "_", stem)  # DocParser writes `ID-0` for our `ID_0`


def is_dataset(location: str) -> bool:
    return "://" in location or any(Path(location).expanduser().glob("pages/*.parquet"))


def read(location: str, *, is_truth: bool) -> Pages:
    """A damaged file of truth is an error. A damaged prediction costs its own pages."""
    pages, path = Pages(location), Path(location).expanduser()
    if is_dataset(location):
        pages.pixels_per_unit = DPI / 72
        for page in Dataset(location if "://" in location else str(path)).labels():
            pages.unverified.add(key(page.name)) if is_truth and page.problems else pages.add(page)
        return pages
    if not path.exists():
        raise PageforkError(f"no such file or folder: {location}")
    files = (
        [file for file in sorted(path.rglob("*")) if file.is_file() and not file.name.startswith(".")]
        if path.is_dir()
        else [path]
    )
    for endings in ((".json", "-str.xml") if path.is_dir() else (".json", ".xml"), _MARKDOWN):  # the richer kind wins
        for file in (file for file in files if file.name.lower().endswith(endings)):
            try:
                found = list(_read_file(file))
            except _DAMAGED as error:
                pages.unreadable[str(file)], found = f"{type(error).__name__}: {error}", []
            pages.has_only_tables |= bool(found) and file.suffix.lower() == ".xml"
            for page in found:
                pages.add(page)
        if pages.by_key:
            pages.has_boxes = endings != _MARKDOWN
            break
    if pages.unreadable and (is_truth or not pages.by_key):
        raise PageforkError("{} cannot be read: {}".format(*next(iter(pages.unreadable.items()))))
    if not pages.by_key:
        raise PageforkError(
            f"{location} has no pages: expected a dataset, parse results, Markdown, OmniDocBench's JSON, "
            "a DoclingDocument, COCO, DocParser's annotations or ICDAR's NAME-str.xml"
        )
    return pages


def sized(page: Page, size: tuple[float, float]) -> Page:
    """A page that does not know its size has its boxes in pixels."""
    if page.width:
        return page
    width, height = size
    scaled = (
        replace(r, bbox=Box(*(edge / side for edge, side in zip(r.bbox, size * 2, strict=True)))) for r in page.regions
    )
    return replace(page, width=width, height=height, regions=tuple(scaled))


def upright(page: Page, size: tuple[float, float]) -> Page:
    """Labels may state their sides the wrong way round, and have too few boxes for their reader to tell."""
    if not page.width or (page.height, page.width) != size:
        return page
    sides = (page.width / page.height, page.height / page.width) * 2
    regions = (
        replace(r, bbox=Box(*(edge * side for edge, side in zip(r.bbox, sides, strict=True)))) for r in page.regions
    )
    return replace(page, width=page.height, height=page.width, regions=tuple(regions))


def _read_file(file: Path) -> Iterator[Page]:
    """JSON of any other kind, such as another parser's own, has no pages."""
    if file.suffix.lower() in _MARKDOWN:
        yield read_markdown(file.read_text("utf-8-sig"), file.stem)
    elif file.suffix.lower() == ".xml":
        yield from icdar.read_structure(file)
    else:
        match data := json.loads(file.read_bytes()):
            case {"format_version": _, "pages": _}:
                yield from Document.from_dict(data).pages
            case {"schema_name": "DoclingDocument"}:
                yield from docling.read_document(data)
            case {"images": _, "annotations": _, "categories": _}:
                yield from coco.read_annotations(data)
            case {"results": _, "categories": _}:
                yield from omnidocbench.read_detections(data)
            case [{"layout_dets": _, "page_info": {"image_path": _}}, *_]:
                yield from omnidocbench.read_truth(data)
            case [{"id": _, "category": _}, *_]:
                yield from docparser.read_annotations(data, file)
