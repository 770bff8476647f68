"""Streams the chosen pages of a dataset, or of parse results, through a layout's writer."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tqdm import tqdm

from pagefork.dataset.export import WRITERS
from pagefork.dataset.export.doubtful import most_doubtful
from pagefork.dataset.export.folder import ExportFolder
from pagefork.dataset.export.selection import SPLITS, Selection
from pagefork.dataset.export.writer import Item, LeftOut
from pagefork.errors import PageforkError
from pagefork.page import PARTS
from pagefork.reading.skipped import Skipped
from pagefork.storage.disk_dict import DiskDict

# What some file system refuses, what a reader takes for a pattern, and the dot that would hide a file from it.
_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|\[\]]|^\.')
_MAX_STEM_BYTES = 200


class ExportReport(NamedTuple):
    pages: Counter[str]  # How many were written on each side.
    skipped: Skipped


def export(
    selection: Selection, layout: str, output: str, categories: Sequence[str] = (), doubtful: int | None = None
) -> ExportReport:
    """With `doubtful`, it takes only that many pages, which are the least sure."""
    categories = _categories(layout, categories)
    if selection.has_only_tables() and not (categories and {"tabular", "table", *PARTS}.issuperset(categories)):
        raise PageforkError(
            f"{selection.dataset.location} has labels for its tables alone; "
            "export it as coco, yolo or crops, with `--categories tabular`"
        )
    report, stems = ExportReport(Counter(), Skipped()), DiskDict()
    if doubtful:
        selection = most_doubtful(selection, doubtful, report.skipped)
    total = _count(selection, report.skipped)
    job = f"--to {layout}" + (f" --split {selection.splits[0]}" if selection.splits != SPLITS else "")
    with ExportFolder(output, job).replacing() as folder:
        writer = WRITERS[layout](folder, categories)
        folder.check(*(name for split in selection.splits for name in writer.indexes(split)))
        for entry, page, file in tqdm(selection.pages(report.skipped), total=total, unit=" pages", mininterval=1):
            split, in_doubt = selection.split_of(entry), page.doubtful_blocks if selection.verified_only else ()
            try:
                writer.add(Item(split, _stem(page.name, stems), page, file, entry.paper_id, in_doubt))
            except LeftOut as reason:
                report.skipped.add(str(reason), page.name)
            else:
                report.pages[split] += 1
        if not report.pages:
            raise PageforkError("\n".join([f"no page can be exported as {layout}", *report.skipped.lines()]))
        writer.finish(sorted(report.pages))
    return report


def _categories(layout: str, wanted: Sequence[str]) -> Sequence[str]:
    known = WRITERS[layout].known_categories
    if wanted and not known:
        raise PageforkError(f"{layout} has whole pages, so it takes no --categories")
    if unknown := [name for name in wanted if name not in known]:
        raise PageforkError(f"{layout} has no category {unknown[0]!r}; choose from {', '.join(known)}")
    return list(dict.fromkeys(wanted)) or WRITERS[layout].default_categories


def _count(selection: Selection, skipped: Skipped) -> int:
    """How many pages are chosen. Raises if none is."""
    usable = chosen = 0
    for entry in selection.entries():
        usable += selection.is_usable(entry)
        chosen += selection.is_chosen(entry)
        if not selection.is_trusted(entry):
            skipped.add("pages that are not verified, which --unverified takes too", entry.name)
    location = selection.dataset.location
    if not usable:
        raise PageforkError("\n".join([f"no page of {location} is left to export", *skipped.lines()]))
    if not chosen:
        change = "raise" if "validation" in selection.splits else "lower"
        raise PageforkError(f"no paper of {location} is on the {selection.splits[0]} side; {change} --validation-share")
    return chosen


def _stem(name: str, taken: DiskDict) -> str:
    """The page's name if a file can have it. Otherwise it ends in a hash, so that no two pages share a file."""
    safe = _UNSAFE.sub("_", name).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
    stem, digest = safe, name
    is_changed = safe != name
    while is_changed or stem.casefold() in taken:
        digest = hashlib.sha256(digest.encode()).hexdigest()
        stem, is_changed = f"{safe}~{digest[:8]}", False
    taken[stem.casefold()] = None
    return stem
