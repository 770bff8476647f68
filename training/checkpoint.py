"""What a run leaves: sharded checkpoints, and the exported model. Each appears whole or not at all."""

import json
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import (
    StateDictOptions,
    get_model_state_dict,
    get_state_dict,
    set_state_dict,
)

from pagefork.errors import PageforkError, require_version
from pagefork.model.backbone import Codec
from pagefork.training.config import Config
from pagefork.training.step import TreeLoss

FORMAT_VERSION = 1
_KEPT = 2
_MAY_CHANGE = {"steps", "checkpoint_every", "wandb", "output", "attention"}


class Progress(NamedTuple):
    step: int
    positions: list[int]  # each worker's place in the data
    folder: Path | None = None


def latest(config: Config) -> Progress:
    """Where the run in `config.output` stands. Raises if it is another run, rather than mix the two."""
    if not (folders := _checkpoints(config)):
        if Path(config.output, "model").exists():
            raise PageforkError(f"{config.output} holds a model and no checkpoint to go on from; give another --output")
        return Progress(0, [0] * config.workers)
    saved = json.loads((folders[-1] / "progress.json").read_bytes())
    require_version(folders[-1], saved["format_version"], FORMAT_VERSION)
    now = config.model_dump(exclude=_MAY_CHANGE)
    if changed := [f"{name} = {value}" for name, value in saved["config"].items() if now.get(name, value) != value]:
        raise PageforkError(f"{config.output} holds a run with {', '.join(changed)}; give another --output")
    if saved["step"] > config.steps:
        raise PageforkError(f"{config.output} holds a run that is already at step {saved['step']}")
    return Progress(saved["step"], saved["positions"], folders[-1])


def load(folder: Path, loss: TreeLoss, optimizer: torch.optim.Optimizer) -> None:
    weights, moments = get_state_dict(loss, optimizer)
    dcp.load({"model": weights, "optimizer": moments}, checkpoint_id=folder)
    set_state_dict(loss, optimizer, model_state_dict=weights, optim_state_dict=moments)


def save(config: Config, step: int, position: int, loss: TreeLoss, optimizer: torch.optim.Optimizer) -> None:
    partial = Path(config.output, "checkpoints", ".partial")
    positions = [0] * config.workers
    dist.all_gather_object(positions, position)
    weights, moments = get_state_dict(loss, optimizer)
    dcp.save({"model": weights, "optimizer": moments}, checkpoint_id=partial)
    if dist.get_rank() == 0:
        state = {"format_version": FORMAT_VERSION, "step": step, "positions": positions, "config": config.model_dump()}
        (partial / "progress.json").write_text(json.dumps(state, indent=2))
        partial.rename(partial.with_name(f"step-{step:08}"))
        for old in _checkpoints(config)[:-_KEPT]:
            shutil.rmtree(old)
    dist.barrier()


def export(model: Any, codec: Codec, folder: Path) -> None:
    """An ordinary transformers model, with a card that says how to talk to it."""
    weights = get_model_state_dict(model, options=StateDictOptions(full_state_dict=True, cpu_offload=True))
    if dist.get_rank() == 0:
        if model.config.tie_word_embeddings:
            del weights["lm_head.weight"]
        partial = folder.with_name(".partial-model")
        shutil.rmtree(partial, ignore_errors=True)
        model.save_pretrained(partial, state_dict=weights)
        codec.processor.save_pretrained(partial)
        codec.card.save(partial)
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
    dist.barrier()


def _checkpoints(config: Config) -> list[Path]:
    return sorted(Path(config.output).glob("checkpoints/step-*"))
