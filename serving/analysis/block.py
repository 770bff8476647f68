"""The one block that every step works on. It becomes a `Region` once, at the end."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

from pagefork.formats import table
from pagefork.formats.grid import Slot
from pagefork.layout.phrases import Line, as_lines
from pagefork.page import Box, Mark, Word
from pagefork.serving.analysis.merge.prose import Place
from pagefork.serving.analysis.problems import Kind, Problem
from pagefork.serving.handover import DecodedBlock


@dataclass(eq=False)
class Block:
    category: str
    bbox: Box
    parts: list[Line] = field(default_factory=list)  # The layer's phrases that belong to it.
    decoded: DecodedBlock | None = None  # What the large model gave for it, if anything.
    score: float | None = None  # The layout model's confidence in its category, and in a table's grid.
    cohesion: float | None = None  # That in its extent, for a block that it found.
    has_picture_of_text: bool = False
    is_sideways: bool = False
    is_sure_outside_formulas: bool = False  # Whether its unnamed characters are all in formulas that will be read.
    # The rest is its content, which is the model's until the merge writes the layer's.
    content: str | None = None
    cells: table.Rows | None = None  # A table has these in place of content.
    slots: list[Slot] = field(default_factory=list)  # The cells with their boxes, where a detector found them.
    marks: tuple[Mark, ...] = ()
    places: Sequence[Place] = ()  # Where the pieces of the layer's prose are in it.
    words_from: Literal["text_layer", "model", "both"] | None = None
    alt_text: str | None = None
    problem: Problem | None = None

    @classmethod
    def of(cls, decoded: DecodedBlock, size: tuple[float, float]) -> Self:
        region = decoded.region
        block = cls(region.category, region.bbox.scaled(*size), decoded=decoded)
        if region.content is not None:
            is_table, block.words_from = region.category == "tabular", "model"
            block.content, block.cells = (None, table.from_html(region.content)) if is_table else (region.content, None)
        if decoded.fault:
            block.problem = Problem(Kind.REWRITTEN if decoded.is_whole else Kind.INCOMPLETE, decoded.fault)
        elif decoded.is_doubted:
            block.problem = Problem(Kind.MISREAD_FORMULA)
        return block

    @cached_property
    def words(self) -> list[Word]:
        return [word for part in self.parts for word in part.words]

    @cached_property
    def lines(self) -> list[Line]:
        return as_lines(self.parts)

    @cached_property
    def text(self) -> str:
        """The layer's text."""
        return " ".join(line.text for line in self.lines)

    @property
    def written(self) -> str:
        """Its content, or the text of its cells."""
        return " ".join(cell.text for row in self.cells for cell in row) if self.cells else self.content or ""

    @property
    def reading(self) -> str:
        """The text that the model read in the block, if it read to the end."""
        is_models = self.decoded and self.decoded.is_whole and self.words_from == "model"
        return self.written if is_models else ""
