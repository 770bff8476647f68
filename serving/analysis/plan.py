"""Decides what the large model must do for a page: nothing, read some of the layout model's blocks, or all of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pagefork.api.options import Options
from pagefork.layout.analysis import Analysis
from pagefork.layout.cleaning import is_certain, lacks_unicode
from pagefork.layout.prediction import SURE
from pagefork.page import FURNITURE, OCR_FONT, Box, Route
from pagefork.reading.paragraphs import paragraphs
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.merge.inline import Inline, hard_formulas
from pagefork.serving.analysis.problems import Kind, Problem

_MAX_PICTURED = 0.25  # A page with more of its area in pictures of text is a scan with some words added.
_NEEDS = _FORMULA, _PICTURE, _FONT, _TABLE = "mathematics", "a picture of text", "a font in doubt", "a table in doubt"


class Plan(NamedTuple):
    route: Route
    reason: str | None = None  # Why the text layer is not enough.
    blocks: Sequence[Block] = ()  # The whole page. With none, the large model must find the layout too.
    problems: Sequence[Problem] = ()
    inline: Sequence[Inline] = ()  # The formulas within those blocks that it must read too.


def plan_page(page: Analysis, blocks: Sequence[Block], inline: Sequence[Inline] = ()) -> Plan:
    """`blocks` are the layout model's, on the upright page."""
    pictured = sum(page.in_fractions(block.bbox).area for block in blocks if block.has_picture_of_text)
    if pictured > _MAX_PICTURED:
        return Plan("model", _PICTURE)
    if any(map(_is_picture_in_doubt, blocks)):
        return Plan("model", "a picture in doubt")
    if reason := _FORMULA if inline else _first_need(blocks):
        pieces = [piece for block in blocks for piece in _paragraphs_of(block, page)]
        return Plan("model", reason, pieces, inline=inline)
    return Plan("text_layer", None, blocks)


def inline_formulas(blocks: Sequence[Block], options: Options) -> list[Inline]:
    """Those that a model that reads sheets is asked about. Any other model would need the whole page for them.

    If they hold all of a block's unnamed characters, they are read in place of the block.
    """
    found: list[Inline] = []
    for block in blocks:
        formulas = hard_formulas(block) if options.wants(block.category) and not block.is_sideways else []
        if formulas and need_of(block) == _FONT:
            inside = {span for formula in formulas for span in formula.spans}
            unsure = (span for word in block.words if not is_certain(word) for span in word.spans)
            block.is_sure_outside_formulas = all(
                not span.is_doubtful and span.font != OCR_FONT and (span in inside or not lacks_unicode(span.text))
                for span in unsure
            )
        found += [] if need_of(block) else formulas
    return found


def plan_without_model(page: Analysis, blocks: Sequence[Block]) -> Plan:
    """The layout model's blocks, with a problem for all that only the large model could read."""
    reason, kept = "a scan" if page.is_scan else _first_need(blocks), []
    for block in blocks:
        if block.has_picture_of_text or _is_picture_in_doubt(block):
            block = replace(block, category=block.category if block.parts else "graphic")
            block.problem = Problem(Kind.UNREAD_PICTURE)
        elif need_of(block) == _FONT:
            block.problem = block.problem or Problem(Kind.UNCONFIRMED)
        kept.append(block)
    is_unread = not page.words or reason == _FORMULA
    return Plan("text_layer", reason, kept, [Problem(Kind.NEEDS_MODEL, str(reason))] * is_unread)


def need_of(block: Block) -> str | None:
    """Why the large model must read the block, if it must."""
    if block.category in ("graphic", *FURNITURE) or block.is_sideways:
        return None
    if block.category == "formula":
        return _FORMULA
    if block.has_picture_of_text:
        return _PICTURE
    if not (block.is_sure_outside_formulas or all(map(is_certain, block.words))):
        return _FONT
    return _TABLE if block.category == "tabular" and (block.score or 0) < SURE else None


def _first_need(blocks: Sequence[Block]) -> str | None:
    needs = set(map(need_of, blocks))
    return next((need for need in _NEEDS if need in needs), None)


def _is_picture_in_doubt(block: Block) -> bool:
    is_picture = block.category == "graphic" or block.has_picture_of_text
    return is_picture and not block.parts and block.score is not None and block.score < SURE


def _paragraphs_of(block: Block, page: Analysis) -> list[Block]:
    """A branch reads one paragraph, and a picture of text may hold several."""
    if block.parts or not block.has_picture_of_text or block.category in ("tabular", "formula", "code"):
        return [block]
    x0, y0, x1, y1 = page.in_fractions(block.bbox)
    around = [Box(0, 0, 1, y0 - 0.005), Box(0, y1 + 0.005, 1, 1), Box(0, 0, x0 - 0.005, 1), Box(x1 + 0.005, 0, 1, 1)]
    found = paragraphs(page.ink, around)
    return [replace(block, bbox=box.scaled(*page.size)) for box in found] if found[1:] else [block]
