"""One optimiser step on packed trees, under FSDP. Needs only torch and transformers."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.checkpoint import checkpoint

from pagefork.model.attention import Backend
from pagefork.model.backbone import hidden_states, vision_modules
from pagefork.training.branches.packing import NO_TARGET, Pack
from pagefork.training.branches.sharding import Plan, before_pack
from pagefork.training.collectives import require_finite, summed

_LOGITS_AT_ONCE = 1024  # Rows of logits. With a vocabulary of 150,000, all 16,384 rows of a pack would take 9 GiB.

Batch = tuple[Pack, Tensor | None]  # A pack, and the features of its images.


class TreeLoss(nn.Module):
    """A pack's summed next-token loss, as two numbers: that of the layout and that of the content."""

    def __init__(self, model: Any, backend: Backend, device: torch.device, *, recompute: bool = True) -> None:
        super().__init__()
        # The vision tower is not part of this module, so FSDP leaves it alone.
        self.decoder, self.head = model.get_decoder(), model.lm_head
        self._losses: Callable[[Tensor, Tensor], Tensor] = self._cross_entropy
        if recompute:
            self.decoder.gradient_checkpointing_enable({"use_reentrant": False})
            self._losses = partial(checkpoint, self._cross_entropy, use_reentrant=False)
        self.train()
        for module in vision_modules(model):
            module.requires_grad_(False).eval().to(device)
        self.hidden_states: Callable[[Pack, Tensor | None], Tensor] = lambda pack, features_LTD: hidden_states(
            model, pack.tokens_S, pack.positions_AS, features_LTD, backend(pack.segments, device)
        )

    def forward(self, pack: Pack, features_LTD: Tensor | None) -> Tensor:
        places = (pack.targets_S != NO_TARGET).nonzero()[:, 0]
        hidden = self.hidden_states(pack, features_LTD)[places]
        targets, is_content = (x[places].to(hidden.device) for x in (pack.targets_S, pack.is_content_S))
        chunks = zip(hidden.split(_LOGITS_AT_ONCE), targets.split(_LOGITS_AT_ONCE), strict=True)
        losses = torch.cat([self._losses(*chunk) for chunk in chunks])
        return torch.stack([(losses * ~is_content).sum(), (losses * is_content).sum()])

    def _cross_entropy(self, hidden: Tensor, targets: Tensor) -> Tensor:
        return cross_entropy(self.head(hidden).float(), targets, reduction="none")


class LossTotals:
    """Sums losses and token counts over packs."""

    def __init__(self) -> None:
        self._rows: list[Tensor] = []

    def add(self, pack: Pack, losses: Tensor) -> None:
        content = int(pack.is_content_S[pack.targets_S != NO_TARGET].sum())
        tokens = len(pack.tokens_S) if pack.target_count else 0  # An idle worker's one token is not counted.
        counts = [pack.target_count - content, content, tokens]
        self._rows.append(torch.cat([losses.detach().double().cpu(), torch.tensor(counts)]))

    def of_all_workers(self) -> dict[str, float]:
        layout, content, layout_targets, content_targets, tokens = summed(sum(self._rows, torch.zeros(5)).tolist())
        targets = layout_targets + content_targets
        return {
            "loss": (layout + content) / max(targets, 1),
            "layout_loss": layout / max(layout_targets, 1),
            "content_loss": content / max(content_targets, 1),
            "tokens": int(tokens),
            "targets": int(targets),
        }


def make_optimizer(loss: TreeLoss, weight_decay: float, vision: Sequence[nn.Parameter] = ()) -> torch.optim.Optimizer:
    """`vision` has the tower's trained weights. Their groups are marked with `is_vision`."""
    groups = _groups([weight for weight in loss.parameters() if weight.requires_grad], weight_decay)
    groups += [group | {"is_vision": True} for group in _groups(vision, weight_decay)]
    # The unfused optimiser would make a copy of every weight.
    return torch.optim.AdamW(groups, betas=(0.9, 0.95), fused=True)


def _groups(weights: Sequence[nn.Parameter], weight_decay: float) -> list[dict[str, Any]]:
    groups = [
        {"params": [weight for weight in weights if weight.ndim > 1], "weight_decay": weight_decay},
        {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    return [group for group in groups if group["params"]]


def train_step(
    loss: TreeLoss,
    optimizer: torch.optim.Optimizer,
    layout: Plan,
    batches: Iterable[Batch],
    count: int,
    max_grad_norm: float,
    vision: Sequence[nn.Parameter] = (),
    layout_weight: float = 1,
) -> dict[str, float]:
    """One optimiser step. The loss is the mean over all workers' target tokens, however the packs are divided.

    `layout_weight` changes only the gradient, so the losses of runs with different weights can be compared.
    """
    tally = LossTotals()
    for turn, (pack, features_LTD) in enumerate(batches, 1):
        before_pack(loss, layout, is_last=turn == count)
        losses = loss(pack, features_LTD)
        (layout_weight * losses[0] + losses[1]).backward()
        tally.add(pack, losses)
    figures = tally.of_all_workers()
    grads = [weight.grad for weight in loss.parameters() if weight.grad is not None]
    # FSDP averaged over workers, and the loss must be averaged over targets.
    torch._foreach_mul_(grads, dist.get_world_size() / figures["targets"])
    vision_grads = [_summed_gradient(weight).div_(figures["targets"]) for weight in vision]
    # Sharded and whole tensors cannot share an operation, so each kind has its own norm and its own clipping.
    sharded_norm: Any = nn.utils.get_total_norm(grads)
    norm = math.hypot(sharded_norm.full_tensor().item(), nn.utils.get_total_norm(vision_grads).item())
    require_finite(figures["loss"], norm)
    if norm > max_grad_norm:
        for own in filter(None, (grads, vision_grads)):
            torch._foreach_mul_(own, max_grad_norm / norm)
    optimizer.step()
    optimizer.zero_grad()
    return figures | {"grad_norm": norm}


def _summed_gradient(weight: nn.Parameter) -> Tensor:
    """Sums a replicated weight's gradient over the workers. One that had no page in this step has none yet."""
    if weight.grad is None:
        weight.grad = torch.zeros_like(weight)
    dist.all_reduce(weight.grad)
    return weight.grad
