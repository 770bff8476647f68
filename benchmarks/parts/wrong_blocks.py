"""Says whether a parsed block is wrong, by a truth that has boxes or by one that has only its displayed formulas."""

from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein
from rapidfuzz.fuzz import partial_ratio

from pagefork import Page, Region
from pagefork.evaluation.text.normalise import plain_inline, plain_text
from pagefork.evaluation.text.teds import teds
from pagefork.formats.table import from_html

_ALIKE = 0.9
# Every other category is text, since truths differ on what is an item, a caption, a footnote or a running head.
_KINDS = {"title": "heading", "heading": "heading", "tabular": "table", "formula": "formula", "graphic": "graphic"}


def fault(block: Region, truth: Page) -> str | None:
    """A block is held to the true block that covers most of it. None if it is right.

    It is wrong if no true block covers half of it, if that one is of another kind, or if their contents differ by over
    a tenth. A piece of a true text is right, since truths differ on where lists and references are cut.
    """
    true = max(truth.regions, key=lambda each: (round(block.bbox.cover(each.bbox), 1), block.bbox.iou(each.bbox)))
    if block.bbox.cover(true.bbox) < 0.5 and block.bbox.iou(true.bbox) < 0.3:
        return "box"
    if true.category == "abandon" or (block.category, true.category) == ("formula_number", "formula"):
        return None
    if (kind := _KINDS.get(block.category)) != _KINDS.get(true.category):
        return "kind"
    ours, theirs = block.content or "", true.content or ""
    match kind:
        case "graphic":
            return "box" if block.bbox.iou(true.bbox) < 0.5 else None
        case "formula":
            return formula_fault(block, [true])
        case "table":
            return "content" if teds(from_html(theirs), from_html(ours)) < _ALIKE else None
    ours, theirs = plain_text(ours), plain_text(theirs)
    is_piece = 0 < len(ours) < len(theirs) and block.bbox.area < 0.8 * true.bbox.area
    alike = partial_ratio(ours, theirs) / 100 if is_piece else Levenshtein.normalized_similarity(ours, theirs)
    return "content" if alike < _ALIKE and true.content is not None else None


def formula_fault(block: Region, formulas: Sequence[Region]) -> str | None:
    """A formula is wrong if it differs by over a tenth from each true one, apart from fonts and spacing."""
    ours = plain_inline(block.content or "")
    alike = (Levenshtein.normalized_similarity(ours, plain_inline(each.content or "")) for each in formulas)
    return "content" if max(alike, default=0) < _ALIKE else None
