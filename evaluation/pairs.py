"""Reads truth and predictions of any kind as pages, and pairs them by name."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

from pagefork.dataset import Dataset
from pagefork.document import Document
from pagefork.errors import PageforkError
from pagefork.formats import docparser, icdar, omnidocbench
from pagefork.formats.markdown_reader import read_markdown
from pagefork.page import Box, Page
from pagefork.render import DPI

_MARKDOWN = (".md", ".mmd", ".markdown")
_DAMAGED = (
    PageforkError,
    OSError,
    ValueError,
    KeyError,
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

    def add(self, page: Page) -> None:
        if self.by_key.setdefault(key(page.name), page) is not page:
            raise PageforkError(f"{self.location} has two pages named {page.name}; name the folder of just one set")


class Pair(NamedTuple):
    truth: Page
    predicted: Page
    is_missing: bool  # or failed: then `predicted` is empty


def key(name: str) -> str:
    """Names pair whatever their letter case, and with or without an image's suffix."""
    stem = re.sub(r"\.(jpe?g|png|webp|tiff?)$", "", unicodedata.normalize("NFC", name).casefold())
    return re.sub(r"-(?=\d+$)", "_", stem)  # DocParser writes `ID-0` for our `ID_0`


def read(location: str, *, is_truth: bool) -> Pages:
    """A damaged file of truth is an error. A damaged prediction costs its own pages."""
    pages, path = Pages(location), Path(location).expanduser()
    if "://" in location or any(path.glob("pages/*.parquet")):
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
            "DocParser's annotations or ICDAR's NAME-str.xml"
        )
    return pages


def as_documents(truth: Pages, predicted: Pages) -> tuple[Pages, Pages]:
    """Each file's pages as one, named as the file is. One Markdown file may already be a whole document."""

    def joined(pages: Pages, whole: Container[str]) -> Pages:
        documents: dict[str, list[Page]] = defaultdict(list)
        for name, page in pages.by_key.items():
            if name not in truth.unverified:
                documents[page.name if name in whole else re.sub(r"_\d+$", "", page.name)].append(page)
        result = replace(pages, by_key={})
        for name, own in documents.items():
            result.add(replace(own[0], name=name, regions=tuple(region for page in own for region in page.regions)))
        return result

    documents = joined(truth, ())
    return documents, joined(predicted, documents.by_key.keys() - truth.by_key.keys())


def pair(truth: Pages, predicted: Pages) -> list[Pair]:
    """One for every page of the truth."""
    if truth.by_key.keys().isdisjoint(predicted.by_key):
        ours, theirs = (next((page.name for page in side.by_key.values()), None) for side in (truth, predicted))
        raise PageforkError(
            f"{truth.location} and {predicted.location} share no page. Pages pair by name: an image's or a Markdown "
            f"file's name without its suffix, or STEM_INDEX for a PDF's page, from 0. The truth has names such as "
            f"{ours!r}, and the predictions {theirs!r}"
        )
    pairs = []
    for name, page in truth.by_key.items():
        guess = predicted.by_key.get(name)
        if guess is None or (guess.problems and not guess.regions):
            pairs.append(Pair(_sized(page, _extent(page)), replace(page, regions=()), True))
        else:
            if page.width and (page.height, page.width) == (guess.width, guess.height):
                # The truth states its sides the wrong way round, and has too few boxes for its reader to tell.
                page = _sized(_in_pixels(page), (guess.width, guess.height))
            sides = ((page, truth.pixels_per_unit), (guess, predicted.pixels_per_unit))
            size = next(((p.width * scale, p.height * scale) for p, scale in sides if p.width), None) or _extent(
                page, guess
            )
            pairs.append(Pair(_sized(page, size), _sized(guess, size), False))
    return pairs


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
            case {"results": _, "categories": _}:
                yield from omnidocbench.read_detections(data)
            case [{"layout_dets": _, "page_info": {"image_path": _}}, *_]:
                yield from omnidocbench.read_truth(data)
            case [{"id": _, "category": _}, *_]:
                yield from docparser.read_annotations(data, file)


def _extent(*pages: Page) -> tuple[float, float]:
    boxes = [region.bbox for page in pages for region in page.regions]
    return max([1, *(box.x1 for box in boxes)]), max([1, *(box.y1 for box in boxes)])


def _in_pixels(page: Page) -> Page:
    sides = (page.width, page.height) * 2
    regions = (
        replace(r, bbox=Box(*(edge * side for edge, side in zip(r.bbox, sides, strict=True)))) for r in page.regions
    )
    return replace(page, width=0, height=0, regions=tuple(regions))


def _sized(page: Page, size: tuple[float, float]) -> Page:
    """A page that does not know its size has its boxes in pixels."""
    if page.width:
        return page
    width, height = size
    scaled = (
        replace(r, bbox=Box(*(edge / side for edge, side in zip(r.bbox, size * 2, strict=True)))) for r in page.regions
    )
    return replace(page, width=width, height=height, regions=tuple(scaled))
