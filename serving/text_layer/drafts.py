"""A block while the text layer is merged into it, and how the layer's words are shared out among the blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pagefork.formats import table
from pagefork.page import Box, Word
from pagefork.serving.decoding.branch import DecodedBlock
from pagefork.serving.text_layer.lines import BULLET, Line, as_lines, gap_across

_SLACK_PT = 2  # A model's box may be this much too small.
_FIELD_REACH = 25  # How far a form's field may be from its label, in ems.


@dataclass(eq=False)
class Draft:
    category: str
    bbox: Box
    parts: list[Line] = field(default_factory=list)  # The layer's phrases that belong to it.
    decoded: DecodedBlock | None = None  # What the model gave for it. None for a block that the model missed.
    is_piece: bool = False  # Whether it is only a part of the model's block, whose reading is then not its own.

    @property
    def words(self) -> list[Word]:
        return [word for part in self.parts for word in part.words]

    @property
    def lines(self) -> list[Line]:
        return as_lines(self.parts)

    @cached_property
    def reading(self) -> str:
        """The text that the model read in the block, if it read to the end."""
        if not self.decoded or not self.decoded.is_whole or self.is_piece:
            return ""
        content = self.decoded.region.content or ""
        if self.decoded.region.category == "tabular":
            return " ".join(cell.text for row in table.from_html(content) for cell in row)
        return content

    @property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)


def share_out(parts: Sequence[Line], drafts: Sequence[Draft]) -> list[Line]:
    """Gives each phrase to one block, and returns those that lie in none."""
    loose: list[Line] = []
    for part in _with_labels(parts):
        for piece, owner in _owners(part, drafts):
            (owner.parts if owner else loose).append(piece)
    return loose


def _owners(part: Line, drafts: Sequence[Draft]) -> list[tuple[Line, Draft | None]]:
    """A phrase stays whole unless it runs through two blocks that lie side by side."""
    near = [draft for draft in drafts if _cover(part.bbox, draft)]
    labels = [word for word in part.words if not word.is_field] or list(part.words)
    # A formula or a graphic does not give its words as text, so it must not take a line that it only touches.
    near = [draft for draft in near if draft.category not in ("formula", "graphic") or _cover(part.bbox, draft) > 0.7]
    owners = [_best(word.bbox, near) for word in labels]
    if not any(owners):
        return [(part, None)]
    found = list(dict.fromkeys(filter(None, owners)))
    if len(labels) < len(part.words) or not any(gap_across(found[0].bbox, other.bbox) > 0 for other in found):
        return [(part, max(found, key=lambda draft: (_is_for_words(draft), owners.count(draft))))]
    pieces: dict[Draft, list[Word]] = {}
    last = found[0]
    for word, owner in zip(labels, owners, strict=True):
        last = owner or last
        pieces.setdefault(last, []).append(word)
    return [(Line(tuple(words)), draft) for draft, words in pieces.items()]


def _best(box: Box, drafts: Sequence[Draft]) -> Draft | None:
    """Of the blocks that hold the box, the one that holds most of it. A graphic may have blocks of text within it."""
    holders = [draft for draft in drafts if _cover(box, draft) > 0.45]
    return max(
        holders,
        key=lambda draft: (_is_for_words(draft), round(_cover(box, draft), 1), draft.category == "tabular"),
        default=None,
    )


def _is_for_words(draft: Draft) -> bool:
    return draft.category != "graphic"


def _cover(box: Box, draft: Draft) -> float:
    x0, y0, x1, y1 = draft.bbox
    return box.cover(Box(x0 - _SLACK_PT, y0 - _SLACK_PT / 2, x1 + _SLACK_PT, y1 + _SLACK_PT / 2))


def _with_labels(parts: Sequence[Line]) -> list[Line]:
    """Joins a form's field to its label, and a list's bullet to its item, wherever the PDF lists them."""
    joined: dict[Line, list[Line]] = {part: [part] for part in parts}
    for part in parts:
        is_field = all(word.is_field for word in part.words)
        if not is_field and not BULLET.fullmatch(part.text):
            continue
        beside = [
            other for other in joined if other is not part and not other.words[0].is_field and _is_level(part, other)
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
    return any(other is not tick and other.text in "☐☒" and _is_level(tick, other) for other in parts)


def _is_level(a: Line, b: Line) -> bool:
    return min(a.bbox.y1, b.bbox.y1) - max(a.bbox.y0, b.bbox.y0) > 0.5 * min(a.bbox.height, b.bbox.height)
