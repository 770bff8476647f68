"""Labels many sources on Ray. One task reads each source, and one labels each paper or variant that is made of it.

The driver lists the sources, gives them their ids and commits the dataset's shards. Neither sources nor pages pass
through it. They wait in Ray's object store, the pages until there are enough for another task to write a shard.
"""

import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import ray
from tqdm import tqdm

from pagefork.dataset.filters import PageFilters
from pagefork.dataset.writer import SHARD_BYTES, DatasetWriter, PaperOutcome
from pagefork.errors import FullDiskError, PageforkError
from pagefork.weak_labels import tasks
from pagefork.weak_labels.corpus.inputs import PaperInput
from pagefork.weak_labels.corpus.listing import Listing
from pagefork.weak_labels.naming import SourceIds
from pagefork.weak_labels.paper import Labeller
from pagefork.weak_labels.report import LabelReport
from pagefork.weak_labels.tasks import Fingerprint, LabelTask, NodeFault, PaperSummary, Reader

# A shard is also closed by age, which bounds what a killed job loses. That age grows with the job, within these limits.
_SHARD_AGE_S = (15, 600)


class Recipe(NamedTuple):
    """What a job makes of each input."""

    read: Reader
    papers: Callable[[str], Mapping[str, Labeller]]  # From a source's id, it gives the id of each paper to make.
    filters: PageFilters | None = None


@dataclass
class _Reading:
    paper: PaperInput
    source: ray.ObjectRef | None = None
    answer: Fingerprint | NodeFault | None = None


class LabelJob:
    def __init__(
        self, listing: Listing, recipe: Recipe, writer: DatasetWriter, tex: str, timeout_s: float, workers: int | None
    ) -> None:
        self._listing, self._recipe, self._writer, self._workers = listing, recipe, writer, workers
        self._make_task = partial(LabelTask, tex=tex, timeout_s=timeout_s)
        self._filters = ray.put(recipe.filters)  # They may hold a large benchmark, which each node then gets once.
        self._running: dict[ray.ObjectRef, Callable[[ray.ObjectRef], None]] = {}
        # Sources get their ids in the order listed, so that every run gives the same ones.
        self._readings: deque[_Reading] = deque()
        self._waiting: deque[tuple[LabelTask, ray.ObjectRef]] = deque()
        self._ids = SourceIds(writer.labelled)
        self._unfit: dict[str, str] = {}  # The nodes that cannot label, each with the reason.
        self._has_sent_sources = False
        self._shard: list[tuple[ray.ObjectRef, PaperSummary]] = []
        self._staging: set[ray.ObjectRef] = set()
        self._began_at = self._shard_at = time.monotonic()
        self._report = LabelReport(left_out=listing.selection.left_out)
        self._each = len(recipe.papers(""))
        self._progress = tqdm(total=listing.expected * self._each, unit=" papers", mininterval=1, smoothing=0.02)

    def run(self) -> LabelReport:
        with self._progress:
            try:
                for paper in self._listing:
                    self._progress.total = self._listing.expected * self._each
                    while max(len(self._running), len(self._readings)) >= self._room():
                        self._wait()
                    self._readings.append(reading := _Reading(paper))
                    self._read(reading, attempt=1)
                self._progress.total = self._listing.expected * self._each
                while self._running:
                    self._wait()
                self._close_shard()
                while self._running:
                    self._wait()
            except (KeyboardInterrupt, SystemExit):
                self._keep_what_is_done()
                raise
            finally:
                self._writer.save_failures()
        self._report.seconds = time.monotonic() - self._began_at
        return self._report

    def _keep_what_is_done(self) -> None:
        self._close_shard()
        if not self._staging:
            return
        written, _ = ray.wait(list(self._staging), num_returns=len(self._staging), timeout=30)
        for ref in written:
            self._running.pop(ref)(ref)

    def _room(self) -> int:
        """How many tasks to submit at once. Those that wait keep every CPU busy, and tell an autoscaler to grow."""
        return self._workers or 2 * max(int(ray.cluster_resources().get("CPU", 0)), 1)

    def _wait(self) -> None:
        for ref in ray.wait(list(self._running), timeout=5)[0]:
            self._running.pop(ref)(ref)
        while self._readings and (answer := self._readings[0].answer):
            self._plan(self._readings.popleft(), answer)
        while self._waiting and len(self._running) < self._room():
            self._label(*self._waiting.popleft(), attempt=1)
        longest_s = min(max(self._shard_at - self._began_at, _SHARD_AGE_S[0]), _SHARD_AGE_S[1])
        if (
            time.monotonic() - self._shard_at > longest_s
            or sum(summary.size for _, summary in self._shard) >= SHARD_BYTES
        ):
            self._close_shard()
        if self._unfit:
            nodes = {node["NodeID"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")}
            if nodes and nodes <= self._unfit.keys():
                raise PageforkError(f"no node that can label is left: {self._unfit[nodes.pop()]}")

    def _read(self, reading: _Reading, attempt: int) -> None:
        reading.source, answer = tasks.read.remote(self._recipe.read, reading.paper)
        self._running[answer] = partial(self._was_read, reading, attempt)

    def _was_read(self, reading: _Reading, attempt: int, ref: ray.ObjectRef) -> None:
        answer = _answer(ref)
        if isinstance(answer, NodeFault):
            # The input may be on the driver's own disk, or need its credentials.
            if not self._has_sent_sources:
                self._progress.write(f"A node cannot read its input, so the driver sends it: {answer.message}")
                self._has_sent_sources = True
            try:
                source, answer = tasks.read_source(self._recipe.read, reading.paper)
                reading.source = ray.put(source)
            except (FileNotFoundError, PermissionError) as error:
                answer = tasks.refused(reading.paper, f"the input cannot be read: {error}")
            except Exception:  # The store is down, which is not the paper's fault.
                if attempt < tasks.ATTEMPTS:
                    return self._read(reading, attempt + 1)
        reading.answer = answer

    def _plan(self, reading: _Reading, answer: Fingerprint | NodeFault) -> None:
        """Queues each paper of this source that the dataset lacks."""
        paper, waiting = reading.paper, len(self._waiting)
        if isinstance(answer, NodeFault):
            self._leave(paper.name, answer.message, self._each)
        elif source_id := self._ids.give(paper.name, answer.sha256):
            for paper_id, labeller in self._recipe.papers(source_id).items():
                row = PaperOutcome(paper_id, answer.sha256, licence=self._listing.selection.licence(paper))
                if paper_id in self._writer.labelled:
                    self._report.skipped += 1
                elif answer.refusal:
                    self._fail(replace(row, reason=answer.refusal))
                else:
                    self._waiting.append((self._make_task(row, labeller), reading.source))
        else:
            self._report.left_out["with the same bytes as another input"] += 1
        self._progress.update(self._each - (len(self._waiting) - waiting))

    def _label(self, task: LabelTask, source: ray.ObjectRef, attempt: int) -> None:
        able = {"ray.io/node-id": f"!in({','.join(self._unfit)})"} if self._unfit else None
        pages, answer = tasks.label.options(label_selector=able).remote(task, source, self._filters)
        self._running[answer] = partial(self._was_labelled, task, source, attempt, pages)

    def _was_labelled(
        self, task: LabelTask, source: ray.ObjectRef, attempt: int, pages: ray.ObjectRef, ref: ray.ObjectRef
    ) -> None:
        answer = _answer(ref)
        if isinstance(answer, PaperSummary) and answer.outcome.reason:
            self._fail(answer.outcome)
        elif isinstance(answer, PaperSummary):
            self._shard.append((pages, answer))
        elif answer.unfit_node:
            if answer.unfit_node not in self._unfit:
                self._progress.write(f"Leaving out a node: {answer.message}")
            self._unfit[answer.unfit_node] = answer.message
            return self._label(task, source, attempt)
        elif attempt < tasks.ATTEMPTS and not answer.is_final:
            return self._label(task, source, attempt + 1)
        else:
            self._leave(task.row.paper_id, answer.message, papers=1)
        self._progress.update()

    def _fail(self, row: PaperOutcome) -> None:
        self._writer.fail(row)
        self._report.fail(row.reason or "")
        self._progress.write(f"{row.paper_id}: {row.reason}")

    def _leave(self, what: str, fault: str, papers: int) -> None:
        """Gives up on papers that failed through no fault of their own.

        The dataset records nothing, so a rerun takes them.
        """
        self._report.unfinished[fault] += papers
        self._progress.write(f"{what} is left for a rerun: {fault}")

    def _close_shard(self) -> None:
        if self._shard:
            shard, self._shard, self._shard_at = self._shard, [], time.monotonic()
            ref = tasks.stage.remote(self._writer.folder, *(pages for pages, _ in shard))
            self._staging.add(ref)
            self._running[ref] = partial(self._staged, [summary for _, summary in shard])

    def _staged(self, summaries: list[PaperSummary], ref: ray.ObjectRef) -> None:
        self._staging.remove(ref)
        try:
            name, papers = ray.get(ref)
        except FullDiskError as error:
            raise getattr(error, "cause", error) from None
        except ray.exceptions.RayError as error:
            return self._leave("A shard", _last_line(error), len(summaries))
        self._writer.commit(name, papers)
        for summary in summaries:
            self._report.add(summary)


def _answer(ref: ray.ObjectRef) -> Any:
    try:
        return ray.get(ref)
    except ray.exceptions.RayError as error:  # Ray has already retried the task if a worker or a node died.
        return NodeFault(_last_line(error), is_final=True)


def _last_line(error: Exception) -> str:
    return str(error).strip().splitlines()[-1]
