"""The learning rate, as a share of its peak. It depends on the step alone, so a checkpoint need hold nothing more."""

import math


def cosine(step: int, warmup_steps: int, steps: int, floor: float) -> float:
    """Steps count from 1."""
    if step <= warmup_steps:
        return step / warmup_steps
    return floor + (1 - floor) * (1 + math.cos(math.pi * (step - 1 - warmup_steps) / (steps - warmup_steps))) / 2
