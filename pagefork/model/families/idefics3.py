"""Idefics3, the architecture of granite-docling. Its processor cuts an image into square tiles."""

from collections.abc import Mapping, Sequence
from logging import getLogger
from math import isqrt
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from pagefork.model.families.family import (
    COMPACT_MARKUPS,
    TRAINED_REPAIRS,
    Family,
    Grid,
    Prompt,
    Size,
    Vision,
    tiny_decoder,
)
from pagefork.model.transfer import upload

# transformers warns of a wrong pad_token_id in Idefics3's default configuration, which no model of ours uses.
getLogger("transformers.configuration_utils").addFilter(lambda record: "got 128002" not in record.getMessage())

_BLIND_REPAIRS = ("framed-prose", "rejoin", "gap-after-words", "ink-paragraphs")
_TINY_CHAT_TEMPLATE = (
    "{% for message in messages %}{{ message.role }}:"
    "{% for part in message.content %}{{ '<image>' if part.type == 'image' else part.text }}{% endfor %}"
    "<end_of_utterance>\n{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)


class Idefics3(Family):
    markups: ClassVar[Mapping[str, Sequence[str]]] = {
        **COMPACT_MARKUPS,
        "doctags": TRAINED_REPAIRS,
        "doctags-blind": _BLIND_REPAIRS,
        "doctags-zero-shot": (*_BLIND_REPAIRS, "forced-captions"),
    }

    def image_size(self, processor: Any, width: int, height: int) -> tuple[int, int]:
        """The processor stretches each side up to whole tiles, so a side that is just past a tile is shortened to it.

        That takes a US Letter page from 17 tiles to 13.
        """
        tile = processor.image_processor.max_image_size["longest_edge"]
        width, height = (side - side % tile if side % tile <= side // 20 else side for side in (width, height))
        return width, height

    def grid(self, processor: Any, image_px: int) -> Grid:
        """The frame is an upright page as the processor cuts it, so a published model knows its coordinates already."""
        tile, height = (getattr(processor.image_processor, name)["longest_edge"] for name in ("max_image_size", "size"))
        return Grid((height * 3 // 4, height), tile, tile // isqrt(processor.image_seq_len))

    def unscaled(self, size: Size) -> dict[str, Any]:
        return {"size": {"longest_edge": max(size)}}

    def prompt(self, processor: Any, inputs: Mapping[str, Tensor]) -> Prompt:
        tokens = tuple(inputs["input_ids"][0].tolist())
        return Prompt(tokens, torch.arange(len(tokens))[None], {"pixel_values": inputs["pixel_values"]})

    def image_features(self, model: Any, images: Sequence[Vision]) -> Tensor:
        tiles = torch.cat([upload(image["pixel_values"], model.device) for image in images], dim=1)
        return model.model.get_image_features(tiles, return_dict=True).pooler_output.flatten(0, 1)[None]

    def patches(self, config: Any, image_tokens: int) -> list[int]:
        a_tile = (config.vision_config.image_size // config.vision_config.patch_size) ** 2
        return [a_tile] * (image_tokens * config.scale_factor**2 // a_tile)

    def tune_tower_for_cpu(self, model: Any) -> None:
        model.model.vision_model = _TileByTile(model.model.vision_model)

    def tiny(self, initializer_range: float = 0.02) -> tuple[Any, Any]:
        from tokenizers.pre_tokenizers import ByteLevel
        from transformers import (
            GPT2Tokenizer,
            Idefics3Config,
            Idefics3ForConditionalGeneration,
            Idefics3ImageProcessor,
            Idefics3Processor,
        )

        vocabulary = {char: token for token, char in enumerate(sorted(ByteLevel.alphabet()))}
        tokenizer = GPT2Tokenizer(vocab=vocabulary, merges=[], pad_token="<pad>")
        places = [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
        tokenizer.add_tokens(["<global-img>", *places], special_tokens=True)
        tiles = Idefics3ImageProcessor(size={"longest_edge": 256}, max_image_size={"longest_edge": 64})
        processor = Idefics3Processor(tiles, tokenizer, image_seq_len=4, chat_template=_TINY_CHAT_TEMPLATE)
        config = Idefics3Config(
            text_config=tiny_decoder(tokenizer, initializer_range) | {"model_type": "llama"},
            vision_config={
                "num_hidden_layers": 2,
                "hidden_size": 64,
                "intermediate_size": 128,
                "num_attention_heads": 2,
                "image_size": 64,
                "patch_size": 16,
            },
            scale_factor=2,
            image_token_id=processor.image_token_id,
            pad_token_id=tokenizer.pad_token_id,
        )
        return Idefics3ForConditionalGeneration(config), processor


class _TileByTile(nn.Module):
    """Runs the tower on one tile at a time. A tile's activations fit in the CPU's caches, and a whole page's do not."""

    def __init__(self, tower: nn.Module) -> None:
        super().__init__()
        self._tower = tower
        self._of_white: Any = None

    def forward(self, pixel_values: Tensor, patch_attention_mask: Tensor, **options: Any) -> Any:
        tiles = zip(pixel_values.split(1), patch_attention_mask.split(1), strict=True)
        outputs = [self._encode(tile, mask, options) for tile, mask in tiles]
        return type(outputs[0])(last_hidden_state=torch.cat([output.last_hidden_state for output in outputs]))

    def _encode(self, tile: Tensor, mask: Tensor, options: dict[str, Any]) -> Any:
        """A white tile has the same features on every page, so they are computed once."""
        is_white = bool(mask.all() and (tile == 1).all())
        if is_white and self._of_white is not None:
            return self._of_white
        output = self._tower(pixel_values=tile, patch_attention_mask=mask, **options)
        if is_white:
            self._of_white = output
        return output


FAMILY = Idefics3()
