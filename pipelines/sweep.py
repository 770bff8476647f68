#!/usr/bin/env python3
"""Time the same training steps on more and more nodes, and report the efficiency of each doubling."""

import argparse
import json
import sys

from pagefork.errors import PageforkError
from pagefork.pipelines import arguments, cluster, train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--nodes",
        type=arguments.counts,
        help="counts, as in 1,2,4 (default: each doubling that the cluster has room for)",
    )
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    train.add_settings(parser)


def run(args: argparse.Namespace) -> None:
    from pagefork.training.run_folder import METRICS, SETTINGS, RunFolder
    from pagefork.training.scaling import STEPS, WARMUP_STEPS, as_table, compare, seconds_a_step

    if args.workers:
        raise PageforkError("--nodes sets the workers: one for each GPU of a node, or on CPUs one a node")
    base = train.configure(args, workers=1, steps=args.steps or STEPS, epochs=None)
    if base.steps <= WARMUP_STEPS:
        raise PageforkError(f"steps must be more than the {WARMUP_STEPS} that warm up")
    for nodes in args.nodes or [1]:  # These outputs can be checked before the cluster starts.
        RunFolder(f"{base.output}/nodes-{nodes}").check(METRICS, SETTINGS)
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
        configs = {
            nodes: base.model_copy(update={"workers": nodes * each, "output": f"{base.output}/nodes-{nodes}"})
            for nodes in counts
        }
        for config in [config for config in configs.values() if not seconds_a_step(config)]:
            with RunFolder(config.output).held() as folder:
                train.plan_of(config, sources := train.sources_of(config))  # This refuses an unusable dataset.
                cores = None if base.device == "cuda" else min(sizes)
                train.train(config, folder, sources, keeps=False, cores=cores)
                folder.write(SETTINGS, config.model_dump_json().encode())
    seconds = {nodes: seconds_a_step(config) or 0 for nodes, config in configs.items()}
    rows = compare(seconds)
    print(json.dumps({"rows": rows}) if args.json else as_table(rows))


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["sweep", *sys.argv[1:]])
