"""Names the blocks of the front matter. Every class sets it in its own way, so they are known by their words."""

from collections.abc import Sequence

from rapidfuzz import fuzz

from pagefork.weak_labels.blocks import Block
from pagefork.weak_labels.formulas import printed_letters


def name_front_matter(blocks: list[Block], front: Sequence[tuple[str, str]]) -> list[Block]:
    """`front` is the category and letters of each command such as `\\title`. A title's pieces are joined."""
    front = [*front, ("author", "".join(typed for category, typed in front if category == "author"))]
    named: list[Block] = []
    in_body = False
    for block in blocks:
        printed = printed_letters([glyph for glyph in block.glyphs if not glyph.math]).lower()
        in_body |= block.category == "heading" and printed != "abstract" and len(named) > 1
        if block.category == "text" and printed == "abstract":
            block.category = "heading"
        elif block.category in ("text", "tabular", "heading") and not in_body and len(printed) > 3:
            score, category = max((_likeness(printed, typed.lower()), category) for category, typed in front)
            block.category = category if score >= 80 else block.category
        if block.category == "title" and named and named[-1].category == "title":
            named[-1].box |= block.box
            named[-1].glyphs += block.glyphs
        else:
            named.append(block)
    return named


def _likeness(printed: str, typed: str) -> float:
    """A block may be a part of what was typed, or a little more."""
    is_part = 8 <= len(printed) <= len(typed)
    return max(fuzz.ratio(printed, typed), 0.9 * fuzz.partial_ratio(printed, typed) if is_part else 0)
