"""Where a batch's results go: files for each document, or Parquet shards. Both know what is already done."""

import hashlib
import io
import json
import uuid
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq

from pagefork.document import Document
from pagefork.errors import PageforkError, require_version
from pagefork.serving.batch import storage
from pagefork.serving.batch.inputs import FIGURES, Input

FORMAT_VERSION = 1
_VERSION = {"pagefork_format_version": str(FORMAT_VERSION)}
DOCUMENTS = pa.schema(
    {
        "source": pa.string(),
        "sha256": pa.string(),
        "page_count": pa.int32(),
        "problems": pa.list_(pa.string()),
        "markdown": pa.large_string(),
        "result": pa.large_string(),
    },
    metadata=_VERSION,
)
FAILED = pa.schema({"source": pa.string(), "reason": pa.string(), "result": pa.large_string()}, metadata=_VERSION)


class Outcome(NamedTuple):
    source: str
    status: str  # parsed, failed, or already done
    reason: str | None = None
    problems: Sequence[str] = ()
    page_count: int = 0


class Files:
    """STEM.json is written last, and records its input and the settings."""

    def __init__(self, root: str, item: Input, sha256: str, settings: dict[str, Any]) -> None:
        self._source = {"location": item.tag, "sha256": sha256, "settings": settings}
        self._stem = f"{root}/{item.stem}"
        old = self._read_source()
        is_mine = old.get("location") == item.tag or (old.get("sha256") == sha256 and not item.shares_stem)
        if not is_mine and (old or item.shares_stem):
            self._stem += f"~{item.tag[:8]}"
            old = self._read_source()
        self.is_done = (old.get("sha256"), old.get("settings"), old.get("complete")) == (
            sha256,
            settings,
            True,
        ) and all(storage.exists(self._stem + suffix) for suffix in (".md", ".html"))
        self._figures: dict[tuple[int, int], str] = {}

    def add_figure(self, page_index: int, number: int, png: bytes) -> None:
        """Its name has its hash, so that an earlier result's figures stand until that result is replaced."""
        name = f"{page_index}-{number}-{hashlib.sha256(png).hexdigest()[:8]}.png"
        storage.write(f"{self._stem}{FIGURES}/{name}", png)
        self._figures[page_index, number] = name

    def save(self, document: Document, *, complete: bool) -> None:
        folder = PurePosixPath(self._stem + FIGURES).name
        links = {place: quote(f"{folder}/{name}") for place, name in self._figures.items()}
        storage.write(f"{self._stem}.md", document.to_markdown(links).encode())
        storage.write(f"{self._stem}.html", document.to_html(links).encode())
        fs, path = storage.locate(self._stem + FIGURES)
        for stale in set(storage.files_in(self._stem + FIGURES)) - set(self._figures.values()):
            fs.rm_file(f"{path}/{stale}")
        storage.write(f"{self._stem}.json", document.to_json(source=self._source | {"complete": complete}).encode())

    def _read_source(self) -> dict[str, Any]:
        try:
            match json.loads(storage.read(f"{self._stem}.json")):
                case {"source": dict(source)}:
                    return source
        except (FileNotFoundError, ValueError):
            pass
        return {}


class Shards:
    """`documents/` has a row for each parsed file, and `failed/` for each that the last run failed."""

    def __init__(self, root: str, settings: dict[str, Any]) -> None:
        self._root, self._turn = root, uuid.uuid4().hex.encode()
        if storage.exists(file := f"{root}/settings.json") and self._names():
            old = json.loads(storage.read(file))
            require_version(file, old.pop("format_version", None), FORMAT_VERSION)
            if changed := [name for name in settings if old.get(name) != settings[name]]:
                raise PageforkError(f"{root} holds results with another {', '.join(changed)}; give another output")
        storage.write(file, json.dumps({"format_version": FORMAT_VERSION, **settings}).encode())
        storage.write(f"{root}/.turn", self._turn)
        storage.clear(f"{root}/failed")

    def done(self) -> Iterator[str]:
        fs, root = storage.locate(self._root)
        for name in self._names():
            with fs.open(f"{root}/documents/{name}") as file:
                yield from pq.ParquetFile(file).read(["source"])["source"].to_pylist()

    def save(self, items: Sequence[Input], rows: Sequence[dict[str, Any]]) -> None:
        """A shard is named by its inputs, so a task that runs twice writes the same one."""
        if storage.read(f"{self._root}/.turn") != self._turn:
            raise PageforkError(f"a newer run has taken over {self._root}")
        name = hashlib.sha256("".join(item.tag for item in items).encode()).hexdigest()[:24]
        for folder, schema in (("failed", FAILED), ("documents", DOCUMENTS)):
            if own := [row for row in rows if bool(row["reason"]) == (folder == "failed")]:
                pq.write_table(pa.Table.from_pylist(own, schema), file := io.BytesIO(), compression="zstd")
                storage.write(f"{self._root}/{folder}/part-{name}.parquet", file.getvalue())

    def _names(self) -> list[str]:
        return [name for name in storage.files_in(f"{self._root}/documents") if name.endswith(".parquet")]


def shard_row(outcome: Outcome, sha256: str | None, document: Document | None) -> dict[str, Any]:
    texts = {"markdown": document.to_markdown(), "result": document.to_json()} if document else {}
    return {**outcome._asdict(), "sha256": sha256, **texts}
