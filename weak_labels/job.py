"""Labels many papers on Ray, with one task for each paper.

The driver lists the papers and commits the dataset's shards. Neither sources nor pages pass through it. A task reads
its own paper, and pages wait in Ray's object store until there are enough for another task to write a shard.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import ray
from tqdm import tqdm

from pagefork.dataset.writer import DatasetWriter
from pagefork.errors import FullDiskError, PageforkError
from pagefork.storage.disk_dict import DiskDict
from pagefork.weak_labels import tasks
from pagefork.weak_labels.corpus.inputs import PaperInput, read_paper
from pagefork.weak_labels.corpus.listing import Listing
from pagefork.weak_labels.report import LabelReport
from pagefork.weak_labels.tasks import LabelTask, NodeFault, PaperSummary

SHARD_BYTES = 256 << 20
# A shard is also closed by age, which bounds what a killed job loses. That age grows with the job, within these limits.
_SHARD_AGE_S = (15, 600)


class LabelJob:
    def __init__(
        self, listing: Listing, writer: DatasetWriter, tex: str, timeout_s: float, workers: int | None
    ) -> None:
        self._listing, self._writer, self._workers = listing, writer, workers
        self._make_task = partial(LabelTask, tex=tex, timeout_s=timeout_s)
        self._running: dict[ray.ObjectRef, Callable[[ray.ObjectRef], None]] = {}
        self._names_running: set[str] = set()
        self._taken = DiskDict()  # The paper ids that the dataset or this job has, each with its input's sha256.
        self._taken.update(writer.labelled)
        self._unfit: dict[str, str] = {}  # The nodes that cannot label, each with the reason.
        self._has_sent_sources = False
        self._shard: list[tuple[ray.ObjectRef, PaperSummary]] = []
        self._staging: set[ray.ObjectRef] = set()
        self._began_at = self._shard_at = time.monotonic()
        self._report = LabelReport(left_out=listing.selection.left_out)
        self._progress = tqdm(total=listing.expected, unit=" papers", mininterval=1, smoothing=0.02)

    def run(self) -> LabelReport:
        with self._progress:
            try:
                for paper in self._listing:
                    self._progress.total = self._listing.expected
                    # If two inputs have the same name, the first must get its id before the second can be given one.
                    while len(self._running) >= self._room() or paper.name in self._names_running:
                        self._wait()
                    self._begin(paper)
                self._progress.total = self._listing.expected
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

    def _begin(self, paper: PaperInput) -> None:
        name = paper.name
        taken = self._taken.between(name, name) | self._taken.between(f"{name}~", f"{name}~g")
        self._names_running.add(name)
        self._submit(self._make_task(paper, taken, self._listing.selection.licence(paper)), attempt=1)

    def _submit(self, task: LabelTask, attempt: int) -> None:
        able = {"ray.io/node-id": f"!in({','.join(self._unfit)})"} if self._unfit else None
        pages, answer = tasks.label.options(label_selector=able).remote(task)
        self._running[answer] = partial(self._answered, task, attempt, pages)

    def _wait(self) -> None:
        for ref in ray.wait(list(self._running), timeout=5)[0]:
            self._running.pop(ref)(ref)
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

    def _answered(self, task: LabelTask, attempt: int, pages: ray.ObjectRef, ref: ray.ObjectRef) -> None:
        try:
            answer = ray.get(ref)
        except ray.exceptions.RayError as error:  # Ray has already retried the task if a worker or a node died.
            answer, attempt = NodeFault(_last_line(error)), tasks.ATTEMPTS
        if isinstance(answer, PaperSummary):
            self._record(answer, pages)
        elif answer.unfit_node:
            if answer.unfit_node not in self._unfit:
                self._progress.write(f"Leaving out a node: {answer.message}")
            self._unfit[answer.unfit_node] = answer.message
            return self._submit(task, attempt)
        elif attempt < tasks.ATTEMPTS:
            if answer.is_unread and not self._has_sent_sources:
                self._progress.write(f"A node cannot read its input, so the driver sends it: {answer.message}")
                self._has_sent_sources = True
            return self._submit(_with_source(task) if answer.is_unread else task, attempt + 1)
        else:
            self._leave(task.paper.name, answer.message, papers=1)
        self._names_running.remove(task.paper.name)
        self._progress.update()

    def _record(self, summary: PaperSummary, pages: ray.ObjectRef) -> None:
        row = summary.outcome
        self._taken[row.paper_id] = row.sha256
        if summary.is_known:
            self._report.skipped += 1
        elif row.reason:
            self._writer.fail(row)
            self._report.fail(row.reason)
            self._progress.write(f"{row.paper_id}: {row.reason}")
        else:
            self._shard.append((pages, summary))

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


def _with_source(task: LabelTask) -> LabelTask:
    """Reads the source on the driver, since the input may be on the driver's disk or need its credentials."""
    try:
        return replace(task, source=read_paper(task.paper))
    except (PageforkError, FileNotFoundError, PermissionError) as error:
        return replace(task, paper=task.paper._replace(refusal=f"the input cannot be read: {error}"))
    except Exception:  # The store is down, which is not the paper's fault.
        return task


def _last_line(error: Exception) -> str:
    return str(error).strip().splitlines()[-1]
