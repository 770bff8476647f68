"""Counts one pack's forward and backward pass, for Qwen3-VL-2B under FSDP on one of 32 workers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
import torch.distributed as dist
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.distributed.device_mesh import init_device_mesh
from torch.testing._internal.distributed.fake_pg import FakeStore

from pagefork.model import attention, kernels
from pagefork.training.branches import sharding
from pagefork.training.branches.packing import Pack, pack
from pagefork.training.branches.step import TreeLoss
from parts.counting import Counts
from parts.shapes import SPECIAL, qwen_sizes, saved_shapes
from parts.stepper import BUDGET, example, packs, random_model

CPU, LAYOUT = torch.device("cpu"), sharding.Plan(4, 8, keeps_whole=True)


@contextmanager
def fake_cluster(layout: sharding.Plan) -> Iterator[None]:
    """Within this, new tensors have no data, collectives do nothing, and attention calls a GPU's operators."""
    dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=layout.replicas * layout.shards)
    mesh = init_device_mesh("cpu", layout[:2], mesh_dim_names=("replicas", "shards"))
    try:
        with (
            patch.object(sharding, "init_device_mesh", lambda *_, **__: mesh),
            patch.object(attention, "make_kernel", kernels._TorchFlash),
            FakeTensorMode(allow_non_fake_inputs=True),
        ):
            yield
    finally:
        dist.destroy_process_group()
        torch.compiler.reset()


def real_pack() -> tuple[Pack, int]:
    """A pack of real pages' shapes, and how many of its tokens are of images."""
    packed = pack(next(packs(list(map(example, saved_shapes())), BUDGET)), BUDGET)
    return packed, int((packed.tokens_S == SPECIAL["image_token_id"]).sum())


def sharded_loss(model: Any, layout: sharding.Plan, recomputed: int, *, compiled: bool) -> TreeLoss:
    loss = TreeLoss(model, attention.split, CPU)
    loss.recompute(recomputed)
    if compiled:
        loss.compile_parts(dynamic=False)
    sharding.shard(loss, layout, CPU, torch.bfloat16)
    return loss


def count_pack(recomputed: int, *, compiled: bool) -> dict[str, float]:
    """The pack is a step's last, so FSDP sums its gradients with the others' and reduces them."""
    (packed, image_tokens), counts = real_pack(), Counts()
    with fake_cluster(LAYOUT), counts.of_compiled_code():
        loss = sharded_loss(random_model(*qwen_sizes(is_full=True)), LAYOUT, recomputed, compiled=compiled)
        features_LTD = torch.empty(4, image_tokens, 2048, dtype=torch.bfloat16)
        sharding.before_pack(loss, LAYOUT, is_last=False)
        loss(packed, features_LTD).sum().backward()
        counts.kernels.clear()
        counts.traffic.clear()
        sharding.before_pack(loss, LAYOUT, is_last=True)
        with counts:
            loss(packed, features_LTD).sum().backward()
    return {"kernels": counts.kernels.total(), "traffic_gb": counts.traffic.total() / 1e9}
