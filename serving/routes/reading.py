"""Takes one page along its route, to its checked blocks."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from PIL import Image

from pagefork.events import PageDone
from pagefork.page import Box, Page, Word
from pagefork.reading.ink import Ink
from pagefork.serving.checks import check_page
from pagefork.serving.decoding.branch import DecodedBlock
from pagefork.serving.decoding.image import ImageDecoder, OnRegion
from pagefork.serving.decoding.scheduler import DecodedPage, in_order
from pagefork.serving.routes.plan import Plan, plan_page
from pagefork.serving.text_layer.known import KnownText
from pagefork.serving.text_layer.merge import merge_layer
from pagefork.serving.upright import Upright, decode_upright, with_tables_upright


@dataclass
class PageReader:
    page: Page
    words: Sequence[Word]
    image: Image.Image
    ink: Ink
    decoder: ImageDecoder

    async def read(self, candidates: Sequence[int], on_region: OnRegion) -> PageDone:
        """`candidates` are the quarter turns that may set the page upright."""
        plan, upright = await self._plan(candidates), None
        if plan.route == "text_layer":
            upright = Upright(0, self.image, self.ink, DecodedPage(plan.blocks))
        elif plan.route == "glance" and not (upright := await self._glance(plan.labels)):
            plan = Plan("model", "a block that the text layer lacks")
        if upright:
            for block in upright.decoded.blocks:
                on_region(self._as_wanted(block).region)
        else:
            upright = await self._by_model(candidates, on_region, knows_words=plan.reason is not None)
        decoded = upright.decoded._replace(blocks=in_order(list(map(self._as_wanted, upright.decoded.blocks))))
        page = await asyncio.to_thread(check_page, self.page, decoded, upright.ink, upright.turns)
        page = replace(page, route=plan.route, route_reason=plan.reason)
        return PageDone(page, usage=self.decoder.usage, repairs=tuple(self.decoder.repairs), turns=upright.turns)

    async def _plan(self, candidates: Sequence[int]) -> Plan:
        options = self.decoder.options
        if options.effort == "full" or options.sequential or options.layout_only or options.no_text_layer:
            return Plan("model")
        if candidates[0]:
            return Plan("model", "a turned page")
        plan = await asyncio.to_thread(plan_page, self.page, self.words, self.image, self.ink)
        # With several candidates, the words are only a stamp on a picture that may lie any way up.
        return plan._replace(route="model") if plan.route == "glance" and candidates[1:] else plan

    async def _glance(self, labels: Sequence[Box]) -> Upright | None:
        """The model's layout with the layer's words. None if the layout loops, or has a block that needs reading."""
        known = await asyncio.to_thread(KnownText, self.words, self.ink)
        decoder = self.decoder.knowing(known, "glance").without("gap-after-words", "ink-paragraphs", "rejoin")
        decoded = await decoder.decode(self.image, self.ink)
        graphics = [block.region.bbox for block in decoded.blocks if block.region.category == "graphic"]
        blocks = []
        for block in decoded.blocks:
            if block.region.category == "graphic" or known.hint(block.region).is_known:
                blocks.append(block)
            elif not any(block.region.bbox.cover(graphic) > 0.5 for graphic in graphics):
                return None
        if decoded.problems or not all(any(label.cover(box) > 0.5 for box in graphics) for label in labels):
            return None
        return await self._merged(Upright(0, self.image, self.ink, DecodedPage(blocks)))

    async def _by_model(self, candidates: Sequence[int], on_region: OnRegion, *, knows_words: bool) -> Upright:
        decoder = self.decoder
        if knows_words and self.words and list(candidates) == [0]:
            decoder = decoder.knowing(await asyncio.to_thread(KnownText, self.words, self.ink), "close")
        upright = await decode_upright(decoder, self.image, self.ink, candidates, on_region)
        if decoder.options.layout_only:
            return upright
        upright = await self._merged(upright)
        blocks = await with_tables_upright(self.decoder, upright, upright.decoded.blocks)
        return upright._replace(decoded=upright.decoded._replace(blocks=blocks))

    async def _merged(self, upright: Upright) -> Upright:
        if not self.words:
            return upright
        size, words = self.page.turned(upright.turns), [word.turned(upright.turns) for word in self.words]
        blocks = await asyncio.to_thread(merge_layer, size, upright.decoded.blocks, words, upright.image, upright.ink)
        return upright._replace(decoded=upright.decoded._replace(blocks=blocks))

    def _as_wanted(self, block: DecodedBlock) -> DecodedBlock:
        if self.decoder.options.wants(block.region.category):
            return block
        return DecodedBlock(replace(block.region, content=None, marks=(), words_from=None, alt_text=None))
