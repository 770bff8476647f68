"""Corrects blocks' categories by their type and their place, as a typesetter would recognise them."""

import re
from collections import Counter
from collections.abc import Sequence

from pagefork.page import FURNITURE, Span
from pagefork.serving.categories import FORMULA_NUMBER
from pagefork.serving.text_layer.drafts import Draft
from pagefork.serving.text_layer.lines import BULLET, Line, gap_across

_MARGIN = 0.1  # The share of the page's height, at its top and its bottom, in which running heads lie.
_CAPTION = re.compile(r"(fig(ure)?|table|chart|diagram|exhibit|source|notes?)\b\.? ?(\d|[IVX]+\b|:)", re.IGNORECASE)
_SECTION_NUMBER = re.compile(r"(\d{1,2}|[A-Z])(\.\d{1,2})+\.? +[^\W\d]")
_PAGE_NUMBER = re.compile(r"\W*(\d{1,4}|[ivxlc]{1,7})\W*")
_NOTE_MARK = re.compile(r"\d{1,3}\b|[*†‡]")


def _family(span: Span) -> str:
    """Some PDFs split a font into parts, with names such as `Garamond+20`."""
    return span.font.partition("+")[0]


def _adjoins(a: Draft, b: Draft) -> bool:
    return gap_across(a.bbox, b.bbox) < 0 and max(a.bbox.y0 - b.bbox.y1, b.bbox.y0 - a.bbox.y1) < 0.5 * a.parts[0].size


class Roles:
    def __init__(self, drafts: Sequence[Draft], height: float) -> None:
        self._body, self._height = [draft for draft in drafts if draft.category not in FURNITURE], height
        # A model that has lost its way calls every line a heading.
        has_many_headings = sum(draft.category == "heading" for draft in drafts) > 8
        prose = [
            draft
            for draft in drafts
            if draft.category in ("text", "item") or (has_many_headings and draft.category == "heading")
        ]
        sizes, fonts = Counter[float](), Counter[str]()
        for line in (line for draft in prose or drafts for line in draft.parts):
            sizes[round(2 * line.size) / 2] += len(line.text)
            fonts[_family(line.main)] += len(line.text)
        # Footnotes may have more letters than the text above them.
        most = max(sizes.values(), default=0)
        self._size = max(
            (size for size, count in sizes.items() if (count > 0.5 * most and count > 200) or count == most), default=0
        )
        self._font = max(fonts, key=fonts.__getitem__, default="")

    def category(self, draft: Draft) -> str:
        if draft.category not in ("text", "item", "heading"):
            return draft.category
        lines, text = draft.lines, draft.text
        if (not draft.decoded or _PAGE_NUMBER.fullmatch(text)) and self._is_in_margin(draft):
            return "header" if draft.bbox.y0 < self._height / 2 else "footer"
        if FORMULA_NUMBER.fullmatch(text):
            return "text"
        if BULLET.match(text):
            return "item"
        if caption := _CAPTION.match(text):
            is_numbered = caption[1].lower() in ("fig", "figure", "table") and (
                not draft.decoded or draft.category == "heading"
            )
            return "figure_caption" if is_numbered else "text"
        is_listed = draft.category == "item" and re.match(r"[a-z][.)]", text)
        if self._is_heading(draft) and not is_listed:
            return "heading"
        if self._is_footnote(draft):
            return "footnote"
        if draft.category == "heading":
            return "heading" if self._may_be_heading(draft) else "text"
        if not draft.decoded or draft.is_piece:
            return "item" if lines[0].has_marker else "text"
        return draft.category

    def _is_in_margin(self, draft: Draft) -> bool:
        box, others = draft.bbox, [other.bbox for other in self._body if other is not draft and other.parts]
        size = draft.lines[0].size
        if (size > 1.15 * self._size and len(draft.text) > 4) or len(draft.lines) > 2:
            return False
        if len(draft.words) > 3 and draft.text[-1] in ".:,;" and size > 0.95 * self._size:
            return False  # It is a sentence of the text.
        if box.y1 < _MARGIN * self._height:
            return all(other.y0 > box.y1 + size or other.y1 < box.y1 + size / 2 for other in others)
        return box.y0 > (1 - _MARGIN) * self._height and all(
            other.y1 < box.y0 - size or other.y0 > box.y0 - size / 2 for other in others
        )

    def _is_heading(self, draft: Draft) -> bool:
        """Whether it is a short phrase in type that stands out, with text to follow."""
        lines, text = draft.lines, draft.text
        size = min(line.size for line in lines)
        if len(lines) > 3 or text[0].islower() or sum(map(str.isalpha, text)) < max(3, 0.5 * len(text)):
            return False
        is_phrase = len(draft.words) <= 16 and text[-1] not in '.,;”"'
        is_title = size > 1.35 * self._size and len(lines) < 3 and text[-1] not in ',;”"'
        if not (is_phrase or is_title) or not self._is_followed(draft):
            return False
        if size > 1.19 * self._size:
            return True
        is_other_font = all(line.share(self._is_body_font) < 0.1 for line in lines)
        if not is_other_font or size < 0.95 * self._size or len(lines) > 2:
            return False
        return bool(_SECTION_NUMBER.match(text)) or (
            all(line.is_bold for line in lines)
            and text[-1] != ":"
            and not (draft.category == "item" and draft.is_piece)
        )

    def _may_be_heading(self, draft: Draft) -> bool:
        """A sentence in the type of the text is no heading, whatever the model says."""
        is_plain = all(line.share(self._is_body_font) > 0.5 and line.size < 1.05 * self._size for line in draft.lines)
        stands_alone = not any(other.parts and _adjoins(draft, other) for other in self._body if other is not draft)
        is_title = draft.text.isupper() or (stands_alone and draft.text[-1] not in ".:" and not draft.is_piece)
        return not is_plain or is_title

    def _is_body_font(self, span: Span) -> bool:
        return _family(span) == self._font

    def _is_followed(self, draft: Draft) -> bool:
        return any(other.bbox.y0 > draft.bbox.y0 + 1 for other in self._body)

    def _is_footnote(self, draft: Draft) -> bool:
        """Whether it is small print that begins with a mark, with only more of the same below it."""

        def is_small(lines: Sequence[Line]) -> bool:
            return all(line.size < 0.93 * self._size for line in lines)

        box = draft.bbox
        if box.y0 < self._height / 2 or len(draft.words) < 3 or not _NOTE_MARK.match(draft.text):
            return False
        below = [other for other in self._body if other.bbox.y0 > box.y0 and gap_across(other.bbox, box) < 0]
        return all(each.parts and is_small(each.lines) for each in (draft, *below))
