"""Qwen3-VL. With DeepStack, features from inside its vision tower are also added after the decoder's first layers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from pagefork.model.families.family import Vision, tiny_decoder
from pagefork.model.families.qwen import TINY_CHAT_TEMPLATE, QwenFamily, run_tower, tiny_tokenizer, vision_token_ids


class Qwen3VL(QwenFamily):
    def image_features(self, model: Any, vision: Vision) -> Tensor:
        output = run_tower(model, vision)
        return torch.stack([output.pooler_output, *output.deepstack_features])

    def projectors(self, model: Any) -> list[Any]:
        return [*super().projectors(model), *model.model.visual.deepstack_merger_list]

    def feature_layers(self, config: Any) -> int:
        return 1 + len(config.vision_config.deepstack_visual_indexes)

    def decoder_inputs(self, is_image_S: Tensor, later_features: Sequence[Tensor]) -> dict[str, Any]:
        return {"visual_pos_masks": is_image_S[None], "deepstack_visual_embeds": later_features}

    def tiny(self, initializer_range: float = 0.02) -> tuple[Any, Any]:
        from transformers import (
            Qwen2VLImageProcessor,
            Qwen3VLConfig,
            Qwen3VLForConditionalGeneration,
            Qwen3VLProcessor,
            Qwen3VLVideoProcessor,
        )

        tokenizer = tiny_tokenizer()
        pixels: dict[str, Any] = {
            "patch_size": 16,
            "size": {"shortest_edge": 32**2, "longest_edge": 4096**2},
            "image_mean": [0.5] * 3,
            "image_std": [0.5] * 3,
        }
        processor = Qwen3VLProcessor(
            Qwen2VLImageProcessor(**pixels), tokenizer, Qwen3VLVideoProcessor(**pixels), TINY_CHAT_TEMPLATE
        )
        rope = {"rope_type": "default", "rope_theta": 10_000.0, "mrope_section": [6, 5, 5], "mrope_interleaved": True}
        config = Qwen3VLConfig(
            text_config=tiny_decoder(tokenizer, initializer_range) | {"head_dim": 32, "rope_parameters": rope},
            vision_config={
                "depth": 2,
                "hidden_size": 64,
                "intermediate_size": 128,
                "num_heads": 2,
                "out_hidden_size": 128,
                "num_position_embeddings": 256,
                "deepstack_visual_indexes": [0],
            },
            tie_word_embeddings=True,
            **vision_token_ids(tokenizer),
        )
        return Qwen3VLForConditionalGeneration(config), processor


FAMILY = Qwen3VL()
