"""One worker's lanes. A thread reads, tokenises and decodes their next batches while the model works on this one."""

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

_AHEAD = 2  # batches; one of 16K tokens has 250 MB of pixels


class Feed:
    def __init__(
        self, config: Config, sources: Sequence[DataSource], task: Task, rank: int, saved: Sequence[State] = ()
    ) -> None:
        self.turns = -(-config.global_batch // config.workers)  # the same for all workers, though some then idle
        self.states: dict[int, State] = {}  # of each lane, after the last batch that was handed out
        self.waited_s = 0.0
        self._seed, self._task = config.seed, task
        numbers = range(rank, config.global_batch, config.workers)
        orders = [PageOrder(source, config.seed, config.global_batch, len(numbers)) for source in sources]
        lanes = [Lane(number, config, orders, task.prepare, saved[number] if saved else None) for number in numbers]
        self._stream, self._thread = self._load(lanes), ThreadPoolExecutor(1, "feed")
        self._coming = deque(self._thread.submit(next, self._stream) for _ in range(_AHEAD))

    def batches(self, step: int) -> Iterator[Any]:
        """Before each, torch is seeded by the step and the lane, so no worker has a random state of its own."""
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
            # Workers wait for each other at every turn, so each runs its dearest batch first.
            taken.sort(key=lambda batch: -self._task.cost(batch[1]))
            for number, items in taken + [(None, [])] * (self.turns - len(taken)):
                yield number, self._task.load(items), states
