"""Undoes the tricks of printing that a text layer records: doubled words, drop caps and ligatures with half a name."""

import re
from collections.abc import Sequence

from pagefork.page import Box, Word
from pagefork.serving.text_layer.lines import gap_across

_LIGATURE = re.compile(r"(?<=T)h|(?<=f)[fil]{1,2}|(?<=f)t")  # The letters of a ligature after its first.


def without_doubles(words: Sequence[Word]) -> list[Word]:
    """Keeps one of each word that is printed several times in one place, for a shadow or to look bold."""
    kept, boxes = [], dict[str, list[Box]]()
    for word in words:
        same = boxes.setdefault(word.text, [])
        if not any(word.bbox.iou(box) > 0.6 for box in same[-200:]):
            kept.append(word)
            same.append(word.bbox)
    return kept


def with_drop_caps_joined(words: Sequence[Word]) -> list[Word]:
    """Moves each large initial into the first line, at that line's size."""
    joined = list(words)
    for cap in [word for word in words if re.fullmatch(r"\W?\w", word.text) and word.text.isupper()][:100]:
        box = cap.bbox
        beside = [word for word in joined if _is_beside(box, word.bbox)]
        first = min(beside, key=lambda word: (round(word.bbox.y1 / 3), word.bbox.x0), default=None)
        if first and cap in joined and max(word.bbox.y0 for word in beside) > first.bbox.y1 - 1:
            span = first.spans[0]
            span = span._replace(text=cap.text + span.text, bbox=span.bbox._replace(x0=box.x0))
            whole = first._replace(
                text=cap.text + first.text, bbox=first.bbox | span.bbox, spans=(span, *first.spans[1:])
            )
            joined[joined.index(first)] = whole
            joined.remove(cap)
    return joined


def _is_beside(cap: Box, word: Box) -> bool:
    is_level = cap.y0 - word.height / 2 < word.y0 < cap.y0 + 0.75 * cap.height
    return is_level and cap.height > 2 * word.height and word.x0 > cap.x0 and gap_across(cap, word) < word.height


def with_whole_ligatures(words: Sequence[Word], reading: str) -> list[Word]:
    """Some fonts map a ligature to its first letter alone, which gives "Te frst". The model's reading has the rest."""
    read = set(re.findall(r"[^\W\d_]+", reading))
    whole = {short: word for word in sorted(read) if (short := _LIGATURE.sub("", word)) not in read}

    def mended(text: str) -> str:
        return re.sub(r"[^\W\d_]{2,}", lambda found: whole.get(found[0], found[0]), text)

    # One such word may be a misprint, or the model's mistake. A font's map fails every time.
    if (
        sum(mended(word.text) != word.text for word in words)
        < sum(bool(_LIGATURE.search(word.text)) for word in words) / 4
    ):
        return list(words)
    return [
        word._replace(text=mended(word.text), spans=tuple(span._replace(text=mended(span.text)) for span in word.spans))
        if mended(word.text) != word.text
        else word
        for word in words
    ]
