"""A dataset: Parquet files of pages and of papers, in a folder or at an fsspec URL.

Papers are written in shards. A shard's `pages/` file comes first and its `papers/` file commits it, so a job that is
killed between the two loses only work that the next run does again.
"""

import json
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from pagefork.errors import PageforkError, require_version
from pagefork.page import Page

FORMAT_VERSION = 1
_SHARD_BYTES = 256 << 20
_SHARD_PAPERS = 200  # also bounds the work that a killed job loses
_GROUP_PAGES = 32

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
    }
)
_VERSION = {"pagefork_format_version": str(FORMAT_VERSION)}
_PAGES = pa.schema(
    {
        "paper_id": pa.string(),
        "name": pa.string(),
        "page_index": pa.int32(),
        "width": pa.float64(),
        "height": pa.float64(),
        "image": pa.struct({"bytes": pa.binary(), "path": pa.string()}),
        "regions": pa.list_(_REGION),
        "problems": pa.list_(pa.string()),
        "verified": pa.bool_(),
    },
    metadata={**_VERSION, "huggingface": json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})},
)
_PAPERS = pa.schema(
    {
        "paper_id": pa.string(),
        "sha256": pa.string(),
        "status": pa.string(),
        "reason": pa.string(),
        "seconds": pa.float64(),
        "pdf": pa.large_binary(),
    },
    metadata=_VERSION,
)
_CARD = """---
configs:
- config_name: pages
  default: true
  data_files: pages/*.parquet
- config_name: papers
  data_files: papers/*.parquet
---

Pages labelled by pagefork from their LaTeX source. Each paper keeps its own licence.
"""


class LabelledPaper(NamedTuple):
    pdf: bytes
    pages: list[tuple[Page, bytes]]  # each with its PNG


@dataclass(frozen=True)
class Outcome:
    """What became of one input."""

    paper_id: str
    sha256: str  # of the input, so that a rerun knows it again
    seconds: float
    paper: LabelledPaper | None = None
    reason: str | None = None  # why there is no paper


class Group(NamedTuple):
    """A row group, which is the least that can be read at once, and the rows wanted from it."""

    file: str
    number: int
    rows: list[int]


class Dataset:
    def __init__(self, location: str) -> None:
        self.location = location
        self._fs, self._root = fsspec.url_to_fs(location)

    def groups(self, *, verified_only: bool) -> list[Group]:
        if not (files := self._files("pages")):
            raise PageforkError(f"{self.location} is not a dataset: it has no pages/*.parquet")
        groups = []
        for file in files:
            with self._open(file) as parquet:
                for number in range(parquet.num_row_groups):
                    verified = parquet.read_row_group(number, ["verified"])["verified"].to_pylist()
                    groups.append(Group(file, number, [i for i, ok in enumerate(verified) if ok or not verified_only]))
        return [group for group in groups if group.rows]

    def read(self, group: Group) -> list[tuple[Page, bytes]]:
        """The group's pages, each with its image file."""
        with self._open(group.file) as parquet:
            table = parquet.read_row_group(group.number)
        return [(Page.from_dict(row), row["image"]["bytes"]) for row in table.take(group.rows).to_pylist()]

    def pages(self) -> Iterator[tuple[Page, bytes]]:
        for group in self.groups(verified_only=False):
            yield from self.read(group)

    def _files(self, table: str) -> list[str]:
        folder = f"{self._root}/{table}"
        names = self._fs.ls(folder, detail=False) if self._fs.isdir(folder) else []
        return sorted(name for name in names if name.endswith(".parquet"))

    @contextmanager
    def _open(self, file: str) -> Iterator[pq.ParquetFile]:
        with self._fs.open(file) as stream:
            parquet = pq.ParquetFile(stream)
            version = (parquet.schema_arrow.metadata or {}).get(b"pagefork_format_version", b"1").decode()
            require_version(file, version, str(FORMAT_VERSION))
            yield parquet


class DatasetWriter(Dataset):
    """Adds to a dataset, which may exist. One writer at a time."""

    def __init__(self, location: str) -> None:
        super().__init__(location)
        self.labelled: dict[str, str] = {}  # paper_id to sha256
        self._failed: dict[str, dict[str, Any]] = {}
        self._shard: list[Outcome] = []
        self._shard_bytes = 0
        for table in ("pages", "papers"):
            self._fs.makedirs(f"{self._root}/{table}", exist_ok=True)
        for file in self._files("papers"):
            with self._open(file) as parquet:
                for row in parquet.read([name for name in _PAPERS.names if name != "pdf"]).to_pylist():
                    if row["status"] == "labelled":
                        self.labelled[row["paper_id"]] = row["sha256"]
                    else:
                        self._failed[row["paper_id"]] = row
        for marker in self._fs.ls(self._root, detail=False):
            name = marker.rpartition("/.writing-")[2]
            if name != marker:
                self._undo(name)
        if not self._fs.exists(card := f"{self._root}/README.md"):
            self._fs.write_text(card, _CARD)

    def add(self, outcome: Outcome) -> None:
        if outcome.paper is None:
            self._failed[outcome.paper_id] = _paper_row(outcome)
            return
        self._shard.append(outcome)
        self._shard_bytes += len(outcome.paper.pdf) + sum(len(png) for _, png in outcome.paper.pages)
        if self._shard_bytes >= _SHARD_BYTES or len(self._shard) >= _SHARD_PAPERS:
            self.flush()

    def flush(self) -> None:
        shard, self._shard, self._shard_bytes = self._shard, [], 0
        if shard:
            name = f"part-{len(self.labelled):09}-{uuid.uuid4().hex[:8]}.parquet"
            self._fs.touch(marker := f"{self._root}/.writing-{name}")
            shard.sort(key=lambda outcome: outcome.paper_id)
            self._write(f"pages/{name}", [row for outcome in shard for row in _page_rows(outcome)], _PAGES)
            self._write(f"papers/{name}", [_paper_row(outcome) for outcome in shard], _PAPERS)
            self._fs.rm(marker)
            self.labelled |= {outcome.paper_id: outcome.sha256 for outcome in shard}
        # Failures have a file of their own, because a rerun tries them again.
        if failed := [row for paper_id, row in self._failed.items() if paper_id not in self.labelled]:
            self._write("papers/failed.parquet", failed, _PAPERS)
        elif self._fs.exists(file := f"{self._root}/papers/failed.parquet"):
            self._fs.rm(file)

    def _undo(self, name: str) -> None:
        """Removes the pages of a shard that was never committed."""
        if not self._fs.exists(f"{self._root}/papers/{name}") and self._fs.exists(f"{self._root}/pages/{name}"):
            self._fs.rm(f"{self._root}/pages/{name}")
        self._fs.rm(f"{self._root}/.writing-{name}")

    def _write(self, name: str, rows: Sequence[dict[str, Any]], schema: pa.Schema) -> None:
        with self._fs.open(partial := f"{self._root}/.partial", "wb") as stream:
            pq.write_table(pa.Table.from_pylist(rows, schema), stream, row_group_size=_GROUP_PAGES, compression="zstd")
        self._fs.mv(partial, f"{self._root}/{name}")


def _page_rows(outcome: Outcome) -> Iterator[dict[str, Any]]:
    for page, png in outcome.paper.pages if outcome.paper else ():
        image = {"bytes": png, "path": f"{page.name}.png"}
        yield {**page.to_dict(), "paper_id": outcome.paper_id, "image": image, "verified": not page.problems}


def _paper_row(outcome: Outcome) -> dict[str, Any]:
    return {
        "paper_id": outcome.paper_id,
        "sha256": outcome.sha256,
        "status": "labelled" if outcome.paper else "failed",
        "reason": outcome.reason,
        "seconds": outcome.seconds,
        "pdf": outcome.paper.pdf if outcome.paper else None,
    }
