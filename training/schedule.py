"""The learning rate schedule. It depends only on the step, so it has no state to save in a checkpoint."""

import math


def cosine(step: int, warmup_steps: int, steps: int, floor: float) -> float:
    """A linear warm-up and a cosine decay to `floor`, as a share of the peak rate. Steps count from 1."""
    if step <= warmup_steps:
        return step / warmup_steps
    return floor + (1 - floor) * (1 + math.cos(math.pi * (step - 1 - warmup_steps) / (steps - warmup_steps))) / 2
