"""The repair for a branch that sees no layout, and writes the previous block's text in place of its own."""

from pagefork.serving.decoding.repairs.repair import BlockContext, Repair
from pagefork.serving.handover import DecodedBlock

_COMPARED_CHARACTERS = 40


class Rejoin(Repair):
    """Decodes the block again after the previous block's branch, so that the model sees that text as written."""

    waits_for_previous = True

    async def review(self, block: DecodedBlock, context: BlockContext) -> DecodedBlock:
        was_written = context.fork.opening and self._options.wants(block.region.category)
        if not was_written or not context.previous:
            return block
        previous = await context.previous
        if not _repeats(block, previous):
            return block
        block = await self._writer.write(context.fork, previous.path + self._markup.grammar.separator)
        self.tried += 1
        if not _repeats(block, previous):
            self.helped += 1
        return block


def _repeats(block: DecodedBlock, previous: DecodedBlock) -> bool:
    """Two tables or formulas often do begin alike, so they count as a repeat only if they are the same throughout."""
    earlier, later = previous.region.content, block.region.content
    length = None if block.region.category in ("tabular", "formula") else _COMPARED_CHARACTERS
    return bool(previous.is_whole and earlier and later and earlier[:length] == later[:length])
