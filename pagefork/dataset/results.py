"""Streams parse results, from their JSON files or from a batch's shards, and says which pages nobody has corrected."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import pyarrow as pa

from pagefork.api.document import FORMAT_VERSION, Document
from pagefork.api.hashes import hash_of_page, hash_of_pages
from pagefork.errors import PageforkError
from pagefork.page import Page
from pagefork.reading.skipped import Skipped
from pagefork.storage import files
from pagefork.storage.disk_dict import DiskDict
from pagefork.storage.parquet import VERSION_KEY, open_shard, shards_in

UNCORRECTED = "it is a prediction that nobody has corrected"
_COLUMNS = ("source", "sha256", "result")
_ROWS = pa.schema(dict.fromkeys(_COLUMNS, pa.string()), metadata={VERSION_KEY: str(FORMAT_VERSION)})
_ROWS_AT_ONCE = 16
_BLOCK = re.compile(r"block (\d+) ")


class Result(NamedTuple):
    """One document's pages."""

    document: str  # What its pages' names begin with.
    stem: str  # That of the file which was parsed.
    pages: Sequence[Page]
    uncorrected: frozenset[str]  # The names of the pages that are known to be as the parser wrote them.
    sha256: str | None  # The hash of the file.
    source: str | None  # Where the file was, which only a shard records.


class Results:
    """The results in a file or a folder, which may be at a URL. Each pass reads them again."""

    def __init__(self, location: str, shards: Sequence[str] | None = None) -> None:
        """With `shards`, only those are read."""
        self.location, self.skipped = location.rstrip("/"), Skipped()
        self._shards = result_shards(location) if shards is None else shards
        self._hashes = DiskDict()  # For each stem, up to two hashes of the files that have it.
        for result in self._read(self.skipped):
            hashes = self._hashes.get(result.stem.casefold(), [])
            self._hashes[result.stem.casefold()] = list(dict.fromkeys([*hashes, result.sha256]))[:2]

    def __bool__(self) -> bool:
        return bool(self._hashes)

    def read(self, skipped: Skipped) -> Iterator[Result]:
        """Each document once. Where several files have one stem, their documents are named as `namesake` says."""
        seen = DiskDict()
        for result in self._read(Skipped()):
            if result.sha256 and len(self._hashes[result.stem.casefold()]) > 1:
                result = _renamed(result, namesake(result.stem, result.sha256))
            if (own := result.document.casefold()) in seen:
                skipped.add("further results of a document", result.source or result.document)
                continue
            seen[own] = None
            yield result

    def _read(self, skipped: Skipped) -> Iterator[Result]:
        for file in self._shards or _json_files(self.location):
            try:
                yield from _in_shard(file) if self._shards else _in_file(file, skipped)
            except (PageforkError, OSError, ValueError, LookupError, TypeError, AttributeError) as error:
                skipped.add("results that cannot be read", f"{file}: {error}")


def open_results(location: str, otherwise: str = "has no parse results") -> Results:
    """Raises if there are none."""
    if not (results := Results(location)):
        raise PageforkError("\n".join([f"{location} {otherwise}", *results.skipped.lines()]))
    return results


def result_shards(location: str) -> list[str]:
    """The shards of `parse --parquet`, given its output, that folder's `documents`, or one shard."""
    location = location.rstrip("/")
    if location.endswith(".parquet") and not files.is_folder(location):
        return [location] if files.exists(location) else []
    folder = location if location.endswith("/documents") and shards_in(location) else f"{location}/documents"
    return [f"{folder}/{name}" for name in shards_in(folder)]


def results_in(data: Mapping[str, Any], file: str) -> Iterator[Result]:
    """A file that `parse` wrote has hashes of its pages, which show an edit.

    Nothing shows one in a file that a program saved, so there every page that a parser made counts as uncorrected.
    """
    source = data["source"] if isinstance(data.get("source"), dict) else {}
    written, pages = source.get("written", {}), Document.from_dict(data).pages
    is_untouched, each_page = written.get("pages") == hash_of_pages(data["pages"]), set(written.get("each_page", ()))
    untouched = frozenset(page["name"] for page in data["pages"] if is_untouched or hash_of_page(page) in each_page)
    if "pages" not in written:
        untouched = frozenset(page.name for page in pages if page.route or any(block.timing for block in page.blocks))
    stem = re.sub(r"~[0-9a-f]{8}$", "", PurePosixPath(file).stem)
    for document, own in groupby(pages, lambda page: _document_of(page, stem)):
        yield Result(document, document, tuple(own), untouched, source.get("sha256"), None)


def namesake(stem: str, sha256: str) -> str:
    """The name of a document whose file has the stem of another's."""
    return f"{stem}~{sha256[:8]}"


def as_uncorrected(page: Page) -> Page:
    """A prediction as labels. It can train unless the parser doubted more than the content of some blocks."""
    if UNCORRECTED in page.problems:
        return page
    # A result with no route is of the first release, which numbered its blocks in another way.
    named = [int(found[1]) - 1 if page.route and (found := _BLOCK.match(each)) else None for each in page.problems]
    doubtful = (
        block.id
        for block in page.blocks
        if block.order in named
        or block.id in page.doubtful_blocks
        or not (block.content or block.category == "graphic")
    )
    is_sound = page.has_sound_layout or None not in named
    problems = (UNCORRECTED, *page.problems)
    return replace(page, problems=problems, has_sound_layout=is_sound, doubtful_blocks=tuple(doubtful))


def _document_of(page: Page, stem: str) -> str:
    """An image's page is named for its file, whose stem may itself end in `_0`."""
    return stem if page.name == stem else page.name.removesuffix(f"_{page.page_index}")


def _renamed(result: Result, document: str) -> Result:
    names = {page.name: document + page.name.removeprefix(result.document) for page in result.pages}
    pages = tuple(replace(page, name=names[page.name]) for page in result.pages)
    uncorrected = frozenset(new for old, new in names.items() if old in result.uncorrected)
    return result._replace(document=document, pages=pages, uncorrected=uncorrected)


def _json_files(location: str) -> Iterator[str]:
    fs, path = files.locate(location)
    if not fs.isdir(path):
        if not fs.exists(path):
            raise PageforkError(f"no such file or folder: {location}")
        yield location
        return
    for parent, subfolders, names in fs.walk(path):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(name for name in names if name.lower().endswith(".json") and not name.startswith(".")):
            yield f"{parent}/{name}" if files.is_local(location) else fs.unstrip_protocol(f"{parent}/{name}")


def _in_file(file: str, skipped: Skipped) -> Iterator[Result]:
    match json.loads(files.read(file)):
        case {"format_version": _, "pages": list()} as data:
            yield from results_in(data, file)
        case _:
            skipped.add("JSON files that are not parse results", file)


def _in_shard(file: str) -> Iterator[Result]:
    with open_shard(file, _ROWS, "delete it, and parse again") as shard:
        for batch in shard.iter_batches(_ROWS_AT_ONCE, columns=list(_COLUMNS)):
            for row in batch.to_pylist():
                pages = Document.from_json(row["result"]).pages
                document = _document_of(pages[0], PurePosixPath(row["source"]).stem) if pages else ""
                names = frozenset(page.name for page in pages)
                yield Result(document, document, pages, names, row["sha256"], row["source"])
