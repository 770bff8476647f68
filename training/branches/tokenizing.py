"""Turns labelled pages into token trees, and chooses those that are shown as sheets."""

import random
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

from PIL import Image

from pagefork.model.codec import Codec, Fitted
from pagefork.model.families.family import Prompt, Size
from pagefork.model.sheets import cropped, squeezed
from pagefork.page import Page, Region
from pagefork.reading.ink import Ink
from pagefork.training.branches.packing import Example
from pagefork.training.config import BranchConfig
from pagefork.training.data.augment import Sample
from pagefork.training.data.lanes import LeftOut

_HARD = ("tabular", "formula")  # The text layer cannot give these.
_PROSE_CROPS = 0.03  # The share of other blocks that are cropped, to stand for pictures of text and unsound fonts.


class PreparedPage(NamedTuple):
    sample: Sample
    example: Example  # Its prompt has no pixels yet.
    size: int  # How many of a pack's tokens it takes.
    untaught: int  # The blocks whose content it lacks since that, or in a sequence an earlier block's, is doubtful.


class PageTokenizer:
    """A tokenizer is not thread-safe, so each thread has its own instance."""

    def __init__(self, codec: Codec, config: BranchConfig, prose_share: float = 1) -> None:
        self.codec, self._config, self._prose_share = codec, config, prose_share
        self._blank_prompt = lru_cache(1024)(self._prompt_for)

    def prepare(self, sample: Sample) -> PreparedPage:
        page, markup = sample.page, self.codec.markup
        sound = [block for block in page.blocks if block.id not in page.doubtful_blocks]
        if blank := next((b for b in sound if b.content is None and b.category != "graphic"), None):
            raise LeftOut("pages_without_content", f"{page.name} has a {blank.category} with a box and no content")
        sample, crops = self._with_sheet(sample, sound)
        blocks, sheet = crops or page.blocks, sample.sheet
        prompt = self._blank_prompt(sheet.size if sheet else sample.size, is_sheet=bool(sheet))
        if sheet:
            blocks = [replace(block, bbox=sheet.to_sheet(block.bbox)) for block in blocks]
        if crops:
            tree, untaught = markup.branches_of(prompt.tokens, blocks), 0
        elif self._config.objective == "tree":
            tree = markup.tree(prompt.tokens, blocks, partial(self._has_branch, page))
            untaught = len(page.blocks) - len(sound)
        else:
            tree = markup.as_sequence(prompt.tokens, blocks, page.doubtful_blocks)
            untaught = len(page.blocks) - len(tree.inline)
        if tree.size > (budget := self._config.sequence_tokens):
            raise LeftOut("pages_too_long", f"{page.name} needs {tree.size} tokens, and sequence_tokens is {budget}")
        return PreparedPage(sample, Example(prompt, tree), tree.size if self._config.packing else budget, untaught)

    def _with_sheet(self, sample: Sample, sound: list[Region]) -> tuple[Sample, list[Region]]:
        """Also returns the blocks that are cropped. Only a page that is to be squeezed has its image decoded here."""
        page, config, grid = sample.page, self._config, self.codec.grid
        lot = self._lot(page, "sheet")
        if lot >= config.cropped + config.squeezed:
            return sample, []
        if lot < config.cropped and not sample.turns:  # Serving knows which way up a PDF is.
            crops = [b for b in sound if b.content and (b.category in _HARD or self._lot(page, b.id) < _PROSE_CROPS)]
            if sheet := cropped(sample.size, [block.bbox for block in crops], grid):
                return sample._replace(sheet=sheet), crops
        sheet = squeezed(sample.size, Ink(sample.image()), grid) if config.squeezed else None
        # A faint graphic may have no ink, and then the sheet has no place for its box.
        has_all = sheet and all(sheet.to_sheet(block.bbox).area for block in page.blocks)
        return sample._replace(sheet=sheet if has_all else None), []

    def _lot(self, page: Page, what: int | str) -> float:
        return random.Random(f"{self._config.seed} {page.name} {what}").random()

    def _has_branch(self, page: Page, block: Region) -> bool:
        is_chosen = block.category in _HARD or self._lot(page, block.id) < self._prose_share
        return is_chosen and block.id not in page.doubtful_blocks

    def _prompt_for(self, size: Size, *, is_sheet: bool) -> Prompt:
        blank = Image.new("RGB", size)
        return replace(self.codec.prompt(Fitted(blank) if is_sheet else blank), vision={})
