"""A batch's results as Parquet shards, with a row for each document."""

import hashlib
import io
import json
import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from pagefork.errors import OutputError, require_version
from pagefork.serving.batch.inputs import InputFile
from pagefork.serving.batch.settings import ParseSettings
from pagefork.storage import files
from pagefork.storage.output import Output
from pagefork.storage.parquet import VERSION_KEY, is_our_shard, metadata, open_shard, shards_in

FORMAT_VERSION = 1
_VERSION = {VERSION_KEY: str(FORMAT_VERSION)}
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
_CURE = "if it is an earlier run's, delete it, and the same command parses its files again"


class Row(NamedTuple):
    """What a rerun needs to know of a stored document."""

    shard: str
    source: str
    sha256: str
    stamp: str | None  # The input's `files.stamp` when it was read.
    fingerprint: str  # The model's fingerprint.


class Shards(Output):
    """`documents/` has a row for each parsed file, and `failed/` for each that the last run failed.

    Making one checks that no file is in the way, and that the shards which are there come from the same job.
    """

    def __init__(self, root: str, settings: ParseSettings) -> None:
        super().__init__(root)
        self.settings = settings
        self.check_folders("documents", "failed")
        self.check("settings.json")
        self._record = self._next_record()

    def is_ours(self, name: str) -> bool:
        if name == "settings.json":
            return (files.read_object(self.location(name)) or {}).keys() >= {"format_version", "model", "layout_only"}
        if name.startswith("documents/"):
            return is_our_shard(self.location(name), DOCUMENTS)
        is_part = re.fullmatch(r"failed/part-[0-9a-f]{24}\.parquet", name)
        return bool(is_part) and is_our_shard(self.location(name), FAILED)

    def begin(self) -> None:
        """Call it once the output is held."""
        self._record = self._next_record()
        self.write("settings.json", json.dumps(self._record).encode())
        self.remove(failures := self.names_in("failed"))
        if failures and not self.names_in("failed"):
            files.remove_if_empty(self.location("failed"))

    def names(self) -> list[str]:
        return [f"documents/{name}" for name in shards_in(self.location("documents"))]

    def rows(self, name: str) -> list[Row]:
        with open_shard(self.location(name), DOCUMENTS, _CURE) as shard:
            notes, columns = metadata(shard), shard.read(["source", "sha256"]).to_pydict()
        stamps = json.loads(notes.get("pagefork_stamps", "{}"))
        fingerprint = notes.get("pagefork_model") or self._record.get("model_of_unmarked_shards", "")
        pairs = zip(columns["source"], columns["sha256"], strict=True)
        return [Row(name, source, sha256, stamps.get(source), fingerprint) for source, sha256 in pairs]

    def save(self, items: Sequence[InputFile], rows: Sequence[dict[str, Any]]) -> None:
        """Writes a chunk's rows.

        The shard is named by its job and inputs, so a task that runs twice writes the same one.
        """
        name = hashlib.sha256("".join([self.token, *(item.tag for item in items)]).encode()).hexdigest()[:24]
        if failed := [row for row in rows if row["reason"]]:
            self._write(f"failed/part-{name}.parquet", pa.Table.from_pylist(failed, FAILED))
        if parsed := [row for row in rows if not row["reason"]]:
            # These are metadata and not columns, so that the shards of every release have one schema.
            stamps = json.dumps({row["source"]: row["stamp"] for row in parsed})
            notes = _VERSION | {"pagefork_model": self.settings.weights.fingerprint, "pagefork_stamps": stamps}
            self._write(f"documents/part-{name}.parquet", pa.Table.from_pylist(parsed, DOCUMENTS.with_metadata(notes)))

    def drop(self, name: str, sources: Collection[str]) -> None:
        """Takes these documents' rows out of a shard."""
        with open_shard(self.location(name), DOCUMENTS, _CURE) as shard:
            table = shard.read()
        kept = table.filter([source not in sources for source in table["source"].to_pylist()])
        if len(kept):
            self._write(name, kept)
        else:
            self.remove([name])

    def _write(self, name: str, table: pa.Table) -> None:
        pq.write_table(table, file := io.BytesIO(), compression="zstd")
        self.write(name, file.getvalue())

    def _next_record(self) -> dict[str, Any]:
        """What `settings.json` will hold. New weights under the model's own name are the same job."""
        weights, names = self.settings.weights, self.names()
        record = {"format_version": FORMAT_VERSION, **self.settings.record(), "model_name": weights.name}
        if not names:
            return record
        if not (old := files.read_object(self.location("settings.json"))):
            raise OutputError(
                f"{self.location(names[0])} has no settings.json to say how it was made; give another output"
            )
        require_version(self.location("settings.json"), old["format_version"], FORMAT_VERSION)
        changed = self.settings.differences(old)
        if "model" in changed and old.get("model_name") == weights.name:
            changed.remove("model")
        if changed:
            raise OutputError(f"{self.folder} holds results with another {', '.join(changed)}; give another output")
        # The first release recorded no model_name, and its shards do not say which weights made them.
        unmarked = old.get("model_of_unmarked_shards") if "model_name" in old else weights.fingerprint
        return record | ({"model_of_unmarked_shards": unmarked} if unmarked else {})
