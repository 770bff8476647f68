"""The Ray tasks of a labelling job: one reads and labels a paper, and the other writes a shard."""

import hashlib
import time
from collections import Counter
from dataclasses import dataclass, field, replace

import ray

from pagefork.dataset.writer import PaperOutcome, stage_shard
from pagefork.errors import MachineError, PageforkError, UnfitMachineError, naming_a_full_disk
from pagefork.sandbox.tex import tex_version
from pagefork.weak_labels.corpus.inputs import PaperInput, read_paper
from pagefork.weak_labels.paper import label_paper

ATTEMPTS = 4


@dataclass(frozen=True)
class LabelTask:
    """All that a task needs to label one paper."""

    paper: PaperInput
    taken: dict[str, str]  # The ids already given to inputs of this name, each with that input's sha256.
    licence: str | None
    tex: str
    timeout_s: float
    source: bytes | None = None  # The driver sends the source if nodes cannot read the input.


@dataclass(frozen=True)
class PaperSummary:
    """What the driver learns of a paper: its row, without the pages."""

    outcome: PaperOutcome
    is_known: bool = False  # Whether the dataset or the job already has this paper.
    pages: int = 0
    verified: int = 0
    problems: Counter[str] = field(default_factory=Counter)
    size: int = 0


@dataclass(frozen=True)
class NodeFault:
    """Why a node could not process a paper. It is not the paper's fault."""

    message: str
    unfit_node: str = ""
    is_unread: bool = False


@ray.remote(num_cpus=1, num_returns=2, max_retries=ATTEMPTS)
def label(task: LabelTask) -> tuple[PaperOutcome | None, PaperSummary | NodeFault]:
    try:
        if tex_version() != task.tex:
            raise UnfitMachineError(f"it has {tex_version()}, and the dataset is made with {task.tex}")
        return _label(task)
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


def _label(task: LabelTask) -> tuple[PaperOutcome | None, PaperSummary | NodeFault]:
    began, reason = time.monotonic(), None
    try:
        source = read_paper(task.paper) if task.source is None else task.source
    except PageforkError as error:
        source, reason = task.paper.url.encode(errors="replace"), str(error)
    except Exception as error:  # Each store has errors of its own.
        return None, NodeFault(repr(error), is_unread=True)
    name, sha256 = task.paper.name, hashlib.sha256(source).hexdigest()
    if task.taken.get(name, sha256) != sha256:
        name += f"~{sha256[:8]}"  # Another input already has this name.
    row = PaperOutcome(name, sha256, reason=reason, licence=task.licence)
    if reason or name in task.taken:
        return None, PaperSummary(row, is_known=name in task.taken)
    try:
        paper = label_paper(name, source, task.timeout_s)
    except MachineError:
        raise
    except PageforkError as error:
        return None, PaperSummary(replace(row, seconds=time.monotonic() - began, reason=str(error)))
    pages = [page for page, _ in paper.pages]
    summary = PaperSummary(
        row,
        pages=len(pages),
        verified=sum(not page.problems for page in pages),
        problems=Counter(problem for page in pages for problem in page.problems),
        size=len(paper.pdf or b"") + sum(len(png) for _, png in paper.pages),
    )
    return replace(row, seconds=time.monotonic() - began, paper=paper), summary
