"""Cuts lines into paragraphs as a reader does: at a list's marker, at a change of type, at an indent or a gap."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from pagefork.page import bounds
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.lines import BULLET, Line, as_lines, gap_across, rows_of

_MAX_LEADING = 2.3  # The distance between baselines in double-spaced text, in ems.


def from_loose(parts: Sequence[Line]) -> list[Block]:
    """Makes blocks of the phrases that the model put in none."""
    return [Block("text", bounds(part.bbox for part in stack), stack) for stack in _stacks(parts)]


def _stacks(parts: Sequence[Line]) -> list[list[Line]]:
    """Groups phrases that lie under each other, or that follow each other on a line of loosely justified text."""
    stacks: list[list[Line]] = []
    for part in _in_lines(parts):
        above = [stack for stack in stacks[-40:] if is_under(part, stack[-1])]
        if len(above) == 1:
            above[0].append(part)
        else:
            stacks.append([part])
    return stacks


def _in_lines(parts: Sequence[Line]) -> list[Line]:
    lines, places = list[Line](), {part: place for place, part in enumerate(parts)}
    for index, row in enumerate(rows := rows_of(parts)):
        lines.append(row[0])
        nearby = [part for other in rows[max(index - 8, 0) : index + 9] for part in other] if row[1:] else []
        for left, right in pairwise(row):
            gap, follows = (right.bbox.x0 - left.bbox.x1) / right.size, places[right] == places[left] + 1
            # A footnote's number may hang far to the left of its text.
            is_marker = len(lines[-1].words) == 1 and (follows or len(left.text) < 5)
            # Lines of two columns seldom share a baseline exactly, and the PDF does not list them one after the other.
            is_one_line = follows or gap < 0.5 or abs(left.baseline - right.baseline) < 0.05 * right.size
            if gap < 3.5 if is_marker else gap < 2.5 and is_one_line and not _is_gutter(left, right, nearby):
                lines[-1] = Line(lines[-1].words + right.words)
            else:
                lines.append(right)
    return lines


def _is_gutter(left: Line, right: Line, parts: Sequence[Line]) -> bool:
    """Whether the gap between two phrases goes on through the lines near them."""
    near = [part for part in parts if 0.5 * right.size < abs(part.baseline - right.baseline) < 3 * right.size]
    x = (left.bbox.x1 + right.bbox.x0) / 2
    return bool(near) and not any(part.bbox.x0 < x < part.bbox.x1 for part in near)


def is_under(line: Line, above: Line) -> bool:
    is_near = 0.5 * line.size < line.baseline - above.baseline < _MAX_LEADING * min(line.size, above.size)
    return is_near and gap_across(line.bbox, above.bbox) < 0 and _same_size(line, above)


def runs_on(above: Line, line: Line) -> bool:
    """Whether the line goes on with the sentence of the one above."""
    return is_under(line, above) and line.text[0].islower() and not line.has_marker


def _same_size(a: Line, b: Line) -> bool:
    return abs(a.size - b.size) < 0.12 * max(a.size, b.size)


def split(block: Block) -> list[Block]:
    """The block's paragraphs. A block of the model's is cut only on stronger signs than a gap or an indent."""
    pieces = [paragraph for column in _columns(block.parts) for paragraph in _paragraphs(as_lines(column), block)]
    if len(pieces) == 1:
        return [block]
    return [replace(block, bbox=bounds(line.bbox for line in own), parts=own, is_piece=True) for own in pieces]


def _columns(parts: Sequence[Line]) -> list[Sequence[Line]]:
    """Splits a block whose box spans columns of prose."""
    columns: list[list[Line]] = []
    for part in sorted(parts, key=lambda each: each.bbox.x0):
        if columns and part.bbox.x0 < max(each.bbox.x1 for each in columns[-1]):
            columns[-1].append(part)
        else:
            columns.append([part])
    is_prose = all(len(column) > 2 and sum(len(part.text) for part in column) > 12 * len(column) for column in columns)
    return list(columns) if is_prose else [parts]


def _paragraphs(lines: Sequence[Line], block: Block) -> Iterator[list[Line]]:
    leading = min((line.baseline - above.baseline for above, line in pairwise(lines)), default=0)
    right, paragraph = max(line.bbox.x1 for line in lines), [lines[0]]
    for above, line in pairwise(lines):
        # The line's first word would have fitted above, so the line above was ended on purpose.
        is_after_end = above.bbox.x1 + line.words[0].bbox.width + line.size < right
        is_weak_break = line.baseline - above.baseline > leading + 0.4 * line.size or (
            is_after_end and line.bbox.x0 > above.bbox.x0 + 0.7 * line.size and above.text[-1] in ".!?:。"
        )
        if (
            _opens_item(line, paragraph, is_after_end=is_after_end)
            or _changes_type(paragraph, line, is_after_end=is_after_end or is_weak_break)
            or (is_weak_break and not block.decoded)
        ):
            yield paragraph
            paragraph = []
        paragraph.append(line)
    yield paragraph


def _opens_item(line: Line, paragraph: Sequence[Line], *, is_after_end: bool) -> bool:
    if any(word.is_field for word in (*line.words, *paragraph[-1].words)):
        return not all(word.is_field for word in line.words)
    if BULLET.match(line.text):
        return True
    is_aligned = paragraph[0].has_marker and line.bbox.x0 - paragraph[0].bbox.x0 < 0.8 * line.size
    return line.has_marker and (is_aligned or (is_after_end and paragraph[-1].text[-1] in ".:;"))


def _changes_type(paragraph: Sequence[Line], line: Line, *, is_after_end: bool) -> bool:
    """Whether a heading ends or begins here."""
    above = paragraph[-1]
    if min(len(above.text), len(line.text)) < 4 or line.text[0].islower():
        return False
    if max(above.size, line.size) > 1.25 * min(above.size, line.size):
        return True
    return is_after_end and all(each.is_bold for each in paragraph) and line.share(lambda span: span.is_bold) < 0.1
