"""The words of a PDF's text layer that show on the page.

A PDF keeps the text that a redaction box covers, and text in the colour of its paper. No output may have those words,
so they are left out here, where all words come from. A scan's OCR layer is not painted either, and it stays wherever
the scan has print.
"""

from collections.abc import Iterator

import cv2
import numpy as np
import pymupdf
from numpy.typing import NDArray

from pagefork.page import Box, Word
from pagefork.reading.big_signs import name_big_signs
from pagefork.reading.characters import Characters, moved_boxes
from pagefork.reading.fields import with_fields
from pagefork.reading.glyphs import check_fonts
from pagefork.reading.masks import Mask, long_runs
from pagefork.reading.strikes import struck
from pagefork.reading.vertical import with_columns
from pagefork.reading.words import Categories, read_words

_MAX_CHARACTERS = 150_000  # A page with more characters than this cannot be legible.
_CONTRAST = 24  # Of 255. Less than that is a scanner's noise.
TEXT_FLAGS = pymupdf.TEXT_MEDIABOX_CLIP  # It leaves out what the crop box or a clipping path cuts away.


def shown_words(page: pymupdf.Page, pixels: np.ndarray, scale: float, furniture: Categories) -> tuple[Word, ...]:
    """The page's visible words. `pixels` is the page drawn at `scale`. A partly hidden word keeps its visible part."""
    lines = [line for block in page.get_text("rawdict", flags=TEXT_FLAGS)["blocks"] for line in block["lines"]]
    if not 0 < sum(len(span["chars"]) for line in lines for span in line["spans"]) <= _MAX_CHARACTERS:
        return ()
    seen = _Visibility(page, pixels, scale, characters := Characters(lines))
    shows = ~seen.hidden() & ~seen.is_space
    doubts = check_fonts(characters, shows, seen.grey, seen.to_pixels)
    name_big_signs(page, characters)
    words = read_words(page, characters, shows, struck(characters, seen.drawn, shows), doubts, furniture)
    return tuple(with_fields(page, with_columns(words, page.rect.width / page.rect.height)))


class _Visibility:
    def __init__(self, page: pymupdf.Page, pixels: np.ndarray, scale: float, characters: Characters) -> None:
        self._page, self._pixels, self._zoom, self._characters = page, pixels, pymupdf.Matrix(scale, scale), characters
        self.grey, self.to_pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), page.rotation_matrix * self._zoom
        self.drawn = page.get_bboxlog()
        letters_N, self._is_unpainted = np.array(characters.letters), ~characters.is_painted_N
        self._is_letter: Mask = np.strings.isalnum(letters_N)
        self._cores_N4 = _cores(characters, self._is_letter)
        self._windows_N4 = self._in_pixels(self._cores_N4)
        self._is_plain, self._is_dark = self._shades(letters_N != " ")
        # A control code stands for a tab in one font, and for a printed sign in another.
        self.is_space: Mask = np.where(letters_N < " ", self._is_plain, np.strings.isspace(letters_N))
        starts_line = np.diff(characters.line_N, prepend=-1) != 0
        # A character with no area goes with the one before it.
        self._glyph_N = np.maximum.accumulate((characters.has_area_N | starts_line) * np.arange(len(letters_N)))
        self._word_N = np.cumsum(self.is_space | starts_line)

    def _shades(self, is_wanted: Mask) -> tuple[Mask, Mask]:
        """Which characters lie on one plain shade, and which of those on a dark one."""
        height, width = self.grey.shape
        x0, y0, x1, y1 = np.minimum(self._windows_N4, (width - 1, height - 1, width, height)).T
        # The middle row of most glyphs shows that they are not plain, which saves a look at each.
        middles_NS = self.grey[(y0 + y1)[:, None] // 2 % height, np.linspace(x0, x1 - 1, 8, axis=1).astype(int)]
        is_plain, is_dark = np.ptp(middles_NS, axis=1) < _CONTRAST, np.zeros(len(x0), bool)
        for index in np.flatnonzero(is_plain & is_wanted).tolist():
            left, top, right, bottom = self._windows_N4[index].tolist()
            patch = self.grey[top:bottom, left:right]
            darkest, lightest = cv2.minMaxLoc(patch)[:2] if patch.size else (0, 0)
            is_plain[index], is_dark[index] = lightest - darkest < _CONTRAST, lightest < 128
        return is_plain, is_dark

    def hidden(self) -> Mask:
        is_covered, is_under_picture, is_overprinted = self._coverings()
        lacks_print = self._lacks_print()
        is_in_doubt = (lacks_print | is_covered) & ~self._is_unpainted
        has_glyph = ~self._is_unpainted
        # Only a character that may be hidden is worth drawing the page a second time for.
        if is_in_doubt.any() or 0 < self._is_unpainted.mean() < 1:
            painted = self._painted_text()
            asked = np.flatnonzero(is_in_doubt | self._is_unpainted)
            has_glyph[asked] = [painted[y0:y1, x0:x1].any() for x0, y0, x1, y1 in self._windows_N4[asked].tolist()]
        # Where painted text lies on an OCR layer, the print there is that text's and not the layer's.
        is_unseen = np.where(self._is_unpainted, lacks_print | is_under_picture | has_glyph, is_in_doubt & ~has_glyph)
        return (is_unseen | is_overprinted | self._has_the_colour_behind_it())[self._glyph_N]

    def _lacks_print(self) -> Mask:
        """Which characters lie where the page is all one shade.

        A thin letter or a loosely placed OCR layer may miss the print here and there. So a character counts only if
        most of its word does, or if it is one of three in a row on black.
        """
        is_plain, words = self._is_plain & ~self.is_space, self._word_N
        is_word_plain = np.bincount(words, is_plain) > 0.5 * np.bincount(words, ~self.is_space)
        return (is_plain & is_word_plain[words]) | long_runs((is_plain & self._is_dark)[None], 3, axis=1)[0]

    def _has_the_colour_behind_it(self) -> Mask:
        """Which characters are white on white or black on black, even where other print crosses them."""
        spans, letters = self._characters.spans, np.bincount(self._characters.span_N, self._is_letter)
        matches, windows = np.zeros(len(spans), bool), self._in_pixels(np.array([span["bbox"] for span in spans]))
        for index in np.flatnonzero(letters > 1).tolist():  # A solid symbol fills its own box.
            (x0, y0, x1, y1), span = windows[index].tolist(), spans[index]
            patch, colour = self._pixels[y0:y1, x0:x1], np.array(pymupdf.sRGB_to_rgb(span["color"] & 0xFFFFFF))
            if patch.size and span["alpha"] and not span["char_flags"] & pymupdf.mupdf.FZ_STEXT_STROKED:
                is_same = cv2.inRange(patch, colour - _CONTRAST // 2 + 1, colour + _CONTRAST // 2 - 1)
                matches[index] = cv2.countNonZero(is_same) > 0.7 * is_same.size
        return matches[self._characters.span_N]

    def _coverings(self) -> tuple[Mask, Mask, Mask]:
        """Three masks: the characters under anything drawn later, those under a picture, and those printed over.

        What is drawn later may be see-through, like a highlight, so the first mask alone does not mean hidden.
        """
        centres_N2 = (self._cores_N4[:, :2] + self._cores_N4[:, 2:]) / 2
        covered_at, is_under_picture = np.full(len(centres_N2), -1), np.zeros(len(centres_N2), bool)
        downwards, drawn_at = np.argsort(centres_N2[:, 1]), np.zeros(0, np.int64)
        heights = centres_N2[downwards, 1]
        for order, is_picture, (x0, y0, x1, y1) in self._covers():
            beside = downwards[slice(*heights.searchsorted((y0, y1)))]  # A plot may have a hundred thousand shapes.
            if len(inside := beside[(x0 <= centres_N2[beside, 0]) & (centres_N2[beside, 0] <= x1)]):
                drawn_at = drawn_at if len(drawn_at) else self._drawing_order()  # Most pages never need it.
                under = inside[drawn_at[inside] < order]
                covered_at[under[covered_at[under] < 0]] = order
                is_under_picture[under] |= is_picture
        is_under = (covered_at >= 0) & ~self.is_space
        is_overprinted = self._is_overprinted(is_under, covered_at, drawn_at) if is_under.any() else is_under
        return is_under, is_under_picture, is_overprinted

    def _drawing_order(self) -> NDArray[np.int64]:
        """For each character, the number of the last operation that draws it."""
        orders = {
            (round(x, 1), round(y, 1), chr(code)): span["seqno"]
            for span in self._page.get_texttrace()
            for code, _, (x, y), _ in span["chars"]
        }
        found, order = [], 0
        for (x, y), letter in zip(self._characters.origins_N2.tolist(), self._characters.letters, strict=True):
            order = orders.get((round(x, 1), round(y, 1), letter), order)  # A ligature's letters have no place.
            found.append(order)
        return np.array(found)

    def _covers(self) -> Iterator[tuple[int, bool, tuple[float, ...]]]:
        """What is drawn after some text and is large enough to hide a letter, and whether it is a picture."""
        has_text = False
        for order, (kind, box) in enumerate(self.drawn):
            has_text |= "text" in kind
            if has_text and "text" not in kind and min(box[2] - box[0], box[3] - box[1]) > 3:
                is_picture = kind == "fill-image"
                is_scan = is_picture and Box(*box).area > 0.8 * abs(self._page.rect)  # OCR text may lie under it.
                if not is_scan:
                    yield order, is_picture, box

    def _painted_text(self) -> Mask:
        """The pixels at which a glyph shows, which are those that change when text is drawn without anti-aliasing."""
        height, width = self._pixels.shape[:2]
        level = pymupdf.mupdf.fz_text_aa_level()
        pymupdf.mupdf.fz_set_text_aa_level(0)
        try:
            jagged = self._page.get_pixmap(matrix=self._zoom)
        finally:
            pymupdf.mupdf.fz_set_text_aa_level(level)
        changes = cv2.absdiff(np.frombuffer(jagged.samples_mv, np.uint8).reshape(height, width, 3), self._pixels)
        return cv2.inRange(changes, np.zeros(3), np.zeros(3)) == 0

    def _is_overprinted(self, is_under: Mask, covered_at: NDArray[np.int64], drawn_at: NDArray[np.int64]) -> Mask:
        """Whether other text, such as the word REDACTED, was printed in a character's place after its cover."""
        latest = np.full(self._pixels.shape[:2], -1, np.int32)
        later = np.flatnonzero((drawn_at > covered_at[is_under].min()) & ~self.is_space & ~self._is_unpainted)
        for index in later[np.argsort(drawn_at[later])]:
            x0, y0, x1, y1 = self._windows_N4[index]
            across, down = (x1 - x0) // 4 + 1, (y1 - y0) // 2 + 1  # From its core to about its whole glyph.
            latest[max(y0 - down, 0) : y1 + down, max(x0 - across, 0) : x1 + across] = drawn_at[index]
        is_overprinted = np.zeros(len(is_under), bool)
        for index in np.flatnonzero(is_under):
            x0, y0, x1, y1 = self._windows_N4[index]
            is_overprinted[index] = latest[y0:y1, x0:x1].max(initial=-1) > covered_at[index]
        return is_overprinted

    def _in_pixels(self, boxes_N4: NDArray[np.float64]) -> NDArray[np.int64]:
        near, far = np.hsplit(moved_boxes(boxes_N4, self.to_pixels).round(), 2)
        return np.concatenate([near, np.maximum(far, near + 1)], axis=1).clip(0, 1 << 30).astype(np.int64)


def _cores(characters: Characters, is_letter_N: Mask) -> NDArray[np.float64]:
    """The part of each character's box that is sure to have some of its ink and none of its neighbours'.

    For a letter that is the height of an x. Punctuation may lie higher or lower.
    """
    origins_N2, directions_N2, advances_N = characters.origins_N2, characters.directions_N2, characters.advances_N
    up_N2, insets_N = characters.ups_N2, np.minimum(0.04 * characters.sizes_N, advances_N / 4)
    start_N2 = origins_N2 + insets_N[:, None] * directions_N2
    end_N2 = origins_N2 + (advances_N - insets_N)[:, None] * directions_N2
    low_N1, high_N1 = np.where(is_letter_N, 0.05, -0.2)[:, None], np.where(is_letter_N, 0.5, 0.75)[:, None]
    corners = np.stack([point + height * up_N2 for point in (start_N2, end_N2) for height in (low_N1, high_N1)])
    return np.concatenate([corners.min(axis=0), corners.max(axis=0)], axis=1)
