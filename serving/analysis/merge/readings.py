"""Takes the large model's readings of some of the layout model's blocks, where they lose none of the layer's text."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pagefork.layout.analysis import Analysis
from pagefork.layout.network import Weights
from pagefork.layout.prediction import Prediction
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.merge.content import ContentWriter
from pagefork.serving.analysis.merge.inline import Inline, with_formulas
from pagefork.serving.analysis.merge.sharing import leaves_out_prose
from pagefork.serving.analysis.merge.trust import folded
from pagefork.serving.analysis.plan import Plan
from pagefork.serving.handover import DecodedBlock


def with_readings(page: Analysis, weights: Weights, plan: Plan, readings: Sequence[DecodedBlock]) -> list[Block]:
    """A reading's id is its index among the plan's blocks, which its inline formulas follow."""
    blocks, formulas = plan.blocks, defaultdict[Block, list[tuple[Inline, str]]](list)
    for each in readings:
        if each.region.id >= len(blocks) and each.is_whole:
            formula = plan.inline[each.region.id - len(blocks)]
            formulas[formula.block].append((formula, each.region.content or ""))
    read = {
        (own := blocks[each.region.id]): replace(
            Block.of(each, page.size), parts=own.parts, score=own.score, cohesion=own.cohesion
        )
        for each in readings
        if each.region.id < len(blocks)
    }
    writer = ContentWriter(page, list(read.values()), Prediction(page, weights))

    def chosen(own: Block, new: Block) -> Block:
        if own.category == "formula" and leaves_out_prose(new.reading, own.parts):
            return own
        if own.category == "tabular" and writer.is_sound(new):  # The model was asked only for the grid.
            return new if _characters(new.reading) == _characters(own.written) else own
        return writer.write(new)

    return [chosen(block, read[block]) if block in read else with_formulas(block, formulas[block]) for block in blocks]


def _characters(text: str) -> list[str]:
    """Its letters and digits, and the signs that change a number."""
    return sorted([*folded(text), *re.findall(r"-(?=\d)|(?<=\d)[.,](?=\d)", re.sub("[−–]", "-", text))])
