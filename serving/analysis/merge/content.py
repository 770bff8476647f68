"""Decides whose words a block gets, the text layer's or the model's, and writes them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

from rapidfuzz.distance import Indel

from pagefork.formats.grid import grid_rows
from pagefork.hierarchy.cells import find_cells
from pagefork.page import OCR_FONT, Box, bounds
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.cleaning import lacks_unicode
from pagefork.serving.analysis.lines import Line, as_lines
from pagefork.serving.analysis.merge.mending import mended
from pagefork.serving.analysis.merge.prose import ProseWriter, write_code
from pagefork.serving.analysis.merge.tables import Grid, count_headers
from pagefork.serving.analysis.merge.trust import Trust, folded
from pagefork.serving.analysis.page import Analysis
from pagefork.serving.analysis.problems import Kind, Problem

_MIN_AGREEMENT = 0.85  # Two readings of a scan with fewer letters in common disagree.
_MIN_SHARE_READ = 0.7  # A reading that is shorter than this share of the OCR layer has skipped words.


class ContentWriter:
    def __init__(self, page: Analysis, trust: Trust) -> None:
        self.page, self.rules, self.trust = page, page.rules, trust
        self._prose, self._grids = ProseWriter(page.horizontal, page.rules), dict[tuple[Line, ...], Grid]()

    def lacks_words(self, box: Box) -> bool:
        """Whether much of the box's print is not in the layer, as when it is a picture of text."""
        return self.page.unlisted.is_much_loose(self.page.in_fractions(box))

    def is_sound(self, block: Block) -> bool:
        """Whether the layer alone can give the block's content."""
        return bool(block.parts) and self.trust.trusts(block.words) and not self._model_has_more(block)

    def grid(self, block: Block) -> Grid:
        if (key := tuple(block.parts)) not in self._grids:
            self._grids[key] = Grid(block.words, self.rules)
        return self._grids[key]

    def write(self, block: Block) -> Block:
        written = self._choose(block)
        if written.words_from != "model" and lacks_unicode(written.written):
            written.problem = Problem(Kind.UNNAMED)
        return written

    def _choose(self, block: Block) -> Block:
        if block.category == "graphic":
            labels = [
                Line(own) for part in block.parts if (own := tuple(w for w in part.words if self.trust.trusts([w])))
            ]
            alt_text = " ".join(label.text for label in as_lines(labels))
            return Block(
                "graphic", block.bbox, block.parts, block.decoded, alt_text=alt_text or None, problem=block.problem
            )
        if not block.parts or (block.category == "formula" and block.reading):
            return block
        if self.is_sound(block) or block.words[0].furniture:
            tight = bounds(part.bbox for part in block.parts)
            box = {"formula": block.bbox, "tabular": tight | block.bbox}.get(block.category, tight)
            return self._from_layer(block, box)
        if (
            block.decoded
            and block.decoded.is_read
            and (self.trust.is_mostly_garbled(block.words) or self._model_has_more(block))
        ):
            return block
        if any(word.spans[0].font == OCR_FONT for word in block.words):
            return self._beside_ocr(block)
        if not block.reading:  # Nothing can fill the holes, so they keep the layer's characters.
            written = self._from_layer(block, block.bbox)
            if any(self.trust.is_misnamed(span) for part in block.parts for span in part.spans):
                written.problem = Problem(Kind.UNCONFIRMED)
            return written
        return self._from_layer(
            replace(block, parts=mended(block.parts, block.reading, self.trust)), block.bbox, "both"
        )

    def _beside_ocr(self, block: Block) -> Block:
        """The model's reading of a scan, unless it left out much that the OCR layer has."""
        read, layer = folded(block.reading), folded(block.text)
        if len(read) <= _MIN_SHARE_READ * len(layer):
            return replace(self._from_layer(block, block.bbox), problem=Problem(Kind.OCR_WORDS))
        sides = map(sorted, (read, layer)) if block.category == "tabular" else (read, layer)
        disagrees = len(layer) >= 20 and Indel.normalized_similarity(*sides) < _MIN_AGREEMENT
        return replace(block, problem=Problem(Kind.OCR_DISAGREES) if disagrees else None)

    def _model_has_more(self, block: Block) -> bool:
        """A branch on a chart may write a caption from elsewhere on the page, which is nothing more."""
        if not block.reading or not self.lacks_words(block.bbox):
            return False
        read = folded(block.reading)
        return len(read) > 1.15 * len(folded(block.text)) + 2 and read not in self._page_text

    @cached_property
    def _page_text(self) -> str:
        return folded(" ".join(word.text for word in self.page.horizontal))

    def _from_layer(self, block: Block, box: Box, words_from: Literal["text_layer", "both"] = "text_layer") -> Block:
        written = Block(block.category, box, block.parts, block.decoded, words_from=words_from)
        match block.category:
            case "code":
                written.content = write_code(block.lines)
            case "tabular" if block.decoded and (found := block.decoded.table_parts) is not None:
                words = [word._replace(bbox=self.page.in_fractions(word.bbox)) for word in block.words]
                slots = find_cells(found, words, self.page.page.width / self.page.page.height)
                written.slots = [replace(slot, text=slot.text.replace("$", r"\$")) for slot in slots]
                written.cells = grid_rows(written.slots)
            case "tabular":
                is_read = block.cells and block.decoded and block.decoded.is_read and not block.is_piece
                headers = [all(cell.is_header or not cell.text for cell in row) for row in block.cells or ()]
                written.cells = self.grid(block).cells(self._cell, count_headers(headers) if is_read else None)
            case "formula":
                written.content, written.problem = self._prose.write_formula(block.lines), Problem(Kind.UNREAD_FORMULA)
            case _:
                written.content, written.marks = self._prose.write(block.lines)
        return written

    def _cell(self, lines: Sequence[Line]) -> str:
        return self._prose.write(lines).content
