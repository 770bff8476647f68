"""Real pages' token trees, forced through random weights of Qwen3-VL-2B's shape.

A token costs the same whichever it is, so only the shape is forced: the trunk writes five tokens a block, and each
branch runs for its block's length. The baseline writes as many tokens in one stream. Without a GPU the model is small,
which shows that the replay runs, and says nothing of the real ratio.
"""

import asyncio
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, Qwen3VLConfig

from pagefork.model.backbone import with_ancestor_attention
from pagefork.model.card import Card
from pagefork.model.families.family import Prompt
from pagefork.serving.engines.interface import Engine, OpenPage, Request
from pagefork.serving.engines.local import LocalEngine
from parts.shapes import (
    IMAGE_PX,
    SPECIAL,
    TOKEN_PX,
    Shape,
    blank_image,
    prompt_for,
    qwen_sizes,
    saved_shapes,
    saved_sheets,
)


def replay(engine_name: str, count: int | None) -> dict[str, Any]:
    on_gpu = torch.cuda.is_available()
    shapes = saved_shapes()[: count or (None if on_gpu else 32)]
    levels = [level for level in (16, 32, 64, 128, 256) if level <= max(len(shapes) * 2 // 3, 16)]
    return replay_shapes(
        engine_name, shapes, levels, {kind: own[: len(shapes)] for kind, own in saved_sheets().items()}
    )


def replay_shapes(
    engine_name: str, shapes: Sequence[Shape], levels: Sequence[int], sheets: Mapping[str, Sequence[Shape]]
) -> dict[str, Any]:
    """Replays all the shapes at each level of concurrency, and each kind of `sheets` by branches at the last."""
    on_gpu, rows = torch.cuda.is_available(), asyncio.run(_replay(engine_name, shapes, levels, sheets))
    best = {name: max(row[name]["pages_per_s"] for row in rows) for name in ("branch", "sequential")}
    speedup = best["branch"] / best["sequential"]  # Each is at its own best concurrency.
    figures = {"speedup": speedup, "pages_per_s": best["branch"]}
    return (figures if on_gpu else dict.fromkeys(figures)) | {"full_size": on_gpu, "pages": len(shapes), "levels": rows}


async def _replay(
    engine_name: str, shapes: Sequence[Shape], levels: Sequence[int], sheets: Mapping[str, Sequence[Shape]]
) -> list[dict[str, Any]]:
    rows, seeds = [], iter(range(1 << 30))
    with tempfile.TemporaryDirectory() as folder, closing(_engine(engine_name, Path(folder))) as engine:

        async def page(shape: Shape, write: Any, room: asyncio.Semaphore, admitted: asyncio.Semaphore) -> float:
            async with room:
                began = time.perf_counter()
                async with admitted, engine.open(_image(shape, next(seeds))) as streams:
                    await write(streams, shape)
                return time.perf_counter() - began

        # This page warms the engine up.
        await page(Shape(612, 792, [8, 8]), _by_branches, asyncio.Semaphore(), asyncio.Semaphore())
        for level in levels:
            row: dict[str, Any] = {"concurrency": level, "admitted": min(level, engine.pages_at_once)}
            cases = [("branch", _by_branches, shapes), ("sequential", _in_sequence, shapes)]
            cases += [(f"{kind}_sheets", _by_branches, own) for kind, own in sheets.items() if level == levels[-1]]
            for name, write, own in cases:
                limits, began = (asyncio.Semaphore(level), asyncio.Semaphore(row["admitted"])), time.perf_counter()
                latencies = await asyncio.gather(*(page(shape, write, *limits) for shape in own))
                p50_s, p95_s = np.percentile(latencies, [50, 95]).tolist()
                row[name] = {"pages_per_s": len(own) / (time.perf_counter() - began), "p50_s": p50_s, "p95_s": p95_s}
            rows.append(row | {"speedup": row["branch"]["pages_per_s"] / row["sequential"]["pages_per_s"]})
            print(rows[-1], flush=True)
    return rows


async def _by_branches(streams: OpenPage, shape: Shape) -> None:
    trunk: list[int] = []
    async with asyncio.TaskGroup() as group:
        if shape.is_given:
            for block, length in enumerate(shape.branches, 1):
                group.create_task(_write(streams, Request((*[1 + len(SPECIAL)] * 5 * block, 0), frozenset(), length)))
            return
        async for token, _ in streams.generate(Request((), frozenset(), 5 * len(shape.branches) + 1, urgent=True)):
            trunk.append(token)
            if len(trunk) % 5 == 0 and (length := shape.branches[len(trunk) // 5 - 1]):
                group.create_task(_write(streams, Request((*trunk, 0), frozenset(), length)))


async def _in_sequence(streams: OpenPage, shape: Shape) -> None:
    await _write(streams, Request((), frozenset(), 5 * len(shape.branches) + sum(shape.branches) + 1))


async def _write(streams: OpenPage, request: Request) -> None:
    assert len([token async for token in streams.generate(request)]) == request.max_tokens


def _image(shape: Shape, seed: int) -> Image.Image:
    """An image of one colour. Each seed gives another, so that no cache knows it."""
    rows, columns = shape.grid
    return Image.new("RGB", (columns * TOKEN_PX, rows * TOKEN_PX), tuple(seed.to_bytes(3)))


def _engine(name: str, folder: Path) -> Engine:
    on_gpu = torch.cuda.is_available()
    text, vision = qwen_sizes(on_gpu)
    config = Qwen3VLConfig(text_config=text, vision_config=vision, tie_word_embeddings=True, **SPECIAL)
    if name == "vllm":
        from pagefork.model.initial import tiny_model

        tiny, codec = tiny_model(Card("compact", IMAGE_PX), "qwen3_vl")
        config.update({key: getattr(tiny.config, key) for key in SPECIAL})
    with torch.device("cuda" if on_gpu and name == "local" else "cpu"):
        model = AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16 if on_gpu else torch.float32)
    if name == "local":
        local = LocalEngine(with_ancestor_attention(model).eval(), _Codec())  # type: ignore[arg-type]
        if local.fell_back:
            raise ArithmeticError("the engine's fast paths failed their checks")
        return local
    from pagefork.serving.engines.vllm import VllmEngine

    model.save_pretrained(folder)
    codec.save(folder)
    engine = VllmEngine(folder)
    engine.pages_at_once = 256  # The size of the KV cache then limits the pages that run at once.
    return engine


class _Codec:
    """Makes a prompt with no processor."""

    def prompt(self, image: Image.Image) -> Prompt:
        columns, rows = (side // TOKEN_PX for side in image.size)
        return replace(prompt_for(rows, columns), vision=blank_image(rows, columns))
