"""Corrects the model's layout by the text layer: which blocks there are, where they end, and their order."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pagefork.formats.numbers import FORMULA_NUMBER
from pagefork.formats.paragraphs import PROSE
from pagefork.page import FURNITURE, bounds
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.lines import Line, gap_across
from pagefork.serving.analysis.merge import missed, paragraphs
from pagefork.serving.analysis.merge.content import ContentWriter
from pagefork.serving.analysis.merge.roles import Roles

_SPLIT = {*PROSE, "heading", "title", "footnote"}  # The blocks that may turn out to be several.
# An entry of a table of contents ends in a word or a dot leader, and then a page's number.
_ENTRY = re.compile(r".*(?:[^\W\d]\W* |\. ?\. ?)(\d{1,3}|[ivxlc]{1,7})")


def completed(blocks: list[Block], loose: list[Line], writer: ContentWriter) -> list[Block]:
    """The page's blocks, but for its proven furniture. `loose` has the phrases that are in none of the model's."""
    # The audit names the ink of garbled words. A digit in doubt is better kept, with a problem.
    loose = [
        part
        for part in loose
        if not writer.trust.is_mostly_garbled(part.words) or any(span.is_misnamed for span in part.spans)
    ]
    for block in blocks:  # Where the layer has the words, the model's word for it is no proof of furniture.
        if block.category in FURNITURE and writer.is_sound(block):
            block.category = "text"
    # A box whose words all went to other blocks was given twice.
    blocks = [block for block in blocks if block.parts or block.category == "graphic" or writer.lacks_words(block.bbox)]
    missed.add_ruled_tables(blocks, loose, writer)
    undone = [block for block in blocks if _is_guessed(block, writer) or _is_framed_prose(block, writer)]
    blocks = [block for block in blocks if block not in undone]
    loose += [part for block in undone for part in block.parts]
    missed.add_unruled_tables(blocks, loose, writer)
    missed.add_paragraphs(blocks, loose, writer)
    blocks = [piece for block in _rejoined(blocks, writer) for piece in _pieces(block, writer)]
    roles = Roles(blocks, writer.page.page.height)
    for block, category in [(block, roles.category(block)) for block in blocks if writer.is_sound(block)]:
        block.category = category
    return blocks


def in_reading_order(blocks: Sequence[Block], height: float) -> list[Block]:
    """Headers come first, and a page's footnotes and then its footers last, so that they break up no column."""

    def rank(block: Block) -> int:
        if block.category in FURNITURE:
            return 0 if block.bbox.y0 < height / 2 else 3
        return 2 if block.category == "footnote" and block.bbox.y0 > 0.55 * height else 1

    return sorted(blocks, key=rank)


def _is_guessed(block: Block, writer: ContentWriter) -> bool:
    """Whether its box came from the ink. The layer's own lines make better blocks."""
    return bool(block.decoded and block.decoded.is_from_ink and block.category != "tabular" and writer.is_sound(block))


def _is_framed_prose(block: Block, writer: ContentWriter) -> bool:
    """Whether the model took text for a picture, as it may in a frame or on a tinted panel."""
    in_sentences = sum(len(part.words) for part in block.parts if len(part.words) > 3)
    is_wordy = in_sentences > max(0.6 * len(block.words), 7)
    return block.category == "graphic" and is_wordy and writer.is_sound(block) and not writer.lacks_words(block.bbox)


def _rejoined(blocks: Sequence[Block], writer: ContentWriter) -> list[Block]:
    """Joins the lines of a paragraph or a heading that the model gave a box each."""
    joined = list(blocks[:1])
    for block in blocks[1:]:
        last = joined[-1]
        is_prose = all(each.category in ("text", "heading") and writer.is_sound(each) for each in (last, block))
        if is_prose and _are_one(last, block):
            joined[-1] = replace(last, bbox=last.bbox | block.bbox, parts=last.parts + block.parts, is_piece=True)
        else:
            joined.append(block)
    return joined


def _are_one(first: Block, second: Block) -> bool:
    above, line = first.lines[-1], second.lines[0]
    if not paragraphs.is_under(line, above) or line.baseline - above.baseline > 1.6 * line.size:
        return False
    is_heading = "heading" in (first.category, second.category) and len(first.parts) == len(second.parts) == 1
    is_alike = above.main.font == line.main.font and not line.text[0].isdigit()
    return paragraphs.runs_on(above, line) or (is_heading and is_alike)


def _pieces(block: Block, writer: ContentWriter) -> list[Block]:
    if block.category == "formula":
        return _without_numbers(block)
    if block.decoded and not writer.is_sound(block):
        return [block]
    if block.category == "tabular" and _is_contents(block):
        return [replace(block, category="text", bbox=line.bbox, parts=[line], is_piece=True) for line in block.lines]
    return paragraphs.split(block) if block.category in _SPLIT else [block]


def _without_numbers(formula: Block) -> list[Block]:
    """The formula, and then each equation's number that its box took in."""
    rest = [part for part in formula.parts if not FORMULA_NUMBER.fullmatch(part.text)]
    box = bounds(part.bbox for part in rest) if rest else formula.bbox
    # A formula that is a picture has no words but its number.
    numbers = [part for part in formula.parts if gap_across(part.bbox, box) > 0 or not rest]
    if not numbers:
        return [formula]
    own = replace(formula, parts=rest, bbox=formula.bbox._replace(x0=box.x0, x1=box.x1))
    return [own, *(Block("formula_number", part.bbox, [part]) for part in numbers)]


def _is_contents(table: Block) -> bool:
    """Whether it has no row of headings, and its lines end in rising page numbers. That is a list to its readers."""
    entries = [_ENTRY.fullmatch(line.text) for line in table.lines]
    pages = [int(entry[1]) for entry in entries if entry and entry[1].isdecimal()]
    over_numbers = table.lines[0].bbox.x1 > max(line.words[-1].bbox.x0 for line in table.lines)
    has_headings = over_numbers and not entries[0]
    return not has_headings and len(pages) > max(3, 0.5 * len(entries)) and pages == sorted(pages)
