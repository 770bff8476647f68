"""Makes a model faster on a CPU. A tuned model can no longer be trained or saved."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from pagefork.model.backbone import vision_modules
from pagefork.model.families import family_of

_TYPICAL_ROWS = 16
_MANY_ROWS = 7
_BF16_ATTENTION = "pagefork_bf16"
_WORTH_CASTING = 512  # A layer that is narrower than this spends more on casts than bf16 saves.


def has_bf16() -> bool:
    """Whether the CPU has bf16 instructions. Without them, a product in bf16 is many times slower than in fp32."""
    capabilities = torch.cpu.get_capabilities()
    return torch.backends.mkldnn.is_available() and any(capabilities.get(name) for name in ("bf16", "avx512_bf16"))


def memory_bytes() -> int:
    """The machine's memory, or the limit of the container that this process is in."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # These are the files of cgroup v2 and v1.
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)


def tune(model: Any) -> None:
    if torch.backends.mkldnn.is_available():
        _replace_linears(model.get_decoder(), PackedLinear)
        model.lm_head = PackedLinear(model.lm_head)
    tune_tower(model, in_bf16=has_bf16())


def tune_tower(model: Any, *, in_bf16: bool) -> None:
    tower: Any = vision_modules(model)[0]
    if in_bf16:
        _replace_linears(tower, lambda linear: Bf16Linear(linear) if linear.in_features >= _WORTH_CASTING else linear)
        if tower.config.hidden_size >= _WORTH_CASTING:
            tower.config._attn_implementation = _BF16_ATTENTION
    family_of(model).tune_tower_for_cpu(model)


def _attend_in_bf16(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None = None, **options: Any
) -> tuple[Tensor, None]:
    """This is twice as fast as fp32. With inputs that are not contiguous, it would be fifteen times as slow."""
    query, key, value = (each.bfloat16().contiguous() for each in (query, key, value))
    return sdpa_attention_forward(module, query, key, value, attention_mask, **options)[0].float(), None


AttentionInterface.register(_BF16_ATTENTION, _attend_in_bf16)
AttentionMaskInterface.register(_BF16_ATTENTION, sdpa_mask)


class PackedLinear(nn.Module):
    """A linear layer whose weight is packed once into oneDNN's layout, as torch's compiler does for frozen models.

    With few rows, torch otherwise spends most of each call repacking the weight. With many, bf16 is faster.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), _TYPICAL_ROWS)
        self._bias = linear.bias
        self._for_many_rows = Bf16Linear(linear) if has_bf16() and linear.in_features >= _WORTH_CASTING else None

    def forward(self, x: Tensor) -> Tensor:
        if self._for_many_rows and x.shape[:-1].numel() >= _MANY_ROWS:
            return self._for_many_rows(x)
        return torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, "none", [], "")


class Bf16Linear(nn.Module):
    """Multiplies in bf16 and returns fp32, so that sums and norms keep their precision."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._weight = linear.weight.detach().bfloat16()
        self._bias = None if linear.bias is None else linear.bias.detach().bfloat16()

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x.bfloat16(), self._weight, self._bias).float()


def _replace_linears(module: nn.Module, make: Callable[[nn.Linear], nn.Module]) -> None:
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, make(child))
        else:
            _replace_linears(child, make)
