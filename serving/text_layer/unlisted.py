"""The ink that is in none of the text layer's words: rules, pictures, and pictures of text."""

from collections.abc import Iterable

from pagefork.page import Box
from pagefork.reading.ink import Ink

_MAX_SHARE = 0.25  # The share of a block's ink that may lie outside the layer's words, as underlines and frames do.


class Unlisted:
    def __init__(self, ink: Ink, words: Iterable[Box]) -> None:
        """All boxes are in fractions of the page."""
        self._ink, self._corners = ink, ink.loose(words, margin_px=4)

    def count(self, box: Box) -> int:
        return int(self._corners[self._ink.window(box, 0)].sum())

    def is_much_of(self, box: Box) -> bool:
        return self.count(box) > max(_MAX_SHARE * self._ink.count_corners(box), 2)
