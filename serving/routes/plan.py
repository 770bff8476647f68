"""Decides how much of the model a PDF's page needs: none, a glance for its layout, or a reading of some of its print.

Each test errs towards the model, since a needless look costs seconds and a missing one costs the page.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image

from pagefork.page import OCR_FONT, Box, Page, Region, Route, Word
from pagefork.reading.ink import Ink, long_runs
from pagefork.serving.decoding.branch import DecodedBlock
from pagefork.serving.routes.pictures import find_pictures
from pagefork.serving.text_layer.known import is_certain
from pagefork.serving.text_layer.lines import PHRASE_GAP, Line, as_lines, in_points, phrases, rows_of
from pagefork.serving.text_layer.mathematics import MATH_FONT
from pagefork.serving.text_layer.merge import merge_layer

_RELATION = re.compile("[=≈≠≡≤≥∝∈⊂⊆∑∏∫√⇒⇔]")
# It begins with a capital, perhaps after a number, and ends no sentence.
_PHRASE = re.compile(r"[\dA-Z. ]*[^\W\da-z].*[^.,;]")
_MONOSPACED = re.compile(
    r"mono(?!type)|courier|consol|menlo|typewriter|^(cm|sf|ec|tx|t1x)i?tt|NimbusMon", re.IGNORECASE
)
_MIN_IN_WORDS = 0.4  # A line of prose has at least this share of its characters in words, however many symbols it has.
_RULE_PX = 45  # An upright stroke of this length, at the scale of `Ink`, is a rule and no letter.
_MAX_SCATTERED_ROWS = 2  # A running head and a running foot may each have short phrases side by side.


class Plan(NamedTuple):
    route: Route
    reason: str | None = None  # Why the text layer is not enough.
    blocks: Sequence[DecodedBlock] = ()  # The whole page, if its route is the text layer.
    labels: Sequence[Box] = ()  # Pictures of text that a glance must find within graphics, or else they must be read.


def plan_page(page: Page, words: Sequence[Word], image: Image.Image, ink: Ink) -> Plan:
    """The page must be upright."""
    if not words or any(word.spans[0].font == OCR_FONT for word in words):
        return Plan("model", "a scan")
    level = [in_points(word, page.width, page.height) for word in words if not word.turns]
    parts = phrases(level, PHRASE_GAP, lambda *_: False)
    displays = [part for part in parts if _is_display(part)]
    if not all(map(is_certain, words)):
        return Plan("model", "mathematics" if displays else "a font in doubt")
    if any(len(row) == 1 and row[0] in displays for row in rows_of(parts)):
        return Plan("model", "mathematics")  # It is alone on its line, so it is not a table's cell.
    blocks = merge_layer(page, [], words, image, ink)
    tables = [block.region.bbox for block in blocks if block.region.category == "tabular"]
    body = _outside(parts, [table.scaled(page.width, page.height) for table in tables])
    if set(displays) & set(body):
        return Plan("model", "mathematics")
    pictures = find_pictures(image, ink, words, tables)
    doubted = [picture for picture in pictures if picture.kind != "graphic"]
    if any(picture.kind == "unknown" for picture in doubted):  # Any text beside it is likely to be its labels.
        return Plan("glance", "a drawing", labels=[each.bbox for each in doubted if each.kind == "text"])
    if doubted:
        return Plan("model", "a picture of text")
    if not all(_is_ruled(table, ink) for table in tables):
        return Plan("glance", "a table without rules")
    if reason := _layout_doubt(body, words):
        return Plan("glance", reason)
    if _has_unnamed_heading(page, body, blocks):
        return Plan("glance", "a heading in doubt")
    if pictures:
        graphics = [DecodedBlock(Region(index, "graphic", picture.bbox)) for index, picture in enumerate(pictures)]
        blocks = merge_layer(page, graphics, words, image, ink)
    return Plan("text_layer", blocks=blocks)


def _outside(parts: Sequence[Line], boxes: Sequence[Box]) -> list[Line]:
    return [part for part in parts if all(part.bbox.cover(box) < 0.5 for box in boxes)]


def _is_ruled(table: Box, ink: Ink) -> bool:
    """Whether it has an upright rule, or a level one across most of it."""
    mask = ink.mask[ink.window(table, _RULE_PX // 4)]
    return bool(long_runs(mask, _RULE_PX, axis=0).any() or mask.mean(axis=1).max() > 0.8)


def _is_display(part: Line) -> bool:
    """Whether the phrase is mostly mathematics. The layer has enough for the mathematics within a line of prose."""
    prose = [span.text for span in part.spans if not MATH_FONT.search(span.font)]
    has_variable = any(MATH_FONT.search(span.font) and span.text.isalpha() for span in part.spans)
    in_words = sum(map(len, re.findall(r"[^\W\d_]{3,}", " ".join(prose))))
    is_prose = in_words >= _MIN_IN_WORDS * len(part.text.replace(" ", ""))
    return bool(has_variable or _RELATION.search(part.text)) and not is_prose


def _layout_doubt(body: Sequence[Line], words: Sequence[Word]) -> str | None:
    """Columns of prose and ruled tables are all that the layer's own rules are sure of."""
    if any(word.turns and 0.1 < word.bbox.x0 < 0.9 for word in words):
        return "turned text"
    if sum(part.share(lambda span: bool(_MONOSPACED.search(span.font))) > 0.9 for part in body) > 1:
        return "code"
    if sum(map(_is_scattered, rows_of(body))) > _MAX_SCATTERED_ROWS:
        return "scattered text"
    return None


def _has_unnamed_heading(page: Page, body: Sequence[Line], blocks: Sequence[DecodedBlock]) -> bool:
    """Whether a block of prose opens with a line that stands out, or is only a short phrase with prose below it."""
    fonts = Counter[str]()
    for part in body:
        fonts[part.main.font] += len(part.text)
    usual = max(fonts, key=fonts.__getitem__, default="")
    prose = [block.region for block in blocks if block.region.category in ("text", "item")]
    for region in prose:
        box = region.bbox.scaled(page.width, page.height)
        lines = as_lines(part for part in body if part.bbox.cover(box) > 0.5)
        if not lines or len(lines[0].words) > 12 or not _PHRASE.fullmatch(lines[0].text):
            continue
        is_alone = len(lines) == 1 and region.category == "text" and ":" not in lines[0].text
        is_alone &= region is not prose[0] or box.y0 > 0.12 * page.height  # Or else it is a running head.
        is_followed = len(lines) > 1 or any(other.bbox.y0 > region.bbox.y0 for other in prose)
        stands_out = lines[0].share(lambda span: span.font == usual) < 0.1 and lines[0].main.font != lines[-1].main.font
        if is_followed and (is_alone or stands_out or lines[0].is_bold or lines[0].text.isupper()):
            return True
    return False


def _is_scattered(row: Sequence[Line]) -> bool:
    """Whether the row has a short phrase beside another, as a table without rules, a chart and a form have."""
    parts = row[1:] if len(row[0].words) == 1 and len(row[0].text) < 6 else row  # That is an item's marker.
    return len(parts) > 1 and any(len(part.words) < 4 and part.text[-1] not in ".?!" for part in parts)
