"""Saves a model of Qwen3-VL-2B's architecture with random weights, for when the real one cannot be downloaded.

Its tokenizer is a stand-in. It has granite-docling's byte pairs, so that a page is about as many tokens as with Qwen's,
and made-up words that fill the vocabulary to the size of Qwen's.
"""

import json
from pathlib import Path

import torch
from transformers import AutoModelForImageTextToText, Qwen2Tokenizer, Qwen3VLConfig

from pagefork.model.card import DEFAULT_MODEL
from pagefork.model.families import family_named
from pagefork.model.families.qwen import tiny_tokenizer, vision_token_ids
from pagefork.storage.hub import find_model
from parts.shapes import qwen_sizes

_TOKENS = 151_669  # The embedding has 267 rows more.


def save_full_size(folder: Path, *, weights: bool = True) -> None:
    pairs = json.loads((find_model(DEFAULT_MODEL) / "tokenizer.json").read_bytes())["model"]
    special = sorted(tiny_tokenizer().get_added_vocab())
    words = [word for word in sorted(pairs["vocab"], key=pairs["vocab"].get) if word not in special]
    words += (f"Ġword{number}" for number in range(_TOKENS - len(special) - len(words)))
    vocabulary = {word: token for token, word in enumerate(words)}
    tokenizer = Qwen2Tokenizer(vocab=vocabulary, merges=list(map(tuple, pairs["merges"])), eos_token="<|im_end|>")
    tokenizer.add_tokens(special, special_tokens=True)
    _, tiny = family_named("qwen3_vl").tiny()
    processor = type(tiny)(tiny.image_processor, tokenizer, tiny.video_processor, tiny.chat_template)

    text, vision = qwen_sizes(is_full=True)
    config = Qwen3VLConfig(
        text_config=text | {"eos_token_id": tokenizer.eos_token_id},
        vision_config=vision,
        tie_word_embeddings=True,
        **vision_token_ids(tokenizer),
    )
    if weights:
        torch.manual_seed(0)
        model = AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
        for layer in model.get_decoder().layers:
            # As it is drawn, attention is almost even, and the model writes one token for ever whatever it is shown.
            torch.nn.init.constant_(layer.self_attn.q_norm.weight, 3)
        model.save_pretrained(folder)
    else:
        config.save_pretrained(folder)
    processor.save_pretrained(folder)
