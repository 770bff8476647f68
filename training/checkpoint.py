"""What a run leaves: sharded checkpoints, and the exported model. Each appears whole or not at all."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

from pagefork.errors import PageforkError, require_version
from pagefork.training.collectives import gathered, summed
from pagefork.training.config import Config
from pagefork.training.data.corpus import Source
from pagefork.training.data.lanes import State
from pagefork.training.model_card import model_card
from pagefork.training.task import Task

FORMAT_VERSION = 1
_KEPT = 2
_MAY_CHANGE = {
    "steps", "workers", "sharding", "attention", "recompute", "feature_cache", "checkpoint_every", "validate_every",
    "validation_pages", "restarts", "table_model", "wandb", "output",
}  # fmt: skip


class Progress(NamedTuple):
    step: int = 0
    has_stopped: bool = False  # early, since validation no longer improved
    lanes: Sequence[State] = ()
    files: Sequence[list[str]] | None = None  # of each dataset
    folder: Path | None = None


def latest(config: Config) -> Progress:
    """Where the run in `config.output` stands. Raises if it is another run, rather than mix the two."""
    if not (folders := _checkpoints(config)):
        if Path(config.output, "model").exists():
            raise PageforkError(f"{config.output} holds a model and no checkpoint to go on from; give another --output")
        return Progress()
    saved = json.loads((folders[-1] / "progress.json").read_bytes())
    require_version(folders[-1], saved["format_version"], FORMAT_VERSION)
    now = config.model_dump(exclude=_MAY_CHANGE)
    if changed := [f"{name} = {value}" for name, value in saved["config"].items() if now.get(name, value) != value]:
        raise PageforkError(f"{config.output} holds a run with {', '.join(changed)}; give another --output")
    if saved["step"] > config.steps:
        raise PageforkError(f"{config.output} holds a run that is already at step {saved['step']}")
    return Progress(saved["step"], saved["has_stopped"], saved["lanes"], saved["files"], folders[-1])


def load(folder: Path, task: Task) -> None:
    weights, moments = get_state_dict(task.state, task.optimizer)
    dcp.load({"model": weights, "optimizer": moments}, checkpoint_id=folder)
    set_state_dict(task.state, task.optimizer, model_state_dict=weights, optim_state_dict=moments)


def save(
    config: Config, step: int, has_stopped: bool, sources: Sequence[Source], own_lanes: Mapping[int, State], task: Task
) -> None:
    weights, moments = get_state_dict(task.state, task.optimizer)
    shards: Iterator[Any] = (getattr(weight, "_local_tensor", weight) for weight in weights.values())
    if summed([sum(not shard.isfinite().all() for shard in shards)])[0]:
        raise PageforkError(f"step {step} left weights that are not finite; try a lower learning_rate")
    lanes = {number: state for own in gathered(own_lanes) for number, state in own.items()}
    progress = {
        "format_version": FORMAT_VERSION,
        "step": step,
        "has_stopped": has_stopped,
        "config": config.model_dump(),
        "files": [source.files for source in sources],
        "lanes": [lanes[number] for number in sorted(lanes)],
    }
    with _whole(Path(config.output, "checkpoints", f"step-{step:08}")) as partial:
        dcp.save({"model": weights, "optimizer": moments}, checkpoint_id=partial)
        if dist.get_rank() == 0:
            with (partial / "progress.json").open("w") as file:
                print(json.dumps(progress), file=file, flush=True)
                os.fsync(file.fileno())
    if dist.get_rank() == 0:
        for old in _checkpoints(config)[:-_KEPT]:
            shutil.rmtree(old)


def export(config: Config, sources: Sequence[Source], task: Task) -> None:
    with _whole(Path(config.output, "model")) as partial:
        task.export(partial)
        if dist.get_rank() == 0:
            (partial / "README.md").write_text(model_card(config, sources), "utf-8")


@contextmanager
def _whole(folder: Path) -> Iterator[Path]:
    """A folder for all workers to fill, which then takes the place of `folder`."""
    partial = folder.with_name(".partial")
    if dist.get_rank() == 0:
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
    dist.barrier()
    yield partial
    if dist.get_rank() == 0:
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
    dist.barrier()


def _checkpoints(config: Config) -> list[Path]:
    return sorted(Path(config.output).glob("checkpoints/step-*"))
