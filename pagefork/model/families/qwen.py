"""What the Qwen vision-language families share: M-RoPE positions, the patch embedding, and the chat template."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface
from transformers.vision_utils import get_vision_position_ids

from pagefork.model.attention import fused
from pagefork.model.families.family import Family, Grid, Prompt, Size, Vision
from pagefork.model.transfer import upload

# transformers hands all the images over in one call only to an implementation that has "flash" in its name.
_BY_IMAGE = "pagefork_flash_by_image"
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

    def grid(self, processor: Any, image_px: int) -> Grid:
        token = processor.image_processor.patch_size * processor.image_processor.merge_size
        side = round(image_px / token) * token
        return Grid((side, side), token, token)

    def unscaled(self, size: Size) -> dict[str, Any]:
        return {"size": {"shortest_edge": 1, "longest_edge": 4096**2}}  # In spite of their names, these are areas.

    def projectors(self, model: Any) -> list[Any]:
        return [model.model.visual.merger]

    def patches(self, config: Any, image_tokens: int) -> list[int]:
        return [image_tokens * config.vision_config.spatial_merge_size**2]

    def position_ids(self, positions_AS: Tensor) -> Tensor:
        return positions_AS.expand(3, -1)[:, None]

    def adapt(self, model: Any) -> None:
        model.model.visual.patch_embed.proj.__class__ = _PatchProjection
        model.model.visual.config._attn_implementation = _BY_IMAGE

    def run_tower(self, model: Any, images: Sequence[Vision]) -> Any:
        """The images' grids stay on the host, where the tower can read them without waiting for the GPU."""
        tower, grids = model.model.visual, torch.cat([image["image_grid_thw"] for image in images])
        patches = torch.cat([upload(image["pixel_values"], model.device) for image in images])
        tables = {name: upload(table, model.device) for name, table in self.tower_tables(tower, grids).items()}
        return tower(patches, grid_thw=grids, return_dict=True, **tables)

    def tower_tables(self, tower: Any, grids: Tensor) -> dict[str, Tensor]:
        """What the tower would work out from the grids and then needs on its device, by its keyword argument."""
        return {"position_ids": get_vision_position_ids(grids, tower.spatial_merge_size)}


@torch.compiler.disable
def _attend_by_image(
    module: Any, query: Tensor, key: Tensor, value: Tensor, *, scaling: float, cu_seq_lens_q: Tensor, **_: Any
) -> tuple[Tensor, None]:
    """The tower's attention, within each image or window. The compiled layers around it depend on no image's size."""
    parts = (whole[0].split(cu_seq_lens_q.diff().tolist(), dim=1) for whole in (query, key, value))
    return torch.cat([fused(q, k, v, scaling) for q, k, v in zip(*parts, strict=True)])[None], None


AttentionInterface.register(_BY_IMAGE, _attend_by_image)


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
