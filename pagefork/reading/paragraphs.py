"""Finds the paragraphs and the ruled tables in a page's ink, and how much text they need."""

import re
from collections.abc import Iterable, Iterator, Sequence
from statistics import median

import numpy as np

from pagefork.formats.paragraphs import UNSPACED
from pagefork.page import Box, bounds
from pagefork.reading.ink import Ink
from pagefork.reading.lines import MIN_LINE_PX, find_lines, rules_in
from pagefork.reading.masks import Mask, grown, patch_boxes, runs

_MIN_FILL = 1.4  # A line holds about two letters for each length of its own height, and in no type fewer than this.


def shortfalls(ink: Ink, readings: Sequence[tuple[Box, str]]) -> list[float]:
    """For each box with its text, the share of its printed lines that the text is too short for.

    The other readings show how closely the page is set. A box of under three lines shows too little, and gets 0.
    """
    (height, width), fills = ink.mask.shape, dict[int, float]()
    lines_L4 = np.array(ink.lines if readings else ()).reshape(-1, 4)
    middles_L2, sizes_L2 = (
        (lines_L4[:, :2] + lines_L4[:, 2:]) / 2,
        (lines_L4[:, 2:] - lines_L4[:, :2]) * (width, height),
    )
    for index, (box, text) in enumerate(readings):
        own = sizes_L2[((box[:2] < middles_L2) & (middles_L2 < box[2:])).all(axis=1)]
        if len(own) > 2:
            fills[index] = text_width(text) * float(np.median(own[:, 1]) / own[:, 0].sum())
    usual = max(median(fills.values()), _MIN_FILL) if len(fills) > 2 else _MIN_FILL
    return [max(1 - fills.get(index, usual) / usual, 0) for index in range(len(readings))]


def text_width(text: str) -> int:
    """In Latin letters, of which a Chinese character is as wide as two."""
    return len(text) + len(re.findall(UNSPACED, text))


def paragraphs(ink: Ink, covered: Iterable[Box] = ()) -> list[Box]:
    """The paragraphs outside the boxes."""
    stacks: list[list[Box]] = []
    for line in find_lines(ink.mask, ink.covered(covered, 3)):
        above = [stack for stack in stacks[-60:] if _is_under(line, stack[-1])]
        lowest = max((stack[-1].y1 for stack in above), default=0)
        above = [stack for stack in above if lowest - stack[-1].y1 < MIN_LINE_PX]  # Close type has two lines in reach.
        if len(above) == 1 and not _opens_paragraph(line, above[0]):
            above[0].append(line)
        else:
            stacks.append([line])
    height, width = ink.mask.shape
    found: list[Box] = []
    for box in (bounds(stack) for stack in stacks):
        overlapped = [other for other in found if max(box.cover(other), other.cover(box)) > 0.5]
        found = [*(other for other in found if other not in overlapped), bounds([box, *overlapped])]
    return [box.scaled(1 / width, 1 / height) for box in found]


def ruled_tables(ink: Ink) -> list[Box]:
    """The box of each lattice of rules in the ink that has print in it."""
    (height, width), found = ink.mask.shape, []
    for box, rows, columns in lattices(*rules_in(ink.mask), share=0.7, apart_px=9):
        box = box.scaled(1 / width, 1 / height)
        if ink.count_corners(box) > 3 * rows * columns and box.area < 0.8:
            found.append(box)
    return found


def lattices(horizontal: Mask, vertical: Mask, share: float, apart_px: int) -> Iterator[tuple[Box, int, int]]:
    """Each set of rules that cross to make at least two rows and two columns: its box, and its rules each way."""
    for x0, y0, x1, y1 in patch_boxes(grown(horizontal | vertical, apart_px, apart_px)).tolist():
        if min(x1 - x0, y1 - y0) > 4 * apart_px:
            windows = horizontal[y0:y1, x0:x1], vertical[y0:y1, x0:x1].T
            rows, columns = (len(rule_places(each, share, apart_px)) for each in windows)
            if min(rows, columns) > 2:
                yield Box(x0, y0, x1, y1), rows, columns


def rule_places(rules: Mask, share: float, apart_px: int) -> np.ndarray:
    """The rows of the rules that cover that share of the width. Edges closer than `apart_px` are one thick rule."""
    if not rules.size:
        return np.zeros(0)
    is_ruled = np.count_nonzero(rules, axis=1) > share * rules.shape[1]
    return runs(grown(is_ruled[None], 1, apart_px)[0]).mean(axis=1)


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
