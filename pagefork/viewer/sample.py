"""Chooses the pages that the viewer's file holds."""

import random
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from pagefork.errors import kind_of

ROWS_SHOWN = 50  # A table of the summary has at most this many rows.


class Traits(NamedTuple):
    """What a page can be filtered by."""

    kinds: frozenset[str]  # Those of its problems.
    categories: frozenset[str]

    @classmethod
    def of(cls, problems: Iterable[str], categories: Iterable[str]) -> "Traits":
        return cls(frozenset(map(kind_of, problems)), frozenset(categories))


def count_kinds(pages: Iterable[Traits]) -> Counter[str]:
    """The number of pages that have each kind of problem."""
    return Counter(kind for page in pages for kind in sorted(page.kinds))


def choose(pages: Sequence[Traits], count: int) -> list[int]:
    """The indexes of `count` pages, in order.

    Each kind of problem in the summary gets a page, even if that takes more than `count`. Then, while there is room,
    each category gets one, pages with problems fill a third, and the rest is drawn at random.
    """
    shuffled = random.Random(0).sample(range(len(pages)), len(pages))
    chosen: set[int] = set()
    kinds = [kind for kind, _ in count_kinds(pages).most_common(ROWS_SHOWN)]
    _cover(chosen, kinds, [page.kinds for page in pages], shuffled, len(pages))
    categories = Counter(category for page in pages for category in sorted(page.categories))
    _cover(chosen, [name for name, _ in categories.most_common()], [page.categories for page in pages], shuffled, count)
    doubtful = [index for index in shuffled if pages[index].kinds and index not in chosen]
    lacking = min(count // 3 - sum(bool(pages[index].kinds) for index in chosen), count - len(chosen))
    chosen.update(doubtful[: max(lacking, 0)])
    rest = [index for index in shuffled if index not in chosen]
    return sorted(chosen.union(rest[: max(count - len(chosen), 0)]))


def _cover(chosen: set[int], names: list[str], has: Sequence[Collection[str]], shuffled: list[int], limit: int) -> None:
    """Adds a page for each name that no chosen page has. The last is the rarest, and its page may have others."""
    for name in reversed(names):
        if len(chosen) < limit and not any(name in has[index] for index in chosen):
            chosen.add(next(index for index in shuffled if name in has[index]))
