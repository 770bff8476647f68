"""Reads a page's lines cheaply, and finds the rows of them that lie in a margin, apart from the body."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

import pymupdf

from pagefork.page import Box
from pagefork.reading.text_layer import TEXT_FLAGS
from pagefork.reading.words import turns_of

MARGIN = 0.16  # As a share of the page. LaTeX's own classes set their running heads nearly this far in.
_MAX_DEPTH = 0.25  # A row with a page number is proof enough to lie further in.
_MAX_ROWS, _MAX_LINES = 3, 4  # Those of a running head, and those of one of its rows.
_MAX_SIZE = 0.036  # As a share of the page's shorter side. Larger type is a title, as on a slide.


class Line(NamedTuple):
    text: str
    box: Box  # In points, on the page before its rotation.
    size: float
    direction: tuple[float, float]
    span: dict[str, Any]  # MuPDF's record of its longest span.

    @property
    def is_slanted(self) -> bool:
        return min(map(abs, self.direction)) > 0.2


class Row(NamedTuple):
    lines: Sequence[Line]  # From the left.
    turns: int  # The quarter turns that make them horizontal.
    category: str  # Whether they are then a header or a footer.
    depth: float  # How far in they reach, as a share of the page.


class Margins(NamedTuple):
    number: int  # The page's place in the file, counted from 1.
    lines: Sequence[Line]
    rows: Sequence[Row]
    body_size: float


def read_margins(page: pymupdf.Page) -> Margins:
    lines = []
    for line in (line for block in page.get_text("dict", flags=TEXT_FLAGS)["blocks"] for line in block["lines"]):
        span = max(line["spans"], key=lambda span: len(span["text"].strip()))
        text = " ".join("".join(span["text"] for span in line["spans"]).split())
        if text and span["alpha"]:  # On a scan with an OCR layer, the model says what is furniture.
            lines.append(Line(text, Box(*line["bbox"]), span["size"], line["dir"], span))
    size = tuple((page.rect * page.derotation_matrix).br)
    body_size = median([line.size for line in lines for _ in line.text[::10]] or [0])
    straight = [line for line in lines if not line.is_slanted]
    edges = [
        (turns, side) for turns in {turns_of(line.direction) for line in straight} for side in ("header", "footer")
    ]
    rows = [row for edge in edges for row in _rows_apart(straight, *edge, size, body_size)]
    return Margins(page.number + 1, lines, rows, body_size)


def _rows_apart(lines: Sequence[Line], turns: int, side: str, size: Sequence[float], body_size: float) -> Iterator[Row]:
    rows = _outer_rows(lines, turns + 2 * (side == "footer"), size)
    gaps_pt = [(below.y0 - above.y1) * size[1 - turns % 2] for (above, _), (below, _) in pairwise(rows)]
    sizes, group = [max(line.size for line in own) for _, own in rows], []
    for index, (box, own) in enumerate(rows[:_MAX_ROWS]):
        is_across = any(turns_of(line.direction) != turns for line in own)
        if box.y1 > _MAX_DEPTH or len(own) > _MAX_LINES or is_across or sizes[index] > _MAX_SIZE * min(size):
            return
        group.append(Row(sorted(own, key=lambda line: line.box.x0), turns, side, box.y1))
        if gaps_pt[index:] and not _is_apart(gaps_pt[index:], *sizes[index : index + 2]):
            continue
        is_close = gaps_pt[index:] and gaps_pt[index] < 1.8 * sizes[index]  # A paragraph may be as far from the next.
        if (is_close or group[1:]) and sizes[index] > 0.95 * body_size and any(map(_is_prose, group)):
            return
        yield from group
        group = []


def _outer_rows(lines: Sequence[Line], turns: int, size: Sequence[float]) -> list[tuple[Box, list[Line]]]:
    """The first few rows from the top, with the page turned that way. Their boxes are in fractions of it."""
    placed = [(line.box.scaled(1 / size[0], 1 / size[1]).turned(turns), line) for line in lines]
    rows: list[tuple[Box, list[Line]]] = []
    for box, line in sorted(placed, key=lambda each: each[0].y0):
        if rows and box.y0 < rows[-1][0].y1 - 0.4 * min(box.height, rows[-1][0].height):
            rows[-1][1].append(line)
            rows[-1] = rows[-1][0] | box, rows[-1][1]
        elif len(rows) > 2 * _MAX_ROWS:
            break
        else:
            rows.append((box, [line]))
    return rows


def _is_apart(gaps_pt: Sequence[float], size: float, next_size: float) -> bool:
    """Whether a row is set off from the next by smaller type, or by a wider gap than those that follow."""
    usual = median(gaps_pt[1:4] or [0])
    return gaps_pt[0] >= (0 if size < 0.9 * next_size else min(max(0.8 * size, 1.3 * usual), 1.6 * size + usual / 2))


def _is_prose(row: Row) -> bool:
    words = row.lines[0].text.split()
    return len(row.lines) == 1 and (len(words) > 9 or (len(words) > 3 and words[-1][-1] in ".:,;?"))
