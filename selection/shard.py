"""The steps that a selection takes with one shard of its inputs. They know nothing of Ray.

Each step leaves a file in the work folder for the next. Only `survey` reads the labels of every page, and a rerun keeps
its file. Only `papers` reads images.
"""

import io
import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pagefork.dataset.labels import key
from pagefork.dataset.licences import short_name
from pagefork.dataset.reader import DROPPED_KEY, Dataset
from pagefork.dataset.shingles import shingles, text_of
from pagefork.dataset.traits import traits
from pagefork.dataset.variants import source_of
from pagefork.dataset.writer import LabelledPaper, PaperOutcome
from pagefork.page import Page
from pagefork.selection.copies import NAME, PAPER, name_signature, signature
from pagefork.selection.criteria import Criteria
from pagefork.storage import files

KINDS = 1 << 20  # Kinds of page are counted by their hashes, in an array of this size.
_SURVEY = pa.schema(
    {
        "paper_id": pa.string(),
        "row": pa.int32(),  # A page's place in its shard, or else `PAPER` or `NAME`.
        "signature": pa.binary(),
        "kind": pa.int64(),
        "error": pa.float64(),
        "lot": pa.int64(),  # A hash of the page's name, which orders pages that rank alike.
    }
)


class Ranking(NamedTuple):
    """Which of the pages that are left to take."""

    kinds: np.ndarray | None = None  # How many pages each kind has. Without it, pages rank by their error.
    last: int | None = None  # The last rank that is taken, unless all are.


@dataclass(frozen=True)
class Shard:
    number: int
    dataset: int  # The place of its dataset among the inputs. An earlier one keeps its copy of a page.
    source: Dataset
    work: str  # What the names of its files in the work folder begin with.
    sizes: tuple[int, int]  # The bytes of its file of pages, and of its file of papers.

    @property
    def predictions(self) -> str:
        return f"{self.work}.predictions"

    def survey(self, criteria: Criteria) -> int:
        """Applies the filters that need one paper, and describes what they leave. Returns the entries that it made."""
        if not files.exists(f"{self.work}.survey"):
            entries, dropped = list[dict[str, Any]](), Counter[str]()
            licences = {row["paper_id"]: short_name(row.get("licence")) for row in self.source.papers()}
            predicted = files.read_object(self.predictions) or {}
            for paper_id, own in groupby(enumerate(self.source.label_rows()), lambda item: item[1]["paper_id"]):
                pages = {row: Page.from_dict(data) for row, data in own}
                if criteria.licences and licences.get(paper_id) not in criteria.licences:
                    dropped["of another licence, or of none that is known"] += len(pages)
                else:
                    entries += _entries(paper_id, pages, criteria, predicted, dropped)
            self._save("survey", pa.Table.from_pylist(entries, _SURVEY), dropped)
        return len(self._load("survey"))

    def signatures(self) -> pa.Table:
        table = self._load("survey").select(["paper_id", "row", "signature"]).replace_schema_metadata()
        for name, value in (("shard", self.number), ("dataset", self.dataset)):
            table = table.append_column(name, pa.array(np.full(len(table), value, np.int32)))
        return table

    def drop(self, copies: pa.Table) -> tuple[Counter[str], Counter[int]]:
        """Takes out the copies. Returns all that the shard has lost, by reason, and the pages left of each kind."""
        survey = self._load("survey")
        dropped = Counter[str](json.loads(survey.schema.metadata[DROPPED_KEY.encode()]))
        pages = survey.filter(pc.field("row") >= 0).drop_columns("signature")
        papers, namesakes = (copies.filter(pc.field("row") == row)["paper_id"] for row in (PAPER, NAME))
        for reason, is_copy in {
            "in a near-copy of another paper": pc.field("paper_id").isin(papers.to_pylist() or [""]),
            "near-copies of other pages": pc.field("row").isin(copies["row"].to_pylist()),
        }.items():
            before, pages = len(pages), pages.filter(~is_copy)
            dropped[reason] += before - len(pages)
        self._save("left", pages.append_column("is_namesake", pc.is_in(pages["paper_id"], namesakes)), dropped)
        return +dropped, Counter(pages["kind"].to_pylist())

    def ranks(self, ranking: Ranking) -> np.ndarray:
        """The rank of each page that is left. The lowest is taken first."""
        pages = self._load("left")
        if ranking.kinds is None:
            scores = ((1 - pages["error"].to_numpy()) * 1e6).astype(np.int64)
        else:
            scores = ranking.kinds[pages["kind"].to_numpy()]
        return scores << 32 | pages["lot"].to_numpy()

    def measure(self, ranking: Ranking) -> tuple[int, float]:
        """How many of its pages are taken, and about how many bytes they and their papers' PDFs have."""
        if not len(pages := self._taken(ranking)):
            return 0, 0
        papers = len(pages["paper_id"].unique()) / max(sum(1 for _ in self.source.failures()), 1)
        return len(pages), self.sizes[0] * len(pages) / self.source.page_count() + self.sizes[1] * papers

    def papers(self, ranking: Ranking) -> Iterator[PaperOutcome]:
        """Each paper that has a page that is taken, with only those pages."""
        taken = {entry["row"]: entry for entry in self._taken(ranking).to_pylist()}
        pages, first = defaultdict[str, list[tuple[Page, bytes]]](list), 0
        for group, entries in self.source.index():
            if rows := [row for row in group.rows if first + row in taken]:
                for row, page in zip(rows, self.source.read(group._replace(rows=rows)), strict=True):
                    pages[entries[row].paper_id].append(page)
            first += len(entries)
        namesakes = {entry["paper_id"] for entry in taken.values() if entry["is_namesake"]}
        records, pdfs = (
            {row["paper_id"]: row for row in self.source.papers()},
            dict(self.source.pdfs(pages.__contains__)),
        )
        for paper_id, own in pages.items():
            record, pdf, source = records[paper_id], pdfs.get(paper_id), source_of(paper_id)
            if paper_id in namesakes:  # With this ending, the paper stays on its side of the split.
                new = f"{source}~{self.dataset:x}"
                own = [(replace(page, name=new + page.name.removeprefix(source)), image) for page, image in own]
                paper_id = new + paper_id.removeprefix(source)
            paper = LabelledPaper(pdf, own)
            yield PaperOutcome(paper_id, record["sha256"], record["seconds"], paper, licence=record.get("licence"))

    def _taken(self, ranking: Ranking) -> pa.Table:
        pages = self._load("left")
        return pages if ranking.last is None else pages.filter(self.ranks(ranking) <= ranking.last)

    def _save(self, step: str, table: pa.Table, dropped: Counter[str]) -> None:
        pq.write_table(table.replace_schema_metadata({DROPPED_KEY: json.dumps(dropped)}), file := io.BytesIO())
        files.write(f"{self.work}.{step}", file.getvalue())

    def _load(self, step: str) -> pa.Table:
        return pq.ParquetFile(pa.BufferReader(files.read(f"{self.work}.{step}"))).read()


def _entries(
    paper_id: str, pages: dict[int, Page], criteria: Criteria, predicted: dict[str, Any], dropped: Counter[str]
) -> Iterator[dict[str, Any]]:
    """An entry for each page that passes the filters, and two for their paper. It adds the others to `dropped`."""
    errors = dict[str, float]()

    def objection(page: Page) -> str | None:
        if not (page.can_train or criteria.keeps_unverified):
            return "that cannot train"
        if criteria.error:
            if page.problems or key(page.name) not in predicted:
                return "not verified, so not scored" if page.problems else "with no result"
            errors[page.name] = criteria.error(page, Page.from_dict(predicted[key(page.name)]))
        return None

    apply = partial(criteria.filters.apply, list(pages.values()), objection)
    kept, reasons = apply(lambda page: errors[page.name]) if criteria.error else apply()
    dropped += reasons
    if not kept:
        return
    rows, texts = list(pages), [shingles("" if criteria.keeps_copies else text_of(page)) for page in pages.values()]
    yield {"paper_id": paper_id, "row": NAME, "signature": name_signature(paper_id)}
    yield {"paper_id": paper_id, "row": PAPER, "signature": signature(np.concatenate(texts))}
    for place in kept:
        page = pages[rows[place]]
        yield {
            "paper_id": paper_id,
            "row": rows[place],
            "signature": signature(texts[place]),
            "kind": zlib.crc32(" ".join(sorted(traits(page))).encode()) % KINDS if criteria.pages else 0,
            "error": errors.get(page.name),
            "lot": zlib.crc32(page.name.encode()),
        }
