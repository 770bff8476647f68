"""Times whole optimiser steps on packs of real pages' shapes, with random weights."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, islice
from statistics import median
from typing import Any

import torch
import torch.distributed as dist
from transformers import AutoModelForImageTextToText, Qwen3VLConfig

from pagefork.model import attention
from pagefork.model.backbone import compile_tower, image_features, with_ancestor_attention
from pagefork.model.tree import Branch, TokenTree
from pagefork.training.branches import sharding
from pagefork.training.branches.compiling import compiles_rightly
from pagefork.training.branches.flops import Flops, peak_flops
from pagefork.training.branches.memory import Memory
from pagefork.training.branches.packing import Example, pack
from pagefork.training.branches.step import TreeLoss, make_optimizer, train_step
from pagefork.training.branches.tower import choose_trained
from pagefork.training.data.window import WINDOW, next_batch
from parts.shapes import SPECIAL, Shape, blank_image, image_grid, prompt_for

ON_GPU = torch.cuda.is_available()
DEVICE, COMPUTE = torch.device("cuda" if ON_GPU else "cpu"), torch.bfloat16 if ON_GPU else torch.float32
BUDGET = 16384


@contextmanager
def one_worker() -> Iterator[None]:
    """The process group that FSDP needs."""
    os.environ.setdefault("NCCL_SOCKET_IFNAME" if ON_GPU else "GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("nccl" if ON_GPU else "gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        yield
    finally:
        dist.destroy_process_group()


def example(shape: Shape) -> Example:
    """A training example of this shape, in the compact markup."""
    prompt = prompt_for(*shape.grid)
    start, blocks = len(prompt.tokens), enumerate(shape.branches, 1)
    branches = tuple(Branch(start + 5 * block, TokenTree(_text(length + 1))) for block, length in blocks if length)
    return Example(prompt, TokenTree(prompt.tokens + _text(5 * len(shape.branches) + 1), start, branches))


def _text(length: int) -> tuple[int, ...]:
    return tuple(len(SPECIAL) + 1 + place % 1000 for place in range(length))


def packs(examples: Sequence[Example], budget: int) -> Iterator[list[Example]]:
    """Packs the examples as a lane of the trainer does."""
    stream, held = cycle([each for each in examples if each.tree.size <= budget]), list[Example]()
    while True:
        held += islice(stream, WINDOW - len(held))
        chosen = next_batch([each.tree.size for each in held], budget)
        yield [held[index] for index in chosen]
        held = [each for index, each in enumerate(held) if index not in chosen]


def dense_by_page(segments: Sequence[attention.Segment], device: torch.device) -> attention.Attend:
    """A dense mask for each page. It skips the other pages of a pack, and nothing within a page."""
    pages, attends = attention.pages(segments), []
    for page in pages:
        start = page[0].own.start
        moved = ([range(span.start - start, span.stop - start) for span in (own, *above)] for own, above in page)
        attends.append(attention.dense([attention.Segment(own, tuple(above)) for own, *above in moved], device))
    lengths = [page[-1].own.stop - page[0].own.start for page in pages]

    def attend(layer: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float) -> torch.Tensor:
        parts = zip(attends, *(whole.split(lengths, dim=1) for whole in (query, key, value)), strict=True)
        return torch.cat([own(layer, q, k, v, scale) for own, q, k, v in parts])

    return attend


class Stepper:
    """One model and optimiser, whose attention backend is swapped between timings."""

    def __init__(
        self, text: dict[str, Any], vision: dict[str, Any], *, compiled: bool = False, tower: bool = False
    ) -> None:
        """Compiled, it recomputes as few layers as a run would. Without the `tower`, features are taken as cached."""
        with DEVICE:
            self._model = model = random_model(text, vision)
        choose_trained(model, "none")
        self._feature_sizes = 1 + len(vision["deepstack_visual_indexes"]), text["hidden_size"]
        self._flops, self._peak = Flops(model), peak_flops(DEVICE, COMPUTE)
        self._backend: attention.Backend = attention.dense
        self._loss = TreeLoss(model, lambda segments, device: self._backend(segments, device), DEVICE)
        self._layout, self._is_compiled, self._has_tower = sharding.Plan(1, 1, keeps_whole=False), compiled, tower
        self._recomputed = text["num_hidden_layers"]
        if compiled:
            with _autocast(), torch.no_grad():
                has_fast_tower = compile_tower(model, blank_image(8, 8))
            if not (has_fast_tower and compiles_rightly(model, attention.split, DEVICE, COMPUTE, BUDGET)):
                raise ArithmeticError("the compiled layers failed their check")
            self._loss.compile_parts(dynamic=False)
            memory = Memory(model, self._layout, DEVICE.type, COMPUTE, is_compiled=True, packs=1)
            self._recomputed = memory.layers_to_recompute(BUDGET, sharding.device_memory(DEVICE, 1))
        self._loss.recompute(self._recomputed)
        sharding.shard(self._loss, self._layout, DEVICE, COMPUTE)
        self._optimizer = make_optimizer(self._loss, weight_decay=0.01)

    def time(self, name: str, examples: Sequence[Example], budget: int) -> dict[str, Any]:
        """Times a backend. All get the same packs.

        The time is the median of three steps after a small warm-up on a CPU, and of five after two on a GPU.
        """
        self._backend = dense_by_page if name == "dense_by_page" else attention.backend(name, budget)
        stream = packs(examples, budget)
        for warm in islice(stream, 2) if ON_GPU else [[example(Shape(1, 8, [40] * 4))]]:
            self._step(warm)
        if ON_GPU:
            torch.cuda.reset_peak_memory_stats()
        timed = list(islice(stream, 5 if ON_GPU else 3))
        seconds, trees = list(map(self._step, timed)), [each.tree for own in timed for each in own]
        row = {
            "seconds": median(seconds),
            "tokens_per_s": sum(tree.size for tree in trees) / sum(seconds),
            "mfu": self._flops(trees) / sum(seconds) / self._peak,
            "peak_memory_gb": torch.cuda.max_memory_allocated() / 1e9 if ON_GPU else None,
            "recomputed_layers": self._recomputed,
        }
        print(budget, name, row, file=sys.stderr, flush=True)
        return row

    def _step(self, examples: Sequence[Example]) -> float:
        packed, (layers, width) = pack(examples, BUDGET if self._is_compiled else None), self._feature_sizes
        grids = [image_grid(prompt) for prompt, _ in examples]
        images = [blank_image(*grid) for grid in grids if self._has_tower]
        tokens = sum(rows * columns for rows, columns in grids)
        features_LTD = 0.02 * torch.randn(layers, tokens, width, device=DEVICE, dtype=COMPUTE)
        began = time.perf_counter()
        if images:
            with _autocast(), torch.no_grad():
                features_LTD = image_features(self._model, *images).to(COMPUTE)
        train_step(self._loss, self._optimizer, self._layout, [(packed, features_LTD)], 1, max_grad_norm=1)
        if ON_GPU:
            torch.cuda.synchronize()
        return time.perf_counter() - began


def _autocast() -> torch.autocast:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=ON_GPU)


def random_model(text: dict[str, Any], vision: dict[str, Any], dtype: torch.dtype = torch.float32) -> Any:
    config = Qwen3VLConfig(text_config=text, vision_config=vision, tie_word_embeddings=True, **SPECIAL)
    return with_ancestor_attention(AutoModelForImageTextToText.from_config(config, dtype=dtype))
