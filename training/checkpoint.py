"""Saves and loads sharded checkpoints, and exports the model. Each appears whole or not at all."""

import json
import os
import pickle
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import StateDictOptions, get_state_dict, set_state_dict

from pagefork.dataset.page_list import PageList
from pagefork.errors import DamagedFileError, OutputError, PageforkError, naming_a_full_disk, require_version
from pagefork.storage import files
from pagefork.training.collectives import gathered, summed
from pagefork.training.config import Config
from pagefork.training.data.corpus import DataSource
from pagefork.training.data.lanes import State
from pagefork.training.data.sides import HeldOut
from pagefork.training.model_card import model_card
from pagefork.training.run_folder import MODEL, PROGRESS, RunFolder, checkpoint_name
from pagefork.training.task import Task

FORMAT_VERSION = 1
KEPT = 2
_MAY_CHANGE = {
    "steps", "epochs", "workers", "sharding", "attention", "recompute", "memory_gb", "compile", "feature_cache",
    "checkpoint_every", "validate_every", "validation_pages", "read_every", "read_pages", "restarts", "table_model",
    "wandb", "output",
}  # fmt: skip
# A checkpoint that lacks one of these settings is of a run that had this value.
_IF_ABSENT: dict[str, Any] = {
    "exclude_pages": None, "pages_with": [], "wear": 0, "turn": 0, "prose_share": 1, "lora_rank": 0,
    "train_vision": "none", "layout_weight": 1, "cropped": 0, "squeezed": 0,
}  # fmt: skip


class Progress(NamedTuple):
    step: int = 0
    has_stopped: bool = False  # Whether the run stopped early, because validation no longer improved.
    lanes: Sequence[State] = ()
    files: Sequence[list[str]] | None = None  # The files of each dataset.
    held_out: HeldOut | None = None
    excluded: PageList | None = None
    folder: Path | None = None


def latest(config: Config, *, says_damage: bool = False) -> Progress:
    """The progress in the newest undamaged checkpoint in `config.output`.

    Raises if that checkpoint is of a run with other settings.
    """
    run, damaged = RunFolder(config.output), None
    for folder in reversed(run.checkpoints().values()):
        if not (damaged := _damaged_file(folder)):
            return _progress(config, folder)
        if says_damage:
            print(f"{damaged} is damaged or cut off, so the run passes over that checkpoint", file=sys.stderr)
    if damaged:
        raise DamagedFileError(
            f"{damaged} is damaged or cut off, and no checkpoint before it is whole; "
            f"copy it again, or delete {damaged.parent} to start over"
        )
    if run.names_in(MODEL):
        raise OutputError(f"{run.path(MODEL)} holds a model and has no checkpoint to go on from; give another --output")
    return Progress()


def _progress(config: Config, folder: Path) -> Progress:
    saved = json.loads((folder / PROGRESS).read_bytes())
    require_version(folder, saved["format_version"], FORMAT_VERSION)
    earlier, now = _IF_ABSENT | saved["config"], config.model_dump(exclude=_MAY_CHANGE)
    # A checkpoint with no `held_out_lots` has only files in which the pages that can train are the verified ones.
    if "held_out_lots" not in saved and config.verified_only == "auto":
        now["verified_only"] = True
    if changed := [f"{name} = {value}" for name, value in earlier.items() if now.get(name, value) != value]:
        raise OutputError(f"{config.output} holds a run with {', '.join(changed)}; give another --output")
    if saved["step"] > config.steps:
        raise OutputError(f"{config.output} holds a run that is already at step {saved['step']}")
    held_out = HeldOut(
        saved.get("held_out_share", config.validation_share),
        tuple(saved.get("held_out_lots", ())),
        saved.get("validates_unverified", not config.verified_only),
    )
    excluded = PageList(frozenset(saved.get("excluded_pages", ())))
    return Progress(saved["step"], saved["has_stopped"], saved["lanes"], saved["files"], held_out, excluded, folder)


def _damaged_file(folder: Path) -> Path | None:
    """A file of the checkpoint that is missing or shorter than its index says, if there is one."""
    if files.read_object(str(folder / PROGRESS)) is None:
        return folder / PROGRESS
    try:
        pieces = dcp.FileSystemReader(folder).read_metadata().storage_data.values()
    except (FileNotFoundError, EOFError, pickle.UnpicklingError):
        return folder / ".metadata"
    sizes = {file.name: file.stat().st_size for file in folder.glob("*.distcp")}
    cut = (piece for piece in pieces if sizes.get(piece.relative_path, 0) < piece.offset + piece.length)
    return next((folder / piece.relative_path for piece in cut), None)


def _state(task: Task) -> tuple[dict[str, Any], dict[str, Any]]:
    """The weights and the optimiser's state that a checkpoint holds."""
    weights, moments = get_state_dict(task.state, task.optimizer)
    return {name: weight for name, weight in weights.items() if name not in task.frozen.names}, moments


def load(config: Config, folder: Path, task: Task) -> None:
    if json.loads((folder / PROGRESS).read_bytes()).get("initial_model") != task.frozen.fingerprint:
        raise OutputError(
            f"{config.model} has changed since the run in {config.output} began, and its checkpoints hold only what "
            "is trained; restore that model, or give another --output"
        )
    weights, moments = _state(task)
    try:
        dcp.load({"model": weights, "optimizer": moments}, checkpoint_id=folder)
    except dcp.CheckpointException as error:
        cause = " ".join(repr(next(iter(error.failures.values()))[0]).split())[:200]
        raise DamagedFileError(
            f"{folder} cannot be loaded ({cause}); delete it, and the run goes on from the checkpoint before"
        ) from None
    options = StateDictOptions(strict=not task.frozen.names)
    set_state_dict(task.state, task.optimizer, model_state_dict=weights, optim_state_dict=moments, options=options)


def save(
    config: Config,
    run: RunFolder,
    step: int,
    has_stopped: bool,
    sources: Sequence[DataSource],
    own_lanes: Mapping[int, State],
    task: Task,
) -> None:
    weights, moments = _state(task)
    shards: Iterator[Any] = (getattr(weight, "_local_tensor", weight) for weight in weights.values())
    if summed([sum(not shard.isfinite().all() for shard in shards)])[0]:
        raise PageforkError(f"step {step} left weights that are not finite; try a lower learning_rate")
    lanes = {number: state for own in gathered(own_lanes) for number, state in own.items()}
    progress = {
        "format_version": FORMAT_VERSION,
        "step": step,
        "has_stopped": has_stopped,
        "config": config.model_dump(),
        "initial_model": task.frozen.fingerprint,
        "files": [source.files for source in sources],
        "held_out_share": sources[0].held_out.share,
        "held_out_lots": sources[0].held_out.lots,
        "validates_unverified": sources[0].held_out.validates_unverified,
        "excluded_pages": sorted(sources[0].excluded.names),
        "lanes": [lanes[number] for number in sorted(lanes)],
    }
    with _filling(run, checkpoint_name(step)) as partial:
        dcp.save({"model": weights, "optimizer": moments}, checkpoint_id=partial)
        if dist.get_rank() == 0:
            with (partial / PROGRESS).open("w") as file:
                print(json.dumps(progress), file=file, flush=True)
                os.fsync(file.fileno())
            run.commit_checkpoint(step, KEPT)


def export(config: Config, run: RunFolder, step: int, sources: Sequence[DataSource], task: Task) -> None:
    with exporting(config, run, MODEL, sources, task):
        if dist.get_rank() == 0:
            run.commit_model(step)


@contextmanager
def exporting(config: Config, run: RunFolder, name: str, sources: Sequence[DataSource], task: Task) -> Iterator[Path]:
    """A temporary folder with the whole model, which every worker may read, and which rank 0 may commit as `name`."""
    with _filling(run, name) as partial:
        task.export(partial)
        if dist.get_rank() == 0:
            (partial / "README.md").write_text(model_card(config, sources), "utf-8")
        dist.barrier()
        yield partial


@contextmanager
def _filling(run: RunFolder, name: str) -> Iterator[Path]:
    """A temporary folder for all workers to fill, which rank 0 then commits as `name`."""
    with naming_a_full_disk(run.folder):
        if dist.get_rank() == 0:
            run.open_partial(name)
        dist.barrier()
        yield run.partial(name)
    dist.barrier()
