"""Detects a stream that loops, as opposed to one that repeats because the page does.

A repetition penalty would damage dot leaders and tables of zeros. Here a repeat is allowed as long as the block has
enough ink to print it.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pagefork.formats.latex import COMMAND
from pagefork.model.markups.grammar import Grammar

_EVERY = 16  # A stream is checked once in this many tokens.
_MIN_REPEAT_TOKENS = 48
_MAX_LATEX_REPEAT_TOKENS = 256
_UNPRINTED = re.compile(r"[\s{}&^_$\\]")


class Runaway(NamedTuple):
    """Why a stream was stopped."""

    reason: str
    good_tokens: int  # How many tokens come before the repeats. Where nothing repeats, it is all of them.


class LoopDetector:
    """Watches one block's stream."""

    def __init__(self, grammar: Grammar, corners: int, cells: int = 0, columns: int = 0) -> None:
        """`corners` measures the ink in the block's box. A table's box has room for `cells` and for `columns`."""
        self._grammar, self._spell, self._corners = grammar, grammar.spell, corners
        self._cells, self._columns = cells, columns
        self._glyphs = 0

    def check(self, tokens: Sequence[int]) -> Runaway | None:
        """Call it with all the stream's tokens, after each new one."""
        if len(tokens) % _EVERY:
            return None
        self._glyphs += self._count(tokens[-_EVERY:])
        start, period = repeating_tail(tokens)
        # A dense table has the ink for thousands of tokens, so a row that never ends needs a limit of its own.
        is_too_wide = 0 < self._columns < self._grammar.cells_in_last_row(tokens)
        says_too_much = is_too_wide or self._glyphs > 1.5 * self._corners + 96
        if period and (says_too_much or self._overflows(tokens[start:], period)):
            return Runaway("looped", start + period)
        if says_too_much:
            return Runaway("said more than its box holds", len(tokens))
        return None

    def _overflows(self, repeats: Sequence[int], period: int) -> bool:
        """Whether the repeats are more than the box can hold.

        Empty cells and LaTeX commands take many tokens for little ink, so they have limits of their own.
        """
        if self._cells:
            tags = sum(not self._spell([token]) for token in repeats[:period]) * len(repeats) // period
            is_idle = tags > self._cells + _MIN_REPEAT_TOKENS
        else:
            is_idle = len(repeats) > _MAX_LATEX_REPEAT_TOKENS and bool(COMMAND.search(self._spell(repeats)))
        is_long = len(repeats) > 6 * self._corners + self._cells + _MIN_REPEAT_TOKENS
        return is_idle or is_long or self._count(repeats) > 1.25 * self._corners + 24

    def _count(self, tokens: Sequence[int]) -> int:
        return len(_UNPRINTED.sub("", COMMAND.sub("x", self._spell(tokens))))


def repeating_tail(tokens: Sequence[int]) -> tuple[int, int]:
    """The start and the period of a long repeat at the end of the tokens. The period is 0 if there is none."""
    end = len(tokens)
    for period in range(1, end // 2 + 1):
        start = end - period
        while start and tokens[start - 1] == tokens[start - 1 + period]:
            start -= 1
        if end - start >= max(2 * period, _MIN_REPEAT_TOKENS):
            return start, period
    return end, 0
