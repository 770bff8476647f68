"""Prefetches one worker's batches. A thread reads, tokenises and decodes the next ones while the model runs."""

import random
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from pagefork.training.config import Config
from pagefork.training.data.corpus import DataSource
from pagefork.training.data.lanes import Lane, State
from pagefork.training.data.order import PageOrder
from pagefork.training.task import Task

_AHEAD = 2  # How many batches are prefetched. One of 16K tokens has 250 MB of pixels.


class Feed:
    def __init__(
        self, config: Config, sources: Sequence[DataSource], task: Task, rank: int, saved: Sequence[State] = ()
    ) -> None:
        self.turns = config.turns
        self.states: dict[int, State] = {}  # The state of each lane after the last batch that was handed out.
        self.waited_s = 0.0
        self._seed, self._task = config.seed, task
        numbers = range(rank, config.global_batch, config.workers)
        orders = [PageOrder(source, config.seed, config.global_batch, len(numbers)) for source in sources]
        lanes = [Lane(number, config, orders, task.prepare, saved[number] if saved else None) for number in numbers]
        self._stream, self._thread = self._load(lanes), ThreadPoolExecutor(1, "feed")
        self._coming = deque(self._thread.submit(next, self._stream) for _ in range(_AHEAD))

    def batches(self, step: int) -> Iterator[Any]:
        """Yields a step's batches. torch is seeded by the step and the lane before each, so no worker has its own RNG
        state.
        """
        self.waited_s = 0.0
        for _ in range(self.turns):
            began = time.monotonic()
            number, batch, self.states = self._coming.popleft().result()
            self.waited_s += time.monotonic() - began
            self._coming.append(self._thread.submit(next, self._stream))
            torch.manual_seed(random.Random(f"{self._seed} {step} {number}").getrandbits(63))
            yield batch

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _load(self, lanes: Sequence[Lane[Any]]) -> Iterator[tuple[int | None, Any, dict[int, State]]]:
        while True:
            taken: list[tuple[int | None, list[Any]]] = [(lane.number, lane.take(self._task.budget)) for lane in lanes]
            states = {lane.number: lane.state() for lane in lanes}
            # Workers synchronise after every batch, so each runs its most expensive batch first.
            taken.sort(key=lambda batch: -self._task.cost(batch[1]))
            for number, items in taken + [(None, [])] * (self.turns - len(taken)):
                yield number, self._task.load(items), states
