"""Undoes the tricks of printing: doubled words, drop caps, watermarks, and characters that lack all or half a name."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from PIL import Image

from pagefork.formats.lexicon import is_a_word_apart
from pagefork.layout.phrases import BULLET, Line, gap_across
from pagefork.page import OCR_FONT, Box, Word

UNKNOWN = "\ufffd"
_PALE = 140  # Of 255.
_LIGATURE = re.compile(r"(?<=T)h|(?<=f)[fil]{1,2}|(?<=f)t")  # The letters of a ligature after its first.


def lacks_unicode(text: str, *, is_in_word: bool = False) -> bool:
    """A private character that stands alone is a symbol font's bullet, which needs no name."""
    if text.isascii() or (BULLET.fullmatch(text) and not is_in_word):
        return False
    return any(char == UNKNOWN or unicodedata.category(char) in ("Co", "Cn", "Cs") for char in text)


def is_certain(word: Word) -> bool:
    """Whether the word can be trusted without a reading by the model."""
    is_doubtful = any(span.is_doubtful or span.font == OCR_FONT for span in word.spans)
    return not is_doubtful and not lacks_unicode(word.text)


def without_watermarks(image: Image.Image, boxes: Sequence[Box]) -> Image.Image:
    """The image with all that is pale in these boxes made white."""
    image = image.copy() if boxes else image
    for box in boxes:
        x0, y0, x1, y1 = map(round, box.scaled(*image.size))
        is_pale = image.crop((x0, y0, x1, y1)).convert("L").point(lambda shade: 255 * (shade > _PALE))
        image.paste("white", (x0, y0, x1, y1), is_pale)
    return image


def without_doubles(words: Sequence[Word]) -> list[Word]:
    """Keeps one of each word that is printed several times in one place, for a shadow or to look bold."""
    kept, boxes = [], dict[tuple[str, int], list[Box]]()
    for word in words:
        band = int(word.bbox.y0) // 16  # A shadow is only a little higher or lower.
        near = [box for each in (band - 1, band, band + 1) for box in boxes.get((word.text, each), ())]
        if not near or not any(word.bbox.iou(box) > 0.6 for box in near[-200:]):
            kept.append(word)
            boxes.setdefault((word.text, band), []).append(word.bbox)
    return kept


def with_drop_caps_joined(words: Sequence[Word]) -> list[Word]:
    """Moves each large initial into the first line, at that line's size."""
    joined = list(words)
    least = 2 * min((word.bbox.height for word in words if len(word.text) > 1), default=0)
    for cap in [w for w in words if w.bbox.height > least and re.fullmatch(r"\W?\w", w.text) and w.text.isupper()][
        :100
    ]:
        box = cap.bbox
        beside = [word for word in joined if _is_beside(box, word.bbox)]
        first = min(beside, key=lambda word: (round(word.bbox.y1 / 3), word.bbox.x0), default=None)
        if first and cap in joined and max(word.bbox.y0 for word in beside) > first.bbox.y1 - 1:
            span, is_spaced = first.spans[0], gap_across(box, first.bbox) > first.bbox.height / 4
            initial = cap.text + " " * is_a_word_apart(cap.text, first.text, is_spaced=is_spaced)
            span = span._replace(text=initial + span.text, bbox=span.bbox._replace(x0=box.x0))
            whole = first._replace(
                text=initial + first.text, bbox=first.bbox | span.bbox, spans=(span, *first.spans[1:])
            )
            joined[joined.index(first)] = whole
            joined.remove(cap)
    return joined


def _is_beside(cap: Box, word: Box) -> bool:
    is_level = cap.y0 - word.height / 2 < word.y0 < cap.y0 + 0.75 * cap.height
    return is_level and cap.height > 2 * word.height and word.x0 > cap.x0 and gap_across(cap, word) < word.height


def ligature_mender(words: Sequence[Word], reading: str) -> Callable[[Line], Line]:
    """Some fonts map a ligature to its first letter alone, which gives "Te frst". The model's reading has the rest."""
    read = set(re.findall(r"[^\W\d_]+", reading))
    whole = {short: word for word in sorted(read) if (short := _LIGATURE.sub("", word)) not in read}

    def mended(text: str) -> str:
        return re.sub(r"[^\W\d_]{2,}", lambda found: whole.get(found[0], found[0]), text)

    def mended_word(word: Word) -> Word:
        spans = tuple(span._replace(text=mended(span.text)) for span in word.spans)
        return word._replace(text=mended(word.text), spans=spans)

    # One such word may be a misprint, or the model's mistake. A font's map fails every time.
    count = sum(mended(word.text) != word.text for word in words) if whole else 0
    if not count or 4 * count < sum(bool(_LIGATURE.search(word.text)) for word in words):
        return lambda line: line
    return lambda line: Line(tuple(map(mended_word, line.words)))
