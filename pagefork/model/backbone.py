"""The two architectures, Qwen3-VL and Idefics3, behind one interface."""

import json
from dataclasses import dataclass
from functools import cached_property
from logging import getLogger
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import torch
from torch import Tensor
from transformers import AutoModelForImageTextToText, AutoProcessor

from pagefork.errors import PageforkError
from pagefork.model.attention import IMPLEMENTATION, Attend
from pagefork.model.card import Card
from pagefork.model.compact import Compact, SequentialCompact
from pagefork.model.doctags import DocTags
from pagefork.model.granite import BlindDocTags, ZeroShotDocTags
from pagefork.model.markup import Markup
from pagefork.model.tree import Tokens

if TYPE_CHECKING:  # a machine that only times the model may lack it
    from PIL import Image

MARKUPS: dict[str, type[Markup]] = {
    "compact": Compact,
    "compact-sequential": SequentialCompact,
    "doctags": DocTags,
    "doctags-blind": BlindDocTags,
    "doctags-zero-shot": ZeroShotDocTags,
}
_ARCHITECTURES = ("qwen3_vl", "idefics3")

# transformers warns of a wrong pad_token_id in Idefics3's default configuration, which no model of ours uses.
getLogger("transformers.configuration_utils").addFilter(lambda record: "got 128002" not in record.getMessage())

Vision = dict[str, Tensor]  # the keyword arguments that give a model its images


@dataclass(frozen=True)
class Prompt:
    tokens: Tokens
    positions_AS: Tensor  # A is 3 for M-RoPE (time, row, column), and else 1
    vision: Vision

    @property
    def next_position(self) -> int:
        """Under M-RoPE an image takes fewer positions than tokens."""
        return int(self.positions_AS.max()) + 1


@dataclass(frozen=True)
class Codec:
    """All of a model but its weights: how a page becomes tokens, and tokens become a page."""

    processor: Any
    card: Card

    @classmethod
    def load(cls, folder: Path) -> Self:
        card = Card.load(folder)
        if card.markup not in MARKUPS:
            raise PageforkError(f"the markup {card.markup!r} of {folder} is unknown; known are {', '.join(MARKUPS)}")
        return cls(load_processor(folder), card)

    @cached_property
    def markup(self) -> Markup:
        return MARKUPS[self.card.markup](self.processor.tokenizer)

    @cached_property
    def prompt_text(self) -> str:
        """With one placeholder for the image."""
        content = [{"type": "image"}, {"type": "text", "text": self.markup.instruction}]
        return self.processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)

    def fit(self, image: "Image.Image") -> "Image.Image":
        from PIL.Image import Resampling

        scale = self.card.image_px / max(image.size)
        # Qwen's processor refuses a strip more than 200 times as long as it is wide.
        width, height = (max(round(side * scale), self.card.image_px // 100) for side in image.size)
        if tile := getattr(self.processor.image_processor, "max_image_size", {}).get("longest_edge"):
            # Idefics3 would stretch a side up to whole tiles. A slight squeeze takes US Letter from 17 tiles to 13.
            width, height = (side - side % tile if side % tile <= side // 20 else side for side in (width, height))
        return image.convert("RGB").resize((width, height), Resampling.LANCZOS)

    def prompt(self, image: "Image.Image") -> Prompt:
        inputs = self.processor(text=[self.prompt_text], images=[self.fit(image)], return_tensors="pt")
        tokens = tuple(inputs["input_ids"][0].tolist())
        if "image_grid_thw" not in inputs:
            return Prompt(tokens, torch.arange(len(tokens))[None], {"pixel_values": inputs["pixel_values"]})
        rows, columns = (inputs["image_grid_thw"][0, 1:] // self.processor.image_processor.merge_size).tolist()
        positions = mrope_positions(len(tokens), tokens.index(self.processor.image_token_id), rows, columns)
        return Prompt(tokens, positions, {name: inputs[name] for name in ("pixel_values", "image_grid_thw")})


def mrope_positions(length: int, start: int, rows: int, columns: int) -> Tensor:
    image = torch.cartesian_prod(torch.arange(1), torch.arange(rows), torch.arange(columns)).T
    after = max(rows, columns) + torch.arange(length - start - rows * columns)
    return torch.cat([torch.arange(start).expand(3, -1), start + image, start + after.expand(3, -1)], dim=1)


def load_config(folder: Path) -> dict[str, Any]:
    if not (folder / "config.json").is_file():
        raise PageforkError(f"{folder} is not a model: it has no config.json")
    config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
    if config.get("model_type") not in _ARCHITECTURES:
        raise PageforkError(f"{folder} is a {config.get('model_type')} model; supported are {_ARCHITECTURES}")
    return config


def load_processor(folder: Path) -> Any:
    load_config(folder)
    return AutoProcessor.from_pretrained(folder)


def load_model(folder: Path, dtype: torch.dtype = torch.float32) -> Any:
    return with_ancestor_attention(AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype))


def with_ancestor_attention(model: Any) -> Any:
    model.set_attn_implementation({"text_config": IMPLEMENTATION})
    for module in model.modules():
        if type(module) is torch.nn.Conv3d and module.kernel_size == module.stride:
            module.__class__ = _PatchProjection
    return model


class _PatchProjection(torch.nn.Conv3d):
    """Qwen's patch embedding as the matrix product that it is, with the same weights. Its input is already cut into
    patches. From torch 2.9 on, a Conv3d on a GPU takes a slow kernel, which vLLM avoids in the same way."""

    def forward(self, patches: Tensor) -> Tensor:
        return torch.nn.functional.linear(patches.flatten(1), self.weight.flatten(1), self.bias)


def vision_modules(model: Any) -> list[torch.nn.Module]:
    """The tower, and what projects its features for the decoder."""
    return [module for module in model.model.children() if module is not model.get_decoder()]


def image_features(model: Any, vision: Vision) -> Tensor:
    """For each of the T image tokens, its embedding, and then what is added to it after each of L - 1 first layers."""
    pixels = vision["pixel_values"].to(model.device, next(vision_modules(model)[0].parameters()).dtype)
    if "image_grid_thw" not in vision:
        return model.model.get_image_features(pixels, return_dict=True).pooler_output.flatten(0, 1)[None]
    output = model.model.visual(pixels, grid_thw=vision["image_grid_thw"].to(model.device), return_dict=True)
    return torch.stack([output.pooler_output, *output.deepstack_features])


def hidden_states(
    model: Any, tokens_S: Tensor, positions_AS: Tensor, features_LTD: Tensor | None, attend: Attend
) -> Tensor:
    """The decoder's last states for one sequence, in which `attend` decides who sees whom."""
    tokens_S, positions_AS = tokens_S.to(model.device), positions_AS.to(model.device)
    embeddings_SD, deepstack = model.get_input_embeddings()(tokens_S), {}
    if features_LTD is not None:
        is_image_S, (first_TD, *later) = tokens_S == model.config.image_token_id, features_LTD.to(embeddings_SD)
        embeddings_SD = embeddings_SD.index_put((is_image_S,), first_TD)
        deepstack = {"visual_pos_masks": is_image_S[None], "deepstack_visual_embeds": later} if later else {}
    position_ids = positions_AS if len(positions_AS) == 1 else positions_AS[:, None]
    output = model.get_decoder()(
        inputs_embeds=embeddings_SD[None], position_ids=position_ids, use_cache=False, attend=attend, **deepstack
    )
    return output.last_hidden_state[0]
