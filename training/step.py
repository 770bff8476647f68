"""One optimiser step on packed trees, under FSDP. Needs only torch and transformers."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.nn.functional import cross_entropy
from torch.utils.checkpoint import checkpoint

from pagefork.errors import PageforkError
from pagefork.model.attention import BACKENDS
from pagefork.model.backbone import hidden_states, vision_modules
from pagefork.training.packing import NO_TARGET, Pack

_LOGITS_AT_ONCE = 1024  # rows; all 16K of Qwen3-VL's would take 9 GiB


class TreeLoss(nn.Module):
    """The summed next-token loss of a pack. The vision tower is frozen, and decoder layers are checkpointed."""

    def __init__(self, model: Any, attention: str, device: torch.device) -> None:
        super().__init__()
        self.model, self._backend, self._device = model, BACKENDS[attention], device
        model.get_decoder().gradient_checkpointing_enable({"use_reentrant": False})
        model.train()
        for module in vision_modules(model):
            module.requires_grad_(False).eval()

    def hidden_states(self, pack: Pack) -> Tensor:
        attend = self._backend(pack.segments, self._device)
        return hidden_states(self.model, pack.tokens_S, pack.positions_AS, pack.vision, attend)

    def forward(self, pack: Pack) -> Tensor:
        targets_S = pack.targets_S.to(self._device)
        predicts = targets_S != NO_TARGET
        hidden, targets = self.hidden_states(pack)[predicts], targets_S[predicts]
        chunks = zip(hidden.split(_LOGITS_AT_ONCE), targets.split(_LOGITS_AT_ONCE), strict=True)
        return torch.stack([checkpoint(self._loss, *chunk, use_reentrant=False) for chunk in chunks]).sum()

    def _loss(self, hidden: Tensor, targets: Tensor) -> Tensor:
        return cross_entropy(self.model.lm_head(hidden).float(), targets, reduction="sum")


def shard(loss: TreeLoss, device: torch.device, compute: torch.dtype) -> None:
    """Weights, and so the optimiser's state, stay fp32. Only the copies gathered for compute are cast."""
    mesh = init_device_mesh(device.type, (dist.get_world_size(),))
    policy = MixedPrecisionPolicy(param_dtype=compute, reduce_dtype=torch.float32)
    for module in (*vision_modules(loss.model), *loss.model.get_decoder().layers, loss):
        fully_shard(module, mesh=mesh, mp_policy=policy)


def make_optimizer(loss: TreeLoss, weight_decay: float) -> torch.optim.Optimizer:
    trained = [weight for weight in loss.parameters() if weight.requires_grad]
    groups = [
        {"params": [weight for weight in trained if weight.ndim > 1], "weight_decay": weight_decay},
        {"params": [weight for weight in trained if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.95))


def train_step(
    loss: TreeLoss, optimizer: torch.optim.Optimizer, packs: Sequence[Pack], max_grad_norm: float
) -> dict[str, float]:
    """The loss is the mean over the targets of all workers' packs, however they are shared out."""
    targets, tokens = summed([sum(p.target_count for p in packs), sum(len(p.tokens_S) for p in packs)])
    total = 0.0
    for pack in packs:
        pack_loss = loss(pack) / targets
        (pack_loss * dist.get_world_size()).backward()  # FSDP takes the mean over workers
        total += pack_loss.item()
    norm: Any = nn.utils.clip_grad_norm_(loss.parameters(), max_grad_norm)
    (mean,), grad_norm = summed([total]), norm.full_tensor().item()
    if not torch.tensor([mean, grad_norm]).isfinite().all():
        raise PageforkError(f"the loss is {mean} and the gradient's norm is {grad_norm}; try a lower learning_rate")
    optimizer.step()
    optimizer.zero_grad()
    return {"loss": mean, "grad_norm": grad_norm, "tokens": int(tokens), "targets": int(targets)}


def summed(values: Sequence[float]) -> list[float]:
    """Over all workers."""
    tensor = torch.tensor(values, dtype=torch.float64, device="cuda" if dist.get_backend() == "nccl" else "cpu")
    dist.all_reduce(tensor)
    return tensor.tolist()
