"""Decides whose words a block gets, the text layer's or the model's, and writes them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

from rapidfuzz.distance import Indel

from pagefork.formats.grid import grid_rows
from pagefork.formats.paragraphs import PROSE
from pagefork.hierarchy.cells import find_cells
from pagefork.layout.analysis import Analysis
from pagefork.layout.cells import find_grid
from pagefork.layout.cleaning import lacks_unicode, ligature_mender
from pagefork.layout.phrases import Line, as_lines
from pagefork.layout.prediction import Prediction
from pagefork.page import OCR_FONT, Box, bounds
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.merge.mending import mended
from pagefork.serving.analysis.merge.prose import ProseWriter, write_code
from pagefork.serving.analysis.merge.tables import cell_text, table_rows, without_leaders
from pagefork.serving.analysis.merge.text_lines import text_lines
from pagefork.serving.analysis.merge.trust import Trust, folded
from pagefork.serving.analysis.problems import Kind, Problem

_MIN_AGREEMENT = 0.85  # Two readings of a scan with fewer letters in common disagree.
_MIN_SHARE_READ = 0.7  # A reading that is shorter than this share of the OCR layer has skipped words.


class ContentWriter:
    def __init__(self, page: Analysis, blocks: Sequence[Block], layout: Prediction) -> None:
        """The large model's readings of `blocks` are the evidence on the page's fonts."""
        read = [(block.reading, block.words) for block in blocks if block.reading and block.category != "formula"]
        self.page, self.trust, self._layout = page, Trust(page.horizontal, read), layout
        self._prose = ProseWriter(page.horizontal, page.rules)
        self._whole_ligatures = ligature_mender(page.horizontal, " ".join(block.reading for block in blocks))

    def lacks_words(self, box: Box) -> bool:
        """Whether much of the box's print is not in the layer, as when it is a picture of text."""
        return self.page.unlisted.is_much_loose(self.page.in_fractions(box))

    def is_sound(self, block: Block) -> bool:
        """Whether the layer alone can give the block's content."""
        return bool(block.parts) and self.trust.trusts(block.words) and not self._model_has_more(block)

    def is_illegible(self, block: Block) -> bool:
        is_misnamed = any(span.is_misnamed for part in block.parts for span in part.spans)
        return self.trust.is_mostly_garbled(block.words) and not is_misnamed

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
            return replace(block, content=None, words_from=None, alt_text=alt_text or None)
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
        return self._from_layer(block, block.bbox, mended(block.parts, block.reading, self.trust))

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

    def _from_layer(self, block: Block, box: Box, filled: Mapping[Line, Line] | None = None) -> Block:
        """`filled` has each phrase with its holes filled from the large model's reading."""

        def lines(parts: Iterable[Line]) -> list[Line]:
            final = (self._whole_ligatures(filled.get(part, part) if filled else part) for part in parts)
            return text_lines([part for part in final if part.words])

        words_from: Literal["both", "text_layer"] = "both" if filled else "text_layer"
        written = replace(block, bbox=box, content=None, cells=None, problem=None, words_from=words_from)
        match block.category:
            case "code":
                written.content = write_code(lines(block.parts))
            case "tabular" if block.decoded and (found := block.decoded.table_parts) is not None:
                words = [word._replace(bbox=self.page.in_fractions(word.bbox)) for word in block.words]
                slots = find_cells(found, words, self.page.page.width / self.page.page.height)
                written.slots = [replace(slot, text=slot.text.replace("$", r"\$")) for slot in slots]
                written.cells = grid_rows(written.slots)
            case "tabular":
                bare = without_leaders(block.parts) or {part: part for part in block.parts}

                def cell(parts: Sequence[Line]) -> str:
                    own = lines(part if filled else bare[part] for part in parts)
                    return cell_text(*self._prose.write(own)[:2])

                grid = find_grid(list(bare), self._layout)
                written.cells, written.score = table_rows(grid.cells, cell), min(grid.score, block.score or 1)
            case "formula":
                written.content, written.problem = self._prose.write_formula(block.lines), Problem(Kind.UNREAD_FORMULA)
            case _:
                written.content, written.marks, written.places = self._prose.write(
                    lines(block.parts), marks_gaps=block.category in PROSE
                )
        return written
