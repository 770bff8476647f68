"""Shares the text layer's phrases out among the large model's blocks."""

import re
from collections.abc import Sequence

from pagefork.formats.numbers import FORMULA_NUMBER
from pagefork.layout.phrases import Line
from pagefork.layout.prediction import SENTENCE, Group
from pagefork.page import Box
from pagefork.reading.fonts import MATH_FONT
from pagefork.serving.analysis.block import Block

_SLACK_PT = 2  # A model's box may be this much too small.


def share_out(groups: Sequence[Group], blocks: Sequence[Block]) -> list[Group]:
    """Gives each phrase of the layout model's groups to one block. Returns the groups of the phrases that are left."""
    left = []
    for group in groups:
        takers = [block for block in blocks if _cover(group.bbox, block) and _may_take(block, group)]
        owners = {part: _owner(part, takers) for part in group.phrases}
        found = {owner for owner in owners.values() if owner}
        # A box that cuts off a paragraph's marker or its last line still gets all of it.
        heir = (
            found.pop() if len(found) == 1 and not {"formula", "graphic"} & {each.category for each in found} else None
        )
        for part, owner in owners.items():
            if taker := owner or heir:
                taker.parts.append(part)
        if not heir and (loose := [part for part, owner in owners.items() if not owner]):
            left.append(group._replace(phrases=loose))
    return left


def leaves_out_prose(reading: str, parts: Sequence[Line]) -> bool:
    """Whether the phrases have prose that the reading of a formula lacks."""
    prose = " ".join(span.text for part in parts for span in part.spans if not MATH_FONT.search(span.font))
    words, read = re.findall(r"[^\W\d_]{4,}", prose), re.sub(r"\W", "", reading)
    return sum(word not in read for word in words) > max(1, len(words) / 2)


def _may_take(block: Block, group: Group) -> bool:
    """A formula and a graphic do not give their words as text, so they must not take what belongs in it."""
    if block.category == "formula":
        return not FORMULA_NUMBER.fullmatch(" ".join(part.text for part in group.phrases))
    is_text = group.category == "tabular" or any(SENTENCE.search(part.text) for part in group.phrases)
    return block.category != "graphic" or not is_text


def _owner(part: Line, blocks: Sequence[Block]) -> Block | None:
    """The block that holds most of the phrase. A graphic may have blocks of text within it."""

    def holds(block: Block) -> bool:
        if block.category == "formula" and block.reading and leaves_out_prose(block.reading, [part]):
            return False
        return _cover(part.bbox, block) > (0.7 if block.category in ("formula", "graphic") else 0.45)

    def merit(block: Block) -> tuple[bool, float, bool]:
        return block.category != "graphic", round(_cover(part.bbox, block), 1), block.category == "tabular"

    return max(filter(holds, blocks), key=merit, default=None)


def _cover(box: Box, block: Block) -> float:
    x0, y0, x1, y1 = block.bbox
    return box.cover(Box(x0 - _SLACK_PT, y0 - _SLACK_PT / 2, x1 + _SLACK_PT, y1 + _SLACK_PT / 2))
