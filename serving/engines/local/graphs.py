"""Runs a step on a GPU as one CUDA graph, so that the host launches it at once and does not wait for it.

A graph repeats fixed kernels on fixed buffers. So a step's tables are copied into those buffers, and its rows are
padded to the next size for which a graph was captured.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pagefork.model.families.family import Prompt
from pagefork.model.fast_paths import WHOLE_MODEL, agrees, compile_layers, restore_layers
from pagefork.model.transfer import pinned
from pagefork.serving.engines.interface import Request
from pagefork.serving.engines.local.batching import MAX_ROWS, Limits, Step, plan_step
from pagefork.serving.engines.local.page import prefill
from pagefork.serving.engines.local.plain import PlainDecoder, forward
from pagefork.serving.engines.local.pool import BLOCK, Pool

SIZES = (8, 16, 32, *range(64, MAX_ROWS + 1, 64))

Work = Callable[[], Tensor]


class GraphedDecoder:
    def __init__(self, model: Any, pool: Pool) -> None:
        from pagefork.serving.engines.local import kernel  # A build of torch for CPUs comes without Triton.

        config = model.config.text_config
        tile_rows = kernel.QUERIES // (config.num_attention_heads // config.num_key_value_heads)
        self.limits = Limits(tile_rows, dead_slots=512)  # The kernel reads no dead slot, so one costs only its memory.
        self._padding = np.array([[0], [0], [pool.capacity]]).repeat(MAX_ROWS, axis=1)
        shapes = (3, MAX_ROWS), (MAX_ROWS, 6), (pool.capacity // BLOCK,), (pool.capacity,)
        self._buffers = rows_3S, tiles_T6, blocks, viewers = [
            torch.zeros(shape, dtype=torch.int64, device=model.device) for shape in shapes
        ]

        def run(size: int) -> Tensor:
            attend = partial(kernel.attend_in_pool, tiles_T6=tiles_T6[:size], blocks=blocks, viewers=viewers)
            return forward(model, pool, rows_3S[:, :size], attend)

        self._replays = capture({size: partial(run, size) for size in reversed(SIZES)})

    def __call__(self, step: Step) -> Tensor:
        """The result has a row for the padding too, and the next step overwrites it."""
        count = step.rows_3R.shape[1]
        size = SIZES[bisect_left(SIZES, count)]
        rows_3S, tiles_T6 = self._padding.copy(), np.zeros((size, 6), np.int64)
        rows_3S[:, :count], tiles_T6[: len(step.tiles_T6)] = step.rows_3R, step.tiles_T6
        for buffer, table in zip(self._buffers, (rows_3S, tiles_T6, step.blocks, step.viewers), strict=True):
            buffer[: len(table)].copy_(pinned(torch.from_numpy(table), buffer.device), non_blocking=True)
        return self._replays[size]()


def capture(works: dict[int, Work]) -> dict[int, Work]:
    """Captures each as a graph. They share their memory, so the largest should come first."""
    memory, replays = torch.cuda.graph_pool_handle(), dict[int, Work]()
    for size, work in works.items():
        work()  # Kernels are compiled and tuned when they first run, which cannot be captured.
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=memory, capture_error_mode="thread_local"):
            output = work()
        replays[size] = partial(_replay, graph, output)
    return replays


def _replay(graph: torch.cuda.CUDAGraph, output: Tensor) -> Tensor:
    graph.replay()
    return output


def fastest_decoder(model: Any, pool: Pool) -> GraphedDecoder | PlainDecoder:
    """Compiles the layers and captures the graphs, if they then give what plain torch gives. The pool must be empty."""
    decoders: list[GraphedDecoder | PlainDecoder] = [PlainDecoder(model, pool)]
    expected, layers = _trial(model, pool, decoders[0]), model.get_decoder().layers

    def fast() -> list[Tensor]:
        compile_layers(layers, dynamic=True)
        decoders.append(GraphedDecoder(model, pool))
        return _trial(model, pool, decoders[1])

    if agrees("the CUDA graphs", fast, expected, WHOLE_MODEL):
        return decoders[1]
    restore_layers(layers)
    return decoders[0]


def _trial(model: Any, pool: Pool, decoder: GraphedDecoder | PlainDecoder) -> list[Tensor]:
    """The hidden states of a step with a trunk on each of two pages, and of the next, in which branches fork.

    The prompts are short, so that a wrong mask changes much of what a token sees.
    """
    pool.tensor_L2KND.zero_()
    prompts = (Prompt(tuple(range(40, end)), torch.arange(end - 40)[None], {}) for end in (50, 120))
    pages, results = [prefill(model, prompt, None) for prompt in prompts], []
    trunk = tuple(range(60, 80))
    try:
        for paths in ([trunk], [(*trunk[:5], *range(90, 110)), (*trunk[:12], 50), (51, 52)]):
            for page in pages:
                page.waiting += (page.new_stream(Request(path, frozenset(), 2)) for path in paths)
            step = plan_step(pages, pool, decoder.limits)
            assert step
            results.append(decoder(step)[: step.rows_3R.shape[1]].clone())
            step.advance([70] * len(step.wanted), [0.0] * len(step.wanted))
    finally:
        for page in pages:
            pool.trim(page.blocks, 0)
    return results
