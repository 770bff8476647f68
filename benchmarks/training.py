"""Whole optimiser steps on packed pages: the default attention backend against the dense mask.

On a GPU the model is Qwen3-VL-2B's, with random weights. On a CPU it is one layer of those widths, with 1/28 of the
vocabulary so that the head keeps its share. Layers are checkpointed, and the tower's features are taken as cached.
With `--shapes`, or with no papers, it needs only torch and transformers.
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean, median
from typing import Any

# This lets it run on a machine where pagefork is not installed.
sys.path.append(str(ROOT := Path(__file__).resolve().parents[1]))

import torch
import torch.distributed as dist
from parts.shapes import SPECIAL, Shape, prompt_for, qwen_sizes, saved_shapes
from transformers import AutoModelForImageTextToText, Qwen3VLConfig

from pagefork.model import attention
from pagefork.model.backbone import with_ancestor_attention
from pagefork.model.tree import Branch, TokenTree
from pagefork.training.branches import sharding
from pagefork.training.branches.flops import Flops, peak_flops
from pagefork.training.branches.packing import Example, pack
from pagefork.training.branches.step import TreeLoss, make_optimizer, train_step
from pagefork.training.data.window import WINDOW, next_batch

ON_GPU = torch.cuda.is_available()
DEVICE, COMPUTE = torch.device("cuda" if ON_GPU else "cpu"), torch.bfloat16 if ON_GPU else torch.float32
BUDGET, RANKS = 16384, 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--papers", type=Path, default=ROOT.parent / "shared/data/papers")
    parser.add_argument("--shapes", action="store_true", help="use the saved trees of 384 pages, and label nothing")
    parser.add_argument("--full", action="store_true", help="add 8K, every backend, and dense attention page by page")
    parser.add_argument("--tokens", type=int, default=BUDGET, help="the budget of a pack")
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    args = parser.parse_args()
    if args.shapes or ON_GPU or not args.papers.is_dir():
        shapes, pages = saved_shapes(), "saved shapes"
    else:
        from parts.pages import shapes as labelled  # This needs all of pagefork's dependencies.

        shapes, pages = labelled(args.papers, seed=0), "labelled papers"
    os.environ.setdefault("NCCL_SOCKET_IFNAME" if ON_GPU else "GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("nccl" if ON_GPU else "gloo", store=dist.HashStore(), rank=0, world_size=1)
    stepper, examples = Stepper(), list(map(example, shapes))
    names, budgets = ["split", "dense"], [args.tokens]
    if ON_GPU or args.full:
        names.append("varlen")
    if args.full:
        names += ["dense_by_page", "flex"] if ON_GPU else ["dense_by_page"]
        budgets.append(args.tokens // 2)
    rows = {budget: {name: stepper.time(name, examples, budget) for name in names} for budget in budgets}
    dist.destroy_process_group()

    default, others = rows[args.tokens][attention.DEFAULT_BACKEND], rows[args.tokens]
    result = {
        "speedup": others["dense"]["seconds"] / default["seconds"],
        "split_over_varlen": others["varlen"]["seconds"] / others["split"]["seconds"] if "varlen" in others else None,
        **{name: default[name] for name in ("tokens_per_s", "mfu", "peak_memory_gb")},
        **packing(examples, args.tokens),
        "backend": attention.DEFAULT_BACKEND,
        "model": "full size" if ON_GPU else "one layer, and 1/28 of the vocabulary",
        "pages": f"{len(shapes)}, from {pages}",
    }
    print(json.dumps(result | {"rows": rows}) if args.json else result)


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


def packing(examples: Sequence[Example], budget: int) -> dict[str, float]:
    """Measures packing over several epochs. `balance` is the mean of 32 ranks' FLOPs over the largest of them."""
    with torch.device("meta"):
        flops = Flops(_model(*qwen_sizes(is_full=True)))
    trees = [[each.tree for each in own] for own in islice(packs(examples, budget), 16 * RANKS)]
    fills, costs = [sum(tree.size for tree in own) / budget for own in trees], list(map(flops, trees))
    steps = [costs[start : start + RANKS] for start in range(0, len(costs), RANKS)]
    return {"fill": fmean(fills), "least_fill": min(fills), "balance": fmean(fmean(own) / max(own) for own in steps)}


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

    def __init__(self) -> None:
        text, vision = qwen_sizes(is_full=True)
        if not ON_GPU:
            text |= {"num_hidden_layers": 1, "vocab_size": text["vocab_size"] // text["num_hidden_layers"]}
            _, vision = qwen_sizes(is_full=False)  # The tower is never run, so a small one will do.
        with DEVICE:
            model = _model(text, vision)
        self._feature_sizes = 1 + len(vision["deepstack_visual_indexes"]), text["hidden_size"]
        self._flops, self._peak = Flops(model), peak_flops(DEVICE, COMPUTE)
        self._backend: attention.Backend = attention.dense
        self._loss = TreeLoss(model, lambda segments, device: self._backend(segments, device), DEVICE)
        self._layout = sharding.Plan(1, 1, keeps_whole=False)
        sharding.shard(self._loss, self._layout, DEVICE, COMPUTE)
        self._optimizer = make_optimizer(self._loss, weight_decay=0.01)

    def time(self, name: str, examples: Sequence[Example], budget: int) -> dict[str, Any]:
        """Times a backend. All get the same packs.

        A CPU times one step after a small warm-up, and a GPU five after two.
        """
        self._backend = dense_by_page if name == "dense_by_page" else attention.backend(name, budget)
        stream = packs(examples, budget)
        for warm in islice(stream, 2) if ON_GPU else [[example(Shape(1, 8, [40] * 4))]]:
            self._step(warm)
        if ON_GPU:
            torch.cuda.reset_peak_memory_stats()
        timed = list(islice(stream, 5 if ON_GPU else 1))
        seconds, trees = list(map(self._step, timed)), [each.tree for own in timed for each in own]
        row = {
            "seconds": median(seconds),
            "tokens_per_s": sum(tree.size for tree in trees) / sum(seconds),
            "mfu": self._flops(trees) / sum(seconds) / self._peak,
            "peak_memory_gb": torch.cuda.max_memory_allocated() / 1e9 if ON_GPU else None,
        }
        print(budget, name, row, file=sys.stderr, flush=True)
        return row

    def _step(self, examples: Sequence[Example]) -> float:
        packed, (layers, width) = pack(examples), self._feature_sizes
        image_tokens = int((packed.tokens_S == SPECIAL["image_token_id"]).sum())
        features_LTD = 0.02 * torch.randn(layers, image_tokens, width, device=DEVICE, dtype=COMPUTE)
        began = time.perf_counter()
        train_step(self._loss, self._optimizer, self._layout, [(packed, features_LTD)], 1, max_grad_norm=1)
        if ON_GPU:
            torch.cuda.synchronize()
        return time.perf_counter() - began


def _model(text: dict[str, Any], vision: dict[str, Any]) -> Any:
    config = Qwen3VLConfig(text_config=text, vision_config=vision, tie_word_embeddings=True, **SPECIAL)
    return with_ancestor_attention(AutoModelForImageTextToText.from_config(config, dtype=torch.float32))


if __name__ == "__main__":
    main()
