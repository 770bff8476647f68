"""Qwen3-VL. With DeepStack, features from inside its vision tower are also added after the decoder's first layers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers.vision_utils import get_vision_interpolation_indices_and_weights

from pagefork.model.families.family import Vision, tiny_decoder
from pagefork.model.families.qwen import TINY_CHAT_TEMPLATE, QwenFamily, tiny_tokenizer, vision_token_ids


class Qwen3VL(QwenFamily):
    def image_features(self, model: Any, images: Sequence[Vision]) -> Tensor:
        output = self.run_tower(model, images)
        return torch.stack([output.pooler_output, *output.deepstack_features])

    def tower_tables(self, tower: Any, grids: Tensor) -> dict[str, Tensor]:
        indices, weights = get_vision_interpolation_indices_and_weights(
            grids,
            tower.num_grid_per_side,
            tower.interpolation_mode,
            tower.interpolation_align_corners,
            tower.spatial_merge_size,
        )
        return super().tower_tables(tower, grids) | {"interp_indices": indices, "interp_weights": weights}

    def projectors(self, model: Any) -> list[Any]:
        return [*super().projectors(model), *model.model.visual.deepstack_merger_list]

    def feature_layers(self, config: Any) -> int:
        return 1 + len(config.vision_config.deepstack_visual_indexes)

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
