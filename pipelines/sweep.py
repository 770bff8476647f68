#!/usr/bin/env python3
"""Time the same training steps on more and more nodes, and report the efficiency of each doubling."""

import argparse
import json
import sys
from pathlib import Path

from pagefork.errors import PageforkError
from pagefork.pipelines import arguments, cluster, train
from pagefork.training.scaling import STEPS, WARMUP_STEPS, as_table, compare, seconds_a_step


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--nodes",
        type=arguments.counts,
        help="counts, as in 1,2,4 (default: each doubling that the cluster has room for)",
    )
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    train.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.workers:
        raise PageforkError("--nodes sets the workers: one for each GPU of a node, or on CPUs one a node")
    base = train.configure(args, workers=1, steps=args.steps or STEPS)
    if base.steps <= WARMUP_STEPS:
        raise PageforkError(f"steps must be more than the {WARMUP_STEPS} that warm up")
    with cluster.ray_cluster(dashboard=True):
        sizes = cluster.node_sizes(base.resource)
        counts = args.nodes or [2**power for power in range(len(sizes).bit_length())] or [1]
        if counts[-1] > len(sizes):
            raise PageforkError(
                f"the sweep needs {counts[-1]} nodes with a {base.resource}, and there are {len(sizes)}"
            )
        each = min(sizes) if base.device == "cuda" else 1
        if counts[-1] * each > base.global_batch:
            raise PageforkError(
                f"global_batch ({base.global_batch}) must be at least the workers ({counts[-1] * each})"
            )
        seconds = {}
        for nodes in counts:
            config = base.model_copy(update={"workers": nodes * each, "output": f"{base.output}/nodes-{nodes}"})
            if not seconds_a_step(config):
                train.train(config, keeps=False, cores=None if base.device == "cuda" else min(sizes))
                Path(config.output, "settings.json").write_text(config.model_dump_json())
            seconds[nodes] = seconds_a_step(config) or 0
    rows = compare(seconds)
    print(json.dumps({"rows": rows}) if args.json else as_table(rows))


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["sweep", *sys.argv[1:]])
