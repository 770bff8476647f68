"""Pairs files with their labels by name, or labels PDFs from their own tags, and writes them as a dataset."""

import hashlib
import io
import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from PIL import ExifTags, Image
from tqdm import tqdm

from pagefork.dataset.labels import Pages, key
from pagefork.dataset.writer import DatasetWriter, LabelledPaper, PaperOutcome, stage_shard
from pagefork.errors import PageforkError
from pagefork.reading.folders import documents_in
from pagefork.reading.render import Drawing, PdfPages, open_pages
from pagefork.reading.skipped import Skipped
from pagefork.weak_labels.bounded import bounded
from pagefork.weak_labels.importing.fit import fitted
from pagefork.weak_labels.tagged.pages import label_tagged

_ABOUT = """\
Pages imported by pagefork from files and labels that were made elsewhere. The settings below say where the labels came
from. The files and the labels keep their own licences."""
_ABOUT_TAGS = """\
Pages that pagefork labelled from the tags of the PDFs in `papers/`. A page is verified only if those labels agree with
what it prints. The files keep their own licences."""
_FROM_TAGS = "the PDFs' own tags"
_SHARD_BYTES = 128 << 20
_FILE_TIMEOUT_S = 1800


@dataclass
class ImportReport:
    counts: Counter[str] = field(default_factory=Counter)
    failures: dict[Path, str] = field(default_factory=dict)
    skipped: Skipped = field(default_factory=Skipped)


def import_files(locations: Sequence[str], labels: Pages | None, output: str, credit: str | None) -> ImportReport:
    """With no `labels`, each file's tags give them."""
    if labels is not None and not labels.has_boxes:
        raise PageforkError(f"{labels.location} is Markdown, which has no boxes to learn from")
    report, writer = ImportReport(), DatasetWriter(output, _ABOUT_TAGS if labels is None else _ABOUT)
    files = list(dict.fromkeys(_search(locations, report.skipped)))
    stems = Counter(key(_stem(file)) for file in files)
    settings = {"labels": _FROM_TAGS, "credit": credit, "has_only_tables": False}
    if labels is not None:
        settings |= {"labels": labels.location, "has_only_tables": labels.has_only_tables}
        for name, page in labels.by_key.items():
            if name not in stems and name.rpartition("_")[0] not in stems:
                report.skipped.add("pages of the labels, which are of none of the files", page.name)
    with writer.held():
        writer.begin(settings)
        _import(files, stems, labels, writer, report)
    return report


def _import(
    files: Sequence[Path], stems: Counter[str], labels: Pages | None, writer: DatasetWriter, report: ImportReport
) -> None:
    shard, size = list[PaperOutcome](), 0
    for file in tqdm(files, unit=" files", mininterval=1):
        began, known = time.monotonic(), writer.labelled.get(_stem(file))
        try:
            if stems[key(_stem(file))] > 1:
                clash = "their pages would share names" if labels is None else "it is unclear whose the labels are"
                raise PageforkError(f"another file has the same name, so {clash}")
            read = partial(_read_tags, file, known) if labels is None else partial(_read, file, labels, known)
            paper, digest, unlabelled = bounded(read, began + _FILE_TIMEOUT_S)
        except (PageforkError, TimeoutError) as error:
            report.failures[file] = reason = str(error) or f"it took more than {_FILE_TIMEOUT_S} s"
            if not known:
                writer.fail(PaperOutcome(_stem(file), "", time.monotonic() - began, reason=reason))
            continue
        for name in unlabelled:
            report.skipped.add("pages with no labels", name)
        report.counts["imported" if paper else "already"] += 1
        if paper:
            report.counts.update(pages=len(paper.pages), doubtful=sum(bool(page.problems) for page, _ in paper.pages))
            shard.append(PaperOutcome(_stem(file), digest, time.monotonic() - began, paper))
            size += len(paper.pdf or b"") + sum(len(image) for _, image in paper.pages)
        if size > _SHARD_BYTES:
            _commit(writer, shard)
            shard, size = [], 0
    if shard:
        _commit(writer, shard)
    writer.save_failures()


def _commit(writer: DatasetWriter, shard: list[PaperOutcome]) -> None:
    name = stage_shard(writer.folder, shard, writer.page_schema())
    writer.commit(name, {outcome.paper_id: outcome.sha256 for outcome in shard})


def _search(locations: Sequence[str], skipped: Skipped) -> Iterator[Path]:
    for path in (Path(location).expanduser().absolute() for location in locations):
        if not path.exists():
            raise PageforkError(f"no such file or folder: {path}")
        if path.is_dir():
            yield from (Path(document) for document, _ in documents_in(str(path), skipped))
        else:
            yield path


def _stem(file: Path) -> str:
    return os.fsencode(file.stem).decode(errors="replace")


def _read(file: Path, labels: Pages, known: str | None) -> tuple[LabelledPaper | None, str, list[str]]:
    """Returns the paper, unless its digest is `known`, then that digest, and then the names of the unlabelled pages.

    Those pages are left out, since they are not known to be blank.
    """
    pages, stem, data = open_pages(file), _stem(file), file.read_bytes()
    names = {index: [f"{stem}_{index}"] for index in range(pages.count)}
    if pages.count == 1:
        names[0].append(stem)
    own = {i: labels.by_key[key(name)] for i, either in names.items() for name in either if key(name) in labels.by_key}
    if not own:
        wanted = stem if pages.is_one_image else f"{stem}_0"
        raise PageforkError(
            f"the labels have no page of it, such as {wanted!r}; they have {next(iter(labels.by_key))!r}"
        )
    unlabelled = [either[0] for index, either in names.items() if index not in own]
    digest = hashlib.sha256(data + repr(own).encode()).hexdigest()
    if known:
        if known != digest:
            raise PageforkError("the dataset has it with other bytes or labels; give another output")
        return None, digest, unlabelled
    labelled = []
    for index, page in own.items():
        drawing = pages.draw(index)
        page = fitted(page, drawing, _exif_orientation(data) if pages.is_one_image else 1)
        named = replace(page, name=stem if pages.is_one_image else names[index][0], page_index=index)
        labelled.append((named, data if pages.is_one_image and _is_as_drawn(data, drawing) else _png(drawing.image)))
    return LabelledPaper(data if b"%PDF-" in data[:1024] else None, labelled), digest, unlabelled


def _read_tags(file: Path, known: str | None) -> tuple[LabelledPaper | None, str, list[str]]:
    if not isinstance(open_pages(file), PdfPages):
        raise PageforkError("an image has no tags; give its labels with --labels")
    data = file.read_bytes()
    digest = hashlib.sha256(data).hexdigest()
    if known:
        if known != digest:
            raise PageforkError("the dataset has it with other bytes; give another output")
        return None, digest, []
    pages = [(replace(page, name=f"{_stem(file)}_{page.page_index}"), png) for page, png in label_tagged(data)]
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
