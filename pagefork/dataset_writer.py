"""Writes a dataset so that a job may be killed at any moment.

Any machine can stage a shard. One writer commits them: a shard's `pages/` file moves into place first, and its
`papers/` file makes it count. The next writer removes what lies between.
"""

import json
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from pagefork.dataset import PAGES, PAPERS, Dataset
from pagefork.errors import PageforkError
from pagefork.page import Page
from pagefork.spool import Spool

_GROUP_ROWS = 32
_FAILURES_EVERY_S = 60
_CARD = """---
configs:
- config_name: pages
  default: true
  data_files: pages/*.parquet
- config_name: papers
  data_files: papers/*.parquet
---

{about}

## Settings

```json
{settings}
```
"""
_FROM_LATEX = """\
Pages labelled by pagefork from their LaTeX source. The labels belong to the PDF in `papers/`, which was compiled for
them, and not to the one that the authors published.

Each paper keeps its own licence, which is in the `licence` column of `papers/` where it is known. arXiv's default
licence gives no right to redistribute."""


class LabelledPaper(NamedTuple):
    pdf: bytes | None  # none for an image
    pages: list[tuple[Page, bytes]]  # each with its PNG or JPEG


@dataclass(frozen=True)
class Outcome:
    """What became of one input."""

    paper_id: str
    sha256: str  # of the input, so that a rerun knows it again
    seconds: float = 0
    paper: LabelledPaper | None = None
    reason: str | None = None  # why there is no paper
    licence: str | None = None


def stage_shard(location: str, outcomes: Iterable[Outcome]) -> str:
    """Returns the name to commit."""
    fs, root = fsspec.url_to_fs(location)
    name, papers = uuid.uuid4().hex[:12], sorted(outcomes, key=lambda outcome: outcome.paper_id)
    _write(fs, f"{root}/.staging/{name}.pages", (row for outcome in papers for row in _page_rows(outcome)), PAGES)
    _write(fs, f"{root}/.staging/{name}.papers", map(_paper_row, papers), PAPERS)
    return name


class DatasetWriter(Dataset):
    """Adds to a dataset, which may exist if it was made with the same `settings`. A new writer stops an older one."""

    def __init__(self, location: str, settings: Mapping[str, Any], about: str = _FROM_LATEX) -> None:
        super().__init__(location)
        self._fs.invalidate_cache()
        self._check(settings)
        for folder in ("pages", "papers", ".staging"):
            self._fs.makedirs(f"{self._root}/{folder}", exist_ok=True)
        self._token = uuid.uuid4().hex.encode()
        self._fs.pipe_file(f"{self._root}/.writer", self._token)
        self._roll_back()
        if not self._fs.exists(f"{self._root}/settings.json"):
            self._describe(json.dumps(settings, indent=2), about)

        self.labelled, self._failed = Spool(), Spool()  # by paper_id: its sha256, and its row
        for file in self._files("papers"):
            with self._open(file) as parquet:
                for batch in parquet.iter_batches(1000, columns=[name for name in PAPERS.names if name != "pdf"]):
                    for row in batch.to_pylist():
                        is_labelled = row["status"] == "labelled"
                        (self.labelled if is_labelled else self._failed)[row["paper_id"]] = (
                            row["sha256"] if is_labelled else row
                        )
        self._has_news, self._saved_at = True, time.monotonic()

    def commit(self, name: str, papers: Mapping[str, str]) -> None:
        """`papers` are the staged shard's, each with its sha256."""
        self._check_turn()
        was_failed = [self._failed.pop(paper_id) for paper_id in papers if paper_id in self._failed]
        self._has_news |= bool(was_failed)
        if was_failed:  # before the commit, so that no paper ever has two rows
            self.save_failures()
        for table in ("pages", "papers"):
            self._fs.mv(f"{self._root}/.staging/{name}.{table}", f"{self._root}/{table}/part-{name}.parquet")
        self.labelled.update(papers)

    def fail(self, outcome: Outcome) -> None:
        self._failed[outcome.paper_id], self._has_news = _paper_row(outcome), True
        if time.monotonic() - self._saved_at > _FAILURES_EVERY_S:
            self.save_failures()

    def save_failures(self) -> None:
        """They have a file of their own, because a rerun tries them again."""
        if not self._has_news:
            return
        self._check_turn()
        file, staged = f"{self._root}/papers/failed.parquet", f"{self._root}/.staging/failed"
        if self._failed:
            _write(self._fs, staged, iter(self._failed.values()), PAPERS, group_rows=10_000)
            self._fs.mv(staged, file)
        elif self._fs.exists(file):
            self._fs.rm_file(file)
        self._has_news, self._saved_at = False, time.monotonic()

    def _check(self, settings: Mapping[str, Any]) -> None:
        file = f"{self._root}/settings.json"
        if not self._files("pages") and self._fs.exists(f"{self._root}/.writer"):  # a job began, and labelled nothing
            for stale in ("settings.json", "papers/failed.parquet"):
                with suppress(FileNotFoundError):
                    self._fs.rm_file(f"{self._root}/{stale}")
        if not (self._files("pages") or self._fs.exists(file)):
            return
        stored = self.settings()
        changes = [
            f"{key} was {json.dumps(stored.get(key))} and is {json.dumps(value)}"
            for key, value in settings.items()
            if stored.get(key) != value
        ]
        if changes:
            raise PageforkError(
                f"{self.location} was made with other settings: {'; '.join(changes)}. Use those, or give another output"
            )

    def _describe(self, settings: str, about: str) -> None:
        card = f"{self._root}/README.md"
        is_users = self._fs.exists(card) and not self._fs.cat_file(card).startswith(_CARD.partition("{")[0].encode())
        files = {} if is_users else {"README.md": _CARD.format(settings=settings, about=about)}
        for name, content in (files | {"settings.json": settings + "\n"}).items():
            self._fs.pipe_file(f"{self._root}/.staging/{name}", content.encode())
            self._fs.mv(f"{self._root}/.staging/{name}", f"{self._root}/{name}")

    def _check_turn(self) -> None:
        self._fs.invalidate_cache()
        if self._fs.cat_file(f"{self._root}/.writer") != self._token:
            raise PageforkError(f"another job has begun to write {self.location}, so this one stops")

    def _roll_back(self) -> None:
        for staged in self._fs.find(f"{self._root}/.staging"):
            name = staged.rpartition("/")[2].removesuffix(".papers")
            pages, papers = (f"{self._root}/{table}/part-{name}.parquet" for table in ("pages", "papers"))
            if self._fs.exists(pages) and not self._fs.exists(papers):
                self._fs.rm_file(pages)
            self._fs.rm_file(staged)


def _write(
    fs: Any, file: str, rows: Iterator[dict[str, Any]], schema: pa.Schema, group_rows: int = _GROUP_ROWS
) -> None:
    with fs.open(file, "wb") as stream, pq.ParquetWriter(stream, schema, compression="zstd") as parquet:
        while group := list(islice(rows, group_rows)):
            parquet.write_table(pa.Table.from_pylist(group, schema))


def _page_rows(outcome: Outcome) -> Iterator[dict[str, Any]]:
    for page, file in outcome.paper.pages if outcome.paper else ():
        image = {"bytes": file, "path": page.name + (".jpg" if file.startswith(b"\xff\xd8") else ".png")}
        yield {**page.to_dict(), "paper_id": outcome.paper_id, "image": image, "verified": not page.problems}


def _paper_row(outcome: Outcome) -> dict[str, Any]:
    return {
        "paper_id": outcome.paper_id,
        "sha256": outcome.sha256,
        "status": "labelled" if outcome.paper else "failed",
        "reason": outcome.reason,
        "seconds": outcome.seconds,
        "licence": outcome.licence,
        "pdf": outcome.paper.pdf if outcome.paper else None,
    }
