"""Groups a table's words into the phrases of its cells, by their spacing and their order in the PDF."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from pagefork.page import Box, Word, bounds

# Gaps between words, in line heights. A gap under the first is always a space, and one over the second never is.
_NEAR, _FAR = 0.3, 0.75
_LEADER = re.compile(r"[.\-_=·…]{4,}")  # A rule or a dot leader that is typed as text.


class Phrase(NamedTuple):
    text: str
    bbox: Box
    line_height: float


def lines(words: Sequence[Word], aspect: float, are_apart: Callable[[Box, Box], bool]) -> list[Phrase]:
    """Joins words that follow each other on a line.

    For a gap that could be a space or a gutter, `are_apart` decides.
    """
    found: list[Phrase] = []
    before: Box | None = None
    for text, box, *_ in words:
        if _LEADER.fullmatch(text) and box.width * aspect > 2 * box.height:  # A short one is a missing value.
            continue
        gap = abs(box.x0 - before.x1) * aspect / (box.height or 1) if before else _FAR
        is_level = before and abs(box.y1 - before.y1) < 0.5 * box.height
        if before and is_level and (gap < _NEAR or (gap < _FAR and not are_apart(before, box))):
            found[-1] = Phrase(f"{found[-1].text} {text}", found[-1].bbox | box, found[-1].line_height)
        else:
            found.append(Phrase(text, box, box.height))
        before = box
    return found


def unwrapped(phrases: Sequence[Phrase]) -> list[Phrase]:
    """Joins the lines of each wrapped cell.

    Most PDFs write a table cell by cell, so a cell's lines follow each other and the next cell begins higher up.
    """
    runs, joined = list(_stacks(phrases)), []
    height = bounds(phrase.bbox for phrase in phrases).height if phrases else 0
    for before, run, after in zip([None, *runs], runs, [*runs[1:], None], strict=False):
        box, half = bounds(phrase.bbox for phrase in run), run[0].line_height / 2
        goes_up = after and after[0].bbox.x0 > box.x0 and after[0].bbox.y0 < run[-1].bbox.y0 - half / 2
        is_beside = before and before[-1].bbox.x1 < box.x0 and before[-1].bbox.y1 > box.y0 + half
        is_column = len(run) > 2 and box.height > 0.7 * height
        has_words = 2 * sum(any(map(str.isalpha, phrase.text)) for phrase in run) >= len(run)
        is_cell = (goes_up or is_beside) and has_words and not is_column
        joined += [Phrase("\n".join(phrase.text for phrase in run), box, 2 * half)] if is_cell else run
    return joined


def _stacks(phrases: Sequence[Phrase]) -> Iterator[list[Phrase]]:
    """Each run in which a phrase lies just under the one before it."""
    run: list[Phrase] = []
    for phrase in phrases:
        above, own = run[-1].bbox if run else phrase.bbox, phrase.bbox
        is_under = -0.5 < (own.y0 - above.y1) / (phrase.line_height or 1) < 0.5 and (above & own._replace(y0=0)).width
        if run and not is_under:
            yield run
            run = []
        run.append(phrase)
    if run:
        yield run
