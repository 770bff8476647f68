"""Labels many papers on Ray, a task a paper. The driver reads the inputs and writes the dataset."""

import hashlib
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import ray
from tqdm import tqdm

from pagefork.dataset import DatasetWriter, Outcome
from pagefork.errors import PageforkError
from pagefork.weak_labels.inputs import paper_id, read_paper
from pagefork.weak_labels.paper import label_paper


def label_papers(papers: Sequence[Path], location: str, timeout_s: float) -> Counter[str]:
    """Returns how many papers and pages came to what. A paper that the dataset already has is skipped."""
    writer = DatasetWriter(location)
    counts: Counter[str] = Counter()
    progress = tqdm(total=len(papers), unit="paper", mininterval=1)
    try:
        for outcome in _outcomes(papers, dict(writer.labelled), timeout_s):
            progress.update()
            if outcome is None:
                counts["skipped"] += 1
                continue
            writer.add(outcome)
            if outcome.paper:
                pages = [page for page, _ in outcome.paper.pages]
                counts.update(labelled=1, pages=len(pages), verified=sum(not page.problems for page in pages))
            else:
                counts["failed"] += 1
                progress.write(f"{outcome.paper_id}: {outcome.reason}")
    finally:
        writer.flush()
        progress.close()
    return counts


def _outcomes(papers: Iterable[Path], taken: dict[str, str], timeout_s: float) -> Iterator[Outcome | None]:
    running: dict[ray.ObjectRef, tuple[str, str]] = {}

    def next_finished() -> Outcome:
        (task,), _ = ray.wait(list(running))
        name, sha256 = running.pop(task)
        try:
            return ray.get(task)
        except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError) as error:
            return Outcome(name, sha256, 0, reason=f"its worker died on every try: {type(error).__name__}")

    for path in papers:
        try:
            source, reason = read_paper(path), None
        except (OSError, PageforkError) as error:
            source, reason = str(path).encode(errors="replace"), f"the input cannot be read: {error}"
        sha256 = hashlib.sha256(source).hexdigest()
        name = paper_id(path)
        if taken.get(name, sha256) != sha256:
            name += f"~{sha256[:8]}"  # another input has this name
        if name in taken:
            yield None
        elif reason:
            yield Outcome(name, sha256, 0, reason=reason)
        else:
            running[_label.remote(name, sha256, source, timeout_s)] = name, sha256
        taken[name] = sha256
        while len(running) > 2 * max(ray.cluster_resources().get("CPU", 0), 1):
            yield next_finished()
    while running:
        yield next_finished()


@ray.remote(num_cpus=1, max_retries=2)
def _label(name: str, sha256: str, source: bytes, timeout_s: float) -> Outcome:
    began = time.monotonic()
    try:
        paper, reason = label_paper(name, source, timeout_s), None
    except PageforkError as error:
        paper, reason = None, str(error)
    except Exception as error:  # among a million papers some will find a fault of ours, which must cost only them
        paper, reason = None, f"unexpected {error!r}"
    return Outcome(name, sha256, time.monotonic() - began, paper, reason)
