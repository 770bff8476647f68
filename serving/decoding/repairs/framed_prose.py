"""The repair for a paragraph in a frame, such as a boxed theorem, that the trunk takes for a picture."""

from dataclasses import replace

from pagefork.reading.ink import CORNERS_A_CHARACTER
from pagefork.serving.decoding.repairs.repair import BlockContext, Repair
from pagefork.serving.handover import DecodedBlock


class FramedProse(Repair):
    """Decodes a graphic that looks like lines of words as text, and keeps the text if it accounts for the ink."""

    async def review(self, block: DecodedBlock, context: BlockContext) -> DecodedBlock:
        region = block.region
        if region.category != "graphic" or not self._options.wants("text") or not self._ink.is_prose(region.bbox):
            return block
        text = replace(region, category="text")
        fork, trunk = self._markup.fork_after(context.trunk, text)
        as_text = await self._writer.write(fork._replace(region=text), trunk[: fork.visible])
        self.tried += 1
        most_corners = CORNERS_A_CHARACTER * len(as_text.region.content or "")
        if not as_text.is_whole or self._ink.count_corners(region.bbox) >= most_corners:
            return block
        self.helped += 1
        return as_text
