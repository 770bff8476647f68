"""Best-fit packing: chooses the next batch from a window of waiting pages."""

from collections.abc import Sequence

WINDOW = 24  # How many pages wait in the window.


def next_batch(sizes: Sequence[int], budget: int) -> list[int]:
    """The indexes of the page that has waited longest, and of those that best fill the rest of the budget."""
    return [0, *(index + 1 for index in best_fit(sizes[1:], budget - sizes[0]))]


def best_fit(sizes: Sequence[int], room: int) -> list[int]:
    """The indexes whose sizes come closest to `room` from below. Where there is a choice, the earlier ones."""
    sums = [1]  # This is subset sum with bitsets: bit n of sums[i] is set if some of the first i sizes add up to n.
    for size in sizes:
        sums.append((sums[-1] | sums[-1] << size) & ((2 << room) - 1))
    chosen, rest = [], sums[-1].bit_length() - 1
    for index in reversed(range(len(sizes))):
        if not sums[index] >> rest & 1:
            chosen.append(index)
            rest -= sizes[index]
    return chosen[::-1]
