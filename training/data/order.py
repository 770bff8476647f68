"""Shuffles a dataset's training pages for each epoch. Any position can be read without listing the pages before it."""

import random
from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate

from pagefork.dataset import Dataset
from pagefork.page import Page
from pagefork.training.data.corpus import DataSource, count

_GROUPS_A_STEP = 16  # A step's pages come from at least this many row groups.


class PageOrder:
    """Row groups are shuffled, and then the pages within a few of them, so a lane holds only those few in memory."""

    def __init__(self, source: DataSource, seed: int, lanes: int, own_lanes: int) -> None:
        self.source, self._seed, self._lanes = source, seed, lanes
        self.pages = count(source.training)
        self._together = -(-_GROUPS_A_STEP // lanes)
        dataset, held = Dataset(source.location), own_lanes * self._together + 1
        self._read = lru_cache(held)(lambda group: dataset.read(source.training[group]))
        self._epoch, self._chunk = lru_cache(4)(self._shuffle_groups), lru_cache(held)(self._shuffle_pages)

    def stretch(self, lane: int, epoch: int) -> range:
        """This lane's positions in an epoch. The lanes' stretches cover it exactly once.

        They rotate from epoch to epoch, since in a small dataset some stretches are empty.
        """
        turn = (lane + epoch) % self._lanes
        return range(turn * self.pages // self._lanes, (turn + 1) * self.pages // self._lanes)

    def page(self, epoch: int, offset: int) -> tuple[Page, bytes]:
        _, starts = self._epoch(epoch)
        chunk = bisect_right(starts, offset) - 1
        group, row = self._chunk(epoch, chunk)[offset - starts[chunk]]
        return self._read(group)[row]

    def _shuffle_groups(self, epoch: int) -> tuple[list[list[int]], list[int]]:
        groups = self.source.training
        order = random.Random(f"{self._seed} {epoch}").sample(range(len(groups)), len(groups))
        chunks = [order[start : start + self._together] for start in range(0, len(order), self._together)]
        return chunks, [0, *accumulate(sum(len(groups[group].rows) for group in chunk) for chunk in chunks)]

    def _shuffle_pages(self, epoch: int, chunk: int) -> list[tuple[int, int]]:
        chunks, _ = self._epoch(epoch)
        pages = [(group, row) for group in chunks[chunk] for row in range(len(self.source.training[group].rows))]
        return random.Random(f"{self._seed} {epoch} {chunk}").sample(pages, len(pages))
