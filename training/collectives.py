"""Collectives for small values. Every worker must make the same calls, in the same order."""

from collections.abc import Sequence
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from pagefork.errors import PageforkError

T = TypeVar("T")


def summed(values: Sequence[float]) -> list[float]:
    tensor = torch.tensor(values, dtype=torch.float64, device="cuda" if dist.get_backend() == "nccl" else "cpu")
    dist.all_reduce(tensor)
    return tensor.tolist()


def gathered(value: T) -> list[T]:
    """Every worker's value, in the order of their ranks."""
    values: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values


def require_finite(loss: float, grad_norm: float) -> None:
    """Raises if training has diverged. The figures must be those of all workers, so that they stop together."""
    if not torch.tensor([loss, grad_norm]).isfinite().all():
        raise PageforkError(f"the loss is {loss} and the gradient's norm is {grad_norm}; try a lower learning_rate")
