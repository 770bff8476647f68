"""Finds which way up a page is, from its text layer or else from the shapes of its lines.

Full stops and commas sit low on a line. In Latin script letters also agree at their feet more often than at their
heads, and lines begin at a common margin. Cyrillic reverses one of those two signs and Hebrew the other, so neither
counts alone.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from pagefork.page import OCR_FONT, Word
from pagefork.reading.ink import Ink
from pagefork.reading.lines import MAX_GLYPH_PX, are_glyphs
from pagefork.reading.masks import Mask, grown, labelled

_MIN_LETTERS = 30  # A layer with fewer shows nothing of the rest of the page.
_LETTER_GAP_PX, _WORD_GAP_PX = 5, 13
_CLEAR = 3.5  # In standard deviations.


def turned(image: Image.Image, turns: int) -> Image.Image:
    """The image after that many quarter turns clockwise."""
    return image.rotate(-90 * turns, expand=True) if turns % 4 else image


def likely_turns(words: Sequence[Word], ink: Ink) -> list[int]:
    """The quarter turns that may set the page upright, with the likeliest first."""
    known = _turns_of_words(words)
    if known is None:
        return turns_of_ink(ink.mask)
    in_words, printed = accumulate(ink.count_corners(word.bbox) for word in words), ink.count_corners()
    is_stamp = all(count < 0.1 * printed for count in in_words)
    return list(dict.fromkeys([known, *turns_of_ink(ink.mask)])) if is_stamp else [known]


def _turns_of_words(words: Sequence[Word]) -> int | None:
    """The quarter turns that set most of the words upright. None if the layer cannot tell."""
    letters = Counter[int]()
    for word in words:
        if word.spans[0].font != OCR_FONT:  # An OCR program may have read the scan the wrong way up.
            letters[0 if word.is_vertical else word.turns] += len(word.text)
    if letters.total() < _MIN_LETTERS:
        return None
    turns, count = letters.most_common(1)[0]
    return turns if count > 0.7 * letters.total() else 0


def turns_of_ink(mask: Mask) -> list[int]:
    """The quarter turns that may set the print upright, with the likeliest first."""
    level, sideways = _evidence(mask), _evidence(np.rot90(mask, -1).copy())
    runs_down = sideways.length >= 300 and (sideways.length >= 1.5 * level.length or _has_upright_stripes(mask))
    # A column of numbers is longer than any line of its table, but each digit is still closest to the one beside it.
    if not runs_down or _count_neighbours(level.glyphs) > 2 * _count_neighbours(sideways.glyphs):
        return [0] if level.is_clear(1) else [2, 0] if level.is_clear(-1) else [0, 2]
    # It may also be Chinese or Japanese that is written downwards, and is upright as it is.
    return [1, 3, 0] if min(max(sideways.feet, -2), 2) + 2 * sideways.stops + sideways.margin >= 0 else [3, 1, 0]


def _has_upright_stripes(mask: Mask) -> bool:
    """Print that is blurred along its lines stays in stripes, and print that is blurred across them turns grey."""
    along, across = (cv2.blur(mask[::2, ::2].astype(np.float32), size).var() for size in ((40, 1), (1, 40)))
    return bool(across > 1.3 * along)


def _count_neighbours(glyphs: Mask) -> int:
    """How many glyphs follow another as closely as the letters of a word do."""
    return len(labelled(glyphs)[1]) - len(labelled(grown(glyphs, 1, _LETTER_GAP_PX))[1])


class _Evidence(NamedTuple):
    """Each sign is in standard deviations, and is positive for print that is upright."""

    length: int  # Of all the lines, in pixels.
    glyphs: Mask  # The ink without its rules and pictures.
    feet: float
    stops: float
    margin: float

    def is_clear(self, sign: int) -> bool:
        feet, stops, margin = (sign * value for value in (self.feet, self.stops, self.margin))
        if feet > _CLEAR and margin > 1 and stops >= 0:
            return True
        return stops > 0.8 and feet > -1 and min(feet, 3) + stops + min(margin, 1) > _CLEAR


def _evidence(mask: Mask) -> _Evidence:
    labels, glyphs_N4 = labelled(mask)
    is_glyph = are_glyphs(glyphs_N4)
    print_ = np.concatenate([[False], is_glyph])[labels]
    lines, lines_L4 = labelled(grown(print_, 1, _WORD_GAP_PX), connectivity=4)
    widths_L, heights_L = (lines_L4[:, 2:] - lines_L4[:, :2]).T
    is_line_L = (widths_L > 3 * heights_L + _WORD_GAP_PX) & (heights_L > 6) & (heights_L < MAX_GLYPH_PX)
    line_N = np.zeros(len(glyphs_N4), int)
    line_N[labels[print_] - 1] = lines[print_] - 1
    kept = np.flatnonzero(is_glyph & is_line_L[line_N]) if len(lines_L4) else np.zeros(0, int)
    kept = kept[np.lexsort((glyphs_N4[kept, 0], line_N[kept]))]
    feet, stops = _feet_and_stops(glyphs_N4[kept], line_N[kept], heights_L[line_N[kept]])
    margin = _margin(lines_L4[is_line_L & (widths_L > 8 * heights_L)])
    return _Evidence(int(widths_L[is_line_L].sum()), print_, feet, stops, margin)


def _feet_and_stops(glyphs_N4: np.ndarray, line_N: np.ndarray, line_heights_N: np.ndarray) -> tuple[float, float]:
    """The glyphs are in order along each line."""
    x0, y0, x1, y1 = glyphs_N4.T
    is_letter = y1 - y0 > 0.42 * line_heights_N
    letters = np.flatnonzero(is_letter)
    is_pair = np.diff(line_N[letters]) == 0
    step = 0.15 * line_heights_N[letters][1:]
    heads, feet = np.abs(np.diff(y0[letters])), np.abs(np.diff(y1[letters]))
    on_feet, on_heads = is_pair & (feet <= 1) & (heads > step + 0.5), is_pair & (heads <= 1) & (feet > step + 0.5)
    if len(letters) < 2:
        return 0, 0
    # A stop is small, lies just after a word and has a space after it, unlike the dot of a letter.
    gaps = np.where(np.diff(line_N) == 0, x0[1:] - x1[:-1], MAX_GLYPH_PX)
    before, after = np.insert(gaps, 0, MAX_GLYPH_PX), np.append(gaps, MAX_GLYPH_PX)
    is_stop = (np.maximum(x1 - x0, y1 - y0) < 0.4 * line_heights_N) & (np.minimum(before, after) >= 0)
    following = np.searchsorted(letters, np.arange(len(x0)))
    left, right = letters[(following - 1).clip(0)], letters[following.clip(max=len(letters) - 1)]
    middles = (y0 + y1) / 2
    is_low = (line_N == line_N[left]) & (middles - middles[left] > 0.2 * line_heights_N) & (after > before + 1)
    is_high = (line_N == line_N[right]) & (middles[right] - middles > 0.2 * line_heights_N) & (before > after + 1)
    return _lead(on_feet.sum(), on_heads.sum(), 0.15), _lead((is_stop & is_low).sum(), (is_stop & is_high).sum(), 0.15)


def _margin(lines_L4: np.ndarray) -> float:
    """Compares each line with the one below it."""
    x0, y0, x1, y1 = lines_L4[:2000].T
    is_next = (y0 > y0[:, None]) & (y0 - y1[:, None] < (y1 - y0)) & (x0 < x1[:, None]) & (x1 > x0[:, None])
    left, right = np.abs(x0 - x0[:, None]), np.abs(x1 - x1[:, None])
    return _lead((is_next & (left < 5) & (right > 60)).sum(), (is_next & (right < 5) & (left > 60)).sum(), 0)


def _lead(these: int, those: int, allowance: float) -> float:
    """By how many standard deviations one count leads, once a share of both is allowed for as a script's own bias."""
    lead = max(abs(int(these) - int(those)) - allowance * (these + those), 0) / max(these + those, 1) ** 0.5
    return float(lead if these > those else -lead)
