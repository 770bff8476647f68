"""The words of a PDF's text layer that show on the page.

A PDF keeps the text that a redaction box covers, and text in the colour of its paper. No output may have those words,
so they are left out here, where all words come from. A scan's OCR layer is not painted either, and it stays wherever
the scan has print.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pymupdf
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from pagefork.page import Box, Word
from pagefork.reading.glyphs import doubtful_fonts
from pagefork.reading.words import read_words

_MAX_CHARACTERS = 150_000  # A page with more characters than this cannot be legible.
_CONTRAST = 24  # Of 255. Less than that is a scanner's noise.
_FLAGS = pymupdf.TEXT_MEDIABOX_CLIP  # It leaves out what the crop box or a clipping path cuts away.

Mask = NDArray[np.bool_]


def shown_words(page: pymupdf.Page, image: Image.Image, scale: float) -> tuple[Word, ...]:
    """The page's visible words. `image` is the page drawn at `scale`. A partly hidden word keeps its visible part."""
    lines = [line for block in page.get_text("rawdict", flags=_FLAGS)["blocks"] for line in block["lines"]]
    if not 0 < sum(len(span["chars"]) for line in lines for span in line["spans"]) <= _MAX_CHARACTERS:
        return ()
    characters = _Characters(page, image, scale, lines)
    shows = (~characters.hidden() & ~characters.is_space).tolist()
    return read_words(page, lines, iter(shows), doubtful_fonts(lines, shows, characters.grey, characters.to_pixels))


class _Characters:
    """The layer's N characters in their order, as arrays. Points are those of the page before it is turned."""

    def __init__(self, page: pymupdf.Page, image: Image.Image, scale: float, lines: list[dict[str, Any]]) -> None:
        self._page, self._pixels, self._zoom = page, np.asarray(image), pymupdf.Matrix(scale, scale)
        self.grey = np.asarray(image.convert("L"))
        self.to_pixels = page.rotation_matrix * self._zoom
        self._spans = [span for line in lines for span in line["spans"]]
        listed = [(line, span, each) for line in lines for span in line["spans"] for each in span["chars"]]
        self._letters = [each["c"] for _, _, each in listed]
        self._origins_N2 = np.array([each["origin"] for _, _, each in listed])
        self._is_unpainted: Mask = np.array([not span["alpha"] for _, span, _ in listed])
        self._cores_N4 = _cores(
            self._origins_N2,
            np.array([line["dir"] for line, _, _ in listed]),
            np.array([each["bbox"] for _, _, each in listed]),
            np.array([span["size"] for _, span, _ in listed]),
            np.array([letter.isalnum() for letter in self._letters]),
        )
        self._windows_N4 = self._in_pixels(self._cores_N4)
        patches = (self.grey[y0:y1, x0:x1] for x0, y0, x1, y1 in self._windows_N4.tolist())
        darkest, self._lightest_N = np.array(
            [(patch.min(initial=255), patch.max(initial=0)) for patch in patches], int
        ).T
        self._is_plain: Mask = self._lightest_N - darkest < _CONTRAST
        # A control code stands for a tab in one font, and for a printed sign in another.
        is_control = np.array([letter < " " for letter in self._letters])
        self.is_space: Mask = np.where(is_control, self._is_plain, [letter.isspace() for letter in self._letters])
        starts_line = np.diff([id(line) for line, _, _ in listed], prepend=0) != 0
        # The later letters of a ligature, and accents, have no width. They go with the character before them.
        has_width = np.array([Box(*each["bbox"]).area > 0 for _, _, each in listed]) | starts_line
        self._glyph_N = np.maximum.accumulate(np.where(has_width, np.arange(len(listed)), 0))
        self._word_N = np.cumsum(self.is_space | starts_line)

    def hidden(self) -> Mask:
        is_covered, is_under_picture, is_overprinted = self._coverings()
        lacks_print = self._lacks_print()
        is_in_doubt = (lacks_print | is_covered) & ~self._is_unpainted
        has_glyph = ~self._is_unpainted
        # Only a character that may be hidden is worth drawing the page a second time for.
        if is_in_doubt.any() or 0 < self._is_unpainted.mean() < 1:
            painted = self._painted_text()
            has_glyph = np.array([painted[y0:y1, x0:x1].any() for x0, y0, x1, y1 in self._windows_N4.tolist()])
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
        return (is_plain & is_word_plain[words]) | ndimage.binary_opening(is_plain & (self._lightest_N < 128))

    def _has_the_colour_behind_it(self) -> Mask:
        """Which characters are white on white or black on black, even where other print crosses them."""
        matches = []
        windows = self._in_pixels(np.array([span["bbox"] for span in self._spans]))
        for span, (x0, y0, x1, y1) in zip(self._spans, windows, strict=True):
            patch = self._pixels[y0:y1:2, x0:x1:2].astype(np.int16)
            is_same = np.abs(patch - pymupdf.sRGB_to_rgb(span["color"] & 0xFFFFFF)).max(axis=2) < _CONTRAST // 2
            is_only_filled = span["alpha"] and not span["char_flags"] & pymupdf.mupdf.FZ_STEXT_STROKED
            is_prose = sum(each["c"].isalnum() for each in span["chars"]) > 1  # A solid symbol fills its own box.
            matches.append(bool(is_only_filled and is_prose and is_same.size and is_same.mean() > 0.7))
        return np.repeat(matches, [len(span["chars"]) for span in self._spans])

    def _coverings(self) -> tuple[Mask, Mask, Mask]:
        """Three masks: the characters under anything drawn later, those under a picture, and those printed over.

        What is drawn later may be see-through, like a highlight, so the first mask alone does not mean hidden.
        """
        drawn_at = self._drawing_order()
        centres_N2 = (self._cores_N4[:, :2] + self._cores_N4[:, 2:]) / 2
        covered_at, is_under_picture = np.full(len(drawn_at), -1), np.zeros(len(drawn_at), bool)
        downwards = np.argsort(centres_N2[:, 1])
        heights = centres_N2[downwards, 1]
        for order, is_picture, (x0, y0, x1, y1) in self._covers(int(drawn_at.min())):
            beside = downwards[slice(*heights.searchsorted((y0, y1)))]  # A plot may have a hundred thousand shapes.
            under = beside[(drawn_at[beside] < order) & (x0 <= centres_N2[beside, 0]) & (centres_N2[beside, 0] <= x1)]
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
        for (x, y), letter in zip(self._origins_N2.tolist(), self._letters, strict=True):
            order = orders.get((round(x, 1), round(y, 1), letter), order)  # A ligature's letters have no place.
            found.append(order)
        return np.array(found)

    def _covers(self, first: int) -> Iterator[tuple[int, bool, tuple[float, ...]]]:
        """What is drawn after operation `first` and is large enough to hide a letter, and whether it is a picture."""
        for order, (kind, box) in enumerate(self._page.get_bboxlog()):
            if order > first and "text" not in kind and min(Box(*box).width, Box(*box).height) > 3:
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
        return (np.frombuffer(jagged.samples_mv, np.uint8).reshape(height, width, 3) != self._pixels).any(axis=2)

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
        a, b, c, d, e, f = self.to_pixels
        corners_N22 = boxes_N4.reshape(-1, 2, 2) @ np.array([[a, b], [c, d]]) + (e, f)
        near, far = corners_N22.min(axis=1).round(), corners_N22.max(axis=1).round()
        return np.concatenate([near, np.maximum(far, near + 1)], axis=1).clip(0, 1 << 30).astype(np.int64)


def _cores(
    origins_N2: np.ndarray, directions_N2: np.ndarray, boxes_N4: np.ndarray, sizes_N: np.ndarray, is_letter_N: Mask
) -> NDArray[np.float64]:
    """The part of each character's box that is sure to have some of its ink and none of its neighbours'.

    For a letter that is the height of an x. Punctuation may lie higher or lower.
    """
    advances_N = (np.abs(directions_N2) * (boxes_N4[:, 2:] - boxes_N4[:, :2])).sum(axis=1)
    up_N2 = directions_N2[:, ::-1] * (1, -1) * sizes_N[:, None]
    insets_N = np.minimum(0.04 * sizes_N, advances_N / 4)
    start_N2 = origins_N2 + insets_N[:, None] * directions_N2
    end_N2 = origins_N2 + (advances_N - insets_N)[:, None] * directions_N2
    low_N1, high_N1 = np.where(is_letter_N, 0.05, -0.2)[:, None], np.where(is_letter_N, 0.5, 0.75)[:, None]
    corners = np.stack([point + height * up_N2 for point in (start_N2, end_N2) for height in (low_N1, high_N1)])
    return np.concatenate([corners.min(axis=0), corners.max(axis=0)], axis=1)
