"""Picks the pages that are most worth a person's time."""

import heapq
from collections.abc import Iterator
from dataclasses import replace

from pagefork.dataset.export.selection import Selection
from pagefork.dataset.reader import Entry
from pagefork.dataset.results import UNCORRECTED
from pagefork.errors import PageforkError
from pagefork.reading.skipped import Skipped


def most_doubtful(selection: Selection, count: int, skipped: Skipped) -> Selection:
    """Pages with problems come first. Among them, and among the rest, a page is as sure as its least sure block."""

    def doubts() -> Iterator[tuple[bool, float, Entry]]:
        for entry, page in zip(selection.entries(), selection.labels(), strict=True):
            if selection.is_chosen(entry):
                is_clean = all(problem == UNCORRECTED for problem in page.problems)
                scores = [block.score for block in page.blocks if block.score is not None and not entry.verified]
                if scores or not is_clean:
                    yield is_clean, min(scores, default=0), entry
                else:
                    skipped.add("pages that are verified, or have no problem and no confidence", entry.name)

    if not (chosen := frozenset(entry for _, _, entry in heapq.nsmallest(count, doubts()))):
        raise PageforkError("\n".join([f"no page of {selection.dataset.location} is in doubt", *skipped.lines()]))
    return replace(selection, only=chosen)
