"""What the Qwen vision-language families share: M-RoPE positions, the patch embedding, and the chat template."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from pagefork.model.families.family import Family, Prompt, Vision

_SPECIAL = ("<|im_start|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>")
TINY_CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% for part in message.content %}"
    "{{ '<|vision_start|><|image_pad|><|vision_end|>' if part.type == 'image' else part.text }}"
    "{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


class QwenFamily(Family):
    def prompt(self, processor: Any, inputs: Mapping[str, Tensor]) -> Prompt:
        tokens = tuple(inputs["input_ids"][0].tolist())
        rows, columns = (inputs["image_grid_thw"][0, 1:] // processor.image_processor.merge_size).tolist()
        positions_AS = mrope_positions(len(tokens), tokens.index(processor.image_token_id), rows, columns)
        return Prompt(tokens, positions_AS, {name: inputs[name] for name in ("pixel_values", "image_grid_thw")})

    def projectors(self, model: Any) -> list[Any]:
        return [model.model.visual.merger]

    def adapt(self, model: Any) -> None:
        model.model.visual.patch_embed.proj.__class__ = _PatchProjection


def run_tower(model: Any, vision: Vision) -> Any:
    return model.model.visual(vision["pixel_values"], grid_thw=vision["image_grid_thw"], return_dict=True)


def mrope_positions(length: int, start: int, rows: int, columns: int) -> Tensor:
    """The time, row and column of each token, in a prompt whose one image begins at `start`."""
    image = torch.cartesian_prod(torch.arange(1), torch.arange(rows), torch.arange(columns)).T
    after = max(rows, columns) + torch.arange(length - start - rows * columns)
    return torch.cat([torch.arange(start).expand(3, -1), start + image, start + after.expand(3, -1)], dim=1)


class _PatchProjection(torch.nn.Conv3d):
    """The patch embedding as a matrix product, which it equals because its input is already cut into patches.

    From torch 2.9 on, a Conv3d on a GPU takes a slow kernel. vLLM avoids that in the same way.
    """

    def forward(self, patches: Tensor) -> Tensor:
        return torch.nn.functional.linear(patches.flatten(1), self.weight.flatten(1), self.bias)


def tiny_tokenizer() -> Any:
    """A tokenizer with Qwen's special tokens, and one token for each byte."""
    from tokenizers.pre_tokenizers import ByteLevel
    from transformers import Qwen2Tokenizer

    vocabulary = {char: token for token, char in enumerate(sorted(ByteLevel.alphabet()))}
    tokenizer = Qwen2Tokenizer(vocab=vocabulary, merges=[], eos_token="<|im_end|>")
    tokenizer.add_tokens(list(_SPECIAL), special_tokens=True)
    return tokenizer


def vision_token_ids(tokenizer: Any) -> dict[str, int]:
    """The settings of a model's configuration that name its vision tokens."""
    ids = tokenizer.get_added_vocab()
    return {
        "image_token_id": ids["<|image_pad|>"],
        "video_token_id": ids["<|video_pad|>"],
        "vision_start_token_id": ids["<|vision_start|>"],
        "vision_end_token_id": ids["<|vision_end|>"],
    }
