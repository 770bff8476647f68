"""What a run's settings make of its model. The plan of a run and its workers both decide it here."""

from collections.abc import Hashable, Sequence
from typing import Any, get_args

import torch

from pagefork.model.card import Card, SheetKind
from pagefork.model.codec import Codec
from pagefork.model.markups import MARKUPS
from pagefork.training.branches import sharding
from pagefork.training.branches.adapters import Adapters
from pagefork.training.branches.memory import Memory, count_weights
from pagefork.training.branches.tower import choose_trained
from pagefork.training.config import BranchConfig


def card_of(config: BranchConfig) -> Card:
    markup = config.markup if config.objective == "tree" else MARKUPS[config.markup].sequential
    assert markup
    return Card(markup, config.image_px, tuple(kind for kind in get_args(SheetKind) if getattr(config, kind)))


def precision_of(config: BranchConfig, has_quick_bf16: bool) -> torch.dtype:
    return torch.bfloat16 if {"fp32": False, "bf16": True, "auto": has_quick_bf16}[config.precision] else torch.float32


def adapt(model: Any, codec: Codec, config: BranchConfig, compute: torch.dtype) -> Adapters | None:
    """Leaves `requires_grad` on just the weights that are trained. With LoRA it adds the adapters, and returns them."""
    rank = config.lora_rank
    adapters = Adapters(model, codec, rank, config.lora_alpha or 2 * rank, compute) if rank else None
    choose_trained(model, config.train_vision)
    return adapters


def plan_memory(
    model: Any,
    config: BranchConfig,
    nodes: Sequence[Hashable],
    device_bytes: float,
    compute: torch.dtype,
    *,
    is_compiled: bool,
) -> tuple[Memory, int]:
    """How the adapted model lies in a worker's memory, and how many of its layers are recomputed."""
    device_bytes = min(device_bytes, 1e9 * config.memory_gb) if config.memory_gb else device_bytes
    weights = sum(count_weights([model.get_decoder(), model.lm_head]))
    layout = sharding.plan(config.sharding, weights, nodes, device_bytes, compute)
    memory = Memory(model, layout, config.device, compute, is_compiled, config.turns)
    if config.recompute == "auto":
        return memory, memory.layers_to_recompute(config.sequence_tokens, device_bytes)
    return memory, len(model.get_decoder().layers) if config.recompute else 0
