"""What is known of a page without a model: its pixels, ink, words, phrases and rules. Each is found once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from pagefork.layout.cleaning import with_drop_caps_joined, without_doubles, without_watermarks
from pagefork.layout.phrases import PHRASE_GAP, Line, in_points, phrases
from pagefork.layout.rules import Rules
from pagefork.page import OCR_FONT, WATERMARK, WHOLE_PAGE, Box, Page, Word
from pagefork.reading.ink import Ink, words_in
from pagefork.reading.masks import Mask
from pagefork.reading.orientation import turned


@dataclass(frozen=True)
class Analysis:
    page: Page  # It has no regions yet.
    image: Image.Image
    grey: np.ndarray
    ink: Ink
    words: Sequence[Word]  # In fractions of the page.

    @classmethod
    def of(cls, page: Page, image: Image.Image, words: Sequence[Word]) -> "Analysis":
        image = without_watermarks(image, [word.bbox for word in words if word.furniture == WATERMARK])
        return cls(page, image, np.asarray(grey := image.convert("L")), Ink(grey), words)

    @property
    def size(self) -> tuple[float, float]:
        return self.page.width, self.page.height

    @property
    def is_scan(self) -> bool:
        """Whether it has no words, or mostly those of an OCR layer."""
        is_unpainted = [word.spans[0].font == OCR_FONT for word in self.words if not word.furniture]
        return not self.words or 2 * sum(is_unpainted) > len(is_unpainted)

    @cached_property
    def horizontal(self) -> list[Word]:
        """The horizontal words, in points."""
        return without_doubles([in_points(word, *self.size) for word in self.words if not word.turns])

    @cached_property
    def body(self) -> list[Word]:
        """Those of them that are not furniture."""
        return with_drop_caps_joined([word for word in self.horizontal if not word.furniture])

    @cached_property
    def phrases(self) -> list[Line]:
        return phrases(self.body, PHRASE_GAP, self.rules.between)

    @cached_property
    def rules(self) -> Rules:
        return Rules(self.grey, self.size, [word for word in self.horizontal if word.furniture != WATERMARK])

    @cached_property
    def boxes_N4(self) -> np.ndarray:
        """Those of the words. A watermark's is left empty, since it takes in much that is not its own."""
        return np.array([word.bbox if word.furniture != WATERMARK else (0,) * 4 for word in self.words]).reshape(-1, 4)

    @cached_property
    def in_words(self) -> Mask:
        """The pixels of `ink` that are in a word."""
        return self.ink.covered(map(Box._make, self.boxes_N4.tolist()), margin_px=4)

    @cached_property
    def unlisted(self) -> Ink:
        """The ink, in which only what is in no word is loose: rules, pictures, and pictures of text."""
        return self.ink.outside(self.in_words)

    def words_in(self, box: Box) -> list[Word]:
        return [self.words[index] for index in words_in(box, self.boxes_N4)]

    def in_fractions(self, box: Box) -> Box:
        return box.scaled(1 / self.page.width, 1 / self.page.height) & WHOLE_PAGE

    def turned(self, turns: int) -> "Analysis":
        if not turns:
            return self
        image = turned(self.image, turns)
        return Analysis.of(self.page.turned(turns), image, [word.turned(turns) for word in self.words])
