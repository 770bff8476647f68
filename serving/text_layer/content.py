"""Decides whose words a block gets, the text layer's or the model's, and writes them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from rapidfuzz.distance import Indel

from pagefork.formats import table
from pagefork.page import OCR_FONT, Box, Region, Word
from pagefork.serving.decoding.branch import DecodedBlock
from pagefork.serving.text_layer.drafts import Draft
from pagefork.serving.text_layer.lines import Line, as_lines, bounds
from pagefork.serving.text_layer.mending import mended
from pagefork.serving.text_layer.prose import ProseWriter, write_code
from pagefork.serving.text_layer.rules import Rules
from pagefork.serving.text_layer.tables import Grid, count_headers
from pagefork.serving.text_layer.trust import Trust, folded, lacks_unicode
from pagefork.serving.text_layer.unlisted import Unlisted

_MIN_AGREEMENT = 0.85  # Two readings of a scan with fewer letters in common disagree.
_MIN_SHARE_READ = 0.7  # A reading that is shorter than this share of the OCR layer has skipped words.


class ContentWriter:
    def __init__(
        self, size: tuple[float, float], words: Sequence[Word], rules: Rules, trust: Trust, unlisted: Unlisted
    ) -> None:
        self.rules, self.trust, self._size, self._unlisted = rules, trust, size, unlisted
        self._prose, self._page_text = ProseWriter(words, rules), folded(" ".join(word.text for word in words))

    def in_fractions(self, box: Box) -> Box:
        return box.scaled(1 / self._size[0], 1 / self._size[1]) & Box(0, 0, 1, 1)

    def lacks_words(self, box: Box) -> bool:
        """Whether much of the box's print is not in the layer, as when it is a picture of text."""
        return self._unlisted.is_much_of(self.in_fractions(box))

    def is_sound(self, draft: Draft) -> bool:
        """Whether the layer alone can give the block's content."""
        words = draft.words
        return bool(words) and not self._model_has_more(draft) and all(map(self.trust.is_trusted, words))

    def write(self, draft: Draft) -> DecodedBlock:
        block = self._choose(draft)
        if block.region.words_from != "model" and lacks_unicode(block.region.content or ""):
            return block._replace(doubt="has characters that neither the text layer nor the model could name")
        return block

    def _choose(self, draft: Draft) -> DecodedBlock:
        decoded = draft.decoded or DecodedBlock(Region(-1, draft.category, Box(0, 0, 0, 0)))
        level = decoded.region.level if draft.category == "heading" else None
        region = replace(decoded.region, category=draft.category, level=level, bbox=self._box(draft))
        if draft.category == "graphic":
            labels = [
                Line(words) for part in draft.parts if (words := tuple(filter(self.trust.is_trusted, part.words)))
            ]
            alt_text = " ".join(label.text for label in as_lines(labels))
            return DecodedBlock(replace(region, content=None, words_from=None, alt_text=alt_text or None))
        if not draft.parts or (draft.category == "formula" and draft.reading):
            return decoded._replace(region=region)
        if self.is_sound(draft):
            return self._from_layer(draft, region)
        is_ocr = any(word.spans[0].font == OCR_FONT for word in draft.words)
        if self.trust.is_mostly_garbled(draft.words) or self._model_has_more(draft):
            return decoded._replace(region=region)
        if is_ocr:
            return self._beside_ocr(draft, region)
        return self._from_layer(replace(draft, parts=mended(draft.parts, draft.reading, self.trust)), region, "both")

    def _beside_ocr(self, draft: Draft, region: Region) -> DecodedBlock:
        """The model's reading of a scan, unless it left out much that the OCR layer has."""
        read, layer = folded(draft.reading), folded(draft.text)
        if len(read) <= _MIN_SHARE_READ * len(layer):
            return self._from_layer(draft, region)._replace(doubt="has the words of the scan's OCR layer")
        sides = map(sorted, (read, layer)) if draft.category == "tabular" else (read, layer)
        disagrees = len(layer) >= 20 and Indel.normalized_similarity(*sides) < _MIN_AGREEMENT
        return DecodedBlock(region, doubt="disagrees with the scan's OCR layer" if disagrees else None)

    def _box(self, draft: Draft) -> Box:
        if draft.parts and draft.category not in ("graphic", "formula") and self.is_sound(draft):
            own = bounds(part.bbox for part in draft.parts)
            return self.in_fractions(own | draft.bbox if draft.category == "tabular" else own)
        return self.in_fractions(draft.bbox)

    def _model_has_more(self, draft: Draft) -> bool:
        """A branch on a chart may write a caption from elsewhere on the page, which is nothing more."""
        read = folded(draft.reading)
        is_longer = len(read) > 1.15 * len(folded(draft.text)) + 2
        return is_longer and read not in self._page_text and self.lacks_words(draft.bbox)

    def _from_layer(
        self, draft: Draft, region: Region, words_from: Literal["text_layer", "both"] = "text_layer"
    ) -> DecodedBlock:
        region = replace(region, words_from=words_from)
        match draft.category:
            case "code":
                return DecodedBlock(replace(region, content=write_code(draft.lines)))
            case "tabular":
                return DecodedBlock(replace(region, content=table.to_html(self._table(draft, region))))
            case "formula":
                content = self._prose.write_formula(draft.lines)
                return DecodedBlock(replace(region, content=content), doubt="is a formula that the model did not read")
        content, marks = self._prose.write(draft.lines)
        return DecodedBlock(replace(region, content=content, marks=marks))

    def _table(self, draft: Draft, region: Region) -> table.Rows:
        header_rows = None
        if draft.decoded and draft.decoded.is_read and not draft.is_piece:
            rows = table.from_html(region.content or "")
            header_rows = count_headers([all(cell.is_header or not cell.text for cell in row) for row in rows])
        return Grid(draft.words, self.rules).cells(self._cell, header_rows)

    def _cell(self, lines: Sequence[Line]) -> str:
        return self._prose.write(lines).content
