"""What a page's analysis saw that its result does not hold, and that is needed to tie the page to those before it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

Stretch = tuple[float, float]  # From left to right, in fractions of the upright page.


class TableLook(NamedTuple):
    covered: Sequence[Stretch]  # Where its body has text. The gaps part its columns.
    is_top_bold: bool
    is_body_bold: bool


class Clues(NamedTuple):
    """Both are by the block's id."""

    levels: Mapping[int, int]  # The levels that the PDF's bookmarks or tags give its title and its headings.
    tables: Mapping[int, TableLook]  # A scan's tables have none.


NO_CLUES = Clues({}, {})


def covered(stretches: Iterable[Stretch]) -> list[Stretch]:
    """The stretches in order, with those that overlap merged."""
    merged: list[Stretch] = []
    for start, end in sorted(stretches):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged
