"""The shapes of real pages' token trees, and the sizes of Qwen3-VL-2B. A token's cost does not depend on its id."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import torch

from pagefork.model.families.family import Prompt, Vision
from pagefork.model.families.qwen import mrope_positions

SHAPES, SHEETS = Path(__file__).with_name("tree_shapes.jsonl"), Path(__file__).with_name("sheet_shapes.json")
IMAGE_PX, TOKEN_PX = 1600, 32


class Shape(NamedTuple):
    width: int
    height: int
    branches: list[int]  # The tokens in each block's branch, which is 0 for a graphic.
    sheet: tuple[int, int] | None = None  # The rows and columns of tokens in its sheet, if it is shown as one.
    is_given: bool = False  # Whether its boxes are given, so that no trunk is decoded.

    @property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of its image's tokens."""
        if self.sheet:
            return self.sheet
        scale = IMAGE_PX / max(self.width, self.height) / TOKEN_PX
        return round(self.height * scale), round(self.width * scale)


def saved_shapes() -> list[Shape]:
    return [Shape(*json.loads(line)) for line in SHAPES.read_text().splitlines()]


def saved_sheets() -> dict[str, list[Shape]]:
    """The sheets of scans and of PDFs, which `sheets.py --save-shapes` wrote."""
    return {kind: [Shape(*each) for each in shapes] for kind, shapes in json.loads(SHEETS.read_bytes()).items()}


def prompt_for(rows: int, columns: int) -> Prompt:
    tokens = (*[0] * 4, *[SPECIAL["image_token_id"]] * (rows * columns), *[0] * 10)
    return Prompt(tokens, mrope_positions(len(tokens), 4, rows, columns), {})


def image_grid(prompt: Prompt) -> tuple[int, int]:
    """The rows and columns that `prompt_for` was given."""
    _, rows, columns = prompt.positions_AS[:, 4:-10].amax(1).sub(3).tolist()
    return rows, columns


def blank_image(rows: int, columns: int) -> Vision:
    """An image of this many tokens, as the processor would cut it. The real processor needs torchvision."""
    patches = torch.zeros(4 * rows * columns, 3 * 2 * 16 * 16)
    return {"pixel_values": patches, "image_grid_thw": torch.tensor([[1, 2 * rows, 2 * columns]])}


SPECIAL = {"image_token_id": 1, "video_token_id": 2, "vision_start_token_id": 3, "vision_end_token_id": 4}


def qwen_sizes(is_full: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """The configurations of Qwen3-VL-2B's decoder and vision tower, or of much smaller ones."""
    text = {
        "vocab_size": (151_936, 2048),
        "num_hidden_layers": (28, 2),
        "hidden_size": (2048, 256),
        "intermediate_size": (6144, 768),
        "num_attention_heads": (16, 2),
        "num_key_value_heads": (8, 1),
    }
    vision = {
        "depth": (24, 1),
        "hidden_size": (1024, 32),
        "intermediate_size": (4096, 128),
        "num_heads": (16, 1),
        "out_hidden_size": (2048, 256),
        "deepstack_visual_indexes": ([5, 11, 17], [0]),
    }
    rope = {"rope_type": "default", "rope_theta": 5e6, "mrope_section": [24, 20, 20], "mrope_interleaved": True}
    chosen = ({name: both[not is_full] for name, both in sizes.items()} for sizes in (text, vision))
    return next(chosen) | {"head_dim": 128, "rope_parameters": rope}, next(chosen) | {"num_position_embeddings": 2304}
