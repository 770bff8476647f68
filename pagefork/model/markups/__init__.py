"""The markups, under the names that an exported model's `pagefork.json` stores."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pagefork.errors import PageforkError
from pagefork.model.card import CARD_FILE, DEFAULT_MODEL, Card
from pagefork.model.markups import compact, doctags
from pagefork.model.markups.forking import AFTER_LAYOUT, BLIND, INLINE, Forking
from pagefork.model.markups.grammar import Grammar, Vocabulary
from pagefork.model.markups.markup import Markup


class MarkupSpec(NamedTuple):
    vocabulary: Vocabulary
    grammar: Callable[[Any], Grammar]  # It takes the model's tokenizer.
    forking: Forking
    # The markup that a model gets if it is trained with this one and `objective = "sequential"`.
    # None for a markup that a training run cannot choose.
    sequential: str | None = None

    def build(self, tokenizer: Any) -> Markup:
        return Markup(self.grammar(tokenizer), self.forking)


MARKUPS = {
    "compact": MarkupSpec(compact.VOCABULARY, compact.Compact, AFTER_LAYOUT, "compact-sequential"),
    "compact-sequential": MarkupSpec(compact.VOCABULARY, compact.Compact, INLINE),
    "doctags": MarkupSpec(
        doctags.VOCABULARY, partial(doctags.DocTags, dialect=doctags.FLAT), AFTER_LAYOUT, "doctags-zero-shot"
    ),
    "doctags-blind": MarkupSpec(
        doctags.VOCABULARY, partial(doctags.DocTags, dialect=doctags.NESTED), BLIND, "doctags-zero-shot"
    ),
    "doctags-zero-shot": MarkupSpec(doctags.VOCABULARY, partial(doctags.DocTags, dialect=doctags.UNTRAINED), BLIND),
}
TRAINABLE = tuple(name for name, spec in MARKUPS.items() if spec.sequential)


def find_card(folder: Path) -> Card:
    """The card that training exported. A published model has none, and gets one if its tokenizer has DocTags."""
    card = Card.load(folder)
    if card is None and doctags.VOCABULARY.is_in(folder):
        return Card("doctags-zero-shot", doctags.IMAGE_PX)
    if card is None:
        raise PageforkError(
            f"the markup of {folder} is unknown: it has no {CARD_FILE}, which `pagefork train` writes, "
            f"and it is not a DocTags model such as {DEFAULT_MODEL}"
        )
    if card.markup not in MARKUPS:
        raise PageforkError(f"the markup {card.markup!r} of {folder} is unknown; known are {', '.join(MARKUPS)}")
    return card
