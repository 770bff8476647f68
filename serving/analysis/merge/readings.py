"""Takes the large model's readings of some of the layout model's blocks, where they lose none of the layer's text."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pagefork.layout.analysis import Analysis
from pagefork.layout.network import Weights
from pagefork.layout.prediction import Prediction
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.merge.content import ContentWriter
from pagefork.serving.analysis.merge.sharing import leaves_out_prose
from pagefork.serving.analysis.merge.trust import folded
from pagefork.serving.handover import DecodedBlock


def with_readings(
    page: Analysis, weights: Weights, blocks: Sequence[Block], readings: Sequence[DecodedBlock]
) -> list[Block]:
    """A reading's id is its block's index."""
    read = {
        (own := blocks[each.region.id]): replace(
            Block.of(each, page.size), parts=own.parts, score=own.score, cohesion=own.cohesion
        )
        for each in readings
    }
    writer = ContentWriter(page, list(read.values()), Prediction(page, weights))

    def chosen(own: Block, new: Block) -> Block:
        if own.category == "formula" and leaves_out_prose(new.reading, own.parts):
            return own
        if own.category == "tabular" and writer.is_sound(new):  # The model was asked only for the grid.
            return new if _characters(new.reading) == _characters(own.written) else own
        return writer.write(new)

    return [chosen(block, read[block]) if block in read else block for block in blocks]


def _characters(text: str) -> list[str]:
    """Its letters and digits, and the signs that change a number."""
    return sorted([*folded(text), *re.findall(r"-(?=\d)|(?<=\d)[.,](?=\d)", re.sub("[−–]", "-", text))])
