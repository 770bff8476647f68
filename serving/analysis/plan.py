"""Decides how much of the model a PDF's page needs: none, a glance for its layout, or a reading of some of its print.

Each test errs towards the model, since a needless look costs seconds and a missing one costs the page.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pagefork.page import Box, Route, Word
from pagefork.reading.ink import Ink
from pagefork.reading.masks import long_runs
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.cleaning import is_certain
from pagefork.serving.analysis.lines import Line, rows_of
from pagefork.serving.analysis.merge.mathematics import MATH_FONT
from pagefork.serving.analysis.merge.page import insert, merge
from pagefork.serving.analysis.page import Analysis
from pagefork.serving.analysis.pictures import Picture, find_pictures
from pagefork.serving.analysis.problems import Kind, Problem

_RELATION = re.compile("[=≈≠≡≤≥∝∈⊂⊆∑∏∫√⇒⇔]")
# It begins with a capital, perhaps after a number, and ends no sentence.
_PHRASE = re.compile(r"[\dA-Z. ]*[^\W\da-z].*[^.,;]")
_MONOSPACED = re.compile(
    r"mono(?!type)|courier|consol|menlo|typewriter|^(cm|sf|ec|tx|t1x)i?tt|NimbusMon", re.IGNORECASE
)
_MIN_IN_WORDS = 0.4  # A line of prose has at least this share of its characters in words, however many symbols it has.
_RULE_PX = 45  # A vertical stroke of this length, at the scale of `Ink`, is a rule and no letter.
_MAX_SCATTERED_ROWS = 2  # A running head and a running foot may each have short phrases side by side.


class Plan(NamedTuple):
    route: Route
    reason: str | None = None  # Why the text layer is not enough.
    blocks: Sequence[Block] = ()  # The whole page, once it needs no more of the model.
    labels: Sequence[Box] = ()  # Pictures of text that a glance must find within graphics, or else they must be read.
    problems: Sequence[Problem] = ()


def plan_page(page: Analysis, turns: Sequence[int]) -> Plan:
    """`turns` are the quarter turns that may set the page upright."""
    if turns[0]:
        return Plan("model", "a turned page")
    plan = _needs_reading(page) or _by_layout(page, blocks := merge(page, []), _pictures(page, blocks))
    # With several turns, the words are only a stamp on a picture that may lie any way up.
    return plan._replace(route="model") if plan.route == "glance" and turns[1:] else plan


def plan_without_model(page: Analysis) -> Plan:
    """The text layer's blocks, with a problem for all that only the model could read. The page must be upright."""
    blocks = merge(page, [])
    pictures = [] if page.is_scan else _pictures(page, blocks)
    reason = (_needs_reading(page) or _by_layout(page, list(blocks), pictures)).reason
    for block in blocks:
        if not block.problem and not all(is_certain(word) or word.furniture for word in block.words):
            block.problem = Problem(Kind.UNCONFIRMED)
    _add_graphics(blocks, [picture for picture in pictures if not page.words_in(picture.bbox)], page)
    is_unread = not page.words or reason == "mathematics"
    return Plan("text_layer", reason, blocks, problems=[Problem(Kind.NEEDS_MODEL, str(reason))] * is_unread)


def _needs_reading(page: Analysis) -> Plan | None:
    if page.is_scan:
        return Plan("model", "a scan")
    displays = set(filter(_is_display, page.phrases))
    if not all(is_certain(word) or word.furniture for word in page.words):
        return Plan("model", "mathematics" if displays else "a font in doubt")
    if displays and any(len(row) == 1 and row[0] in displays for row in rows_of(page.phrases)):
        return Plan("model", "mathematics")  # It is alone on its line, so it is not a table's cell.
    return None


def _pictures(page: Analysis, blocks: Sequence[Block]) -> list[Picture]:
    return find_pictures(page, [page.in_fractions(block.bbox) for block in blocks if block.category == "tabular"])


def _by_layout(page: Analysis, blocks: list[Block], pictures: Sequence[Picture]) -> Plan:
    tables = [block.bbox for block in blocks if block.category == "tabular"]
    body = [part for part in page.phrases if all(part.bbox.cover(table) < 0.5 for table in tables)]
    if any(map(_is_display, body)):
        return Plan("model", "mathematics")
    doubted = [picture for picture in pictures if picture.kind != "graphic"]
    if any(picture.kind == "unknown" for picture in doubted):  # Any text beside it is likely to be its labels.
        return Plan("glance", "a drawing", labels=[each.bbox for each in doubted if each.kind == "text"])
    if doubted:
        return Plan("model", "a picture of text")
    if not all(_is_ruled(page.in_fractions(table), page.ink) for table in tables):
        return Plan("glance", "a table without rules")
    if reason := _layout_doubt(body, page.words):
        return Plan("glance", reason)
    if _has_unnamed_heading(blocks, body, page.page.height):
        return Plan("glance", "a heading in doubt")
    _add_graphics(blocks, pictures, page)
    return Plan("text_layer", blocks=blocks)


def _add_graphics(blocks: list[Block], pictures: Sequence[Picture], page: Analysis) -> None:
    for box, kind in pictures:
        problem = None if kind == "graphic" else Problem(Kind.UNREAD_PICTURE)
        insert(blocks, [Block("graphic", box.scaled(*page.size), problem=problem)], page)


def _is_ruled(table: Box, ink: Ink) -> bool:
    """Whether it has a vertical rule, or a horizontal one across most of it."""
    mask = ink.mask[ink.window(table, _RULE_PX // 4)]
    return bool(long_runs(mask.copy(), _RULE_PX, axis=0).any() or mask.mean(axis=1).max() > 0.8)


def _is_display(part: Line) -> bool:
    """Whether the phrase is mostly mathematics. The layer has enough for the mathematics within a line of prose."""
    fonts = set(filter(MATH_FONT.search, {span.font for span in part.spans}))
    if not (_RELATION.search(part.text) or any(span.font in fonts and span.text.isalpha() for span in part.spans)):
        return False
    prose = [span.text for span in part.spans if span.font not in fonts]
    in_words = sum(map(len, re.findall(r"[^\W\d_]{3,}", " ".join(prose))))
    return in_words < _MIN_IN_WORDS * len(part.text.replace(" ", ""))


def _layout_doubt(body: Sequence[Line], words: Sequence[Word]) -> str | None:
    """Columns of prose and ruled tables are all that the layer's own rules are sure of."""
    if any(word.turns and not word.furniture and 0.1 < word.bbox.x0 < 0.9 for word in words):
        return "turned text"
    monospaced = set(filter(_MONOSPACED.search, {span.font for part in body for span in part.spans}))
    if monospaced and sum(part.share(lambda span: span.font in monospaced) > 0.9 for part in body) > 1:
        return "code"
    if sum(map(_is_scattered, rows_of(body))) > _MAX_SCATTERED_ROWS:
        return "scattered text"
    return None


def _has_unnamed_heading(blocks: Sequence[Block], body: Sequence[Line], height: float) -> bool:
    """Whether a block of prose opens with a line that stands out, or is only a short phrase with prose below it."""
    fonts = Counter[str]()
    for part in body:
        fonts[part.main.font] += len(part.text)
    usual = max(fonts, key=fonts.__getitem__, default="")
    # What lies in a margin may be a running head that no other page proves, and is not worth the model's time.
    inner = (block for block in blocks if block.bbox.y1 > 0.1 * height and block.bbox.y0 < 0.9 * height)
    prose = [block for block in inner if block.category in ("text", "item")]
    for block in prose:
        lines = block.lines
        if len(lines[0].words) > 12 or not _PHRASE.fullmatch(lines[0].text):
            continue
        is_alone = len(lines) == 1 and block.category == "text" and ":" not in lines[0].text
        is_alone &= block is not prose[0] or block.bbox.y0 > 0.12 * height  # Or else it may be a running head.
        is_followed = len(lines) > 1 or any(other.bbox.y0 > block.bbox.y0 for other in prose)
        stands_out = lines[0].share(lambda span: span.font == usual) < 0.1 and lines[0].main.font != lines[-1].main.font
        if is_followed and (is_alone or stands_out or lines[0].is_bold or lines[0].text.isupper()):
            return True
    return False


def _is_scattered(row: Sequence[Line]) -> bool:
    """Whether the row has a short phrase beside another, as a table without rules, a chart and a form have."""
    parts = row[1:] if len(row[0].words) == 1 and len(row[0].text) < 6 else row  # That is an item's marker.
    return len(parts) > 1 and any(len(part.words) < 4 and part.text[-1] not in ".?!" for part in parts)
