"""Shares the text layer's phrases out among the model's blocks."""

import re
from collections.abc import Sequence

from pagefork.page import Box, Word
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.lines import BULLET, Line, gap_across
from pagefork.serving.analysis.merge.mathematics import MATH_FONT

_SLACK_PT = 2  # A model's box may be this much too small.
_FIELD_REACH = 25  # How far a form's field may be from its label, in ems.


def share_out(parts: Sequence[Line], blocks: Sequence[Block]) -> list[Line]:
    """Gives each phrase to one block, and returns those that lie in none."""
    loose: list[Line] = []
    for part in _with_labels(parts):
        for piece, owner in _owners(part, blocks):
            (owner.parts if owner and not _is_skipped(piece, owner) else loose).append(piece)
    return loose


def _is_skipped(part: Line, block: Block) -> bool:
    """Whether it is prose in a formula's box that the model's reading of the formula leaves out."""
    if block.category != "formula" or not block.reading:
        return False
    prose = " ".join(span.text for span in part.spans if not MATH_FONT.search(span.font))
    words, read = re.findall(r"[^\W\d_]{4,}", prose), re.sub(r"\W", "", block.reading)
    return sum(word not in read for word in words) > max(1, len(words) / 2)


def _owners(part: Line, blocks: Sequence[Block]) -> list[tuple[Line, Block | None]]:
    """A phrase stays whole unless it runs through two blocks that lie side by side."""
    near = [block for block in blocks if _cover(part.bbox, block)]
    labels = [word for word in part.words if not word.is_field] or list(part.words)
    # A formula or a graphic does not give its words as text, so it must not take a line that it only touches.
    near = [block for block in near if block.category not in ("formula", "graphic") or _cover(part.bbox, block) > 0.7]
    owners = [_best(word.bbox, near) for word in labels]
    if not any(owners):
        return [(part, None)]
    found = list(dict.fromkeys(filter(None, owners)))
    if len(labels) < len(part.words) or not any(gap_across(found[0].bbox, other.bbox) > 0 for other in found):
        return [(part, max(found, key=lambda block: (_is_for_words(block), owners.count(block))))]
    pieces: dict[Block, list[Word]] = {}
    last = found[0]
    for word, owner in zip(labels, owners, strict=True):
        last = owner or last
        pieces.setdefault(last, []).append(word)
    return [(Line(tuple(words)), block) for block, words in pieces.items()]


def _best(box: Box, blocks: Sequence[Block]) -> Block | None:
    """Of the blocks that hold the box, the one that holds most of it. A graphic may have blocks of text within it."""
    holders = [block for block in blocks if _cover(box, block) > 0.45]
    return max(
        holders,
        key=lambda block: (_is_for_words(block), round(_cover(box, block), 1), block.category == "tabular"),
        default=None,
    )


def _is_for_words(block: Block) -> bool:
    return block.category != "graphic"


def _cover(box: Box, block: Block) -> float:
    x0, y0, x1, y1 = block.bbox
    return box.cover(Box(x0 - _SLACK_PT, y0 - _SLACK_PT / 2, x1 + _SLACK_PT, y1 + _SLACK_PT / 2))


def _with_labels(parts: Sequence[Line]) -> list[Line]:
    """Joins a form's field to its label, and a list's bullet to its item, wherever the PDF lists them."""
    joined: dict[Line, list[Line]] = {part: [part] for part in parts}
    for part in parts:
        is_field = all(word.is_field for word in part.words)
        if not is_field and not BULLET.fullmatch(part.text):
            continue
        beside = [
            other for other in joined if other is not part and not other.words[0].is_field and _is_beside(part, other)
        ]
        if not is_field:
            beside = [other for other in beside if 0 <= other.bbox.x0 - part.bbox.x1 < 4 * other.size]
        elif part.text not in "☐☒" or any(
            other.text.endswith(":") for other in beside if not _has_ticks_beside(part, parts)
        ):
            beside = [other for other in beside if other.bbox.x0 < part.bbox.x0] or beside
        label = min(beside, key=lambda other: gap_across(part.bbox, other.bbox), default=None)
        if label and gap_across(part.bbox, label.bbox) < _FIELD_REACH * label.size:
            joined[label] += joined.pop(part)
    return [
        Line(tuple(word for part in sorted(own, key=lambda part: part.bbox.x0) for word in part.words))
        if own[1:]
        else own[0]
        for own in joined.values()
    ]


def _has_ticks_beside(tick: Line, parts: Sequence[Line]) -> bool:
    return any(other is not tick and other.text in "☐☒" and _is_beside(tick, other) for other in parts)


def _is_beside(a: Line, b: Line) -> bool:
    return min(a.bbox.y1, b.bbox.y1) - max(a.bbox.y0, b.bbox.y0) > 0.5 * min(a.bbox.height, b.bbox.height)
