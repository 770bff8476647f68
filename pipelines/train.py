#!/usr/bin/env python3
"""Train a model on a dataset's token trees. The same command resumes a run."""

import argparse
import sys
from pathlib import Path

from pagefork.errors import PageforkError
from pagefork.pipelines.cluster import absolute, check_shared, joins_a_cluster, lasting_output, ray_cluster
from pagefork.training.config import Config, read_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", help="a TOML file, or the name of one of ours, such as tiny")
    for name, field in Config.model_fields.items():
        parser.add_argument(f"--{name.replace('_', '-')}", metavar="VALUE", help=field.description)


def run(args: argparse.Namespace) -> None:
    overrides = {name: value for name in Config.model_fields if (value := getattr(args, name)) is not None}
    config = read_config(args.config, overrides)
    if "://" in config.output:
        raise PageforkError("a run's output must be a folder, on storage that all nodes share")
    places = {"output": lasting_output(config.output), "dataset": absolute(config.dataset)}
    if config.model != "tiny" and Path(config.model).is_dir():
        places["model"] = absolute(config.model)
    config = config.model_copy(update=places)

    with ray_cluster(dashboard=True):  # Ray Train watches its own processes through it
        from pagefork.training.launch import launch

        check_shared(config.output, config.resource)
        launch(config, may_grow=joins_a_cluster())
    print(f"Model: {config.output}/model")


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["train", *sys.argv[1:]])
