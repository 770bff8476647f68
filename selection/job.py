"""Runs a selection on Ray Data. The driver holds a few numbers for each shard, and nothing for each page.

Every choice depends only on the inputs and the criteria. So a rerun makes the same shards, and skips those that exist.
"""

import logging
import pickle
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import ray
import ray.data
from tqdm import tqdm

from pagefork.dataset.writer import SHARD_BYTES, DatasetWriter, stage_shard
from pagefork.errors import PageforkError, naming_a_full_disk
from pagefork.selection.copies import COPIES, bands, copies
from pagefork.selection.criteria import Criteria
from pagefork.selection.shard import KINDS, Ranking, Shard

T = TypeVar("T")
R = TypeVar("R")

_MAX_TASKS = 2048
_PARTITION_ENTRIES = 20_000  # The bands of this many entries take about 60 MB.
_PAGE_BYTES = 64 << 10  # A page's labels take about this much memory, however small its image is.
_NO_ROW = -(1 << 30)


def select(shards: Sequence[Shard], criteria: Criteria, writer: DatasetWriter) -> None:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.enable_rich_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    try:
        entries = sum(_each("Reading labels", shards, Shard.survey, criteria))
        dropped, kinds = _drop_copies(shards, -(-entries // _PARTITION_ENTRIES) or 1)
        ranking = Ranking(None if criteria.error else kinds)
        if criteria.pages and (left := int(kinds.sum())) > criteria.pages:
            ranks = _tables(shards, lambda shard, by: pa.table({"rank": shard.ranks(by)}), ranking)
            ranking = ranking._replace(last=ranks.sort("rank").limit(criteria.pages).max("rank"))
            dropped["not among the most wrong" if criteria.error else "not among the rarest"] = left - criteria.pages
        if not kinds.any():
            reasons = "; ".join(f"{count:,} {reason}" for reason, count in dropped.most_common())
            raise PageforkError(f"no page is left. Dropped: {reasons}")
        _write(shards, ranking, dropped, writer)
    except ray.exceptions.RayError as error:
        cause = error
        while deeper := getattr(cause, "cause", None) or cause.__cause__:
            cause = deeper
        raise PageforkError(f"the job stopped, and the same command resumes it: {cause!r}") from error


def _drop_copies(shards: Sequence[Shard], partitions: int) -> tuple[Counter[str], np.ndarray]:
    """Returns all the pages that were dropped so far, by reason, and how many of each kind are left."""
    found = (
        _tables(shards, lambda shard, count: bands(shard.signatures(), count), partitions)
        .groupby("partition", num_partitions=partitions)
        .map_groups(copies, batch_format="pyarrow")
    )
    # Every shard gets one row that matches no page, so that a shard with no copy has a group too.
    count, held = len(shards), ray.put(shards)
    everyone = pa.table({"shard": range(count), "paper_id": [""] * count, "row": [_NO_ROW] * count}, COPIES)
    results = (
        found.union(ray.data.from_arrow(everyone))
        .groupby("shard", num_partitions=min(partitions, count))
        .map_groups(
            lambda own: _attempt(Shard.drop, ray.get(held)[own["shard"][0].as_py()], own), batch_format="pyarrow"
        )
    )
    dropped, kinds = Counter[str](), np.zeros(KINDS, np.int64)
    for reasons, own in _results("Finding copies", results, count):
        dropped += reasons
        kinds[list(own)] += np.fromiter(own.values(), np.int64)
    return dropped, kinds


@dataclass(frozen=True)
class _Part:
    """One shard of the output, which has the pages that are taken from some shards of the inputs."""

    shards: list[Shard]
    dropped: Counter[str] | None  # The first part records the counts of the whole job.

    @property
    def name(self) -> str:
        return f"{self.shards[0].number:012x}"

    def stage(self, job: tuple[Ranking, str]) -> tuple[str, dict[str, str]]:
        ranking, folder = job
        papers = [paper for shard in self.shards for paper in shard.papers(ranking)]
        papers[0] = replace(papers[0], dropped=self.dropped)
        with naming_a_full_disk(folder):
            return stage_shard(folder, papers, name=self.name), {paper.paper_id: paper.sha256 for paper in papers}


def _write(shards: Sequence[Shard], ranking: Ranking, dropped: Counter[str], writer: DatasetWriter) -> None:
    measures = dict(_each("Choosing", shards, lambda shard, by: (shard.number, shard.measure(by)), ranking))
    parts, room = list[_Part](), 0.0
    for shard in shards:
        pages, size = measures[shard.number]
        if pages:
            if (size := max(size, pages * _PAGE_BYTES)) > room:
                parts.append(_Part([], None if parts else dropped))
                room = SHARD_BYTES
            parts[-1].shards.append(shard)
            room -= size
    missing = [part for part in parts if not writer.has_shard(part.name)]
    for name, papers in _each("Writing", missing, _Part.stage, (ranking, writer.folder)) if missing else ():
        writer.commit(name, papers)


def _tables(items: Sequence[T], step: Callable[[T, Any], pa.Table], argument: object) -> ray.data.Dataset:
    """The rows that `step` gives for all the items. The argument may be large, since each node gets it only once."""
    held = ray.put((items, argument))

    def run(batch: pa.Table) -> Iterator[pa.Table]:
        own, shared = ray.get(held)
        yield from (step(own[number], shared) for number in batch["id"].to_pylist())

    numbers = ray.data.range(len(items), override_num_blocks=min(len(items), _MAX_TASKS))
    return numbers.map_batches(run, batch_size=None, batch_format="pyarrow")


def _each(title: str, items: Sequence[T], step: Callable[[T, Any], R], argument: object) -> Iterator[R]:
    """What `step` returns for each item, in any order."""
    return _results(title, _tables(items, lambda item, shared: _attempt(step, item, shared), argument), len(items))


def _attempt(step: Callable[..., object], *arguments: object) -> pa.Table:
    """An error that is meant for the user is sent as a result, since Ray Data would bury it in tracebacks."""
    try:
        result = step(*arguments)
    except (PageforkError, OSError) as error:
        result = error
    return pa.table({"result": [pickle.dumps(result)]})


def _results(title: str, results: ray.data.Dataset, count: int) -> Iterator[Any]:
    batches = results.iter_batches(batch_size=1, batch_format="pyarrow", prefetch_batches=0)
    for batch in tqdm(batches, title, count, unit=" shards", delay=2):
        if isinstance(result := pickle.loads(batch["result"][0].as_py()), Exception):
            raise result
        yield result
