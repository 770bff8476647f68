"""Finds the lines, the paragraphs and the ruled tables in a page's ink, with no model and no text layer."""

from collections.abc import Iterable
from functools import reduce
from operator import or_

import numpy as np
from scipy import ndimage

from pagefork.page import Box
from pagefork.reading.ink import Ink, Mask, long_runs

MAX_GLYPH_PX = 70  # A larger patch of ink is a rule or a drawing. Sizes are at the scale of `Ink`.
_MIN_LINE_PX = 7
_GUTTER_PX = 70  # A gap between words is never this much taller than its line.


def edges_of(labels: np.ndarray) -> np.ndarray:
    """The box of each labelled patch, in pixels."""
    return np.array([(x.start, y.start, x.stop, y.stop) for y, x in ndimage.find_objects(labels)], int).reshape(-1, 4)


def are_glyphs(edges_N4: np.ndarray) -> Mask:
    """Which patches are small enough to be a letter, or a word whose letters touch."""
    x0, y0, x1, y1 = edges_N4.T
    return (y1 - y0 < MAX_GLYPH_PX) & (x1 - x0 < 4 * MAX_GLYPH_PX)


def printed_lines(ink: Ink, covered: Iterable[Box] = ()) -> list[Box]:
    """The box of each line outside the covered boxes, in fractions of the page."""
    height, width = ink.mask.shape
    return [line.scaled(1 / width, 1 / height) for line in _lines(ink, covered)]


def _lines(ink: Ink, covered: Iterable[Box]) -> list[Box]:
    """The lines outside the boxes, in pixels, from the top down."""
    mask = _glyphs(ink.mask)
    for box in covered:
        mask[ink.window(box)] = False
    pieces = [Box(*edges) for edges in edges_of(ndimage.label(ndimage.maximum_filter(mask, (2, 7)))[0]).tolist()]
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
        (line for line in lines if line.height > _MIN_LINE_PX and line.width > 1.5 * line.height),
        key=lambda line: line.y0,
    )


def paragraphs(ink: Ink, covered: Iterable[Box] = ()) -> list[Box]:
    """The paragraphs outside the boxes."""
    stacks: list[list[Box]] = []
    for line in _lines(ink, covered):
        above = [stack for stack in stacks[-60:] if _is_under(line, stack[-1])]
        lowest = max((stack[-1].y1 for stack in above), default=0)
        above = [stack for stack in above if lowest - stack[-1].y1 < _MIN_LINE_PX]  # Close type has two lines in reach.
        if len(above) == 1 and not _opens_paragraph(line, above[0]):
            above[0].append(line)
        else:
            stacks.append([line])
    height, width = ink.mask.shape
    found: list[Box] = []
    for box in (reduce(or_, stack) for stack in stacks):
        overlapped = [other for other in found if max(box.cover(other), other.cover(box)) > 0.5]
        found = [*(other for other in found if other not in overlapped), reduce(or_, overlapped, box)]
    return [box.scaled(1 / width, 1 / height) for box in found]


def ruled_tables(ink: Ink) -> list[Box]:
    """The box of each lattice of rules with at least two rows and two columns, and with print in it."""
    (level, upright), (height, width), found = _rules(ink.mask), ink.mask.shape, []
    for window in ndimage.find_objects(ndimage.label(ndimage.maximum_filter(level | upright, 9))[0]):
        rows, columns = (
            ndimage.label(ndimage.maximum_filter1d(each.mean(axis=1) > 0.7, 9))[1]
            for each in (level[window], upright[window].T)
        )
        box = Box(window[1].start / width, window[0].start / height, window[1].stop / width, window[0].stop / height)
        if min(rows, columns) > 2 and ink.count_corners(box) > 3 * rows * columns and box.area < 0.8:
            found.append(box)
    return found


def _rules(mask: Mask) -> tuple[Mask, Mask]:
    """The level rules, and the upright ones."""
    return long_runs(mask, MAX_GLYPH_PX + 1, axis=1), long_runs(mask, MAX_GLYPH_PX + 1, axis=0)


def _glyphs(mask: Mask) -> Mask:
    """The ink without rules, frames and drawings. Writing may touch a rule, so those are taken out first."""
    rules = np.logical_or(*_rules(mask))
    labels, _ = ndimage.label(mask & ~rules, np.ones((3, 3)))
    return np.concatenate([[False], are_glyphs(edges_of(labels))])[labels]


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


def _is_under(line: Box, above: Box) -> bool:
    short, tall = sorted((line.height, above.height))
    overlap = min(line.x1, above.x1) - max(line.x0, above.x0)
    gap = line.y0 - above.y1
    is_alike = tall < 1.6 * short or gap < 0.4 * short  # Lines that are set close may touch, and count as one.
    return -0.5 * short < gap < 1.1 * short and is_alike and overlap > 0.5 * min(line.width, above.width)


def _opens_paragraph(line: Box, stack: list[Box]) -> bool:
    above, right = stack[-1], max(line.x1, *(each.x1 for each in stack))
    em = min(line.height, above.height)
    is_short = right - above.x1 > 0.35 * line.width
    is_indented = line.x0 - above.x0 > 0.6 * em and right - above.x1 > em and len(stack) > 1
    is_wider_gap = len(stack) > 1 and line.y0 - above.y1 > above.y0 - stack[-2].y1 + 0.6 * em
    return is_short or is_indented or is_wider_gap
