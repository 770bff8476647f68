"""Validation that reads pages. The model is exported, parses a few held-out pages, and is kept if it is the best."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch.distributed as dist

from pagefork.page import Page
from pagefork.training import checkpoint
from pagefork.training.collectives import gathered
from pagefork.training.config import Config
from pagefork.training.data.augment import Sample
from pagefork.training.data.corpus import DataSource, pages_to_read
from pagefork.training.run_folder import BEST, RunFolder, Standing
from pagefork.training.task import Figures, Task, Validation


class Reader(NamedTuple):
    """What training needs of serving and of evaluation, which it may not import."""

    every: int
    pages: int
    parse: Callable[[Path, Sequence[bytes]], list[Page]]  # It takes an exported model's folder, and image files.
    # It takes pairs of truth and prediction. Among its figures is `score`, which is better when higher.
    score: Callable[[Sequence[tuple[Page, Page]]], Figures]


class Reading:
    def __init__(
        self, config: Config, run: RunFolder, sources: Sequence[DataSource], reader: Reader, resumed_at: int
    ) -> None:
        self._config, self._run, self._sources, self._reader = config, run, sources, reader
        self._samples = [Sample(*page) for page in pages_to_read(sources, reader.pages)]
        self._names = [sample.page.name for sample in self._samples]
        # A best model from after the checkpoint is of steps that run again. One from other pages is not comparable.
        best = run.standing()
        self.best = best if best and best.step <= resumed_at and best.pages == self._names else None

    def is_due(self, step: int) -> bool:
        return step % self._reader.every == 0 or step == self._config.steps

    def read(self, step: int, task: Task) -> Validation:
        """Every worker calls it, and parses its share of the pages. Only rank 0 gets the figures."""
        rank, workers = dist.get_rank(), self._config.workers
        with checkpoint.exporting(self._config, self._run, BEST, self._sources, task) as folder:
            own = self._samples[rank::workers]
            shares = gathered(self._reader.parse(folder, [sample.file for sample in own]) if own else [])
            if rank > 0:
                return Validation({})
            found = [shares[place % workers][place // workers] for place in range(len(self._samples))]
            pairs = list(zip((sample.page for sample in self._samples), found, strict=True))
            figures = self._reader.score(pairs)
            if not self.best or figures["score"] > self.best.score:
                self.best = Standing(step, figures["score"], self._names)
                self._run.commit_best(self.best)
            else:
                self._run.remove_partials()
        shown = [
            sample._replace(page=replace(sample.page, regions=tuple(page.blocks)))
            for sample, page in zip(self._samples, found, strict=True)
        ]
        return Validation(figures | {"best_step": self.best.step}, shown)
