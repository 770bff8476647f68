"""Starts an engine on a tiny random model, for `doctor`. Much of vLLM is first compiled or loaded when it starts."""

import asyncio
import tempfile
from contextlib import closing
from pathlib import Path

import torch
from PIL import Image

from pagefork.model.card import Card
from pagefork.model.initial import tiny_model
from pagefork.serving.engines.interface import Engine, Request
from pagefork.serving.engines.local import LocalEngine


def decode_a_token(name: str) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        model, codec = tiny_model(Card("compact", 256))
        model.save_pretrained(scratch)
        codec.save(Path(scratch))
        tokens = asyncio.run(_decode(name, Path(scratch)))
    if len(tokens) != 1:
        raise RuntimeError(f"the {name} engine was asked for one token, and gave {len(tokens)}")
    return f"{name} started and decoded a token on the {'GPU' if torch.cuda.is_available() else 'CPU'}"


async def _decode(name: str, folder: Path) -> list[int]:
    with closing(_start(name, folder)) as engine:
        async with engine.open(Image.new("RGB", (256, 256), "white")) as page:
            return [token async for token in page.generate(Request((), frozenset(), max_tokens=1))]


def _start(name: str, folder: Path) -> Engine:
    if name == "local":
        return LocalEngine.load(folder)
    from pagefork.serving.engines.vllm import VllmEngine

    # It takes little memory, since a job may be using the same GPU.
    return VllmEngine(folder, kv_cache_memory_bytes=64 << 20, gpu_memory_utilization=0.05)
