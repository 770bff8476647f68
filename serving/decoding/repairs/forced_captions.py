"""The repair for a trunk that takes a table's caption for another table."""

import re
from dataclasses import replace

from pagefork.model.markups.grammar import Fork
from pagefork.model.tree import Tokens
from pagefork.page import Region
from pagefork.serving.decoding.repairs.repair import BlockContext, Repair
from pagefork.serving.handover import DecodedBlock

# How a table's caption begins: with the word for a table, or with a short label whose number ends in a mark.
_NUMBERED = re.compile(
    r"(?i:\W*(\w{5,}\.? )?(tab(le|\.|ell|ul|la|el)|cuadro|quadro|exhibit|табл|جدول))|.{0,3}[表표]"
    r"|\S{2,12} [A-Z]?(\d{1,3}|[IVXL]+)([.-]\d+)*(:|\. | [–—|-] |$)"
)


class ForcedCaptions(Repair):
    """Forces a caption after each table. If the table has none, the model gives the next paragraph's box instead.

    So a table's caption that has no number is relabelled as text.
    """

    def force_after(self, fork: Fork) -> Tokens:
        if fork.region.category != "tabular":
            return ()
        self.tried += 1
        return self._markup.grammar.caption_opening

    async def review(self, block: DecodedBlock, context: BlockContext) -> DecodedBlock:
        fork, wants = context.fork, self._options.wants
        if fork.region.category == "table_caption" and wants("text") and not wants("table_caption"):
            block = await self._writer.write(fork, context.trunk[: fork.visible])  # Only its words tell which it is.
        if self.relabel(block.region).category == "table_caption":
            self.helped += 1
        return block

    def relabel(self, region: Region) -> Region:
        if region.category == "table_caption" and region.content is not None and not _NUMBERED.match(region.content):
            return replace(region, category="text")
        return region
