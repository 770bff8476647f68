"""Reads a marked PDF page: everything drawn, in the order drawn, with the mark that TeX gave it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
import pymupdf

from pagefork.formats.direction import is_right_to_left
from pagefork.page import Box
from pagefork.reading import fonts
from pagefork.reading.big_signs import BIG_FONTS, big_signs
from pagefork.weak_labels.compiling.marks import Layer, Mark, Marks, is_framed
from pagefork.weak_labels.layout.raster import Raster

BIG = "\u2b1c"  # This stands for a large operator or delimiter, since their fonts claim to hold ordinary letters.
UNKNOWN = "\ufffd"
BOLD, ITALIC, STRUCK = 1, 2, 4
EMPHASES: dict[Literal["bold", "italic", "struck"], int] = {"bold": BOLD, "italic": ITALIC, "struck": STRUCK}

_MIN_COVER_PT = 4  # A thinner shape is a rule, and hides no letter.
_OVERPRINTED = {f"{UNKNOWN}l": "ł", f"{UNKNOWN}L": "Ł", "/0": "∅", "0/": "∅", "↦→": "↦"}
# The fonts with which the `picture` environment and Xy-pic draw lines.
_LINE_FONTS = re.compile(r"^(XY|LINEW?\d|LCIRCLE)", re.IGNORECASE)


class Glyph(NamedTuple):
    char: str  # In a shaped script it may be a ligature's letters, or a whole word.
    font: str
    size: float
    # These three are in points, along and across the direction of writing, so that rotated text reads like any other.
    start: float
    end: float
    baseline: float
    box: tuple[float, float, float, float]  # It comes from the font's metrics, so it is not tight.
    math: int  # The serial of the formula that the glyph belongs to, or 0.
    order: int = 0  # Its stroke's place in the order drawn.
    direction: tuple[float, float] = (1, 0)
    emphasis: int = 0  # The sum of some of `EMPHASES`.
    big_sign: str = ""  # What a BIG glyph is, where its font tells.

    @property
    def hangs(self) -> bool:
        """Whether it hangs from its baseline, which then says little of where its line is."""
        return self.char in (BIG, "√")

    @property
    def is_bold(self) -> bool:
        return bool(self.emphasis & BOLD)


class Stroke(NamedTuple):
    """One thing that the PDF draws."""

    mark: Mark
    # `text` for glyphs that are close together, `path`, `arrow` for a diagram's font, or `ghost` (see `marks.py`).
    kind: str
    box: Box  # In points on the unrotated page.
    glyphs: Sequence[Glyph] = ()
    order: int = 0


def read_ink(page: pymupdf.Page, marks: Marks, raster: Raster) -> Iterator[Stroke]:
    """Yields all that the page draws. It modifies the page, and must be given the pages in order."""
    marks.replay(page)
    spans = defaultdict(list)
    for span in page.get_texttrace():
        spans[span["seqno"]].append(span)
    width, height = page.cropbox.width, page.cropbox.height
    mark: Mark = ()
    of_layer = cache(marks.of_layer)
    previous_word, signs = "", big_signs(page)
    drawn = page.get_bboxlog(layers=True)
    fills_N4 = np.array([bounds for kind, bounds, _ in drawn if kind == "fill-path"]).reshape(-1, 4)
    fills_N4 = fills_N4[(fills_N4[:, 2:] - fills_N4[:, :2]).min(axis=1) > _MIN_COVER_PT]
    for index, (kind, bounds, layer) in enumerate(drawn):
        mark, is_ghost, typed = of_layer(layer) or Layer(mark)
        box = Box(*bounds)
        if is_ghost:
            yield Stroke(mark, "ghost", box)
        elif not mark or is_framed(mark[-1]) or kind in ("ignore-text", "stroke-text"):
            continue
        elif not spans[index] or mark[-1].kind == "image":
            yield Stroke(mark, "path", box, order=index)
        elif all(_LINE_FONTS.match(span["font"]) for span in spans[index]):
            yield Stroke(mark, "arrow", box)
        else:
            is_on_a_fill = ((fills_N4[:, :2] < box[2:]) & (fills_N4[:, 2:] > box[:2])).all(axis=1).any()
            math = math_serial(mark)
            glyphs = [
                glyph
                for span in spans[index]
                for glyph in _glyphs(span, math, raster, is_on_a_fill, signs.get(span["font"], {}))
            ]
            if typed and glyphs:
                glyphs = [] if layer == previous_word else [_as_one(glyphs, typed)]
                previous_word = layer
            if box.x0 < 0 or box.y0 < 0 or box.x1 > width or box.y1 > height:
                glyphs = [
                    g for g in glyphs if 0 < g.box[0] + g.box[2] < 2 * width and 0 < g.box[1] + g.box[3] < 2 * height
                ]
            yield from _pieces(mark, box, _composed(glyphs))


def far_apart(before: Glyph, after: Glyph) -> bool:
    """Whether a column break, or something that interrupts a paragraph, lies between the two glyphs."""
    drop = after.baseline - before.baseline
    if not drop:
        return False
    size = max(before.size, after.size)
    return drop > 4 * size or drop < -2.5 * size or (drop < -0.8 * size and after.start > before.end + size)


def bounds_of(glyphs: Sequence[Glyph]) -> Box:
    x0, y0, x1, y1 = zip(*(glyph.box for glyph in glyphs), strict=True)
    return Box(min(x0) - 1, min(y0) - 1, max(x1) + 1, max(y1) + 1)


def _composed(glyphs: list[Glyph]) -> list[Glyph]:
    """Merges two glyphs that some fonts print in one place to make a single sign."""
    whole = glyphs[:1]
    for glyph in glyphs[1:]:
        before = whole[-1]
        if glyph.start < before.end - 0.2 * glyph.size and (twin := _twin(glyph, whole)) is not None:
            whole[twin] = whole[twin]._replace(emphasis=glyph.emphasis | BOLD)
        elif (sign := _OVERPRINTED.get(before.char + glyph.char)) and abs(
            glyph.start - before.start
        ) < 0.2 * glyph.size:
            whole[-1] = glyph._replace(char=sign)
        elif glyph.start == before.start and glyph.char >= "\u0590" and is_right_to_left(glyph.char):
            whole[-1] = before._replace(char=before.char + glyph.char)  # A ligature's letters are in typed order.
        else:
            whole.append(glyph)
    return whole


def _twin(glyph: Glyph, earlier: list[Glyph]) -> int | None:
    """The index of the same glyph just beside this one. Where a font has no bold, TeX prints a letter three times."""
    for index in range(max(len(earlier) - 30, 0), len(earlier)) if glyph.char not in (BIG, UNKNOWN) else ():
        other = earlier[index]
        shift = abs(other.start - glyph.start) + abs(other.baseline - glyph.baseline)
        if other.char == glyph.char and 0 < shift < 0.1 * glyph.size:
            return index
    return None


def _as_one(glyphs: list[Glyph], typed: str) -> Glyph:
    widest = max(glyphs, key=lambda glyph: glyph.end - glyph.start)
    solid = [glyph for glyph in glyphs if glyph.end > glyph.start] or glyphs  # A vowel mark may overhang its word.
    start, end = min(glyph.start for glyph in solid), max(glyph.end for glyph in solid)
    return widest._replace(char=typed, start=start, end=end, box=bounds_of(glyphs))


def _pieces(mark: Mark, box: Box, glyphs: list[Glyph]) -> Iterator[Stroke]:
    cuts = [i for i in range(1, len(glyphs)) if far_apart(glyphs[i - 1], glyphs[i])]
    # A formula's parts may lie anywhere, so it is cut only at a glyph that is far to the right of all before it.
    if cuts and glyphs[0].math:
        cuts = [i for i in cuts if glyphs[i].start > max(glyph.end for glyph in glyphs[:i]) + 3 * glyphs[i].size]
        cuts = [] if any(glyph.char == BIG for glyph in glyphs) else cuts
    for start, end in zip([0, *cuts], [*cuts, len(glyphs)], strict=True):
        if piece := glyphs[start:end]:
            yield Stroke(mark, "text", box & bounds_of(piece) if cuts else box, piece)


def math_serial(mark: Mark) -> int:
    """The serial of the formula that the mark is in, or 0. The cells of an aligned display are one formula."""
    if len(mark) > 1 and (mark[-2].kind, mark[-1].kind) == ("formula", "math"):
        return mark[-2].serial
    return mark[-1].serial if mark[-1].kind in ("math", "formula") else 0


@lru_cache(maxsize=4096)
def _char(font: str, code: int, glyph_id: int) -> str:
    if BIG_FONTS.search(font) or font.startswith("TeX-mathx"):
        return BIG
    if font.startswith(("TeX-matha", "TeX-mathb")):
        return UNKNOWN  # The fonts of mathabx name each sign as the letter that a text font has in its place.
    if code == 0x1EB and font.startswith("CMMI"):
        return "ϵ"  # An old list of glyph names gives this letter of mathematics to another alphabet.
    if code in (0xAD, 0x2010, 0x2011):
        return "-"  # A font has one glyph for all its hyphens, and may give it any of their names.
    if code == 0xFFFD and re.match(r"Type3|F\d+$|Unnamed", font) and 32 < glyph_id < 127:
        return chr(glyph_id)  # A bitmap font has no names for its glyphs, but keeps them at their ASCII positions.
    return chr(code) if 32 <= code < 0xD800 or 0xF900 <= code < 0xFFFE or 0xFFFF < code <= 0x10FFFF else UNKNOWN


def _glyphs(
    span: dict[str, Any], math: int, raster: Raster, is_on_a_fill: bool, signs: dict[int, str]
) -> Iterator[Glyph]:
    """The span's visible glyphs. White text on white, and text under a redaction box, are left out."""
    (dx, dy), font, size = span["dir"], span["font"], span["size"]
    may_hide = min(span["color"], default=0) > 0.97 or span["opacity"] < 0.03
    emphasis = BOLD * fonts.is_bold(font, span["flags"]) + ITALIC * fonts.is_italic(font, span["flags"])
    order, direction = span["seqno"], span["dir"]
    start = end = 0.0
    shows = True
    for code, glyph_id, (x, y), box in span["chars"]:
        if glyph_id >= 0:  # The later letters of a ligature have no glyph of their own, and share its place.
            start = x * dx + y * dy
            end = start + abs(dx) * (box[2] - box[0]) + abs(dy) * (box[3] - box[1])
        char = _char(font, code, glyph_id)
        if glyph_id >= 0:
            shows = not (may_hide or is_on_a_fill) or raster.varies(Box(*box))
            if shows and is_on_a_fill and dx == 1 and char.isalnum():
                # The font's box may reach past the edge of what covers the glyph, so only the x-height is checked.
                shows = raster.varies(Box(box[0] + 0.5, y - 0.35 * size, box[2] - 0.5, y - 0.1 * size))
        if char == BIG and dx == 1 and "esint" not in font:
            box = (box[0], y, box[2], y + 0.6 * size)  # A large sign hangs from its baseline.
        if shows and not char.isspace() and (char != BIG or glyph_id >= 0):
            sign = signs.get(glyph_id, "")
            yield Glyph(char, font, size, start, end, y * dx - x * dy, box, math, order, direction, emphasis, sign)
