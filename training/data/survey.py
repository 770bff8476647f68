"""Tries a sample of a run's pages before it starts, to count what is usable and how many pages fill a batch."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Generic, NamedTuple

from pagefork.dataset import Dataset
from pagefork.errors import PageforkError
from pagefork.training.config import Config
from pagefork.training.data.augment import Sample
from pagefork.training.data.corpus import DataSource, count
from pagefork.training.data.lanes import MAX_MISSES, Item, Lane, LeftOut
from pagefork.training.data.order import PageOrder

_PAGES = 1024  # A dataset with more training pages than this is sampled.
_LANES, _BATCHES = 4, 128


class Sampled(NamedTuple, Generic[Item]):
    """One dataset's sample."""

    source: DataSource
    items: list[Item]  # One for each usable page.
    left_out: Counter[str]

    @property
    def scale(self) -> float:
        """How many of the dataset's training pages each page of the sample stands for."""
        return count(self.source.training) / (len(self.items) + self.left_out.total())

    @property
    def pages(self) -> int:
        return round(len(self.items) * self.scale)


class Survey(Generic[Item]):
    def __init__(
        self, config: Config, sources: Sequence[DataSource], measure: Callable[[Sample], Item], budget: int
    ) -> None:
        """`measure` raises LeftOut for an unusable page. A dataset that has only such pages is refused."""
        self.datasets = [_sample(source, measure) for source in sources]
        self._items = [item for dataset in self.datasets for item in dataset.items]
        self._shares = [own.source.weight / len(own.items) for own in self.datasets for _ in own.items]
        numbers = range(min(config.global_batch, _LANES))
        orders = [PageOrder(source, config.seed, config.global_batch, len(numbers)) for source in sources]
        lanes = [Lane(number, config, orders, measure) for number in numbers]
        # For each of the run's first steps, the very batches that its first lanes will take.
        self.steps = [[lane.take(budget) for lane in lanes] for _ in range(_BATCHES // len(lanes))]
        filled = fmean(sum(item.size for item in batch) for step in self.steps for batch in step)
        self.pages_a_batch = filled / self.mean(lambda item: item.size)

    def mean(self, figure: Callable[[Item], float]) -> float:
        """The mean over the pages that the run draws, so each dataset counts by its weight."""
        return fmean(list(map(figure, self._items)), self._shares)

    def total(self, figure: Callable[[Item], float]) -> float:
        """The sum over one pass through all the datasets."""
        return sum(own.scale * sum(map(figure, own.items)) for own in self.datasets)


def _sample(source: DataSource, measure: Callable[[Sample], Item]) -> Sampled[Item]:
    items, left_out, dataset = list[Item](), Counter[str](), Dataset(source.location)
    for group in random.Random(0).sample(source.training, len(source.training)):
        if len(items) + left_out.total() >= (_PAGES if items else MAX_MISSES):
            break
        for page, file in dataset.read(group):
            try:
                items.append(measure(Sample(page, file)))
            except LeftOut as refusal:
                kind, reason = refusal.args
                left_out[kind] += 1
    if not items:
        raise PageforkError(f"{left_out.total()} pages in a row of {source.location} cannot be used: {reason}")
    return Sampled(source, items, left_out)
