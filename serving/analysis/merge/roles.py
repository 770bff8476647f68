"""Corrects blocks' categories by their type and their place, as a typesetter would recognise them."""

import re
from collections import Counter
from collections.abc import Sequence

from pagefork.formats.numbers import FORMULA_NUMBER
from pagefork.page import FURNITURE, Span
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.lines import BULLET, Line, gap_across

_MARGIN = 0.12  # As a share of the page's height.
_CAPTION = re.compile(r"(fig(ure)?|table|chart|diagram|exhibit|source|notes?)\b\.? ?(\d|[IVX]+\b|:)", re.IGNORECASE)
_SECTION_NUMBER = re.compile(r"(\d{1,2}|[A-Z])(\.\d{1,2})+\.? +[^\W\d]")
_NOTE_MARK = re.compile(r"\d{1,3}\b|[*†‡]")


def _family(span: Span) -> str:
    """Some PDFs split a font into parts, with names such as `Garamond+20`."""
    return span.font.partition("+")[0]


def _adjoins(a: Block, b: Block) -> bool:
    return gap_across(a.bbox, b.bbox) < 0 and max(a.bbox.y0 - b.bbox.y1, b.bbox.y0 - a.bbox.y1) < 0.5 * a.parts[0].size


class Roles:
    def __init__(self, blocks: Sequence[Block], height: float) -> None:
        self._body, self._height = [block for block in blocks if block.category not in FURNITURE], height
        # A model that has lost its way calls every line a heading.
        has_many_headings = sum(block.category == "heading" for block in blocks) > 8
        prose = [
            block
            for block in blocks
            if block.category in ("text", "item") or (has_many_headings and block.category == "heading")
        ]
        sizes, fonts = Counter[float](), Counter[str]()
        for line in (line for block in prose or blocks for line in block.parts):
            sizes[round(2 * line.size) / 2] += len(line.text)
            fonts[_family(line.main)] += len(line.text)
        # Footnotes may have more letters than the text above them.
        most = max(sizes.values(), default=0)
        self._size = max(
            (size for size, count in sizes.items() if (count > 0.5 * most and count > 200) or count == most), default=0
        )
        self._lowest = max((block.bbox.y0 for block in self._body), default=0)
        self._font = max(fonts, key=fonts.__getitem__, default="")

    def category(self, block: Block) -> str:
        if block.category not in ("text", "item", "heading"):
            return block.category
        lines, text = block.lines, block.text
        if self._is_note_in_margin(block):
            return "footnote"
        if FORMULA_NUMBER.fullmatch(text):
            return "text"
        if BULLET.match(text):
            return "item"
        if caption := _CAPTION.match(text):
            is_numbered = caption[1].lower() in ("fig", "figure", "table") and (
                not block.decoded or block.category == "heading"
            )
            return "figure_caption" if is_numbered else "text"
        is_listed = block.category == "item" and re.match(r"[a-z][.)]", text)
        may_be_running_head = block.decoded and block.decoded.region.category in FURNITURE
        if self._is_heading(block) and not is_listed and not may_be_running_head:
            return "heading"
        if self._is_footnote(block):
            return "footnote"
        if block.category == "heading":
            return "heading" if self._may_be_heading(block) else "text"
        if not block.decoded or block.is_piece:
            return "item" if lines[0].has_marker else "text"
        return block.category

    def _is_note_in_margin(self, block: Block) -> bool:
        """Whether it is small print at the foot of the page. As a footnote it stays, and breaks no paragraph."""
        box, size = block.bbox, block.lines[0].size
        if box.y0 < (1 - _MARGIN) * self._height or size > 0.95 * self._size:
            return False
        return all(other.bbox.y1 < box.y0 - size or other.bbox.y0 > box.y0 - size / 2 for other in self._body)

    def _is_heading(self, block: Block) -> bool:
        """Whether it is a short phrase in type that stands out, with text to follow."""
        lines, text = block.lines, block.text
        size = min(line.size for line in lines)
        if len(lines) > 3 or text[0].islower() or sum(map(str.isalpha, text)) < max(3, 0.5 * len(text)):
            return False
        is_phrase = len(block.words) <= 16 and text[-1] not in '.,;”"'
        is_title = size > 1.35 * self._size and len(lines) < 3 and text[-1] not in ',;”"'
        if not (is_phrase or is_title) or not self._is_followed(block):
            return False
        if size > 1.19 * self._size:
            return True
        is_other_font = all(line.share(self._is_body_font) < 0.1 for line in lines)
        if not is_other_font or size < 0.95 * self._size or len(lines) > 2:
            return False
        return bool(_SECTION_NUMBER.match(text)) or (
            all(line.is_bold for line in lines)
            and text[-1] != ":"
            and not (block.category == "item" and block.is_piece)
        )

    def _may_be_heading(self, block: Block) -> bool:
        """A sentence in the type of the text is no heading, whatever the model says."""
        is_plain = all(line.share(self._is_body_font) > 0.5 and line.size < 1.05 * self._size for line in block.lines)
        stands_alone = not any(other.parts and _adjoins(block, other) for other in self._body if other is not block)
        is_title = block.text.isupper() or (stands_alone and block.text[-1] not in ".:" and not block.is_piece)
        return not is_plain or is_title

    def _is_body_font(self, span: Span) -> bool:
        return _family(span) == self._font

    def _is_followed(self, block: Block) -> bool:
        return self._lowest > block.bbox.y0 + 1

    def _is_footnote(self, block: Block) -> bool:
        """Whether it is small print that begins with a mark, with only more of the same below it."""

        def is_small(lines: Sequence[Line]) -> bool:
            return all(line.size < 0.93 * self._size for line in lines)

        box = block.bbox
        if box.y0 < self._height / 2 or len(block.words) < 3 or not _NOTE_MARK.match(block.text):
            return False
        if not is_small(block.lines):
            return False
        below = [other for other in self._body if other.bbox.y0 > box.y0 and gap_across(other.bbox, box) < 0]
        return all(each.parts and is_small(each.lines) for each in below)
