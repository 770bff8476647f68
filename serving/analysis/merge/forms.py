"""Puts the value of each of a form's fields in one block with its label, wherever the PDF lists it."""

from pagefork.layout.phrases import Line, gap_across
from pagefork.page import bounds
from pagefork.serving.analysis.block import Block

_REACH = 25  # How far a field may be from its label, in ems.
_TICKS = "☐☒"


def with_fields_labelled(blocks: list[Block]) -> list[Block]:
    """A table that is more than labels and their fields keeps its cells."""
    parts = [part for block in blocks if _is_open(block) for part in block.parts]
    fields = sorted(filter(_is_field, parts), key=lambda part: part.baseline)
    labelled: dict[Line, list[Line]] = {}
    for before, field in zip([None, *fields], fields, strict=False):
        beside = [other for other in parts if not other.words[0].is_field and _is_beside(field, other)]
        is_one_of_several = any(
            each is not field and each.text in _TICKS and _is_beside(field, each) for each in fields
        )
        if field.text not in _TICKS or (not is_one_of_several and any(other.text.endswith(":") for other in beside)):
            beside = [other for other in beside if other.bbox.x0 < field.bbox.x0] or beside
        label = min(beside, key=lambda other: gap_across(field.bbox, other.bbox), default=None)
        if label and gap_across(field.bbox, label.bbox) < _REACH * label.size:
            labelled.setdefault(label, [label]).append(field)
        elif before and gap_across(field.bbox, before.bbox) < 0 < field.baseline - before.baseline < 2 * field.size:
            next((own for own in labelled.values() if before in own), []).append(field)  # It is a value's next line.
    moved = {part for own in labelled.values() for part in own}
    return [
        piece for block in blocks for piece in (_pieces(block, labelled, moved) if moved & {*block.parts} else [block])
    ]


def _pieces(block: Block, labelled: dict[Line, list[Line]], moved: set[Line]) -> list[Block]:
    """The block's lines in order, cut at each label."""
    runs: list[tuple[bool, list[Line]]] = []
    for part in sorted(block.parts, key=lambda part: (round(part.baseline), part.bbox.x0)):
        if part in labelled:
            runs.append((True, labelled[part]))
        elif part not in moved:
            runs += [] if runs and not runs[-1][0] else [(False, [])]
            runs[-1][1].append(part)
    return [
        Block("text", bounds(part.bbox for part in own), own, score=block.score, cohesion=block.cohesion)
        for _, own in runs
    ]


def _is_open(block: Block) -> bool:
    return block.category not in ("tabular", "graphic") or 3 * sum(map(_is_field, block.parts)) > len(
        block.parts
    ) <= 2 * len(block.lines)


def _is_field(part: Line) -> bool:
    return all(word.is_field for word in part.words)


def _is_beside(a: Line, b: Line) -> bool:
    return min(a.bbox.y1, b.bbox.y1) - max(a.bbox.y0, b.bbox.y0) > 0.5 * min(a.bbox.height, b.bbox.height)
