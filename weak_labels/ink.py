"""Reads a marked PDF page: everything drawn, in the order drawn, with the mark that `marks.sty` gave it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import pymupdf

from pagefork.page import Box

_STEP = re.compile(r"([a-z]+)(?::([^/]*))?\.(\d+)(?:/|$)")


class Step(NamedTuple):
    kind: str
    detail: str
    serial: int


Mark = tuple[Step, ...]


class Glyph(NamedTuple):
    char: str
    font: str
    size: float
    # Points along and across the direction of writing, so that turned text reads like any other.
    start: float
    end: float
    baseline: float
    box: Box  # from the font's metrics, so not tight
    math: int  # the serial of the formula in a line that it belongs to, or 0


class Stroke(NamedTuple):
    """Glyphs that are close together, or a path or an image."""

    mark: Mark
    box: Box  # points on the unrotated page
    glyphs: list[Glyph]


def read_ink(page: pymupdf.Page) -> Iterator[Stroke]:
    spans = defaultdict(list)
    for span in page.get_texttrace():
        spans[span["seqno"]].append(span)
    mark = _parse("margin.0")
    for index, (kind, bounds, layer) in enumerate(page.get_bboxlog(layers=True)):
        mark = _parse(layer) or mark  # an included figure may have layers of its own
        if kind == "ignore-text":
            continue
        math = mark[-1].serial if mark[-1].kind == "math" else 0
        pieces: list[list[Glyph]] = [[]]
        for glyph in (glyph for span in spans[index] for glyph in _glyphs(span, math)):
            if pieces[-1] and not math and far_apart(pieces[-1][-1], glyph):
                pieces.append([])
            pieces[-1].append(glyph)
        for glyphs in pieces:
            yield Stroke(mark, Box(*bounds) if len(pieces) == 1 else Box(*bounds) & bounds_of(glyphs), glyphs)


def far_apart(before: Glyph, after: Glyph) -> bool:
    """True across a column break, or across something that interrupts a paragraph."""
    size = max(before.size, after.size)
    drop = after.baseline - before.baseline
    return drop > 4 * size or drop < -2.5 * size or (drop < -0.8 * size and after.start > before.end + size)


def bounds_of(glyphs: list[Glyph]) -> Box:
    x0, y0, x1, y1 = zip(*(glyph.box for glyph in glyphs), strict=True)
    return Box(min(x0) - 1, min(y0) - 1, max(x1) + 1, max(y1) + 1)


@lru_cache(maxsize=1024)
def _parse(layer: str) -> Mark:
    if _STEP.sub("", layer):
        return ()
    return tuple(Step(kind, detail, int(serial)) for kind, detail, serial in _STEP.findall(layer))


def _glyphs(span: dict[str, Any], math: int) -> Iterator[Glyph]:
    dx, dy = span["dir"]
    start = end = 0.0
    for code, glyph_id, (x, y), box in span["chars"]:
        if glyph_id >= 0:  # the later letters of a ligature have no glyph, and share its place
            start = x * dx + y * dy
            end = start + abs(dx) * (box[2] - box[0]) + abs(dy) * (box[3] - box[1])
        char = chr(code) if 32 <= code < 0xD800 or 0xF900 <= code <= 0x10FFFF else "\ufffd"
        if not char.isspace():
            yield Glyph(char, span["font"], span["size"], start, end, y * dx - x * dy, Box(*box), math)
