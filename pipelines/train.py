#!/usr/bin/env python3
"""Train a model on labelled pages. The same command resumes a run."""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pagefork import extras
from pagefork.errors import PageforkError
from pagefork.pipelines import cluster
from pagefork.training.config import LISTS, SETTINGS, BranchConfig, Config, DetectorConfig, read_config

if TYPE_CHECKING:
    from pagefork.training.data.corpus import DataSource
    from pagefork.training.launch import MakeTask
    from pagefork.training.plan import RunPlan
    from pagefork.training.reading import Reader
    from pagefork.training.run_folder import RunFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="print what the run needs, with no GPU, Ray or weights, and write nothing",
    )
    parser.add_argument("--json", action="store_true", help="with --dry-run, print the plan as one object")
    add_settings(parser)


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", metavar="CONFIG", help="a TOML file, or the name of one of ours, such as tiny or layout"
    )
    for name, field in SETTINGS.items():
        action = "append" if name in LISTS else "store"
        parser.add_argument(f"--{name.replace('_', '-')}", action=action, metavar="VALUE", help=field.description)


def run(args: argparse.Namespace) -> None:
    if args.config.lower() == "layout":
        from pagefork.pipelines import train_layout

        return train_layout.run(args)
    if args.dry_run:
        return _dry_run(args)
    if args.json:
        raise PageforkError("--json goes with --dry-run; a run's figures are in OUTPUT/metrics.jsonl")
    config = configure(args)
    from pagefork.training.run_folder import BEST, RunFolder

    train_in_turn([config])
    print(f"Model: {config.output}/model")
    if best := RunFolder(config.output).standing():
        print(f"Best at reading: {config.output}/{BEST}, from step {best.step}, with a score of {best.score:.3f}")


def _dry_run(args: argparse.Namespace) -> None:
    """The plan is of the whole run. If the output already holds a part of it, the run's own pages are counted."""
    with tempfile.TemporaryDirectory() as empty:
        config = _settings(args, defaults={"output": empty})
        plan = plan_of(config, sources_of(config))
    print(json.dumps(plan.as_dict()) if args.json else plan.as_text())


def configure(args: argparse.Namespace, **more: Any) -> Config:
    """The configuration of a run that will write its output."""
    config = _settings(args, more)
    cluster.lasting_output(config.output)
    return config


def _settings(
    args: argparse.Namespace, more: dict[str, Any] | None = None, defaults: dict[str, Any] | None = None
) -> Config:
    """Its paths are made absolute, since workers run in other folders."""
    extras.require("train")
    overrides = {name: getattr(args, name) for name in SETTINGS if getattr(args, name) is not None}
    config = read_config(args.config, overrides | (more or {}), defaults)
    folders = {name: getattr(config, name) for name in ("output", "feature_cache") if getattr(config, name, None)}
    for name, place in folders.items():
        if "://" in place:
            raise PageforkError(f"{name} must be a folder, and not a URL")
    places: dict[str, Any] = {name: cluster.absolute(place) for name, place in folders.items()}
    places["dataset"] = list(map(cluster.absolute, config.dataset))
    places["exclude_pages"] = config.exclude_pages and cluster.absolute(config.exclude_pages)
    for name in ("model", "table_model"):
        if (model := getattr(config, name, None)) not in (None, "tiny", "coco") and Path(model).expanduser().is_dir():
            places[name] = cluster.absolute(model)
    return config.model_copy(update=places)


def train_in_turn(configs: Sequence[Config]) -> None:
    """Trains each run in turn. All outputs are checked and held before the first starts. A finished run is skipped."""
    from pagefork.training.run_folder import RunFolder

    with ExitStack() as stack:
        folders = [stack.enter_context(RunFolder(config.output).held()) for config in configs]
        runs = [run for pair in zip(configs, folders, strict=True) if (run := _work_left(*pair))]
        if runs:
            # Ray Train monitors its processes through the dashboard.
            stack.enter_context(cluster.ray_cluster(dashboard=True))
        for config, folder, sources in runs:
            train(config, folder, sources)


def _work_left(config: Config, folder: "RunFolder") -> "tuple[Config, RunFolder, list[DataSource]] | None":
    """Prints the plan of a run that is not finished. The configuration that it returns has the plan's steps."""
    if not config.epochs and not _has_work(config, folder):
        return None
    plan = plan_of(config, sources := sources_of(config))
    config = config.model_copy(update={"steps": plan.steps})
    if config.epochs and not _has_work(config, folder):
        return None
    print(plan.as_text(), flush=True)
    return config, folder, sources


def plan_of(config: Config, sources: "list[DataSource]") -> "RunPlan":
    """Raises if a dataset has no page that the run can learn from."""
    if isinstance(config, DetectorConfig):
        from pagefork.training.detector import task as detector

        return detector.plan_run(config, sources)
    from pagefork.training.branches import needs

    assert isinstance(config, BranchConfig)
    return needs.plan_run(config, sources)


def sources_of(config: Config) -> "list[DataSource]":
    """The run's datasets, with the files that they had and the pages that were excluded when the run began."""
    from pagefork.training import checkpoint
    from pagefork.training.data.corpus import read_sources

    progress = checkpoint.latest(config)
    sources = read_sources(config, progress.files, progress.held_out, progress.excluded)
    if config.exclude_pages:
        _report_exclusions(config.exclude_pages, sources)
    return sources


def _report_exclusions(file: str, sources: "list[DataSource]") -> None:
    from pagefork.dataset import Dataset
    from pagefork.dataset.page_list import PageList

    groups = (entries for source in sources for _, entries in Dataset(source.location).index(source.files))
    print(*sources[0].excluded.report(entry.name for entries in groups for entry in entries), sep="\n", file=sys.stderr)
    with suppress(PageforkError):  # A resumed run does not need the file.
        if PageList.read(file) != sources[0].excluded:
            print(
                f"{file} has changed, and the run keeps the list that it began with; give another --output to use it",
                file=sys.stderr,
            )


def _has_work(config: Config, folder: "RunFolder") -> bool:
    """Whether the run has anything left to do. Raises if that would touch a file that is not the run's own."""
    from pagefork.training import checkpoint
    from pagefork.training.run_folder import BEST

    progress = checkpoint.latest(config, says_damage=True)
    is_trained = progress.has_stopped or progress.step == config.steps
    adds_a_model = isinstance(config, DetectorConfig) and config.table_model  # It may have changed since the export.
    if is_trained and folder.has_export(progress.step) and not adds_a_model:
        return False
    folder.check_run(progress.step + 1)
    if isinstance(config, BranchConfig) and config.read_every:
        folder.check_export(BEST)
    return True


def train(
    config: Config, folder: "RunFolder", sources: "list[DataSource]", *, keeps: bool = True, cores: float | None = None
) -> None:
    """Runs the training. The caller must have started the cluster, and must hold the folder."""
    from pagefork.training.launch import launch

    if (found := sum(cluster.node_sizes(config.resource))) < config.workers:
        shortage = f"workers is {config.workers}, and the {config.resource} count is {found}"
        if not cluster.joins_a_cluster():
            raise PageforkError(shortage)
        print(f"{shortage}: waiting for more nodes", file=sys.stderr)
    make = make_task(config)
    cluster.check_shared(folder, config.resource)
    cores = cores or cluster.cores_each(config.workers, config.resource)
    launch(config, folder, sources, make, make_reader(config), cores, keeps=keeps)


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


def make_reader(config: Config) -> "Reader | None":
    if not isinstance(config, BranchConfig) or not config.read_every:
        return None
    from pagefork.evaluation.summary import summary
    from pagefork.serving.batch.images import parse_images
    from pagefork.training.reading import Reader

    return Reader(config.read_every, config.read_pages, partial(parse_images, device=config.device), summary)


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["train", *sys.argv[1:]])
