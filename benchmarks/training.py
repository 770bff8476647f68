"""Whole optimiser steps on packed pages: the default attention backend against dense attention page by page.

On a GPU the model is Qwen3-VL-2B's, with random weights. On a CPU it is one layer of those widths, with 1/28 of the
vocabulary so that the head keeps its share. Layers are checkpointed, and the tower's features are taken as cached.
With `--shapes`, or with no papers, it needs only torch and transformers.
"""

import argparse
import json
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

# This lets it run on a machine where pagefork is not installed.
sys.path.append(str(ROOT := Path(__file__).resolve().parents[1]))

import torch
from parts.shapes import qwen_sizes, saved_shapes
from parts.stepper import BUDGET, ON_GPU, Stepper, example, one_worker, packs, random_model

from pagefork.model import attention
from pagefork.training.branches.flops import Flops
from pagefork.training.branches.packing import Example

RANKS = 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--papers", type=Path, default=ROOT.parent / "shared/data/papers")
    parser.add_argument("--shapes", action="store_true", help="use the saved trees of 384 pages, and label nothing")
    parser.add_argument("--full", action="store_true", help="add 8K, and every backend")
    parser.add_argument("--tokens", type=int, default=BUDGET, help="the budget of a pack")
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    args = parser.parse_args()
    if args.shapes or ON_GPU or not args.papers.is_dir():
        shapes, pages = saved_shapes(), "saved shapes"
    else:
        from parts.pages import shapes as labelled  # This needs all of pagefork's dependencies.

        shapes, pages = labelled(args.papers, seed=0), "labelled papers"
    examples, names, budgets = list(map(example, shapes)), ["split", "dense_by_page"], [args.tokens]
    if ON_GPU or args.full:
        names.append("varlen")
    if args.full:
        names += ["dense", "flex"] if ON_GPU else ["dense"]
        budgets.append(args.tokens // 2)
    with one_worker():
        stepper = Stepper(*_sizes())
        rows = {budget: {name: stepper.time(name, examples, budget) for name in names} for budget in budgets}

    default, others = rows[args.tokens][attention.DEFAULT_BACKEND], rows[args.tokens]
    result = {
        "speedup": others["dense_by_page"]["seconds"] / default["seconds"],
        "split_over_varlen": others["varlen"]["seconds"] / others["split"]["seconds"] if "varlen" in others else None,
        **{name: default[name] for name in ("tokens_per_s", "mfu", "peak_memory_gb")},
        **packing(examples, args.tokens),
        "backend": attention.DEFAULT_BACKEND,
        "model": "full size" if ON_GPU else "one layer, and 1/28 of the vocabulary",
        "pages": f"{len(shapes)}, from {pages}",
    }
    print(json.dumps(result | {"rows": rows}) if args.json else result)


def _sizes() -> tuple[dict[str, Any], dict[str, Any]]:
    text, vision = qwen_sizes(is_full=True)
    if not ON_GPU:
        text |= {"num_hidden_layers": 1, "vocab_size": text["vocab_size"] // text["num_hidden_layers"]}
        _, vision = qwen_sizes(is_full=False)  # The tower is never run, so a small one will do.
    return text, vision


def packing(examples: Sequence[Example], budget: int) -> dict[str, float]:
    """Measures packing over several epochs. `balance` is the mean of 32 ranks' FLOPs over the largest of them."""
    with torch.device("meta"):
        flops = Flops(random_model(*qwen_sizes(is_full=True)))
    trees = [[each.tree for each in own] for own in islice(packs(examples, budget), 16 * RANKS)]
    fills, costs = [sum(tree.size for tree in own) / budget for own in trees], list(map(flops, trees))
    steps = [costs[start : start + RANKS] for start in range(0, len(costs), RANKS)]
    return {"fill": fmean(fills), "least_fill": min(fills), "balance": fmean(fmean(own) / max(own) for own in steps)}


if __name__ == "__main__":
    main()
