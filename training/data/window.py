"""Packing by best fit: the pages that wait for a batch, and which of them go next."""

from collections.abc import Sequence

WINDOW = 24  # pages to choose among


def next_batch(sizes: Sequence[int], budget: int) -> list[int]:
    """The first, which has waited longest, and those that fill the rest of the budget best."""
    return [0, *(index + 1 for index in best_fit(sizes[1:], budget - sizes[0]))]


def best_fit(sizes: Sequence[int], room: int) -> list[int]:
    """The indexes whose sizes come closest to `room` from below. Where there is a choice, the earlier ones."""
    sums = [1]  # bit n of sums[i] says that some of the first i sizes add up to n
    for size in sizes:
        sums.append((sums[-1] | sums[-1] << size) & ((2 << room) - 1))
    chosen, rest = [], sums[-1].bit_length() - 1
    for index in reversed(range(len(sizes))):
        if not sums[index] >> rest & 1:
            chosen.append(index)
            rest -= sizes[index]
    return chosen[::-1]
