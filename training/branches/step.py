"""One optimiser step on packed trees, under FSDP. Needs only torch and transformers."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.checkpoint import checkpoint

from pagefork.model.attention import Backend
from pagefork.model.backbone import hidden_states
from pagefork.model.fast_paths import compile_layers
from pagefork.model.transfer import upload
from pagefork.training.branches.packing import NO_TARGET, Pack
from pagefork.training.branches.sharding import Plan, before_pack
from pagefork.training.collectives import require_finite, summed

LOGITS_AT_ONCE = 1024  # Rows of logits. With a vocabulary of 150,000, all 16,384 rows of a pack would take 9 GiB.

Batch = tuple[Pack, Tensor | None]  # A pack, and the features of its images.


class TreeLoss(nn.Module):
    """A pack's summed next-token loss, as two numbers: that of the layout and that of the content."""

    def __init__(self, model: Any, backend: Backend, device: torch.device) -> None:
        super().__init__()
        # The vision tower is not part of this module, so FSDP leaves it alone.
        self.decoder, self.head = model.get_decoder(), model.lm_head
        self._losses: Callable[[nn.Module, Tensor, Tensor], Tensor] = _cross_entropy
        self._recomputes_logits = False
        self.train()
        self.hidden_states: Callable[[Pack, Tensor | None], Tensor] = lambda pack, features_LTD: hidden_states(
            model, pack.tokens_S, pack.positions_AS, features_LTD, backend(pack.segments, device)
        )

    def recompute(self, layers: int) -> None:
        """Checkpoints the logits and this many layers.

        They are the first ones. The backward pass reaches those last, when the other layers have freed their memory.
        """
        self.decoder.gradient_checkpointing_enable({"use_reentrant": False})
        for layer in self.decoder.layers[layers:]:
            layer.gradient_checkpointing = False
        self._recomputes_logits = True

    def compile_parts(self, *, dynamic: bool) -> None:
        """Compiles the layers and the loss. Unless it is `dynamic`, all packs must be padded to one length."""
        compile_layers(self.decoder.layers, dynamic=dynamic)
        self._losses = torch.compile(_cross_entropy, dynamic=False)

    def forward(self, pack: Pack, features_LTD: Tensor | None) -> Tensor:
        count = pack.target_count
        if self._losses is not _cross_entropy:  # Every chunk is filled up with the last token, which has no target.
            count = max(-(-count // LOGITS_AT_ONCE), 1) * LOGITS_AT_ONCE
        places = (pack.targets_S != NO_TARGET).nonzero_static(size=count, fill_value=len(pack.tokens_S) - 1)[:, 0]
        hidden = self.hidden_states(pack, features_LTD)
        on_host = places, pack.targets_S[places], pack.is_content_S[places]
        places, targets, is_content = (upload(tensor, hidden.device) for tensor in on_host)
        chunks = zip(hidden.index_select(0, places).split(LOGITS_AT_ONCE), targets.split(LOGITS_AT_ONCE), strict=True)
        of_chunk = partial(checkpoint, self._losses, use_reentrant=False) if self._recomputes_logits else self._losses
        losses = torch.cat([of_chunk(self.head, *chunk) for chunk in chunks])
        return torch.stack([(losses * ~is_content).sum(), (losses * is_content).sum()])


def _cross_entropy(head: nn.Module, hidden: Tensor, targets: Tensor) -> Tensor:
    return cross_entropy(head(hidden).float(), targets, reduction="none", ignore_index=NO_TARGET)


class LossTotals:
    """Sums losses and token counts over packs. The losses stay on the device until they are all there."""

    def __init__(self) -> None:
        self._losses: list[Tensor] = []
        self._counts = np.zeros(3)

    def add(self, pack: Pack, losses: Tensor) -> None:
        self._losses.append(losses.detach())
        self._counts += pack.target_count - pack.content_count, pack.content_count, pack.token_count

    def of_all_workers(self) -> dict[str, float]:
        losses = torch.stack(self._losses).double().sum(0).tolist() if self._losses else [0, 0]
        layout, content, layout_targets, content_targets, tokens = summed([*losses, *self._counts])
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
