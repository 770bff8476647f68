"""What the training loop asks of a model. Data, checkpoints, logs and the launcher are the same for all."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch

from pagefork.training.data.augment import Sample

Figures = dict[str, float]


class Validation(NamedTuple):
    figures: Figures
    shown: Sequence[Sample] = ()  # A few of this worker's pages, to be logged as images.
    should_stop: bool = False


class Frozen(NamedTuple):
    """The part of a task's state that checkpoints leave out, since the initial model has it."""

    names: frozenset[str] = frozenset()
    fingerprint: str | None = None  # The hash of the initial model's files, if it has any.


class Task(Protocol):
    """All workers call `step`, `validate` and `export` together. The feed's thread calls the other three."""

    state: torch.nn.Module  # A checkpoint holds the optimiser, and all of this that is not `frozen`.
    frozen: Frozen
    optimizer: torch.optim.Optimizer
    budget: int  # The capacity of a batch, in the same unit as an item's size.

    def prepare(self, sample: Sample) -> Any:
        """An item with a `size`, made without decoding the image. Raises LeftOut."""

    def cost(self, items: Sequence[Any]) -> float: ...

    def load(self, items: Sequence[Any]) -> Any:
        """Makes a batch. With no items, it makes an empty one that adds nothing to the loss."""

    def step(self, number: int, batches: Iterator[Any], count: int) -> Figures:
        """One optimiser step on this worker's `count` batches. The figures are of all workers."""

    def validate(self, samples: Iterable[Sample]) -> Validation: ...

    def export(self, folder: Path) -> None:
        """Saves the model. Every worker calls it, and rank 0 writes."""
