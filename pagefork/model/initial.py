"""The model that a training run starts from: a published, exported or tiny one, with the tokens of its markup."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

from pagefork.errors import PageforkError
from pagefork.model.backbone import load_model, with_ancestor_attention
from pagefork.model.card import Card
from pagefork.model.codec import Codec, require_markup
from pagefork.model.families import family_in, family_named, family_of
from pagefork.model.markups import MARKUPS
from pagefork.storage.hub import find_model

TINY = "tiny"  # As the name of a model, this means the tiny random model of `_TINY_FAMILY`.
_TINY_FAMILY = "qwen3_vl"


def check_initial_model(name: str, markup: str, *, weights: bool = True) -> None:
    """Raises if the model cannot be trained with this markup. Its `weights` are downloaded, but not loaded."""
    folder = None if name == TINY else find_model(name, weights=weights)
    family = family_in(folder) if folder else family_named(_TINY_FAMILY)
    vocabulary = MARKUPS[markup].vocabulary
    if not vocabulary.can_be_added and not (folder and vocabulary.is_in(folder)):
        raise PageforkError(f"{name} has no {vocabulary.name} tokens; set markup to compact")
    require_markup(family, markup, name)


def initial_model(name: str, card: Card) -> tuple[Any, Codec]:
    """New weights come from torch's global random generator."""
    if name == TINY:
        return tiny_model(card)
    folder = find_model(name)
    return _with_markup(load_model(folder), AutoProcessor.from_pretrained(folder), card)


def model_outline(name: str, card: Card) -> tuple[Any, Codec]:
    """The initial model with only the shapes of its weights. It needs the configuration and the processor."""
    if name == TINY:
        with torch.device("meta"):
            model, processor = family_named(_TINY_FAMILY).tiny()
    else:
        folder = find_model(name, weights=False)
        processor = AutoProcessor.from_pretrained(folder)
        with torch.device("meta"):
            model = AutoModelForImageTextToText.from_config(AutoConfig.from_pretrained(folder), dtype=torch.float32)
    return _with_markup(model, processor, card)


def tiny_model(card: Card, family: str = _TINY_FAMILY, initializer_range: float = 0.02) -> tuple[Any, Codec]:
    model, processor = family_named(family).tiny(initializer_range)
    return _with_markup(with_ancestor_attention(model), processor, card)


def _with_markup(model: Any, processor: Any, card: Card) -> tuple[Any, Codec]:
    vocabulary = MARKUPS[card.markup].vocabulary
    if vocabulary.can_be_added:
        add_tokens(model, processor.tokenizer, vocabulary.tokens)
    return model, Codec(family_of(model), processor, card)


@torch.no_grad()
def add_tokens(model: Any, tokenizer: Any, names: Sequence[str]) -> None:
    """Adds the special tokens that the model lacks. Each embedding starts near the mean of those that spell its name.

    A coordinate's digits are weighted by their place, since a model may already write boxes in digits from 0 to 1000.
    """
    known = tokenizer.get_added_vocab()
    spellings = {name: name.strip("<|>").replace("_", " ") for name in names if name not in known}
    pieces = {name: _pieces(tokenizer, text) for name, text in spellings.items()}
    tokenizer.add_tokens(list(spellings), special_tokens=True)
    # The embedding may have spare rows, which resizing to the tokenizer's length would drop.
    if len(tokenizer) > model.get_input_embeddings().num_embeddings:
        model.resize_token_embeddings(len(tokenizer), pad_to_multiple_of=128, mean_resizing=False)
    if model.device.type == "meta":
        return
    # Tied embeddings are one weight. A dict drops the repeat and keeps the order, which must be every worker's.
    for weight in dict.fromkeys([model.get_input_embeddings().weight, model.get_output_embeddings().weight]):
        for name, tokens in pieces.items():
            shares = torch.tensor([4.0, 2.0, 1.0]) if spellings[name].isdigit() else torch.ones(len(tokens))
            # The noise lets the output layer tell a new token from the tokens that it is made of.
            noise = 0.5 * weight[tokens].std() * torch.randn_like(weight[0])
            weight[tokenizer.convert_tokens_to_ids(name)] = shares / shares.sum() @ weight[tokens] + noise


def _pieces(tokenizer: Any, text: str) -> list[int]:
    """The tokens that spell the text. A number has one for each of three digits."""
    if text.isdigit():
        return [tokenizer.encode(digit, add_special_tokens=False)[0] for digit in text.zfill(3)]
    return tokenizer.encode(text, add_special_tokens=False)
