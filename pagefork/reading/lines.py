"""Finds the lines of print in a mask of ink, with no model and no text layer."""

import numpy as np

from pagefork.page import Box
from pagefork.reading.masks import Mask, grown, labelled, long_runs, patch_boxes

MAX_GLYPH_PX = 70  # A larger patch of ink is a rule or a drawing. Sizes are at the scale of `Ink`.
MIN_LINE_PX = 7
_GUTTER_PX = 70  # A gap between words is never this much taller than its line.


def are_glyphs(edges_N4: np.ndarray) -> Mask:
    """Which patches are small enough to be a letter, or a word whose letters touch."""
    x0, y0, x1, y1 = edges_N4.T
    return (y1 - y0 < MAX_GLYPH_PX) & (x1 - x0 < 4 * MAX_GLYPH_PX)


def find_lines(ink: Mask, covered: Mask | None = None, min_aspect: float = 1.5) -> list[Box]:
    """The lines of print outside what is covered, in pixels, from the top down."""
    mask = _glyphs(ink) if covered is None else _glyphs(ink) & ~covered
    pieces = [Box(*edges) for edges in patch_boxes(grown(mask, 2, 7)).tolist()]
    lines: list[Box] = []
    rows: dict[int, list[int]] = {}  # The indexes of the lines whose middles are in each band of the page.
    for piece in sorted(piece for piece in pieces if piece.height >= 5 and piece.height < 1.5 * MAX_GLYPH_PX):
        band = int(piece.y0 + piece.y1) // 60
        near = (index for each in (band - 1, band, band + 1) for index in rows.get(each, ()))
        if (index := next((index for index in near if _follows(piece, lines[index], mask)), None)) is None:
            rows.setdefault(band, []).append(len(lines))
            lines.append(piece)
        else:
            lines[index] |= piece
    return sorted(
        (line for line in lines if line.height > MIN_LINE_PX and line.width > min_aspect * line.height),
        key=lambda line: line.y0,
    )


def rules_in(mask: Mask) -> tuple[Mask, Mask]:
    """The horizontal rules, and the vertical ones."""
    return long_runs(mask, MAX_GLYPH_PX + 1, axis=1), long_runs(mask, MAX_GLYPH_PX + 1, axis=0)


def _glyphs(mask: Mask) -> Mask:
    """The ink without rules, frames and drawings. Writing may touch a rule, so those are taken out first."""
    rules = np.logical_or(*rules_in(mask))
    labels, edges_N4 = labelled(mask & ~rules)
    return np.concatenate([[False], are_glyphs(edges_N4)])[labels]


def _follows(piece: Box, line: Box, mask: Mask) -> bool:
    short, tall = sorted((piece.height, line.height))
    is_level = min(piece.y1, line.y1) - max(piece.y0, line.y0) > 0.5 * short
    return is_level and piece.x0 - line.x1 < 0.8 * min(tall, 40) and not _is_gutter(line, piece, mask)


def _is_gutter(left: Box, right: Box, mask: Mask) -> bool:
    """Whether the gap goes on through the lines above or below, which also begin just after it."""
    x0, x1, y0, y1 = int(left.x1), int(right.x0), int(right.y0), int(right.y1)
    for rows in (slice(max(y0 - _GUTTER_PX, 0), y0), slice(y1, y1 + _GUTTER_PX)):
        if (
            x1 - x0 > 5
            and mask[rows].size
            and not mask[rows, x1 - 6 : x1].any()
            and mask[rows, x1 : x1 + 12].any(axis=1).mean() > 0.3
        ):
            return left.width > 5 * left.height or left.width > 200  # A list's marker is no column.
    return False
