"""What the two tiers hand each other. The model's tier gets pixels, ink and plain hints, and knows no PDF."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from pagefork.events import RepairCount, Usage
from pagefork.formats import table
from pagefork.model.tree import Tokens
from pagefork.page import Box, Region
from pagefork.reading.ink import Ink, words_in

TRIES = 3  # How often a page is tried if its replica dies.
LOST = f"a replica was lost on each of {TRIES} tries"


class Hint(NamedTuple):
    """A block with the content that the text layer has for it."""

    region: Region
    is_known: bool  # If so, the block needs no branch. Otherwise the content is a draft for its branch.
    printed: str = ""  # The layer's characters in its box, against which a reading from a sheet is checked.
    is_inline: bool = False  # Whether it is a formula within another block. Those are read only from a sheet.
    hidden: Sequence[Box] = ()  # The strokes of other words that reach into its box, which its crop must not show.


class KnownWords(NamedTuple):
    """The N words that a page is known to have, with their boxes."""

    texts: Sequence[str]
    boxes_N4: np.ndarray
    is_certain_N: np.ndarray
    unlisted: Ink  # The page's ink, in which only what is in none of these words is loose.

    def hint(self, region: Region) -> Hint:
        inside = words_in(region.bbox, self.boxes_N4)
        is_known = bool(self.is_certain_N[inside].all()) and not self.unlisted.is_much_loose(region.bbox)
        text = " ".join(self.texts[index] for index in inside)
        match region.category:
            case "formula":  # The layer has a display's characters, and not its structure.
                text, is_known = "", False
            case "tabular":  # The merge finds the cells.
                text = table.to_html([[table.Cell(text)]])
        return Hint(replace(region, content=text), is_known)


class ModelTask(NamedTuple):
    """All boxes are in fractions of the image."""

    image: Image.Image
    ink: Ink
    turns: Sequence[int] = (0,)  # The quarter turns that may set the page upright, with the likeliest first.
    words: KnownWords | None = None
    reads_all: bool = True  # Whether the model reads even the blocks whose words are known.
    layout: Sequence[Hint] = ()  # The layout model's blocks, on the page after the first of `turns`.
    forces_layout: bool = False  # Whether even a model that was trained to find blocks must take these.


class DecodedBlock(NamedTuple):
    region: Region
    path: Tokens = ()  # All that the model saw and wrote after the prompt, with the stop token.
    fault: str | None = None  # Why the first try was stopped, if it was.
    is_whole: bool = True  # False if the content was cut off, since no try ended by itself.
    is_doubted: bool = False  # Whether a formula from a sheet differs from the text layer, or does not render.
    is_from_ink: bool = False  # Whether the box came from the ink, so that the category is only a guess.
    is_read: bool = True  # False if the model was not asked for the content.
    table_parts: Sequence[Region] | None = None  # The rows, columns and cells that a detector found in a table.
    # The log-probabilities of the tokens that the model chose: since the box before, up to the end of this block's box,
    box_logprobs: Sequence[float] = ()
    logprobs: Sequence[float] = ()  # and in its content.


class ModelAnswer(NamedTuple):
    """Its boxes are on the page after `turns`, which set it upright."""

    blocks: Sequence[DecodedBlock] = ()  # In reading order.
    problems: Sequence[str] = ()  # Those of the layout. Each block carries its own.
    turns: int = 0
    is_of_given_layout: bool = False  # If so, it has only those of the task's blocks that were not known.
    containers: Sequence[Region] = ()  # Only a detector gives these.
    usage: Usage = Usage()
    repairs: tuple[RepairCount, ...] = ()
    failure: str | None = None  # Why there is no answer.
