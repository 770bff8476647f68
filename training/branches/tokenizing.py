"""Turns labelled pages into token trees, without decoding their images."""

import random
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

from PIL import Image

from pagefork.model.codec import Codec
from pagefork.model.families.family import Prompt
from pagefork.page import Page, Region
from pagefork.training.branches.packing import Example
from pagefork.training.config import BranchConfig
from pagefork.training.data.augment import Sample
from pagefork.training.data.lanes import LeftOut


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
        prompt = self._blank_prompt(sample.size)
        if self._config.objective == "tree":
            tree = markup.tree(prompt.tokens, page.blocks, partial(self._has_branch, page))
            untaught = len(page.blocks) - len(sound)
        else:
            tree = markup.as_sequence(prompt.tokens, page.blocks, page.doubtful_blocks)
            untaught = len(page.blocks) - len(tree.inline)
        if tree.size > (budget := self._config.sequence_tokens):
            raise LeftOut("pages_too_long", f"{page.name} needs {tree.size} tokens, and sequence_tokens is {budget}")
        return PreparedPage(sample, Example(prompt, tree), tree.size if self._config.packing else budget, untaught)

    def _has_branch(self, page: Page, block: Region) -> bool:
        lot = random.Random(f"{self._config.seed} {page.name} {block.id}").random()
        is_chosen = block.category in ("tabular", "formula") or lot < self._prose_share
        return is_chosen and block.id not in page.doubtful_blocks

    def _prompt_for(self, size: tuple[int, int]) -> Prompt:
        return replace(self.codec.prompt(Image.new("RGB", size)), vision={})
