"""What may be doubtful about a page or a block. A problem becomes a sentence only when the page is finished."""

from enum import Enum
from typing import NamedTuple

from pagefork.page import Box


class Kind(Enum):
    # Those of a block, which follow its number.
    REWRITTEN = "{detail}, and was written again"
    INCOMPLETE = "{detail}, and is incomplete"
    UNNAMED = "has characters that neither the text layer nor the model could name"
    UNCONFIRMED = "has a font in doubt, which no model has read"
    OCR_WORDS = "has the words of the scan's OCR layer"
    OCR_DISAGREES = "disagrees with the scan's OCR layer"
    MISREAD_FORMULA = "is a formula that differs from the text layer, or does not render"
    UNREAD_FORMULA = "is a formula that the model did not read"
    UNREAD_PICTURE = "is a picture that may hold text, which no model has read"
    UNREAD_MARK = "has ink that is not in its text, at ({place})"
    NO_CONTENT = "has no usable text layer, and so no content"
    TOO_SHORT = "has too little text for its printed lines"
    # Those of a page.
    LAYOUT = "{detail}"
    NO_BLOCK = "the page has ink, and the model found no block"
    LOOSE_INK = "ink at ({place}) is in no block"
    LOST_WORDS = "words of the text layer are in no block's text: {detail}"
    ONLY_BOXES = "the page has no text layer, so the detector gives its boxes and no content"
    NEEDS_MODEL = "the page needs the model for {detail}, and this effort does not call it"


class Problem(NamedTuple):
    kind: Kind
    detail: str = ""
    box: Box | None = None  # In fractions of the upright page.

    def sentence(self, turns: int) -> str:
        place = ", ".join(f"{edge:.2f}" for edge in self.box.turned(-turns)) if self.box else ""
        return self.kind.value.format(detail=self.detail, place=place)
