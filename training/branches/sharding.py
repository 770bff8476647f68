"""FSDP over the decoder. The frozen tower is whole on every worker, so one may skip it without hanging the rest."""

import math
import os
from collections.abc import Hashable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

_STATE_BYTES = 16  # a weight, its gradient and Adam's two moments, in fp32
_STATE_SHARE, _WHOLE_SHARE = 0.5, 0.2  # of a device's memory; the rest is for activations and the tower


class Plan(NamedTuple):
    replicas: int
    shards: int
    keeps_whole: bool  # there is room for whole weights and gradients, so a step's packs need no traffic between them


def plan(sharding: str, weights: int, nodes: Sequence[Hashable], memory_bytes: int, compute: torch.dtype) -> Plan:
    """`nodes` has each worker's node. On unequal nodes, a replica takes the most workers that no node's edge splits."""
    shards = math.gcd(*(len(list(workers)) for _, workers in groupby(nodes)))
    fits = _STATE_BYTES * weights / shards <= _STATE_SHARE * memory_bytes
    if sharding == "full" or (sharding == "auto" and not fits):
        shards = len(nodes)
    has_room = (4 + compute.itemsize) * weights <= _WHOLE_SHARE * memory_bytes
    return Plan(len(nodes) // shards, shards, has_room and len(nodes) > 1)


def device_memory(device: torch.device, sharers: int) -> int:
    """`sharers` is how many workers this node has."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // sharers


def shard(loss: Any, layout: Plan, device: torch.device, compute: torch.dtype) -> None:
    """Weights, and so the optimiser's state, stay fp32. Only the copies gathered for compute are cast."""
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
    """Drops the whole weights that a forward pass with no backward pass has left."""
    for module in (*loss.decoder.layers, loss):
        module.reshard()


def before_pack(loss: Any, layout: Plan, *, is_last: bool) -> None:
    """Gradients cross between nodes once a step. With room, nothing moves within a node between packs either."""
    if layout.keeps_whole:
        loss.set_requires_gradient_sync(is_last)
        loss.set_reshard_after_backward(is_last)
    elif layout.replicas > 1:
        loss.set_requires_all_reduce(is_last)
