"""The Ray tasks of a labelling job: one reads a source, one labels it, and one writes a shard."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import ray

from pagefork.dataset.filters import PageFilters
from pagefork.dataset.writer import PaperOutcome, stage_shard
from pagefork.errors import MachineError, PageforkError, UnfitMachineError, kind_of, naming_a_full_disk
from pagefork.sandbox.tex import tex_version
from pagefork.weak_labels.corpus.inputs import PaperInput
from pagefork.weak_labels.paper import Labeller

ATTEMPTS = 4

Reader = Callable[[PaperInput], bytes]


@dataclass(frozen=True)
class Fingerprint:
    """What the driver learns of a source, from which it decides the source's id and whether it is new."""

    sha256: str
    refusal: str | None = None  # Why the input is no source, if it is not.


@dataclass(frozen=True)
class LabelTask:
    """All that a task needs, besides the source, to label one paper or one variant."""

    row: PaperOutcome
    labeller: Labeller
    tex: str
    timeout_s: float


@dataclass(frozen=True)
class PaperSummary:
    """What the driver learns of a paper: its row, without the pages."""

    outcome: PaperOutcome
    pages: int = 0
    verified: int = 0
    can_train: int = 0
    problems: Counter[str] = field(default_factory=Counter)  # For each kind of problem, the pages that have it.
    left_out: Counter[str] = field(default_factory=Counter)
    size: int = 0


@dataclass(frozen=True)
class NodeFault:
    """Why a node could not process a paper. It is not the paper's fault."""

    message: str
    unfit_node: str = ""
    is_final: bool = False  # Whether Ray has already tried the task several times.


def refused(paper: PaperInput, reason: str) -> Fingerprint:
    return Fingerprint(hashlib.sha256(f"{paper.url} {paper.name}".encode(errors="replace")).hexdigest(), reason)


def read_source(reader: Reader, paper: PaperInput) -> tuple[bytes, Fingerprint]:
    try:
        source = reader(paper)
    except PageforkError as error:
        return b"", refused(paper, str(error))
    return source, Fingerprint(hashlib.sha256(source).hexdigest())


@ray.remote(num_cpus=1, num_returns=2, max_retries=ATTEMPTS)
def read(reader: Reader, paper: PaperInput) -> tuple[bytes | None, Fingerprint | NodeFault]:
    try:
        return read_source(reader, paper)
    except Exception as error:  # Each store has errors of its own.
        return None, NodeFault(repr(error))


@ray.remote(num_cpus=1, num_returns=2, max_retries=ATTEMPTS)
def label(
    task: LabelTask, source: bytes | None, filters: PageFilters | None
) -> tuple[PaperOutcome | None, PaperSummary | NodeFault]:
    try:
        if tex_version() != task.tex:
            raise UnfitMachineError(f"it has {tex_version()}, and the dataset is made with {task.tex}")
        if source is None:
            raise MachineError("the source was lost with its node, and could not be read again")
        return _label(task, source, filters)
    except UnfitMachineError as error:
        return None, NodeFault(f"on {ray.util.get_node_ip_address()}, {error}", ray.get_runtime_context().get_node_id())
    except (MachineError, OSError) as error:
        return None, NodeFault(str(error))


@ray.remote(num_cpus=0, max_retries=ATTEMPTS, retry_exceptions=True)
def stage(location: str, *outcomes: PaperOutcome | None) -> tuple[str, dict[str, str]]:
    """Writes a shard. If a node was lost, Ray labels its papers again, and a paper that then fails comes as None."""
    labelled = [outcome for outcome in outcomes if outcome]
    if len(labelled) < len(outcomes):
        raise MachineError("pages were lost with their node")
    with naming_a_full_disk(location):
        return stage_shard(location, labelled), {outcome.paper_id: outcome.sha256 for outcome in labelled}


def _label(task: LabelTask, source: bytes, filters: PageFilters | None) -> tuple[PaperOutcome | None, PaperSummary]:
    began, row = time.monotonic(), task.row
    try:
        paper = task.labeller(row.paper_id, source, task.timeout_s)
    except MachineError:
        raise
    except PageforkError as error:
        return None, PaperSummary(replace(row, seconds=time.monotonic() - began, reason=str(error)))
    if filters:
        kept, dropped = filters.apply([page for page, _ in paper.pages])
        paper = paper._replace(pdf=paper.pdf if kept else None, pages=[paper.pages[place] for place in kept])
        row = replace(row, dropped=dropped)
    pages = [page for page, _ in paper.pages]
    summary = PaperSummary(
        row,
        pages=len(pages),
        verified=sum(not page.problems for page in pages),
        can_train=sum(page.can_train for page in pages),
        problems=Counter(kind for page in pages for kind in set(map(kind_of, page.problems))),
        left_out=Counter(paper.left_out),
        size=len(paper.pdf or b"") + sum(len(png) for _, png in paper.pages),
    )
    return replace(row, seconds=time.monotonic() - began, paper=paper), summary
