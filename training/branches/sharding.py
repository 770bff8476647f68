"""Applies FSDP to the decoder. The vision tower is replicated, so a worker may skip it without hanging the others."""

import math
from collections.abc import Hashable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

from pagefork.model import cpu

_STATE_BYTES = 16  # The bytes of a weight, its gradient and Adam's two moments, in fp32.
# The shares of a device's memory for the sharded state, and for unsharded weights and gradients.
_STATE_SHARE, _WHOLE_SHARE = 0.5, 0.2


class Plan(NamedTuple):
    replicas: int
    shards: int
    # Whether unsharded weights and gradients fit in memory, so that no collective is needed between a step's packs.
    keeps_whole: bool


def plan(sharding: str, weights: int, nodes: Sequence[Hashable], memory_bytes: float, compute: torch.dtype) -> Plan:
    """Chooses between HSDP, which shards within each node, and sharding over all workers.

    `nodes` has each worker's node. If nodes are unequal, a shard group has the greatest common divisor of their sizes.
    """
    shards = math.gcd(*(len(list(workers)) for _, workers in groupby(nodes)))
    fits = _STATE_BYTES * weights / shards <= _STATE_SHARE * memory_bytes
    if sharding == "full" or (sharding == "auto" and not fits):
        shards = len(nodes)
    has_room = (4 + compute.itemsize) * weights <= _WHOLE_SHARE * memory_bytes
    return Plan(len(nodes) // shards, shards, has_room and len(nodes) > 1)


def device_memory(device: torch.device, sharers: int) -> int:
    """The memory of one worker. On a CPU, the node's is divided among its `sharers` workers."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return cpu.memory_bytes() // sharers


def shard(loss: Any, layout: Plan, device: torch.device, compute: torch.dtype) -> None:
    """Shards the decoder and the head.

    Trained weights and the optimiser's state stay in fp32, and only gathered copies are cast.
    """
    mesh = init_device_mesh(device.type, layout[:2], mesh_dim_names=("replicas", "shards"))
    policy = MixedPrecisionPolicy(param_dtype=compute, reduce_dtype=torch.float32)
    for module in (*loss.decoder.layers, loss):
        fully_shard(
            module,
            mesh=mesh if layout.replicas > 1 else mesh["shards"],
            mp_policy=policy,
            reshard_after_forward=not layout.keeps_whole and module is not loss,
        )


def release(loss: Any) -> None:
    """Reshards the weights, which stay gathered after a forward pass that has no backward pass."""
    for module in (*loss.decoder.layers, loss):
        module.reshard()


def before_pack(loss: Any, layout: Plan, *, is_last: bool) -> None:
    """Sets up gradient accumulation: nodes all-reduce only after a step's last pack.

    With `keeps_whole`, the reduce-scatter and the resharding within a node wait for that pack too.
    """
    if layout.keeps_whole:
        loss.set_requires_gradient_sync(is_last)
        loss.set_reshard_after_backward(is_last)
    elif layout.replicas > 1:
        loss.set_requires_all_reduce(is_last)
