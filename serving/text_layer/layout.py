"""Corrects the model's layout by the text layer: which blocks there are, where they end, and their order."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pagefork.formats.paragraphs import PROSE
from pagefork.page import FURNITURE
from pagefork.serving.categories import FORMULA_NUMBER
from pagefork.serving.text_layer import missed, paragraphs
from pagefork.serving.text_layer.content import ContentWriter
from pagefork.serving.text_layer.drafts import Draft
from pagefork.serving.text_layer.lines import Line, bounds, gap_across
from pagefork.serving.text_layer.roles import Roles

_SPLIT = {*PROSE, "heading", "title", "footnote"}  # The blocks that may turn out to be several.
# An entry of a table of contents ends in a word or a dot leader, and then a page's number.
_ENTRY = re.compile(r".*(?:[^\W\d]\W* |\. ?\. ?)(\d{1,3}|[ivxlc]{1,7})")


def completed(drafts: list[Draft], loose: list[Line], writer: ContentWriter, height: float) -> list[Draft]:
    """The page's blocks in reading order. `loose` has the phrases that are in none of the model's."""
    loose = [part for part in loose if not writer.trust.is_mostly_garbled(part.words)]
    # A box whose words all went to other blocks was given twice.
    drafts = [draft for draft in drafts if draft.parts or draft.category == "graphic" or writer.lacks_words(draft.bbox)]
    missed.add_ruled_tables(drafts, loose, writer)
    undone = [draft for draft in drafts if _is_guessed(draft, writer) or _is_framed_prose(draft, writer)]
    drafts = [draft for draft in drafts if draft not in undone]
    loose += [part for draft in undone for part in draft.parts]
    missed.add_unruled_tables(drafts, loose, writer)
    missed.add_paragraphs(drafts, loose, writer)
    drafts = [piece for draft in _rejoined(drafts, writer) for piece in _pieces(draft, writer)]
    roles = Roles(drafts, height)
    categories = {draft: roles.category(draft) for draft in drafts if writer.is_sound(draft)}
    drafts = [replace(draft, category=categories.get(draft, draft.category)) for draft in drafts]
    return sorted(drafts, key=lambda draft: _rank(draft, height))


def _rank(draft: Draft, height: float) -> int:
    """Headers come first, and a page's footnotes and then its footers last, so that they break up no column."""
    if draft.category in FURNITURE:
        return 0 if draft.bbox.y0 < height / 2 else 3
    return 2 if draft.category == "footnote" and draft.bbox.y0 > 0.55 * height else 1


def _is_guessed(draft: Draft, writer: ContentWriter) -> bool:
    """Whether its box came from the ink. The layer's own lines make better blocks."""
    return bool(draft.decoded and draft.decoded.is_from_ink and draft.category != "tabular" and writer.is_sound(draft))


def _is_framed_prose(draft: Draft, writer: ContentWriter) -> bool:
    """Whether the model took text for a picture, as it may in a frame or on a tinted panel."""
    in_sentences = sum(len(part.words) for part in draft.parts if len(part.words) > 3)
    is_wordy = in_sentences > max(0.6 * len(draft.words), 7)
    return draft.category == "graphic" and is_wordy and writer.is_sound(draft) and not writer.lacks_words(draft.bbox)


def _rejoined(drafts: Sequence[Draft], writer: ContentWriter) -> list[Draft]:
    """Joins the lines of a paragraph or a heading that the model gave a box each."""
    joined = list(drafts[:1])
    for draft in drafts[1:]:
        last = joined[-1]
        is_prose = all(each.category in ("text", "heading") and writer.is_sound(each) for each in (last, draft))
        if is_prose and _are_one(last, draft):
            joined[-1] = replace(last, bbox=last.bbox | draft.bbox, parts=last.parts + draft.parts, is_piece=True)
        else:
            joined.append(draft)
    return joined


def _are_one(first: Draft, second: Draft) -> bool:
    above, line = first.lines[-1], second.lines[0]
    if not paragraphs.is_under(line, above) or line.baseline - above.baseline > 1.6 * line.size:
        return False
    is_heading = "heading" in (first.category, second.category) and len(first.parts) == len(second.parts) == 1
    is_alike = above.main.font == line.main.font and not line.text[0].isdigit()
    return paragraphs.runs_on(above, line) or (is_heading and is_alike)


def _pieces(draft: Draft, writer: ContentWriter) -> list[Draft]:
    if draft.category == "formula":
        return _without_numbers(draft)
    if draft.decoded and not writer.is_sound(draft):
        return [draft]
    if draft.category == "tabular" and _is_contents(draft):
        return [replace(draft, category="text", bbox=line.bbox, parts=[line], is_piece=True) for line in draft.lines]
    return paragraphs.split(draft) if draft.category in _SPLIT else [draft]


def _without_numbers(formula: Draft) -> list[Draft]:
    """The formula, and then each equation's number that its box took in."""
    rest = [part for part in formula.parts if not FORMULA_NUMBER.fullmatch(part.text)]
    box = bounds(part.bbox for part in rest) if rest else formula.bbox
    numbers = [part for part in formula.parts if gap_across(part.bbox, box) > 0]
    if not numbers:
        return [formula]
    own = replace(formula, parts=rest, bbox=formula.bbox._replace(x0=box.x0, x1=box.x1))
    return [own, *(Draft("formula_number", part.bbox, [part]) for part in numbers)]


def _is_contents(table: Draft) -> bool:
    """Whether it has no row of headings, and its lines end in rising page numbers. That is a list to its readers."""
    entries = [_ENTRY.fullmatch(line.text) for line in table.lines]
    pages = [int(entry[1]) for entry in entries if entry and entry[1].isdecimal()]
    over_numbers = table.lines[0].bbox.x1 > max(line.words[-1].bbox.x0 for line in table.lines)
    has_headings = over_numbers and not entries[0]
    return not has_headings and len(pages) > max(3, 0.5 * len(entries)) and pages == sorted(pages)
