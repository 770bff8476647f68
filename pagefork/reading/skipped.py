"""Counts the inputs that a command did not use, so that none is dropped silently."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator

_EXAMPLES = 3


class Skipped:
    """A count for each reason, with the first few names. It stays small however many there are."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._examples: dict[str, list[str]] = defaultdict(list)

    def add(self, reason: str, name: object, count: int = 1) -> None:
        self.counts[reason] += count
        if len(self._examples[reason]) < _EXAMPLES:
            self._examples[reason].append(os.fsencode(str(name)).decode(errors="backslashreplace"))

    def lines(self) -> Iterator[str]:
        for reason, count in self.counts.most_common():
            more = ", …" if count > _EXAMPLES else ""
            yield f"Not used: {count:,} {reason} ({', '.join(self._examples[reason])}{more})"
