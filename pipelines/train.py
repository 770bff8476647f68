#!/usr/bin/env python3
"""Train a model on labelled pages. The same command resumes a run."""

import argparse
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pagefork.errors import PageforkError
from pagefork.pipelines import cluster, extras
from pagefork.training.config import LISTS, SETTINGS, BranchConfig, Config, DetectorConfig, read_config

if TYPE_CHECKING:
    from pagefork.training.launch import MakeTask


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", help="a TOML file, or the name of one of ours, such as tiny")
    for name, field in SETTINGS.items():
        action = "append" if name in LISTS else "store"
        parser.add_argument(f"--{name.replace('_', '-')}", action=action, metavar="VALUE", help=field.description)


def run(args: argparse.Namespace) -> None:
    config = configure(args)
    with cluster.ray_cluster(dashboard=True):  # Ray Train watches its own processes through it
        train(config)
    print(f"Model: {config.output}/model")


def configure(args: argparse.Namespace, **more: Any) -> Config:
    """With absolute paths, since workers run elsewhere."""
    extras.require("train")
    overrides = {name: value for name in SETTINGS if (value := getattr(args, name)) is not None}
    config = read_config(args.config, overrides | more)
    folders = {name: place for name in ("output", "feature_cache") if (place := getattr(config, name, None))}
    for name in (name for name, place in folders.items() if "://" in place):
        raise PageforkError(f"{name} must be a folder, and not a URL")
    places: dict[str, Any] = {name: cluster.absolute(place) for name, place in folders.items()}
    places["dataset"] = list(map(cluster.absolute, config.dataset))
    for name in ("model", "table_model"):
        if (model := getattr(config, name, None)) not in (None, "tiny", "coco") and Path(model).expanduser().is_dir():
            places[name] = cluster.absolute(model)
    cluster.lasting_output(config.output)
    return config.model_copy(update=places)


def train(config: Config, *, keeps: bool = True, cores: float | None = None) -> None:
    """Call it in a cluster."""
    from pagefork.training.launch import launch

    if (found := sum(cluster.node_sizes(config.resource))) < config.workers:
        shortage = f"workers is {config.workers}, and the {config.resource} count is {found}"
        if not cluster.joins_a_cluster():
            raise PageforkError(shortage)
        print(f"{shortage}: waiting for more nodes", file=sys.stderr)
    make = make_task(config)
    cluster.check_shared(config.output, config.resource)
    launch(config, make, cores or cluster.cores_each(config.workers, config.resource), keeps=keeps)


def make_task(config: Config) -> "MakeTask":
    if isinstance(config, DetectorConfig):
        from pagefork.evaluation.structure import mean_average_precision
        from pagefork.training.detector import task as detector

        detector.check_model(config)
        return partial(detector.DetectorTask, config, mean_average_precision)
    from pagefork.training.branches import task as branches

    assert isinstance(config, BranchConfig)
    branches.check_model(config)
    return partial(branches.BranchTask, config)


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["train", *sys.argv[1:]])
