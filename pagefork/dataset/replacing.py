"""Puts pages into papers that a dataset already has, in place of any of the same name.

A shard's file is written again in the scratch folder, and then takes its own place in one move. So whenever a job is
killed, each page is there once, as it was or as it is now. The shard's file of papers follows in the same way.
"""

import io
from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from itertools import groupby
from typing import Any

import pyarrow as pa
from PIL import Image

from pagefork.dataset.reader import PAGES, PAPERS
from pagefork.dataset.results import UNCORRECTED
from pagefork.dataset.writer import DatasetWriter, PaperOutcome, page_rows, write_rows
from pagefork.storage.parquet import open_shard

Row = dict[str, Any]

_CURE = "copy it again"


class Fate(Enum):
    ADDED = auto()
    REPLACED = auto()
    SAME = auto()
    OUTRANKED = auto()  # It is a prediction, and the dataset has labels of that page that are not.
    FOREIGN = auto()  # It is of another file than the dataset's paper of that name.


def replace_pages(writer: DatasetWriter, outcomes: Mapping[str, PaperOutcome]) -> dict[tuple[str, str], Fate]:
    """Returns what became of each page, by its paper's id and its name."""
    by_shard, fates = defaultdict[str, dict[str, PaperOutcome]](dict), dict[tuple[str, str], Fate]()
    for shard in writer.dataset.page_files() if outcomes else ():
        with open_shard(writer.location(f"papers/{shard}"), PAPERS, _CURE) as parquet:
            for paper_id in outcomes.keys() & set(parquet.read(["paper_id"])["paper_id"].to_pylist()):
                by_shard[shard][paper_id] = outcomes[paper_id]
    for shard, own in by_shard.items():
        fates |= _replace_in(writer, shard, own)
    return fates


def _replace_in(writer: DatasetWriter, shard: str, outcomes: dict[str, PaperOutcome]) -> dict[tuple[str, str], Fate]:
    pages, papers, staged = f"pages/{shard}", f"papers/{shard}", f"{writer.scratch}/replaced"
    # Each file keeps its own schema, whose metadata has its version and the counts of the pages that were dropped.
    schema, papers_schema = _schema(writer.location(pages), PAGES), _schema(writer.location(papers), PAPERS)
    pdfs = {paper_id: own.paper.pdf for paper_id, own in outcomes.items() if own.paper and own.paper.pdf}
    stored = (row for row in _rows(writer.location(papers), PAPERS) if row["paper_id"] in pdfs and row["pdf"])
    is_same_pdf = {row["paper_id"]: row["pdf"] == pdfs[row["paper_id"]] for row in stored}
    fates: dict[tuple[str, str], Fate] = {}

    def merged(paper_id: str, rows: list[Row]) -> list[Row]:
        # Going through the schema makes a new row comparable with a stored one.
        new = pa.Table.from_pylist(list(page_rows(outcomes[paper_id])), schema).to_pylist()
        old = {row["name"]: row for row in rows}
        is_same_file = is_same_pdf.get(paper_id)
        if is_same_file is None:
            is_same_file = all(_looks_alike(row, old[row["name"]]) for row in new if row["name"] in old)
        for row in new:
            fate = fates[paper_id, row["name"]] = _fate(row, old.get(row["name"])) if is_same_file else Fate.FOREIGN
            if fate in (Fate.ADDED, Fate.REPLACED):
                rows = [*(each for each in rows if each["name"] != row["name"]), row]
        return sorted(rows, key=lambda row: row["page_index"])

    def new_pages() -> Iterator[Row]:
        waiting = set(outcomes)
        for paper_id, group in groupby(_rows(writer.location(pages), PAGES), lambda row: row["paper_id"]):
            rows = list(group)
            yield from merged(paper_id, rows) if paper_id in waiting else rows
            waiting.discard(paper_id)
        for paper_id in waiting:
            yield from merged(paper_id, [])

    write_rows(staged, new_pages(), schema)
    if any(fate in (Fate.ADDED, Fate.REPLACED) for fate in fates.values()):
        writer.move_in(staged, pages)
    foreign = {paper_id for (paper_id, _), fate in fates.items() if fate is Fate.FOREIGN}
    digests = {paper_id: outcome.sha256 for paper_id, outcome in outcomes.items() if paper_id not in foreign}

    def renewed(row: Row) -> Row:
        """A paper that came as images gets its PDF, which the layout model trains from."""
        return row | {"sha256": digests[row["paper_id"]], "pdf": row["pdf"] or pdfs.get(row["paper_id"])}

    if any(writer.labelled[paper_id] != digest for paper_id, digest in digests.items()):
        rows = _rows(writer.location(papers), PAPERS)
        write_rows(staged, (renewed(row) if row["paper_id"] in digests else row for row in rows), papers_schema)
        writer.move_in(staged, papers)
        writer.labelled.update(digests)
    return fates


def _fate(new: Row, old: Row | None) -> Fate:
    if old is None:
        return Fate.ADDED
    if all(new[name] == old[name] for name in new if name not in ("image", "markdown")):
        return Fate.SAME
    return Fate.OUTRANKED if UNCORRECTED in new["problems"] and UNCORRECTED not in old["problems"] else Fate.REPLACED


def _looks_alike(one: Row, other: Row) -> bool:
    files = {row["image"]["bytes"] for row in (one, other)}
    return len(files) == 1 or len({Image.open(io.BytesIO(file)).convert("RGB").tobytes() for file in files}) == 1


def _schema(location: str, expected: pa.Schema) -> pa.Schema:
    with open_shard(location, expected, _CURE) as parquet:
        return parquet.schema_arrow


def _rows(location: str, schema: pa.Schema) -> Iterator[Row]:
    with open_shard(location, schema, _CURE) as parquet:
        for group in range(parquet.num_row_groups):
            yield from parquet.read_row_group(group).to_pylist()
