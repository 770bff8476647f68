"""Writes a dataset in such a way that a job may be killed at any moment.

Any machine can stage a shard, and one writer commits them. A shard's `pages/` file moves into place first. The shard
counts once its `papers/` file follows. The next writer removes a `pages/` file that has no `papers/` file.
"""

import json
import re
import time
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.parquet as pq

from pagefork.dataset.card import about_in, card, is_card
from pagefork.dataset.reader import DROPPED_KEY, PAGES, PAPERS, Dataset
from pagefork.errors import OutputError
from pagefork.formats.markdown import to_markdown
from pagefork.formats.passages import passages
from pagefork.page import Page
from pagefork.storage import files
from pagefork.storage.disk_dict import DiskDict
from pagefork.storage.output import Output
from pagefork.storage.parquet import is_our_shard, open_shard, shards_in

SHARD_BYTES = 256 << 20
_GROUP_ROWS = 32
_FAILURES_EVERY_S = 60
_FAILED = "papers/failed.parquet"
_STAGED = re.compile(r"\.staging/([0-9a-f]{12})\.(pages|papers)")
_FROM_LATEX = """\
Pages labelled by pagefork from their LaTeX source. The labels belong to the PDF in `papers/`, which was compiled for
them, and not to the one that the authors published.

Each paper keeps its own licence, which is in the `licence` column of `papers/` where it is known. arXiv's default
licence gives no right to redistribute."""
FROM_DOCUMENTS = """\
Documents that pagefork set in LaTeX, in the styles below, and labelled from that source. The styles add charts,
pictures, formulas and figures that are made up. Each document keeps its own licence."""


class LabelledPaper(NamedTuple):
    pdf: bytes | None  # None for an imported image.
    pages: list[tuple[Page, bytes]]  # Each page comes with its PNG or JPEG.
    left_out: tuple[str, ...] = ()  # For each part of a document that was not set, what it is and why.


@dataclass(frozen=True)
class PaperOutcome:
    """What became of one input."""

    paper_id: str
    sha256: str  # The input's hash, by which a rerun recognises it.
    seconds: float = 0
    paper: LabelledPaper | None = None
    reason: str | None = None  # Why the input failed, if it did.
    licence: str | None = None
    dropped: Mapping[str, int] | None = None  # The pages that filters dropped, by reason.


def stage_shard(
    location: str, outcomes: Iterable[PaperOutcome], schema: pa.Schema = PAGES, name: str | None = None
) -> str:
    """Writes a shard that is not yet part of the dataset. Returns the name to commit it by."""
    name, papers = name or uuid.uuid4().hex[:12], sorted(outcomes, key=lambda outcome: outcome.paper_id)
    write_rows(f"{location}/.staging/{name}.pages", (row for outcome in papers for row in page_rows(outcome)), schema)
    dropped = sum((Counter(outcome.dropped) for outcome in papers), Counter[str]())
    noted = PAPERS.with_metadata({**PAPERS.metadata, DROPPED_KEY: json.dumps(dropped)})
    write_rows(f"{location}/.staging/{name}.papers", map(_paper_row, papers), noted)
    return name


class DatasetWriter(Output):
    """Adds papers to a dataset.

    Hold it, and then call `begin`. Creating one checks that no foreign file is in the way.
    """

    def __init__(self, location: str, about: str = _FROM_LATEX) -> None:
        super().__init__(location)
        self.dataset, self._about = Dataset(location), about
        self.labelled = DiskDict()  # The sha256 of each paper_id.
        self._failed = DiskDict()  # The row of each paper_id.
        self._has_news, self._saved_at = True, time.monotonic()
        self._has_begun = False
        self.check_folders("pages", "papers", ".staging")
        self.check(_FAILED)
        pages = shards_in(self.location("pages"))
        if not (pages and self.is_ours("settings.json")):
            self.check("settings.json", *(f"pages/{name}" for name in pages[:1]))

    def is_ours(self, name: str) -> bool:
        if name == "settings.json":
            keys = (files.read_object(self.location(name)) or {}).keys()
            return keys >= {"labeller", "tex"} or keys >= {"labels", "has_only_tables"}
        if name == "README.md":
            return is_card(files.read(self.location(name)))
        if name.startswith("papers/"):
            return is_our_shard(self.location(name), PAPERS)
        if name.startswith("pages/"):
            return is_our_shard(self.location(name), PAGES)
        return bool(_STAGED.fullmatch(name))

    @contextmanager
    def held(self) -> Iterator[Self]:
        """When the job ends, its card is brought up to date."""
        with super().held():
            yield self
            if self._has_begun:
                with suppress(OutputError):  # A job that has taken over writes the card itself.
                    self._write_card()

    def begin(self, settings: Mapping[str, Any]) -> None:
        """Starts the job. Raises if the dataset already has pages that were made with other settings."""
        self._roll_back()
        if shards_in(self.location("pages")):
            self._require_same(settings)
            # The card goes on saying where the first pages came from, and under which licences.
            if files.exists(self.location("README.md")) and self.is_ours("README.md"):
                self._about = about_in(files.read(self.location("README.md")))
        # An earlier job labelled nothing, so its settings do not bind this one.
        elif self.dataset.settings() != settings:
            self.remove([_FAILED])
            self.write("settings.json", json.dumps(settings, indent=2).encode() + b"\n")
        if not files.exists(self.location("README.md")):  # The `datasets` library needs it, even if the job is killed.
            self._write_card()
        self._has_begun = True
        for row in self.dataset.papers():
            if row["status"] == "labelled":
                self.labelled[row["paper_id"]] = row["sha256"]
            else:
                self._failed[row["paper_id"]] = row

    def amend(self, settings: Mapping[str, Any]) -> None:
        """Changes the settings of a dataset that has pages. Call it before `begin`."""
        self.write("settings.json", json.dumps(settings, indent=2).encode() + b"\n")

    def page_schema(self) -> pa.Schema:
        """The schema for new pages. A dataset of an earlier version stays in it, since readers expect one schema."""
        for name in shards_in(self.location("pages"))[:1]:
            with open_shard(self.location(f"pages/{name}"), PAGES, "copy it again") as shard:
                return shard.schema_arrow
        return PAGES

    def has_shard(self, name: str) -> bool:
        return files.exists(self.location(f"papers/part-{name}.parquet"))

    def commit(self, name: str, papers: Mapping[str, str]) -> None:
        """Makes a staged shard part of the dataset. `papers` maps each of its papers to its sha256."""
        was_failed = [self._failed.pop(paper_id) for paper_id in papers if paper_id in self._failed]
        self._has_news |= bool(was_failed)
        if was_failed:  # The failures are saved before the commit, so that no paper ever has two rows.
            self.save_failures()
        for table in ("pages", "papers"):
            self.move_in(self.location(f".staging/{name}.{table}"), f"{table}/part-{name}.parquet")
        self.labelled.update(papers)

    def fail(self, outcome: PaperOutcome) -> None:
        self._failed[outcome.paper_id], self._has_news = _paper_row(outcome), True
        if time.monotonic() - self._saved_at > _FAILURES_EVERY_S:
            self.save_failures()

    def save_failures(self) -> None:
        """Writes the failed papers. They have a file of their own, because a rerun tries them again."""
        if not self._has_news:
            return
        if self._failed:
            write_rows(staged := f"{self.scratch}/failed", iter(self._failed.values()), PAPERS, group_rows=10_000)
            self.move_in(staged, _FAILED)
        else:
            self.remove([_FAILED])
        self._has_news, self._saved_at = False, time.monotonic()

    def _write_card(self) -> None:
        """A README of the user's own stays, and the dataset then has no card."""
        if not files.exists(self.location("README.md")) or self.is_ours("README.md"):
            self.write("README.md", card(self.dataset, self._about, self.page_schema()))

    def _require_same(self, settings: Mapping[str, Any]) -> None:
        stored = self.dataset.settings()
        changes = [
            f"{key} was {json.dumps(stored.get(key))} and is {json.dumps(value)}"
            for key, value in settings.items()
            if stored.get(key) != value
        ]
        if changes:
            raise OutputError(
                f"{self.folder} was made with other settings: {'; '.join(changes)}. Use those, or give another output"
            )

    def _roll_back(self) -> None:
        staged = self.names_in(".staging")
        names = {found[1] for found in map(_STAGED.fullmatch, staged) if found}
        uncommitted = (name for name in names if not self.has_shard(name))
        self.remove(f"pages/part-{name}.parquet" for name in uncommitted)
        self.remove(staged)


def write_rows(location: str, rows: Iterator[dict[str, Any]], schema: pa.Schema, group_rows: int = _GROUP_ROWS) -> None:
    fs, path = files.locate(location)
    files.make_folder(location.rpartition("/")[0])
    with fs.open(path, "wb") as stream, pq.ParquetWriter(stream, schema, compression="zstd") as parquet:
        while group := list(islice(rows, group_rows)):
            parquet.write_table(pa.Table.from_pylist(group, schema))


def page_rows(outcome: PaperOutcome) -> Iterator[dict[str, Any]]:
    if not outcome.paper:
        return
    for page, file in outcome.paper.pages:
        image = {"bytes": file, "path": page.name + (".jpg" if file.startswith(b"\xff\xd8") else ".png")}
        row = {"paper_id": outcome.paper_id, "image": image, "verified": not page.problems}
        row |= {"can_train": page.can_train, "doubtful_blocks": page.doubtful_blocks}
        yield {**page.to_dict(), **row, "markdown": to_markdown(passages([page], {}))}


def _paper_row(outcome: PaperOutcome) -> dict[str, Any]:
    return {
        "paper_id": outcome.paper_id,
        "sha256": outcome.sha256,
        "status": "labelled" if outcome.paper else "failed",
        "reason": outcome.reason,
        "seconds": outcome.seconds,
        "licence": outcome.licence,
        "pdf": outcome.paper.pdf if outcome.paper else None,
    }
