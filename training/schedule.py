"""The learning rate, as a share of its peak. It depends on the step alone, so a checkpoint need hold nothing more."""

import math


def cosine(step: int, warmup_steps: int, steps: int) -> float:
    """Steps count from 1. After the warm-up it falls to a tenth."""
    if step <= warmup_steps:
        return step / warmup_steps
    return 0.55 + 0.45 * math.cos(math.pi * (step - 1 - warmup_steps) / (steps - warmup_steps))
