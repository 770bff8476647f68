"""Finds spaces and line ends from the gaps between glyphs, since TeX prints neither as a character."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from pagefork.weak_labels.layout.ink import Glyph


def separator(before: Glyph, after: Glyph) -> str:
    drop = after.baseline - before.baseline
    size = before.size if before.size > after.size else after.size
    if drop:
        back = (before.start - after.start) / size
        # A large sign hangs from a raised baseline, so a line that begins with one seems to be only a little lower.
        goes_back = (drop > 0.6 * size and back > 0) or (drop > 0.1 * size and back > (1 if after.hangs else 8))
        if goes_back or not -1.2 * size <= drop <= 1.05 * size:
            return "\n"
    return " " if after.start - before.end > 0.13 * size else ""


def lines(glyphs: Sequence[Glyph]) -> Iterator[Sequence[Glyph]]:
    return split(glyphs, lambda before, after: separator(before, after) == "\n")


def split(glyphs: Sequence[Glyph], between: Callable[[Glyph, Glyph], object]) -> Iterator[Sequence[Glyph]]:
    """Cuts wherever `between` is true of two neighbours, but never inside a formula."""
    cuts = [i for i, (a, b) in enumerate(pairwise(glyphs), 1) if not (a.math and a.math == b.math) and between(a, b)]
    return (glyphs[start:end] for start, end in pairwise([0, *cuts, len(glyphs)]) if start < end)


def new_phrase(before: Glyph, after: Glyph) -> bool:
    goes_back = after.end < before.start - 3 * after.size and after.baseline < before.baseline + 0.5 * after.size
    return goes_back or after.start - before.end > 3 * after.size
