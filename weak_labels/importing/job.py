"""Pairs files with their labels by name, or labels PDFs from their own tags, and writes them as a dataset."""

import hashlib
import io
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image
from tqdm import tqdm

from pagefork.dataset.labels import Pages
from pagefork.dataset.writer import DatasetWriter, LabelledPaper, PaperOutcome
from pagefork.errors import PageforkError
from pagefork.reading.folders import documents_in
from pagefork.reading.render import Drawing, PdfPages, open_pages
from pagefork.reading.skipped import Skipped
from pagefork.storage.files import read_object
from pagefork.storage.parquet import shards_in
from pagefork.weak_labels.bounded import bounded
from pagefork.weak_labels.importing.batch import OTHER_BYTES, Batch, ImportReport
from pagefork.weak_labels.importing.fit import fitted
from pagefork.weak_labels.importing.pairing import Input, inputs_of, label_of, matches
from pagefork.weak_labels.tagged.pages import label_tagged

_ABOUT = """\
Pages imported by pagefork from files and labels that were made elsewhere. The settings below say where the labels came
from. The files and the labels keep their own licences."""
_ABOUT_TAGS = """\
Pages that pagefork labelled from the tags of the PDFs in `papers/`. A page is verified only if those labels agree with
what it prints. The files keep their own licences."""
_FROM_TAGS = "the PDFs' own tags"
_FILE_TIMEOUT_S = 1800


def import_files(locations: Sequence[str], labels: Pages | None, output: str, credit: str | None) -> ImportReport:
    """With no `labels`, each file's tags give them."""
    if labels is not None and not labels.has_boxes:
        raise PageforkError(f"{labels.location} is Markdown, which has no boxes to learn from")
    stored = read_object(f"{output}/settings.json") if shards_in(f"{output}/pages") else None
    is_from_tags = labels is None or (stored or {}).get("labels") == _FROM_TAGS
    report, writer = ImportReport(), DatasetWriter(output, _ABOUT_TAGS if is_from_tags else _ABOUT)
    inputs = inputs_of(list(dict.fromkeys(_search(locations, report.skipped))), labels or Pages(""))
    if labels is not None:
        inputs = _with_labels(inputs, labels, report.skipped)
    with writer.held():
        _begin(writer, labels, credit)
        batch = Batch(writer, report, keeps_digests=is_from_tags)
        for each in tqdm(inputs, unit=" files", mininterval=1):
            _import(each, labels, batch)
        batch.commit()
        writer.save_failures()
    return report


def _with_labels(inputs: list[Input], labels: Pages, skipped: Skipped) -> list[Input]:
    """Where only some pages were picked for correcting, a file with none of them is no failure."""
    papers = dict(matches(labels, inputs))
    for own in (own for own, paper_id in papers.items() if paper_id is None):
        skipped.add("pages of the labels, which are of none of the files", labels.by_key[own].name)
    if not labels.is_a_sample or not (labelled := set(papers.values()) - {None}):
        return inputs
    for each in (each for each in inputs if each.paper_id not in labelled):
        skipped.add("files with no page in the labels", each.file.name)
    return [each for each in inputs if each.paper_id in labelled]


def _begin(writer: DatasetWriter, labels: Pages | None, credit: str | None) -> None:
    """The settings name the first labels that a dataset got, and list any later ones under `corrections`."""
    source = {"labels": _FROM_TAGS if labels is None else labels.location, "credit": credit}
    settings: dict[str, Any] = source | {"has_only_tables": labels is not None and labels.has_only_tables}
    stored = writer.dataset.settings() if shards_in(writer.location("pages")) else {}
    if labels is not None and "labels" in stored and stored["has_only_tables"] == labels.has_only_tables:
        later, settings = stored.get("corrections", []), stored
        if not any(own["labels"] == labels.location and credit in (None, own["credit"]) for own in (stored, *later)):
            writer.amend(settings := stored | {"corrections": [*later, source]})
    writer.begin(settings)


def _import(each: Input, labels: Pages | None, batch: Batch) -> None:
    began, known = time.monotonic(), batch.writer.labelled.get(each.paper_id)
    try:
        if each.has_a_namesake:
            clash = "their pages would share names" if labels is None else "it is unclear whose the labels are"
            raise PageforkError(f"another file has the same name, so {clash}")
        read = partial(_read_tags, each, known) if labels is None else partial(_read, each, labels, known)
        paper, digest, unlabelled = bounded(read, began + _FILE_TIMEOUT_S)
    except (PageforkError, TimeoutError) as error:
        batch.report.failures[each.file] = reason = str(error) or f"it took more than {_FILE_TIMEOUT_S} s"
        if not known:
            batch.writer.fail(PaperOutcome(each.paper_id, "", time.monotonic() - began, reason=reason))
        return
    for name in unlabelled:
        batch.report.skipped.add("pages with no labels", name)
    if paper:
        batch.add(each.file, PaperOutcome(each.paper_id, digest, time.monotonic() - began, paper))
    else:
        batch.report.counts["already"] += 1


def _search(locations: Sequence[str], skipped: Skipped) -> Iterator[Path]:
    for path in (Path(location).expanduser().absolute() for location in locations):
        if not path.exists():
            raise PageforkError(f"no such file or folder: {path}")
        if path.is_dir():
            yield from (Path(document) for document, _ in documents_in(str(path), skipped))
        else:
            yield path


def _read(each: Input, labels: Pages, known: str | None) -> tuple[LabelledPaper | None, str, list[str]]:
    """Returns the paper, unless its digest is `known`, then that digest, and then the names of the unlabelled pages.

    Those pages are left out, since they are not known to be blank.
    """
    pages, stem, data = open_pages(each.file), each.paper_id, each.file.read_bytes()
    keys = {index: each.page or label_of(labels, stem, index, pages.count) for index in range(pages.count)}
    if not (own := {index: labels.as_labels(found) for index, found in keys.items() if found}):
        wanted = stem if pages.is_one_image else f"{stem}_0"
        raise PageforkError(
            f"the labels have no page of it, such as {wanted!r}; they have {next(iter(labels.by_key))!r}"
        )
    unlabelled = [f"{stem}_{index}" for index in keys if index not in own]
    digest = hashlib.sha256(data + repr({index: asdict(page) for index, page in own.items()}).encode()).hexdigest()
    if known == digest:
        return None, digest, unlabelled
    labelled = []
    for index, given in own.items():
        drawing = pages.draw(index)
        page = fitted(given, drawing, _exif_orientation(data) if pages.is_one_image else 1)
        if (
            pages.is_one_image and keys[index] in labels.documents
        ):  # It keeps its name, its place and its size in points.
            page = replace(page, width=given.width, height=given.height)
        else:
            page = replace(page, name=stem if pages.is_one_image else f"{stem}_{index}", page_index=index)
        labelled.append((page, data if pages.is_one_image and _is_as_drawn(data, drawing) else _png(drawing.image)))
    return LabelledPaper(data if b"%PDF-" in data[:1024] else None, labelled), digest, unlabelled


def _read_tags(each: Input, known: str | None) -> tuple[LabelledPaper | None, str, list[str]]:
    if not isinstance(open_pages(each.file), PdfPages):
        raise PageforkError("an image has no tags; give its labels with --labels")
    data = each.file.read_bytes()
    digest = hashlib.sha256(data).hexdigest()
    if known:
        if known != digest:
            raise PageforkError(OTHER_BYTES)
        return None, digest, []
    pages = [(replace(page, name=f"{each.paper_id}_{page.page_index}"), png) for page, png in label_tagged(data)]
    return LabelledPaper(data, pages), digest, []


def _exif_orientation(data: bytes) -> int:
    return int(Image.open(io.BytesIO(data)).getexif().get(ExifTags.Base.Orientation, 1))


def _is_as_drawn(data: bytes, drawing: Drawing) -> bool:
    """Whether the file can be stored as it is. A photograph would be ten times its size as a PNG."""
    image = Image.open(io.BytesIO(data))
    is_plain = image.format in ("PNG", "JPEG") and image.mode in ("L", "RGB") and not image.has_transparency_data
    return is_plain and image.convert("RGB").tobytes() == drawing.image.tobytes() and _exif_orientation(data) == 1


def _png(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "PNG", compress_level=2)
    return file.getvalue()
