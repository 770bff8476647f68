"""Reads pages from a dataset, from parse results or from another project's labels, and indexes them by name."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from pagefork.dataset.corrections import corrected
from pagefork.dataset.export.selection import Selection
from pagefork.dataset.reader import Dataset
from pagefork.dataset.results import UNCORRECTED, Result, Results, as_uncorrected, result_shards, results_in
from pagefork.errors import PageforkError
from pagefork.formats import coco, docling, docparser, dpbench, icdar, label_studio, omnidocbench
from pagefork.formats.edits import Edit
from pagefork.formats.markdown_reader import read_markdown
from pagefork.page import DPI, PARTS, Box, Page
from pagefork.reading.skipped import Skipped
from pagefork.storage.parquet import shards_in

MARKDOWN_SUFFIXES = (".md", ".mmd", ".markdown")
_ONLY_PREDICTIONS = (
    "has only predictions that nobody has corrected, which cannot be the truth; "
    "if a person has checked them, `import --checked` makes a dataset of them"
)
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
    unverified: set[str] = field(default_factory=set)  # The keys of the pages that are not verified, and so no truth.
    uncorrected: set[str] = field(default_factory=set)  # The keys of predictions that nobody has corrected.
    pixels_per_unit: float = 1
    has_boxes: bool = True
    has_only_tables: bool = False  # Whether only tables are labelled, as in ICDAR.
    # The hash of each page's file, where a parse result records it.
    sha256: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # Where each page's file was, if a shard records it.
    documents: dict[str, str] = field(default_factory=dict)  # The document of each page that pagefork exported.
    # The key of the page that each image shows, for an image that is not named as its page is.
    aliases: dict[str, str] = field(default_factory=dict)
    is_a_sample: bool = False  # Whether it is known to have only some pages of the user's files.
    skipped: Skipped = field(default_factory=Skipped)
    keeps_namesakes: bool = False  # Pages of one name cannot be paired with others, but they can be shown.

    def add(self, page: Page, sha256: str | None = None) -> str:
        """Returns the page's key."""
        own = key(page.name)
        if own in self.by_key and not self.keeps_namesakes:
            raise PageforkError(f"{self.location} has two pages named {page.name}; name the folder of just one set")
        if own in self.by_key:
            own += f"/{len(self.by_key)}"
        self.by_key[own] = page
        if sha256:
            self.sha256[own] = sha256
        return own

    def add_result(self, result: Result) -> None:
        for page in result.pages:
            own = self.add(page, result.sha256)
            if page.name in result.uncorrected:
                self.uncorrected.add(own)
            if result.source:
                self.sources[own] = result.source

    def add_edit(self, edit: Edit) -> None:
        page, scores = corrected(edit), [region.score for region in edit.page.regions]
        # A detector's boxes each have a confidence, and those that a person draws have none, or 1.
        is_predicted = not edit.original and scores and all(score is not None and score < 1 for score in scores)
        own = self.add(page)
        if is_predicted:
            self.uncorrected.add(own)
        if edit.is_uploaded:
            self.aliases[upload_key(edit.image)] = own
        if edit.original and edit.document is not None:
            self.documents[own], self.aliases[key(edit.image)], self.is_a_sample = edit.document, own, True
            ids = {region.id for region in page.regions if region.category in PARTS}
            for _ in {part.parent for part in edit.hidden if part.category in PARTS and part.id not in ids}:
                self.skipped.add("sets of cells' boxes, whose tables have changed shape or are gone", page.name)

    def vouch(self) -> None:
        """Takes every prediction as checked by a person. Its other problems stay."""
        self.uncorrected.clear()
        for own, page in self.by_key.items():
            problems = tuple(problem for problem in page.problems if problem != UNCORRECTED)
            self.by_key[own] = replace(page, problems=problems)

    def as_labels(self, own: str) -> Page:
        return as_uncorrected(self.by_key[own]) if own in self.uncorrected else self.by_key[own]

    def complaints(self) -> Iterator[str]:
        """A line for each file that could not be read, and for each kind that was not used."""
        yield from (f"{file} cannot be read: {reason}" for file, reason in self.unreadable.items())
        yield from self.skipped.lines()


def key(name: str) -> str:
    """The key by which a name is paired. It ignores letter case and an image's suffix."""
    stem = re.sub(r"\.(jpe?g|png|webp|tiff?)$", "", unicodedata.normalize("NFC", name).casefold())
    return re.sub(r"-(?=\d+$)", "_", stem)  # DocParser writes `ID-0` for our `ID_0`.


def upload_key(stem: str) -> str:
    """The key of the name that Label Studio gives a file of this stem, which has no spaces and few signs."""
    return "upload/" + re.sub(r"[^-\w.]", "", key(stem).strip().replace(" ", "_"))


def is_dataset(location: str) -> bool:
    return not result_shards(location) if "://" in location else bool(shards_in(f"{_expanded(location)}/pages"))


def read(location: str, *, is_truth: bool, keeps_namesakes: bool = False) -> Pages:
    """Reads the pages at a location.

    A damaged file of truth is an error, and a damaged prediction loses only its pages. Predictions that nobody has
    corrected are left out of a truth.
    """
    if not is_dataset(location):
        if shards := result_shards(_expanded(location)):
            if is_truth:
                raise PageforkError(f"{location} {_ONLY_PREDICTIONS}")
            return read_shards(location, shards)
        pages = read_files(location, is_truth=is_truth, keeps_namesakes=keeps_namesakes)
        return _as_truth(pages) if is_truth else pages
    pages = Pages(location, pixels_per_unit=DPI / 72)
    for page in Dataset(_expanded(location)).labels():
        if is_truth and page.problems:
            pages.unverified.add(key(page.name))
        else:
            pages.add(page)
    return pages


def read_shards(location: str, shards: Sequence[str]) -> Pages:
    """Reads these shards of a batch of parse results."""
    results = Results(location, shards)
    pages = Pages(location, skipped=results.skipped, keeps_namesakes=True)
    if not results:
        raise PageforkError("\n".join([f"{location} cannot be read", *results.skipped.lines()]))
    for result in results.read(pages.skipped):
        pages.add_result(result)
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
                found = _read_file(file, pages)
            except _DAMAGED as error:
                pages.unreadable[str(file)], found = _reason(error), []
            else:
                if not found:
                    pages.skipped.add("files with no labels of a kind that pagefork reads", file)
            pages.has_only_tables |= bool(found) and file.suffix.lower() == ".xml"
            for item in found:
                if isinstance(item, Result):
                    pages.add_result(item)
                elif isinstance(item, Edit):
                    pages.add_edit(item)
                else:
                    pages.add(item)
        if pages.by_key:
            pages.has_boxes = endings != MARKDOWN_SUFFIXES
            break
    if pages.unreadable and (is_truth or not pages.by_key):
        raise PageforkError("{} cannot be read: {}".format(*next(iter(pages.unreadable.items()))))
    if not pages.by_key:
        raise PageforkError(
            f"{location} has no pages: expected a dataset, parse results, Markdown, OmniDocBench's JSON, "
            "DP-Bench's reference.json, a DoclingDocument, COCO, Label Studio's JSON, DocParser's annotations or "
            "ICDAR's NAME-str.xml"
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


def _expanded(location: str) -> str:
    return location if "://" in location else str(Path(location).expanduser())


def _as_truth(pages: Pages) -> Pages:
    left_out = pages.uncorrected | {own for own in pages.documents if pages.by_key[own].problems}
    if all(own in pages.uncorrected or UNCORRECTED in page.problems for own, page in pages.by_key.items()):
        raise PageforkError(f"{pages.location} {_ONLY_PREDICTIONS}")
    by_key = {own: page for own, page in pages.by_key.items() if own not in left_out}
    return replace(pages, by_key=by_key, unverified=left_out)


def _read_file(file: Path, pages: Pages) -> list[Page | Result | Edit]:
    if file.suffix.lower() in MARKDOWN_SUFFIXES:
        return [read_markdown(file.read_text("utf-8-sig"), file.stem)]
    if file.suffix.lower() == ".xml":
        return list(icdar.read_structure(file))
    return list(_found_in(json.loads(file.read_bytes()), file, pages))


def _found_in(data: Any, file: Path, pages: Pages) -> Iterable[Page | Result | Edit]:
    """What a JSON file holds. JSON of an unknown kind, such as another parser's own, holds nothing."""
    match data:
        case {"format_version": _, "pages": list()}:
            return results_in(data, str(file))
        case {"schema_name": "DoclingDocument"}:
            return docling.read_document(data)
        case {"images": _, "annotations": _, "categories": _}:
            return _read_images(data, file, pages)
        case {"results": _, "categories": _}:
            return omnidocbench.read_detections(data)
        case [{"layout_dets": _, "page_info": {"image_path": _}}, *_]:
            return omnidocbench.read_truth(data)
        case [{"data": dict()}, *_]:
            return _read_tasks(data, file, pages)
        case {"data": dict(), "annotations": list()}:
            return _read_tasks([data], file, pages)
        case [{"annotation_id": _, "annotator": _}, *_]:
            raise PageforkError("it is Label Studio's JSON-MIN, which does not tie text to boxes; export it as JSON")
        case [{"id": _, "category": _}, *_]:
            return docparser.read_annotations(data, file)
        case dict() if dpbench.is_truth(data):
            return dpbench.read_truth(data)
    return ()


def _read_images(data: dict[str, Any], file: Path, pages: Pages) -> Iterator[Edit]:
    """An image whose annotations cannot be read costs only itself."""
    for image in coco.annotated_images(data):
        try:
            yield coco.read_image(image)
        except _DAMAGED as error:
            pages.unreadable[f"{image.image['file_name']} in {file}"] = _reason(error)


def _read_tasks(tasks: list[label_studio.Task], file: Path, pages: Pages) -> Iterable[Edit]:
    """A task that cannot be read costs only itself. Of a page's several tasks, the one annotated last counts."""
    categories, edits, pages.is_a_sample = label_studio.categories_in(tasks), dict[str, Edit](), True
    for place, task in sorted(enumerate(tasks, 1), key=lambda pair: label_studio.saved_at(pair[1])):
        shown = f"task {task.get('id', place)}"
        try:
            edit = label_studio.read_task(task, categories)
        except _DAMAGED as error:
            pages.unreadable[f"{shown} of {file}"] = _reason(error)
            continue
        if not edit:
            pages.skipped.add("tasks that nobody has annotated", shown)
            continue
        if (own := key((edit.original or edit.page).name)) in edits:
            pages.skipped.add("earlier tasks of a page that has several", own)
        edits[own] = edit
    return edits.values()


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, PageforkError) else f"{type(error).__name__}: {error}"
