"""The furniture that a page shows to be such by itself: artifacts, watermarks and line numbers."""

import re
from collections.abc import Iterator
from itertools import pairwise
from statistics import median_low

import pymupdf

from pagefork.formats.numbers import AMOUNT
from pagefork.page import Box, bounds
from pagefork.reading.furniture.margins import MARGIN, Line, Margins

_AS_LAYER = b"/Layer<</Title(artifact)"


def artifacts(source: pymupdf.Page, page: Margins) -> Iterator[tuple[Line, str]]:
    """The lines in a margin that the PDF tags as artifacts, with their categories. Some programs tag whole pages so."""
    pdf, height, has_any = source.parent, source.cropbox.height, False
    for xref in source.get_contents():  # MuPDF reports the layer that text is in, and not its tag.
        if b"/Artifact" in (stream := pdf.xref_stream(xref) or b""):
            # LibreOffice tags the page's clipping path so, and MuPDF would keep that layer open over all the text.
            stream = re.sub(rb"/Artifact(?=\s*BMC\s+q [-\d.\s]+re\s+W\*? n\s+EMC)", b"/Span", stream)
            stream = re.sub(rb"/Artifact\s*(BMC|/\w+\s+BDC)", _AS_LAYER + b">>BDC", stream)
            pdf.update_stream(xref, stream := re.sub(rb"/Artifact\s*<<", _AS_LAYER, stream), compress=False)
        has_any |= _AS_LAYER in stream
    drawn = source.get_bboxlog(layers=True) if has_any else ()
    boxes = [Box(*box) for kind, box, layer in drawn if layer == "artifact" and "text" in kind]
    outer = [line for line in page.lines if boxes and min(line.box.y1, height - line.box.y0) < MARGIN * height]
    if len(boxes) < 0.7 * sum("text" in kind for kind, _, _ in drawn) or len(boxes) < 10:
        for line in outer:
            if sum(line.box.cover(box) for box in boxes) > 0.3 and not AMOUNT.search(line.text):
                yield line, "header" if line.box.y0 < height / 2 else "footer"


def watermarks(page: Margins) -> Iterator[Line]:
    """Large type with two of three signs: it is slanted, it is pale, and it lies over other lines."""
    for line in (line for line in page.lines if line.size > 2 * page.body_size):
        darkness = (255 - sum(pymupdf.sRGB_to_rgb(line.span["color"] & 0xFFFFFF)) / 3) * line.span["alpha"] / 255
        is_over = sum(other.box.cover(line.box) > 0.3 for other in page.lines) > 3
        if line.is_slanted + (darkness < 100) + is_over >= 2:
            yield line


def line_numbers(page: Margins) -> Iterator[Line]:
    """Numbers that count evenly down the side of running prose. Those of a list or a table stand by no such lines."""
    columns: dict[tuple[int, int], list[Line]] = {}
    for line in (line for line in page.lines if line.text.isdecimal() and len(line.text) < 6):
        for edge in (0, 2):  # They may be aligned on the left or on the right.
            columns.setdefault((edge, round(line.box[edge] / 3)), []).append(line)
    for column in (sorted(each, key=lambda line: line.box.y0) for each in columns.values() if len(each) > 3):
        steps = [int(below.text) - int(above.text) for above, below in pairwise(column)]
        if not 0 < (step := median_low(steps)) <= 10 or steps.count(step) < 0.8 * len(steps):
            continue
        x0, y0, x1, y1 = bounds(line.box for line in column)
        beside = [line for line in page.lines if y0 < line.box.y1 and line.box.y0 < y1 and not line.text.isdecimal()]
        is_outside = all(line.box.x1 < x0 or line.box.x0 > x1 for line in beside)
        running_on = [line for line in beside if line.text[0].islower() and line.text.count(" ") > 5]
        # Prose has more lines than sentences, and a numbered row that wraps has more lines than numbers.
        is_each_line = len({round(line.box.y1) for line in beside}) < 1.3 * step * len(column) or step > 1
        is_prose = len(running_on) > 0.25 * len(beside) and any(". " in line.text for line in beside)
        # Tiny numbers need no prose beside them, unless they are raised as the marks of notes are.
        size = median_low([line.size for line in beside] or [0])
        baselines = {round(line.span["origin"][1]) for line in beside}
        level = [line for line in column if line.size < 0.7 * size and round(line.span["origin"][1]) in baselines]
        if is_outside and ((is_each_line and is_prose) or len(level) > 0.7 * len(column)):
            yield from column
