"""How often each of the scheduler's repairs acted over a set of pages, and how often it helped."""

from collections.abc import Iterable
from itertools import chain

from pagefork.api.options import REPAIR_NAMES
from pagefork.serving.decoding.given import MISREAD_CROP


def repair_totals(pages: Iterable[Iterable[tuple[str, int, int]]]) -> dict[str, dict[str, int]]:
    """Takes each page's `RepairCount`s."""
    totals = {name: {"tried": 0, "helped": 0} for name in (*REPAIR_NAMES, MISREAD_CROP)}
    for name, tried, helped in chain.from_iterable(pages):
        totals[name]["tried"] += tried
        totals[name]["helped"] += helped
    return totals
