"""Counts the local engine's decode steps for Qwen3-VL-2B, with 64 real pages open and no GPU.

The engine's own code plans each step and fills a graph's buffers. The model has no data, so the tokens are made up.
"""

import time
from collections.abc import Iterator, Sequence
from itertools import cycle, pairwise
from statistics import fmean
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from rapidfuzz.distance import Prefix
from torch._subclasses.fake_tensor import FakeTensorMode, unset_fake_temporarily

from pagefork.model.fast_paths import compile_layers
from pagefork.serving.engines.interface import Request
from pagefork.serving.engines.local import graphs
from pagefork.serving.engines.local.batching import MAX_ROWS, Limits, Step, Tile, plan_step
from pagefork.serving.engines.local.page import CachedPage
from pagefork.serving.engines.local.pool import Pool, empty_slots
from pagefork.serving.engines.local.sampling import Sampler
from pagefork.serving.engines.local.stream import Stream
from parts.counting import Counts
from parts.shapes import Shape, prompt_for, qwen_sizes, saved_shapes
from parts.stepper import random_model

PAGES = 64
POOL_SLOTS = 450_000  # What an 80 GB GPU has room for.
_SLOT_GB = 28 * 2 * 8 * 128 * 2 / 1e9
_WARM_UP, _STEPS = 300, 1500
_OPENING = 8  # The token that opens a branch.


class Traffic:
    """Keeps pages open as a busy replica does. Each trunk writes five tokens a block, and then a branch forks."""

    def __init__(self, pool: Pool, shapes: Iterator[Shape]) -> None:
        self._pool, self._shapes, self.finished = pool, shapes, 0
        self.pages: dict[CachedPage, tuple[Shape, Stream]] = {}

    def answer(self, step: Step | None) -> None:
        """Does what the readers of the step's tokens would."""
        for page, streams in step.pages if step else ():
            shape, trunk = self.pages[page]
            written = len(trunk.tokens) - trunk.given
            if trunk in streams and written % 5 == 0 and (length := shape.branches[written // 5 - 1]):
                page.waiting.append(page.new_stream(Request((*trunk.tokens[1:], _OPENING), frozenset(), length)))
            for stream in streams:
                if stream.is_done:
                    page.leave(stream)
            if not (page.waiting or page.running()):
                self._pool.trim(page.blocks, 0)
                del self.pages[page]
                self.finished += 1
        if len(self.pages) < PAGES:
            shape = next(self._shapes)
            page = CachedPage(prompt_for(*shape.grid), torch.empty(0))
            page.waiting.append(
                trunk := page.new_stream(Request((), frozenset(), 5 * len(shape.branches) + 1, urgent=True))
            )
            self.pages[page] = shape, trunk


def busy_steps(shapes: Sequence[Shape]) -> dict[str, Any]:
    """Times the host's part of each step, and counts the keys that the steps read.

    The graphs and the head, which a GPU would run, give a result at once. The pool is only two numbers wide.
    """
    text, vision = qwen_sizes(is_full=False)
    model = random_model(text | {"num_hidden_layers": 1, "vocab_size": 16, "hidden_size": 2, "head_dim": 2}, vision)
    pool, sample = Pool(model, POOL_SLOTS, PAGES), Sampler(model)
    hidden = {size: torch.zeros(size, 2) for size in graphs.SIZES}
    model.lm_head.forward = lambda hidden_BD: hidden_BD
    with patch.object(graphs, "capture", lambda works: {size: hidden[size].detach for size in works}):
        decoder = graphs.GraphedDecoder(model, pool)
    chance = np.random.default_rng(0)
    traffic, step, rows = Traffic(pool, cycle(shapes)), None, []
    for number in range(_WARM_UP + _STEPS):
        traffic.answer(step)
        for page in traffic.pages:
            if page.parked is not None:
                page.parked = empty_slots(model, page.used)
        written, began = chance.integers(9, 1000, MAX_ROWS).tolist(), time.thread_time()
        step = plan_step(list(traffic.pages), pool, decoder.limits)
        assert step
        tokens, logprobs = sample(step, decoder(step)).tolist()
        step.advance(written[: len(list(map(int, tokens)))], logprobs)
        host_s = time.thread_time() - began
        if number == _WARM_UP:
            traffic.finished = 0
        if number >= _WARM_UP:
            rows.append((step.rows_3R.shape[1], host_s, *slots_read(step)))
    counts, seconds, least, local, vllm = np.array(rows).T
    a_page = {"least": least, "local": local, "vllm": vllm}
    return {
        "rows": fmean(counts),
        "most_rows": int(counts.max()),
        "python_ms": 1000 * fmean(seconds),
        "kv_read_over_least": local.sum() / least.sum(),
        "worst_kv_read_over_least": (local / least).max(),
        "vllm_kv_read_over_least": vllm.sum() / least.sum(),
        "kv_gb_a_page": {name: _SLOT_GB * slots.sum() / traffic.finished for name, slots in a_page.items()},
    }


def slots_read(step: Step) -> tuple[int, int, int]:
    """The slots that the step must read, those that the kernel reads, and those that vLLM reads stream by stream.

    The first comes from the tokens alone: each prompt, and each distinct beginning of a stream's path.
    """
    least = by_kernel = by_stream = 0
    for page, streams in step.pages:
        paths = sorted(stream.tokens[: stream.cached] for stream in streams)
        least += page.shared + sum(map(len, paths)) - sum(Prefix.similarity(*pair) for pair in pairwise(paths))
        by_stream += sum(page.shared + len(path) for path in paths)
    for tile in map(Tile._make, step.tiles_T6.tolist()):
        viewers = step.viewers[tile.first_viewer :][: tile.first_slot + tile.rows - tile.shared]
        by_kernel += tile.shared + int(np.count_nonzero(viewers & np.bitwise_or.reduce(viewers[-tile.rows :])))
    return least, by_kernel, by_stream


def step_of_400_rows(pool: Pool, limits: Limits) -> Step:
    """Some of its streams are constrained, so that it has all the kernels that a step can have."""
    pages = [CachedPage(prompt_for(50, 38), torch.empty(0)) for _ in range(PAGES)]
    for page, number in zip(cycle(pages), range(400)):
        allowed = None if number % 7 else frozenset({2, 3})
        page.waiting.append(page.new_stream(Request((), frozenset({1}), 9, min_tokens=number % 2, allowed=allowed)))
        page.parked = None
    step = plan_step(pages, pool, limits)
    assert step
    return step


@torch.no_grad()
def count_kernels() -> dict[str, int]:
    """A step's kernels and copies. No tensor here has a value, so any wait for one would raise.

    That leaves one wait in a step, which is for its tokens.
    """
    counts = Counts()
    with FakeTensorMode(allow_non_fake_inputs=True), counts.of_compiled_code():
        model = random_model(*qwen_sizes(is_full=True), torch.bfloat16).eval()
        pool = Pool(model, POOL_SLOTS, PAGES)
        compile_layers(model.get_decoder().layers, dynamic=True)
        with patch.object(graphs, "capture", lambda works: works):
            decoder = graphs.GraphedDecoder(model, pool)
        with unset_fake_temporarily():
            step = step_of_400_rows(pool, decoder.limits)
        decoder(step)  # This compiles.
        counts.kernels.clear()
        with counts:
            shape = decoder(step).shape
    torch.compiler.reset()
    with torch.device("meta"):  # The sampler takes any device but the CPU for a GPU.
        sample, hidden_SD = Sampler(random_model(*qwen_sizes(is_full=True))), torch.empty(shape)
    with counts:
        sample(step, hidden_SD)
    return dict(counts.kernels.most_common())


def count_decoding() -> dict[str, Any]:
    """The quarter of the pages that write the most tokens in a step give steps of about 400 rows."""

    def rows_a_step(shape: Shape) -> float:
        ends = [5 * block + length for block, length in enumerate(shape.branches, 1)]
        return (5 * len(ends) + sum(shape.branches)) / max(ends, default=1)

    shapes = saved_shapes()
    least = sorted(map(rows_a_step, shapes))[len(shapes) * 3 // 4]
    with torch.inference_mode():
        dense, every = busy_steps([shape for shape in shapes if rows_a_step(shape) >= least]), busy_steps(shapes)
    kernels = count_kernels()
    return {"kernels": sum(kernels.values()), "kernels_by_operator": kernels, "dense_pages": dense, "all_pages": every}
