"""Compiles the decoder's layers for training, once a step of one layer has given the plain path's gradients."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from pagefork.model.attention import Backend
from pagefork.model.backbone import vision_modules
from pagefork.model.families.family import Prompt
from pagefork.model.fast_paths import WHOLE_MODEL, agrees
from pagefork.model.tree import Branch, TokenTree
from pagefork.training.branches.packing import Example, pack
from pagefork.training.branches.step import TreeLoss


def compiles_rightly(
    model: Any, backend: Backend, device: torch.device, compute: torch.dtype, length: int | None
) -> bool:
    """Tries a copy of the model that has only its first layer, before FSDP. A failure then leaves nothing to undo.

    `length` is that of every pack, if they all have one. The compiler keeps this trial's kernels for the real layers.
    """
    layers = model.get_decoder().layers
    shared = {id(module): module for module in vision_modules(model)}
    copied = copy.deepcopy(model, shared | {id(layers): nn.ModuleList([copy.deepcopy(layers[0])])})
    loss = TreeLoss(copied, backend, device).to(device, compute)
    weights = [weight for weight in loss.parameters() if weight.requires_grad]
    size = min(length or 256, 256) // 4
    tokens = tuple(40 + place % 50 for place in range(size))
    tree = TokenTree(tokens, branches=(Branch(size // 2, TokenTree(tokens[::-1])),))
    packed = pack([Example(Prompt(tokens[:1], torch.zeros(1, 1, dtype=torch.int64), {}), tree)] * 2, length)

    def step() -> Sequence[Tensor]:
        losses = loss(packed, None)
        return [losses.detach(), *torch.autograd.grad(losses.sum(), weights)]

    def compiled_step() -> Sequence[Tensor]:
        loss.compile_parts(dynamic=length is None)
        return step()

    return agrees("the compiled layers", compiled_step, step(), WHOLE_MODEL)
