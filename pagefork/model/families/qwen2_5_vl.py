"""Qwen2.5-VL, which olmOCR builds on. Its image features enter the decoder only as the image tokens' embeddings."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from pagefork.model.families.family import Vision, tiny_decoder
from pagefork.model.families.qwen import TINY_CHAT_TEMPLATE, QwenFamily, tiny_tokenizer, vision_token_ids


class Qwen25VL(QwenFamily):
    def image_features(self, model: Any, images: Sequence[Vision]) -> Tensor:
        return self.run_tower(model, images).pooler_output[None]

    def tiny(self, initializer_range: float = 0.02) -> tuple[Any, Any]:
        from transformers import (
            Qwen2_5_VLConfig,
            Qwen2_5_VLForConditionalGeneration,
            Qwen2_5_VLProcessor,
            Qwen2VLImageProcessor,
            Qwen2VLVideoProcessor,
        )

        tokenizer = tiny_tokenizer()
        pixels: dict[str, Any] = {"size": {"shortest_edge": 28**2, "longest_edge": 4096**2}}
        processor = Qwen2_5_VLProcessor(
            Qwen2VLImageProcessor(**pixels), tokenizer, Qwen2VLVideoProcessor(**pixels), TINY_CHAT_TEMPLATE
        )
        rope = {"rope_type": "default", "rope_theta": 10_000.0, "mrope_section": [6, 5, 5]}
        config = Qwen2_5_VLConfig(
            text_config=tiny_decoder(tokenizer, initializer_range) | {"bos_token_id": None, "rope_parameters": rope},
            vision_config={
                "depth": 2,
                "hidden_size": 64,
                "intermediate_size": 128,
                "num_heads": 2,
                "out_hidden_size": 128,
                "fullatt_block_indexes": [1],  # The other layer attends within windows, as most of the real ones do.
                "initializer_range": initializer_range,
            },
            tie_word_embeddings=True,
            **vision_token_ids(tokenizer),
        )
        return Qwen2_5_VLForConditionalGeneration(config), processor


FAMILY = Qwen25VL()
