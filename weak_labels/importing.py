"""A dataset from a user's own files, and the labels that they already have for them."""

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

from pagefork.dataset_writer import DatasetWriter, LabelledPaper, Outcome, stage_shard
from pagefork.errors import PageforkError
from pagefork.labels import Pages, key, sized, upright
from pagefork.page import BLOCKS, CONTAINERS, PARTS, Box, Page
from pagefork.render import SUFFIXES, Drawing, open_pages
from pagefork.weak_labels.bounded import bounded

_ABOUT = """\
Pages imported by pagefork from files and labels that were made elsewhere. The settings below say where the labels came
from. The files and the labels keep their own licences."""
_SHARD_BYTES = 128 << 20
_FILE_TIMEOUT_S = 1800


@dataclass
class Report:
    counts: Counter[str] = field(default_factory=Counter)
    failures: dict[Path, str] = field(default_factory=dict)


def import_files(locations: Sequence[str], labels: Pages, output: str, credit: str | None) -> Report:
    if not labels.has_boxes:
        raise PageforkError(f"{labels.location} is Markdown, which has no boxes to learn from")
    files, report = list(dict.fromkeys(_search(locations))), Report()
    stems = Counter(key(_stem(file)) for file in files)
    settings = {"labels": labels.location, "credit": credit, "has_only_tables": labels.has_only_tables}
    writer = DatasetWriter(output, settings, _ABOUT)
    shard, size = list[Outcome](), 0
    for file in tqdm(files, unit=" files", mininterval=1):
        began, known = time.monotonic(), writer.labelled.get(_stem(file))
        try:
            if stems[key(_stem(file))] > 1:
                raise PageforkError("another file has the same name, so it is unclear whose the labels are")
            paper, digest = bounded(partial(_read, file, labels, known), began + _FILE_TIMEOUT_S)
        except (PageforkError, TimeoutError) as error:
            report.failures[file] = reason = str(error) or f"it took more than {_FILE_TIMEOUT_S} s"
            if not known:
                writer.fail(Outcome(_stem(file), "", time.monotonic() - began, reason=reason))
            continue
        report.counts["imported" if paper else "already"] += 1
        if paper:
            report.counts.update(pages=len(paper.pages), doubtful=sum(bool(page.problems) for page, _ in paper.pages))
            shard.append(Outcome(_stem(file), digest, time.monotonic() - began, paper))
            size += len(paper.pdf or b"") + sum(len(image) for _, image in paper.pages)
        if size > _SHARD_BYTES:
            _commit(writer, shard)
            shard, size = [], 0
    if shard:
        _commit(writer, shard)
    writer.save_failures()
    return report


def _commit(writer: DatasetWriter, shard: list[Outcome]) -> None:
    writer.commit(stage_shard(writer.location, shard), {outcome.paper_id: outcome.sha256 for outcome in shard})


def _search(locations: Sequence[str]) -> Iterator[Path]:
    for path in (Path(location).expanduser().absolute() for location in locations):
        if not path.exists():
            raise PageforkError(f"no such file or folder: {path}")
        found = (file for file in sorted(path.rglob("*")) if file.suffix.lower() in SUFFIXES and file.is_file())
        yield from (file for file in found if not file.name.startswith(".")) if path.is_dir() else [path]


def _stem(file: Path) -> str:
    return os.fsencode(file.stem).decode(errors="replace")


def _read(file: Path, labels: Pages, known: str | None) -> tuple[LabelledPaper | None, str]:
    """No paper if its digest is `known`. Pages without labels are left out: they are not known to be blank."""
    pages, stem, data = open_pages(file), _stem(file), file.read_bytes()
    names = {index: [f"{stem}_{index}", *[stem] * (pages.count == 1)] for index in range(pages.count)}
    own = {i: labels.by_key[key(name)] for i, either in names.items() for name in either if key(name) in labels.by_key}
    if not own:
        wanted = stem if pages.is_one_image else f"{stem}_0"
        raise PageforkError(
            f"the labels have no page of it, such as {wanted!r}; they have {next(iter(labels.by_key))!r}"
        )
    digest = hashlib.sha256(data + repr(own).encode()).hexdigest()
    if known:
        if known != digest:
            raise PageforkError("the dataset has it with other bytes or labels; give another output")
        return None, digest
    labelled = []
    for index, page in own.items():
        drawing = pages.draw(index)
        named = replace(_fitted(page, drawing), name=stem if pages.is_one_image else names[index][0], page_index=index)
        labelled.append((named, data if pages.is_one_image and _is_as_drawn(data, drawing) else _png(drawing.image)))
    return LabelledPaper(data if b"%PDF-" in data[:1024] else None, labelled), digest


def _fitted(page: Page, drawing: Drawing) -> Page:
    """With only the regions that pagefork has a category for, and a problem if the labels do not suit the page."""
    page, (width, height) = upright(sized(page, drawing.size), drawing.size), drawing.size
    regions = [region for region in page.regions if region.category in (*BLOCKS, *CONTAINERS, *PARTS)]
    problems = list(page.problems)
    if abs(page.width / page.height / (width / height) - 1) > 0.03:
        problems.append(
            f"the labels are for a page of {page.width:g} x {page.height:g}, and this is {width} x {height}"
        )
    if not all(-0.02 <= x0 <= x1 <= 1.02 and -0.02 <= y0 <= y1 <= 1.02 for x0, y0, x1, y1 in (r.bbox for r in regions)):
        problems.append("a box is outside the page, or inside out")
    inside = (replace(r, bbox=r.bbox & Box(0, 0, 1, 1), score=None, timing=None) for r in regions)
    return replace(page, width=width, height=height, regions=tuple(inside), problems=tuple(problems))


def _is_as_drawn(data: bytes, drawing: Drawing) -> bool:
    """A photograph would be ten times its size as a PNG."""
    image = Image.open(io.BytesIO(data))
    is_plain = image.format in ("PNG", "JPEG") and image.mode in ("L", "RGB") and not image.has_transparency_data
    return is_plain and image.size == drawing.image.size and image.getexif().get(ExifTags.Base.Orientation, 1) == 1


def _png(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "PNG", compress_level=2)
    return file.getvalue()
