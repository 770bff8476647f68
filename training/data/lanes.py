"""Lanes: deterministic, endless streams of batches. A run has one for each batch of a step.

A lane depends only on the settings and on its own number, and not on the worker that runs it. So any number of workers
gets the same steps, and a checkpoint can resume on another number.
"""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from pagefork.errors import PageforkError
from pagefork.training.config import Config
from pagefork.training.data.augment import Augmenter, Sample
from pagefork.training.data.order import PageOrder
from pagefork.training.data.window import WINDOW, next_batch

MAX_MISSES = 5000  # A dataset with this many unusable pages in a row is refused.


class Sized(Protocol):
    @property
    def size(self) -> int:
        """How much of a batch's budget it takes."""


Item = TypeVar("Item", bound=Sized)
State = dict[str, Any]  # A lane's state can be written as JSON.


class LeftOut(Exception):
    """A page that cannot be learned from. Its arguments are the name that it is counted under, and the reason."""


class _Place(NamedTuple):
    source: int
    epoch: int
    offset: int


class Lane(Generic[Item]):
    def __init__(
        self,
        number: int,
        config: Config,
        orders: Sequence[PageOrder],
        prepare: Callable[[Sample], Item],
        state: State | None = None,
    ) -> None:
        self.number, self._config, self._orders, self._prepare = number, config, orders, prepare
        self._augment = Augmenter(config.wear, config.turn, config.augment)
        state = state or {"next": [[0, 0]] * len(orders), "taken": [0] * len(orders), "held": [], "left_out": {}}
        # For each dataset, the epoch and the index in this lane's stretch of it.
        self._next = [tuple(cursor) for cursor in state["next"]]
        self._taken: list[int] = list(state["taken"])
        self._held = {place: self._item(place) for place in map(_Place._make, state["held"])}
        self._left_out: Counter[str] = Counter(state["left_out"])
        self._leads = [random.Random(f"{number} {source}").random() for source in range(len(orders))]

    def state(self) -> State:
        held = list(self._held)
        return {"next": list(self._next), "taken": list(self._taken), "held": held, "left_out": dict(self._left_out)}

    def take(self, budget: int) -> list[Item]:
        while len(self._held) < min(WINDOW, budget):
            self._draw()
        places, sizes = list(self._held), [item.size for item in self._held.values()]
        return [self._held.pop(places[index]) for index in next_batch(sizes, budget)]

    def _draw(self) -> None:
        """Draws a page from the dataset that is furthest behind its weight."""
        source = min(
            range(len(self._orders)), key=lambda s: (self._taken[s] + self._leads[s]) / self._orders[s].source.weight
        )
        order = self._orders[source]
        for _ in range(tries := min(4 * order.pages + 20, MAX_MISSES)):
            place = self._advance(source)
            try:
                self._held[place] = self._item(place)
            except LeftOut as refusal:
                kind, reason = refusal.args
                self._left_out[kind] += 1
            else:
                self._taken[source] += 1
                return
        raise PageforkError(f"{tries} pages in a row of {order.source.location} cannot be used: {reason}")

    def _advance(self, source: int) -> _Place:
        epoch, index = self._next[source]
        while index >= len(stretch := self._orders[source].stretch(self.number, epoch)):
            epoch, index = epoch + 1, 0
        self._next[source] = epoch, index + 1
        return _Place(source, epoch, stretch[index])

    def _item(self, place: _Place) -> Item:
        sample = Sample(*self._orders[place.source].page(place.epoch, place.offset))
        return self._prepare(self._augment(sample, f"{self._config.seed} {place}"))
