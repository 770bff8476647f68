"""Finds the fonts whose map to Unicode may be wrong, by comparing what the text layer names with what is printed.

A `p` reaches below the baseline and a `d` above the height of an x, in every typeface. In a font with a garbled map,
about half of the characters have another's shape. This needs no model, and no knowledge of the page's language.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pymupdf
from numpy.typing import NDArray

from pagefork.page import Box

_LATIN_END = "\u0250"  # A garbled font seldom comes out in another script, and only Latin shapes are known here.
_MAX_MISFITS = 0.2  # The share of a font's characters that may have an unusual design.
_SAMPLES = 3  # A character fits if any of this many of its glyphs does, since one may be underlined.
_CONTRAST = 40  # Of 255.
_LIGATURES = ("Th", "ff", "fi", "fl", "ft", "fj", "fb", "fh", "fk")
_TEXT_STYLE = re.compile(r"^(?!.*(math|sym)).*(ital|bold|regular|roman)", re.IGNORECASE)  # A font for words.
_NAMES_ITS_LETTERS = re.compile(r"^(cm|lm|sf)|mi\d*$|math.*ital|cambria", re.IGNORECASE)  # Fonts for mathematics.


class _Glyph(NamedTuple):
    character: dict[str, Any]
    direction: tuple[float, float]
    size: float

    @property
    def width(self) -> float:
        """In ems."""
        box, (across, down) = Box(*self.character["bbox"]), self.direction
        return (abs(across) * box.width + abs(down) * box.height) / self.size


class _Band(NamedTuple):
    """Heights above the baseline, in ems, between which a glyph must have ink, or must have none."""

    low: float
    high: float
    has_ink: bool


def doubtful_fonts(
    lines: Sequence[dict[str, Any]], shows: Sequence[bool], grey: NDArray[np.uint8], to_pixels: pymupdf.Matrix
) -> set[str]:
    """`lines` are MuPDF's, `shows` says of each of their characters if it is visible, and `grey` is the page."""
    glyphs, worded = defaultdict[str, dict[str, list[_Glyph]]](dict), set[str]()
    visible = iter(shows)
    for line in lines:
        for span in line["spans"]:
            shown = [each for each in span["chars"] if next(visible)]
            if _TEXT_STYLE.search(span["font"]) or re.search(r"[^\W_]{3}", "".join(each["c"] for each in shown)):
                worded.add(span["font"])
            for each in _single(shown) if span["alpha"] and span["size"] else ():
                glyphs[span["font"]].setdefault(each["c"], []).append(_Glyph(each, line["dir"], span["size"]))

    def fits(name: str, own: Sequence[_Glyph]) -> bool:
        samples = own[:: -(-len(own) // _SAMPLES)]
        return any(all(_holds(band, glyph, grey, to_pixels) for band in _bands(name)) for glyph in samples)

    def is_doubtful(font: str, by_name: dict[str, list[_Glyph]]) -> bool:
        # A Greek alpha that is named `a` has the right height, but its font spells no word.
        if font not in worded and not _NAMES_ITS_LETTERS.search(font) and any("a" <= name <= "z" for name in by_name):
            return True
        # A text font's figures may be old-style or raised, so they show nothing.
        named = [name for name in by_name if _bands(name) and not (name.isdecimal() and font in worded)]
        misfits = [name for name in named if not fits(name, by_name[name])]
        return (
            len(misfits) > max(_MAX_MISFITS * len(named), font in worded)
            or any(len(by_name[name]) > _SAMPLES for name in misfits)
            or any(_has_two_widths(by_name.get(name, ())) for name in "Tf")
        )

    return {font for font, by_name in glyphs.items() if is_doubtful(font, by_name)}


def _single(characters: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Leaves out what may be a ligature, whose letters have no boxes of their own."""
    text = "".join(each["c"] for each in characters)
    for index, each in enumerate(characters):
        is_joined = any(text[start : start + 2] in _LIGATURES for start in (max(index - 1, 0), index))
        if not is_joined and Box(*each["bbox"]).area:
            yield each


def _has_two_widths(glyphs: Sequence[_Glyph]) -> bool:
    """Some fonts name a ligature by its first letter alone, which gives "Te frst"."""
    widths = [glyph.width for glyph in glyphs]
    return bool(widths) and max(widths) > 1.4 * min(widths)


@cache
def _bands(name: str) -> tuple[_Band, ...]:
    """What Times and Helvetica agree on for this character, with room for other designs."""
    if not " " < name < _LATIN_END or not name.isprintable() or name in "*/@·^~`´¨¯_":
        return ()
    boxes = [font.glyph_bbox(ord(name)) for font in _references() if font.has_glyph(ord(name))]
    bottoms, tops = [box.y0 for box in boxes], [box.y1 for box in boxes]
    if not boxes:
        return ()
    rules = (
        (min(tops) > 0.65 and name not in "ij", _Band(0.54, 0.78, True)),
        (max(tops) < 0.56, _Band(0.66, 0.74, False)),
        (max(bottoms) < -0.18, _Band(-0.25, -0.08, True)),
        (min(bottoms) > -0.03 and name not in "fJ", _Band(-0.2, -0.13, False)),
        (name.isalnum() and name.isascii(), _Band(0, 0.12, True)),
    )
    return tuple(band for applies, band in rules if applies)


@cache
def _references() -> tuple[pymupdf.Font, ...]:
    return pymupdf.Font("tiro"), pymupdf.Font("helv")


def _holds(band: _Band, glyph: _Glyph, grey: NDArray[np.uint8], to_pixels: pymupdf.Matrix) -> bool:
    whole, part = (grey[_window(glyph, *heights, to_pixels)] for heights in ((-0.25, 0.8), band[:2]))
    if not part.size:
        return True
    # The paper is the commonest shade, since print may be lighter than its ground.
    paper = 8 * int(np.bincount(whole.ravel() >> 3).argmax()) + 4
    is_ink = np.abs(part.astype(np.int16) - paper) > _CONTRAST
    if band.has_ink:
        return bool(is_ink.any())
    # A neighbour may overhang the glyph's sides, and an underline crosses all of it.
    across, down = glyph.direction
    rows = is_ink if abs(across * to_pixels.a + down * to_pixels.c) > 0.5 * abs(to_pixels.a + to_pixels.c) else is_ink.T
    side = rows.shape[1] // 4
    return not rows[~rows.all(axis=1), side : rows.shape[1] - side].any()


def _window(glyph: _Glyph, low: float, high: float, to_pixels: pymupdf.Matrix) -> tuple[slice, slice]:
    (x, y), (across, down), (a, b, c, d, e, f) = glyph.character["origin"], glyph.direction, to_pixels
    corners = [
        (x + glyph.size * (along * across + up * down), y + glyph.size * (along * down - up * across))
        for along, up in ((0, low), (glyph.width, high))
    ]
    (x0, x1), (y0, y1) = (
        sorted(max(round(p * x + q * y + shift), 0) for x, y in corners) for p, q, shift in ((a, c, e), (b, d, f))
    )
    return slice(y0, max(y1, y0 + 1)), slice(x0, max(x1, x0 + 1))
