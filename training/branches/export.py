"""Saves the trained model as an ordinary transformers model, a few weights at a time, so it is never held twice."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from safetensors import safe_open
from torch import Tensor
from torch.distributed.checkpoint.state_dict import get_model_state_dict
from torch.distributed.tensor import DTensor
from transformers.utils import SAFE_WEIGHTS_INDEX_NAME, SAFE_WEIGHTS_NAME
from transformers.utils.logging import disable_progress_bar

from pagefork.training.branches.adapters import Adapters

FILE_BYTES = 2 * 10**9


def export_weights(
    model: Any, folder: Path, precisions: Mapping[Tensor, torch.dtype], adapters: Adapters | None
) -> None:
    """Every worker calls it, and rank 0 writes. The files are in fp32.

    A weight is first rounded to the precision in which it was multiplied, which `precisions` gives. Updates that are
    too small for bf16 never affected the loss, so in fp32 they overshoot. A weight's sum with its adapter is not
    rounded again, which would lose the adapter's smaller effects.
    """
    state: Any = get_model_state_dict(model)
    rounding = {name: precisions.get(weight) for name, weight in model.named_parameters(remove_duplicate=False)}

    def read(name: str) -> Tensor:
        weight = state[name].to(rounding.get(name))
        return (weight.full_tensor() if isinstance(weight, DTensor) else weight).float()

    names = adapters.plain_names if adapters else list(state)
    if model.config.tie_word_embeddings:
        names = [name for name in names if name != "lm_head.weight"]
    weights = ((name, adapters.merged(name, read) if adapters else read(name)) for name in names)
    if dist.get_rank() == 0:
        _write(model, folder, weights)
    else:
        for _ in weights:  # Gathering a weight takes all the workers.
            pass


def _write(model: Any, folder: Path, weights: Iterable[tuple[str, Tensor]]) -> None:
    """transformers writes each file, since it knows what each family calls its weights on disk."""
    disable_progress_bar()
    files: list[Path] = []
    for part in _parts(weights):
        model.save_pretrained(folder, state_dict=part)
        files.append((folder / SAFE_WEIGHTS_NAME).rename(folder / f"part-{len(files)}"))
        part.clear()
    if len(files) == 1:
        files[0].rename(folder / SAFE_WEIGHTS_NAME)
        return
    size, places = sum(file.stat().st_size for file in files), dict[str, str]()
    for number, file in enumerate(files, 1):
        named = file.rename(folder / f"model-{number:05}-of-{len(files):05}.safetensors")
        with safe_open(named, "pt") as tensors:
            places |= dict.fromkeys(tensors.keys(), named.name)
    index = {"metadata": {"total_size": size}, "weight_map": places}
    (folder / SAFE_WEIGHTS_INDEX_NAME).write_text(json.dumps(index, indent=2) + "\n")


def _parts(weights: Iterable[tuple[str, Tensor]]) -> Iterator[dict[str, Tensor]]:
    part, size = dict[str, Tensor](), 0
    for name, weight in weights:
        if part and size + weight.nbytes > FILE_BYTES:
            yield part
            part, size = {}, 0
        part[name], size = weight.cpu(), size + weight.nbytes
    yield part
