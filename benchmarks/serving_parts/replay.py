"""Real pages' token trees, forced through random weights of Qwen3-VL-2B's shape.

A token costs the same whichever it is, so only the shape is forced: the trunk writes five tokens a block, and each
branch runs for its block's length. The baseline writes as many tokens in one stream. Without a GPU the model is small,
which shows that the replay runs, and says nothing of the real ratio.
"""

import asyncio
import json
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, Qwen3VLConfig

from pagefork.model.backbone import Prompt, mrope_positions, with_ancestor_attention
from pagefork.model.card import Card
from pagefork.serving.engines.interface import Engine, OpenPage, Request
from pagefork.serving.engines.local import LocalEngine

SHAPES = Path(__file__).with_name("tree_shapes.jsonl")
PAGES = 384
_IMAGE_PX, _TOKEN_PX = 1600, 32


class Shape(NamedTuple):
    width: int
    height: int
    branches: list[int]  # the tokens of each block's, and 0 for a graphic


def replay(engine_name: str, count: int | None) -> dict[str, Any]:
    on_gpu = torch.cuda.is_available()
    shapes = [Shape(*json.loads(line)) for line in SHAPES.read_text().splitlines()][
        : count or (PAGES if on_gpu else 32)
    ]
    levels = [level for level in (16, 32, 64, 128, 256) if level <= max(len(shapes) * 2 // 3, 16)]
    rows = asyncio.run(_replay(engine_name, shapes, levels))
    ratios = [row["speedup"] for row in rows]
    return {"speedup": max(ratios) if on_gpu else None, "full_size": on_gpu, "pages": len(shapes), "levels": rows}


async def _replay(engine_name: str, shapes: Sequence[Shape], levels: Sequence[int]) -> list[dict[str, Any]]:
    rows, seeds = [], iter(range(1 << 30))
    with tempfile.TemporaryDirectory() as folder, closing(_engine(engine_name, Path(folder))) as engine:

        async def page(shape: Shape, write: Any, room: asyncio.Semaphore, admitted: asyncio.Semaphore) -> float:
            async with room:
                began = time.perf_counter()
                async with admitted, engine.open(_image(shape, next(seeds))) as streams:
                    await write(streams, shape)
                return time.perf_counter() - began

        await page(Shape(612, 792, [8, 8]), _by_branches, asyncio.Semaphore(), asyncio.Semaphore())  # warms up
        for level in levels:
            row: dict[str, Any] = {"concurrency": level, "admitted": min(level, engine.pages_at_once)}
            for name, write in (("branch", _by_branches), ("sequential", _in_sequence)):
                limits, began = (asyncio.Semaphore(level), asyncio.Semaphore(row["admitted"])), time.perf_counter()
                latencies = await asyncio.gather(*(page(shape, write, *limits) for shape in shapes))
                p50_s, p95_s = np.percentile(latencies, [50, 95]).tolist()
                row[name] = {"pages_per_s": len(shapes) / (time.perf_counter() - began), "p50_s": p50_s, "p95_s": p95_s}
            rows.append(row | {"speedup": row["branch"]["pages_per_s"] / row["sequential"]["pages_per_s"]})
            print(rows[-1], flush=True)
    return rows


async def _by_branches(streams: OpenPage, shape: Shape) -> None:
    trunk: list[int] = []
    async with asyncio.TaskGroup() as group:
        async for token in streams.generate(Request((), frozenset(), 5 * len(shape.branches) + 1, urgent=True)):
            trunk.append(token)
            if len(trunk) % 5 == 0 and (length := shape.branches[len(trunk) // 5 - 1]):
                group.create_task(_write(streams, Request((*trunk, 0), frozenset(), length)))


async def _in_sequence(streams: OpenPage, shape: Shape) -> None:
    await _write(streams, Request((), frozenset(), 5 * len(shape.branches) + sum(shape.branches) + 1))


async def _write(streams: OpenPage, request: Request) -> None:
    assert len([token async for token in streams.generate(request)]) == request.max_tokens


def _image(shape: Shape, seed: int) -> Image.Image:
    """Each is new, so that no cache knows it."""
    scale = _IMAGE_PX / max(shape.width, shape.height) / _TOKEN_PX
    size = round(shape.width * scale) * _TOKEN_PX, round(shape.height * scale) * _TOKEN_PX
    return Image.new("RGB", size, tuple(seed.to_bytes(3)))


def _engine(name: str, folder: Path) -> Engine:
    on_gpu = torch.cuda.is_available()
    text, vision = _sizes(on_gpu)
    config = Qwen3VLConfig(text_config=text, vision_config=vision, tie_word_embeddings=True, **_SPECIAL)
    if name == "vllm":
        from pagefork.model.compact import add_tokens
        from pagefork.model.tiny import tiny_qwen3_vl

        tiny, processor = tiny_qwen3_vl()
        add_tokens(tiny, processor.tokenizer)
        config.update({key: getattr(tiny.config, key) for key in _SPECIAL})
    with torch.device("cuda" if on_gpu and name == "local" else "cpu"):
        model = AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16 if on_gpu else torch.float32)
    if name == "local":
        return LocalEngine(with_ancestor_attention(model).eval(), _Codec())  # type: ignore[arg-type]
    from pagefork.serving.engines.vllm import VllmEngine

    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    Card("compact", _IMAGE_PX).save(folder)
    engine = VllmEngine(folder)
    engine.pages_at_once = 256  # its budget of keys and values decides
    return engine


_SPECIAL = {"image_token_id": 1, "video_token_id": 2, "vision_start_token_id": 3, "vision_end_token_id": 4}


def _sizes(is_full: bool) -> tuple[dict[str, Any], dict[str, Any]]:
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


class _Codec:
    """Makes a prompt with no processor, which would need torchvision."""

    def prompt(self, image: Image.Image) -> Prompt:
        columns, rows = (side // _TOKEN_PX for side in image.size)
        tokens = (*[0] * 4, *[_SPECIAL["image_token_id"]] * (rows * columns), *[0] * 10)
        patches = torch.zeros(4 * rows * columns, 3 * 2 * 16 * 16)
        vision = {"pixel_values": patches, "image_grid_thw": torch.tensor([[1, 2 * rows, 2 * columns]])}
        return Prompt(tokens, mrope_positions(len(tokens), 4, rows, columns), vision)
