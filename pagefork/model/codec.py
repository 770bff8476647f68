"""Everything about a model except its weights: how a page becomes tokens, and how tokens become a page."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

from transformers import AutoProcessor

from pagefork.errors import PageforkError
from pagefork.model.card import Card
from pagefork.model.families import family_in
from pagefork.model.families.family import Family, Grid, Prompt
from pagefork.model.markups import MARKUPS, find_card
from pagefork.model.markups.markup import Markup

if TYPE_CHECKING:  # A machine that only benchmarks the model may lack Pillow.
    from PIL import Image


class Fitted(NamedTuple):
    """An image that has the model's scale already, as a sheet does."""

    pixels: "Image.Image"


View: TypeAlias = "Image.Image | Fitted"  # What a model is shown: a whole page at any scale, or a sheet.


@dataclass(frozen=True)
class Codec:
    family: Family
    processor: Any
    card: Card
    is_published: bool = False  # Whether it is as its makers published it, and not exported by `pagefork train`.

    @classmethod
    def load(cls, folder: Path) -> Self:
        card, family = find_card(folder), family_in(folder)
        require_markup(family, card.markup, str(folder))
        return cls(family, AutoProcessor.from_pretrained(folder), card, is_published=Card.load(folder) is None)

    def save(self, folder: Path) -> None:
        self.processor.save_pretrained(folder)
        self.card.save(folder)

    @cached_property
    def markup(self) -> Markup:
        """It has a tokenizer of its own. Encoding a page's text switches that to split special tokens, which would
        break a prompt that another thread is making.
        """
        return MARKUPS[self.card.markup].build(deepcopy(self.processor.tokenizer))

    @property
    def repairs(self) -> Sequence[str]:
        """The names of the repairs that the scheduler applies to this model's output."""
        return self.family.markups[self.card.markup]

    @property
    def added_tokens(self) -> list[int]:
        """The ids of the markup's tokens that no published model has."""
        vocabulary = MARKUPS[self.card.markup].vocabulary
        names = list(vocabulary.tokens) if vocabulary.can_be_added else []
        return self.processor.tokenizer.convert_tokens_to_ids(names)

    @cached_property
    def prompt_text(self) -> str:
        """The prompt, with one placeholder for the image."""
        content = [{"type": "image"}, {"type": "text", "text": self.markup.grammar.instruction}]
        return self.processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)

    @cached_property
    def grid(self) -> Grid:
        return self.family.grid(self.processor, self.card.image_px)

    def processor_options(self, image: View) -> dict[str, Any]:
        return self.family.unscaled(image.pixels.size) if isinstance(image, Fitted) else {}

    def fit(self, image: View) -> "Image.Image":
        """The image at the size at which the model reads it."""
        from PIL.Image import Resampling

        if isinstance(image, Fitted):
            return image.pixels
        longer_px = self.card.image_px
        scale = longer_px / max(image.size)
        # A very narrow image is widened, since a processor may refuse one that is 200 times as long as it is wide.
        width, height = (max(round(side * scale), longer_px // 100) for side in image.size)
        return image.convert("RGB").resize(self.family.image_size(self.processor, width, height), Resampling.LANCZOS)

    def prompt(self, image: View) -> Prompt:
        options = self.processor_options(image)
        inputs = self.processor(text=[self.prompt_text], images=[self.fit(image)], return_tensors="pt", **options)
        return self.family.prompt(self.processor, inputs)


def require_markup(family: Family, markup: str, model: str) -> None:
    if markup not in family.markups:
        raise PageforkError(f"{model} cannot have the markup {markup}; its family has {', '.join(family.markups)}")
