"""The training loop that each worker runs, from the first step to the exported model."""

import resource
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, nullcontext
from itertools import starmap

import torch
import torch.distributed as dist

from pagefork.training import checkpoint
from pagefork.training.collectives import gathered
from pagefork.training.config import Config
from pagefork.training.data.augment import Sample
from pagefork.training.data.corpus import DataSource, validation_pages
from pagefork.training.data.feed import Feed
from pagefork.training.metrics import open_log
from pagefork.training.reading import Reader, Reading
from pagefork.training.run_folder import RunFolder
from pagefork.training.task import Figures, Task, Validation


def train(
    config: Config,
    run: RunFolder,
    sources: Sequence[DataSource],
    task: Task,
    reader: Reader | None = None,
    *,
    keeps: bool = True,
) -> None:
    """Every worker of the process group calls this.

    If `keeps` is false it only logs, and neither validates nor saves.
    """
    progress, rank = checkpoint.latest(config), dist.get_rank()
    if progress.folder:
        checkpoint.load(config, progress.folder, task)
    step = progress.step
    steps = () if progress.has_stopped else range(progress.step + 1, config.steps + 1)
    validates = keeps and any(source.validation for source in sources)
    reading = Reading(config, run, sources, reader, progress.step) if reader and validates else None
    with (
        closing(Feed(config, sources, task, rank, progress.lanes)) as feed,
        open_log(config, run, progress.step) if rank == 0 else nullcontext(lambda *_: None) as log,
    ):
        for step in steps:
            began, is_last = time.monotonic(), step == config.steps
            scored = read = Validation({})
            figures = {"step": step, **task.step(step, feed.batches(step), feed.turns), **_upkeep(config, feed)}
            figures["seconds"] = time.monotonic() - began
            if validates and (step % config.validate_every == 0 or is_last):
                scored = task.validate(starmap(Sample, validation_pages(sources, rank, config.workers)))
            # A reading is always followed by a checkpoint, so that a resumed run never falls behind its best model.
            is_saved = step % config.checkpoint_every == 0 or is_last or scored.should_stop
            if reading and reading.is_due(step):
                read, is_saved = reading.read(step, task), True
            log(figures, {"validation": scored, "read": read})
            if keeps and is_saved:
                checkpoint.save(config, run, step, scored.should_stop, sources, feed.states, task)
            if scored.should_stop:
                break
    if keeps:
        checkpoint.export(config, run, step, sources, task)


def _upkeep(config: Config, feed: Feed) -> Figures:
    """The highest memory use and wait for data of any worker, and the pages that were left out since the run began."""
    is_gpu = config.device == "cuda"
    peak = torch.cuda.max_memory_allocated() if is_gpu else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    own = sum((Counter(state["left_out"]) for state in feed.states.values()), Counter[str]())
    peaks, waits, counts = zip(*gathered((peak, feed.waited_s, own)), strict=True)
    return {"peak_memory_gb": max(peaks) / 1e9, "data_wait_s": max(waits), **sum(counts, Counter())}
