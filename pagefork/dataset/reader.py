"""Reads a dataset, which is Parquet files of pages and of papers, in a folder or at an fsspec URL."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from pagefork.errors import DamagedFileError, PageforkError
from pagefork.page import Page
from pagefork.storage import files
from pagefork.storage.parquet import VERSION_KEY, metadata, open_shard, shards_in

T = TypeVar("T")

# Version 2 has no `can_train` and no `doubtful_blocks`. Version 1 also lacks `markdown`, and `marks` in its regions.
FORMAT_VERSION = 3
DROPPED_KEY = "pagefork_dropped"  # In the metadata of each file of papers.
_FILES_AT_ONCE = 8
_ROWS_AT_ONCE = 256

_REGION = pa.struct(
    {
        "id": pa.int32(),
        "parent": pa.int32(),
        "category": pa.string(),
        "bbox": pa.list_(pa.float64()),
        "order": pa.int32(),
        "content": pa.string(),
        "level": pa.int32(),
        "continues": pa.bool_(),
        "rows": pa.list_(pa.int32()),
        "columns": pa.list_(pa.int32()),
        "source": pa.struct({"file": pa.string(), "line": pa.int32()}),
        "score": pa.float64(),
        "marks": pa.list_(pa.struct({"start": pa.int32(), "end": pa.int32(), "kind": pa.string(), "url": pa.string()})),
    }
)
_VERSION = {VERSION_KEY: str(FORMAT_VERSION)}
PAGES = pa.schema(
    {
        "paper_id": pa.string(),
        "name": pa.string(),
        "page_index": pa.int32(),
        "width": pa.float64(),
        "height": pa.float64(),
        "image": pa.struct({"bytes": pa.binary(), "path": pa.string()}),
        "regions": pa.list_(_REGION),
        "markdown": pa.string(),
        "problems": pa.list_(pa.string()),
        "verified": pa.bool_(),
        "can_train": pa.bool_(),
        "doubtful_blocks": pa.list_(pa.int32()),
    },
    metadata={**_VERSION, "huggingface": json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})},
)
PAPERS = pa.schema(
    {
        "paper_id": pa.string(),
        "sha256": pa.string(),
        "status": pa.string(),
        "reason": pa.string(),
        "seconds": pa.float64(),
        "licence": pa.string(),
        "pdf": pa.large_binary(),
    },
    metadata=_VERSION,
)


class Group(NamedTuple):
    """A Parquet row group, which is the smallest unit that can be read, and the rows wanted from it."""

    file: str
    number: int
    rows: list[int]


class Entry(NamedTuple):
    paper_id: str
    name: str
    verified: bool
    can_train: bool


class Dataset:
    """A dataset in a folder or at a URL. `pages`, `labels` and `papers` stream it, so it may be larger than memory."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        text = os.fspath(location)
        self.location = (str(Path(text).expanduser()) if text.startswith("~/") else text).rstrip("/")
        self._only: str | None = None

    def index(self, names: Sequence[str] | None = None) -> Iterator[tuple[Group, list[Entry]]]:
        """Every row group of the given files of pages, or of all of them, with an entry for each of its rows."""
        with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
            for groups in pool.map(self._index, self.page_files() if names is None else names):
                yield from groups

    def read(self, group: Group) -> list[tuple[Page, bytes]]:
        """The group's pages, each with its image file."""
        with self._open("pages", group.file) as parquet:
            table = parquet.read_row_group(group.number)
        return [(Page.from_dict(row), row["image"]["bytes"]) for row in table.take(group.rows).to_pylist()]

    def pages(self) -> Iterator[tuple[Page, bytes]]:
        """Every page, verified or not, with its image as the bytes of a PNG or a JPEG."""
        for file in self.page_files():
            for group, _ in self._index(file):
                yield from self.read(group)

    def labels(self) -> Iterator[Page]:
        """Every page, without reading the images."""
        yield from map(Page.from_dict, self.label_rows())

    def label_rows(self) -> Iterator[dict[str, Any]]:
        return self.rows([name for name in PAGES.names if name not in ("image", "markdown")])

    def rows(self, columns: Sequence[str]) -> Iterator[dict[str, Any]]:
        """These columns of every page. A field of the regions is named as `regions.list.element.FIELD`."""
        for file in self.page_files():
            with self._open("pages", file) as parquet:
                table = parquet.read(list(columns))
            for batch in table.to_batches(_ROWS_AT_ONCE):
                yield from batch.to_pylist()

    def named(self, wanted: Callable[[str], bool]) -> Iterator[tuple[Page, bytes]]:
        """The pages whose names are wanted, with their images. Only the row groups that have one are read whole."""
        for group, entries in self.index():
            if rows := [row for row, entry in enumerate(entries) if wanted(entry.name)]:
                yield from self.read(group._replace(rows=rows))

    def categories(self, group: Group) -> list[list[str]]:
        """The categories of each page's regions."""
        pages = self._column(group, "regions.list.element.category")
        return [[region["category"] for region in regions] for regions in pages]

    def problems(self, group: Group) -> list[list[str]]:
        return self._column(group, "problems")

    def failures(self) -> Iterator[str | None]:
        """For each paper, why it failed, or None."""
        for reasons in self._each("papers", lambda parquet: parquet.read(["reason"])["reason"].to_pylist()):
            yield from reasons

    def papers(self) -> Iterator[dict[str, Any]]:
        """Every paper's row, without its PDF."""
        for file in self._files("papers"):
            with self._open("papers", file) as parquet:
                for batch in parquet.iter_batches(1000, columns=[name for name in PAPERS.names if name != "pdf"]):
                    yield from batch.to_pylist()

    def dropped(self) -> Counter[str]:
        """How many pages the filters of `label` or `select` dropped, by reason."""
        notes = self._each("papers", lambda parquet: metadata(parquet).get(DROPPED_KEY, "{}"))
        return sum((Counter(json.loads(note)) for note in notes), Counter[str]())

    def shard(self, file: str) -> "Dataset":
        """The part of the dataset that one of its `page_files` has, with the papers of those pages."""
        part = Dataset(self.location)
        part._only = file
        return part

    def page_count(self) -> int:
        return sum(self._each("pages", lambda parquet: parquet.metadata.num_rows))

    def pdfs(self, wanted: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
        """The id and the PDF of each paper that has one."""
        for file in self._files("papers"):
            with self._open("papers", file) as parquet:
                for batch in parquet.iter_batches(8, columns=["paper_id", "pdf"]):
                    rows = zip(*batch.to_pydict().values(), strict=True)
                    yield from ((paper_id, pdf) for paper_id, pdf in rows if pdf and wanted(paper_id))

    def settings(self) -> dict[str, Any]:
        """The settings that the dataset was made with."""
        file = f"{self.location}/settings.json"
        settings = files.read_object(file)
        if settings is None and files.exists(file):
            raise DamagedFileError(
                f"{file} is not a JSON object; restore it from the settings in the dataset's README.md"
            )
        return settings or {}

    def page_files(self) -> list[str]:
        """The names of the files in `pages/`."""
        if not (names := self._files("pages")):
            raise PageforkError(f"{self.location} is not a dataset: it has no pages/*.parquet")
        return names

    def _column(self, group: Group, name: str) -> list[Any]:
        with self._open("pages", group.file) as parquet:
            return parquet.read_row_group(group.number, [name]).take(group.rows).column(0).to_pylist()

    def _each(self, table: str, read: Callable[[pq.ParquetFile], T]) -> Iterator[T]:
        def of(file: str) -> T:
            with self._open(table, file) as parquet:
                return read(parquet)

        with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
            yield from pool.map(of, self._files(table))

    def _index(self, file: str) -> list[tuple[Group, list[Entry]]]:
        with self._open("pages", file) as parquet:
            sizes = [parquet.metadata.row_group(number).num_rows for number in range(parquet.num_row_groups)]
            columns = parquet.read(list(Entry._fields)).to_pydict()
        columns.setdefault("can_train", columns["verified"])
        entries = map(Entry, *(columns[name] for name in Entry._fields))
        return [
            (Group(file, n, list(range(size))), list(islice(entries, size))) for n, size in enumerate(sizes) if size
        ]

    def _files(self, table: str) -> list[str]:
        return [self._only] if self._only else shards_in(f"{self.location}/{table}")

    def _open(self, table: str, file: str) -> AbstractContextManager[pq.ParquetFile]:
        cure = (
            f"copy it again, or delete {file} from both pages/ and papers/ and rerun the command that made the dataset"
        )
        return open_shard(f"{self.location}/{table}/{file}", PAGES if table == "pages" else PAPERS, cure)
