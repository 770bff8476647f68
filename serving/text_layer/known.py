"""What the text layer says of a box before the model reads it: the very words, a draft of them, or nothing."""

from collections.abc import Sequence
from dataclasses import replace

from pagefork.formats import table
from pagefork.page import OCR_FONT, Box, Region, Word
from pagefork.reading.ink import Ink
from pagefork.serving.decoding.branch import Hint
from pagefork.serving.text_layer.trust import lacks_unicode
from pagefork.serving.text_layer.unlisted import Unlisted


def is_certain(word: Word) -> bool:
    """Whether the word can be trusted without a reading by the model."""
    is_doubtful = any(span.is_doubtful or span.font == OCR_FONT for span in word.spans)
    return not is_doubtful and not lacks_unicode(word.text)


class KnownText:
    def __init__(self, words: Sequence[Word], ink: Ink) -> None:
        """Both are of the upright page."""
        self._words, self._unlisted = words, Unlisted(ink, [word.bbox for word in words])

    @property
    def boxes(self) -> list[Box]:
        """The boxes of the certain words. They get a block even if the model gives them none."""
        return [word.bbox for word in self._words if is_certain(word)]

    def hint(self, region: Region) -> Hint:
        words = [word for word in self._words if word.is_in(region.bbox)]
        is_known = all(map(is_certain, words)) and not self._unlisted.is_much_of(region.bbox)
        text = " ".join(word.text for word in words)
        match region.category:
            case "formula":  # The layer has a display's characters, and not its structure.
                text, is_known = "", False
            case "tabular":  # The merge finds the cells.
                text = table.to_html([[table.Cell(text)]])
        return Hint(replace(region, content=text), is_known)
