"""Finds where a font's map to Unicode may be wrong, by comparing what the text layer names with what is printed.

A `p` reaches below the baseline and a `d` above the height of an x, in every typeface. In a font with a garbled map,
about half of the characters have another's height. Digits are all of one height, so their shapes are compared with
those of common fonts. This needs no model, and no knowledge of the page's language.
"""

import math
import re
import string
from collections import defaultdict
from itertools import islice
from typing import NamedTuple

import numpy as np
import pymupdf

from pagefork.reading.characters import Characters
from pagefork.reading.masks import Mask
from pagefork.reading.shapes import has_its_heights, is_another_digit, is_known, sampled

_MAX_MISFITS = 0.2  # The share of a font's characters that may have an unusual design.
_SAMPLES, _DIGIT_SAMPLES = 3, 9  # How many glyphs of a character are looked at, since some may be underlined.
_LIGATURE = re.compile("Th|f+[filtjbhk]")
_OF_LIGATURES = "Tfhilt"  # A font may give a whole ligature one of these names.
_TEXT_STYLE = re.compile(r"^(?!.*(math|sym)).*(ital|bold|regu|medi|roman)", re.IGNORECASE)  # A font for words.
_NAMES_ITS_LETTERS = re.compile(r"^(cm|lm|sf|hf)|mi\d*$|math.*ital|cambria", re.IGNORECASE)  # Fonts for mathematics.
_MIN_DIGIT_PX = 11  # The size of a font below which its digits are too blurred to judge.

_ByName = dict[str, list[int]]  # The indexes of a font's glyphs among the page's characters.


class Doubts(NamedTuple):
    fonts: set[str]  # The fonts whose words the model must confirm.
    misnamed: dict[str, set[str]]  # For each font, the characters that stand for other digits.


def check_fonts(characters: Characters, shows: Mask, grey: np.ndarray, to_pixels: pymupdf.Matrix) -> Doubts:
    """`shows` says of each character if it is visible, and `grey` is the page."""
    glyphs, worded = _glyphs_by_font(characters, shows)
    widths_N = characters.advances_N / characters.sizes_N.clip(0.01)
    if not (samples := _samples(glyphs, widths_N)):
        return Doubts(set(), {})
    chosen = np.concatenate([own for _, _, own in samples])
    ink, names = sampled(characters, chosen, grey, to_pixels), [characters.letters[index] for index in chosen]
    is_legible = characters.sizes_N[chosen] * abs(to_pixels.a + to_pixels.b) >= _MIN_DIGIT_PX
    verdicts = zip(has_its_heights(ink, names), is_another_digit(ink, names) & is_legible, strict=True)
    fitting, suspects = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for font, name, own in samples:
        fits, is_wrong = zip(*islice(verdicts, len(own)), strict=True)
        if any(fits):
            fitting[font].add(name)
        if 3 * sum(is_wrong) >= len(own) and (name.isdecimal() or (font in worded and name not in _OF_LIGATURES)):
            suspects[font].add(name)
    return Doubts(
        {font for font, own in glyphs.items() if _is_doubtful(font, own, fitting[font], font in worded, widths_N)},
        # A map that is wrong for one digit may be so for any.
        {font: own | set(string.digits) for font, own in suspects.items() if _are_digits(own, glyphs[font], widths_N)},
    )


def _samples(glyphs: dict[str, _ByName], widths_N: np.ndarray) -> list[tuple[str, str, list[int]]]:
    """A few glyphs of each font, name and width. Those of one name and two widths may be a letter and a digit."""
    kinds, widths = defaultdict[tuple[str, str, float], list[int]](list), widths_N.round(1).tolist()
    for font, by_name in glyphs.items():
        for name in filter(is_known, by_name):
            for index in by_name[name]:
                kinds[font, name, widths[index]].append(index)
    return [
        (font, name, own[:: math.ceil(len(own) / (_DIGIT_SAMPLES if name.isdecimal() else _SAMPLES))])
        for (font, name, _), own in kinds.items()
    ]


def _are_digits(suspects: set[str], by_name: _ByName, widths_N: np.ndarray) -> bool:
    """Whether the characters that look like other digits are so. A letter or two may only be of an unusual design."""
    return len(suspects) > 2 or any(name.isdecimal() or np.ptp(widths_N[by_name[name]]) > 0.04 for name in suspects)


def _is_doubtful(font: str, by_name: _ByName, fitting: set[str], is_worded: bool, widths_N: np.ndarray) -> bool:
    # A Greek alpha that is named `a` has the right height, but its font spells no word.
    if not is_worded and not _NAMES_ITS_LETTERS.search(font) and any("a" <= name <= "z" for name in by_name):
        return True
    # A text font's figures may be old-style or raised, so their heights show nothing.
    named = [name for name in by_name if is_known(name) and not (name.isdecimal() and is_worded)]
    misfits = [name for name in named if name not in fitting]
    # Some fonts name a ligature by its first letter alone, which gives "Te frst".
    doubled = [widths_N[own] for own in map(by_name.get, "Tf") if own]
    return (
        len(misfits) > max(_MAX_MISFITS * len(named), is_worded)
        or any(len(by_name[name]) > _SAMPLES for name in misfits)
        or any(own.max() > 1.4 * own.min() for own in doubled)
    )


def _glyphs_by_font(characters: Characters, shows: Mask) -> tuple[dict[str, _ByName], set[str]]:
    """The indexes of each font's glyphs by their names, and the fonts that spell words."""
    glyphs, worded = defaultdict[str, _ByName](lambda: defaultdict(list)), set[str]()
    fonts, letters = [span["font"] for span in characters.spans], characters.letters
    is_single = shows & characters.has_area_N & characters.is_painted_N & (characters.sizes_N > 0)
    for ligature in _LIGATURE.finditer("".join(letters)):  # Their letters have no boxes of their own.
        is_single[slice(*ligature.span())] = False
    for index, span in zip(np.flatnonzero(is_single).tolist(), characters.span_N[is_single].tolist(), strict=True):
        glyphs[fonts[span]][letters[index]].append(index)
    for font, span in zip(fonts, characters.spans, strict=True):
        if font not in worded and re.search(r"[^\W_]{3}", "".join(e["c"] for e in span["chars"] if e["c"] != " ")):
            worded.add(font)
    return glyphs, worded | set(filter(_TEXT_STYLE.search, glyphs))
