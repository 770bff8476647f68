"""Attention over many sequences that lie end to end, with its log-sum-exp, so that partial results can be merged.

A causal mask is aligned at the bottom right: a sequence's last query sees all of its keys. Tensors are named by shape:
Q queries, T keys, H heads, K key heads, D head size. Grouped keys and values are never expanded.
"""

from collections.abc import Iterator
from importlib.util import find_spec
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from pagefork.model.transfer import upload


class QKV(NamedTuple):
    query_QHD: Tensor
    key_TKD: Tensor
    value_TKD: Tensor


class KernelResult(NamedTuple):
    output_QHD: Tensor
    lse_HQ: Tensor  # The log-sum-exp is always in fp32.


class Kernel(Protocol):
    name: str

    def forward(self, inputs: QKV, scale: float) -> KernelResult: ...

    def backward(self, grad_QHD: Tensor, inputs: QKV, result: KernelResult, scale: float) -> QKV:
        """`result` may be merged from several kernels'. The gradients are then this kernel's share."""


def make_kernel(query_lengths: list[int], key_lengths: list[int], device: torch.device, *, causal: bool) -> Kernel:
    if device.type == "cpu":
        return _Looped(query_lengths, key_lengths, causal)
    return (_FlashAttn if find_spec("flash_attn") else _TorchFlash)(query_lengths, key_lengths, device, causal)


class _Flash:
    def __init__(self, query_lengths: list[int], key_lengths: list[int], device: torch.device, causal: bool) -> None:
        sides = (query_lengths, key_lengths)
        starts = [upload(torch.tensor([0, *accumulate(lengths)], dtype=torch.int32), device) for lengths in sides]
        self._layout, self._causal = (*starts, *map(max, sides)), causal


class _TorchFlash(_Flash):
    """The operators behind `torch.nn.attention.varlen`, whose own backward pass cannot take a merged result."""

    name = "torch's FlashAttention"

    def forward(self, inputs: QKV, scale: float) -> KernelResult:
        flash = torch.ops.aten._flash_attention_forward
        output, lse, *self._no_dropout, _ = flash(*inputs, *self._layout, 0.0, self._causal, False, scale=scale)
        return KernelResult(output, lse)

    def backward(self, grad_QHD: Tensor, inputs: QKV, result: KernelResult, scale: float) -> QKV:
        flash = torch.ops.aten._flash_attention_backward
        arguments = (grad_QHD, *inputs, *result, *self._layout, 0.0, self._causal, *self._no_dropout)
        return QKV(*flash(*arguments, scale=scale))


class _FlashAttn(_Flash):
    """Calls flash-attn 2.8's forward and backward functions directly, without its autograd wrapper."""

    name = "flash-attn"

    def forward(self, inputs: QKV, scale: float) -> KernelResult:
        from flash_attn.flash_attn_interface import _flash_attn_varlen_forward

        return KernelResult(*_flash_attn_varlen_forward(*inputs, *self._layout, 0.0, scale, self._causal)[:2])

    def backward(self, grad_QHD: Tensor, inputs: QKV, result: KernelResult, scale: float) -> QKV:
        from flash_attn.flash_attn_interface import _flash_attn_varlen_backward

        grads = QKV(*map(torch.empty_like, inputs))
        plain = {"window_size_left": -1, "window_size_right": -1, "softcap": 0.0, "alibi_slopes": None}
        arguments = (grad_QHD, *inputs, *result, *grads, *self._layout, 0.0, scale, self._causal)
        _flash_attn_varlen_backward(*arguments, **plain, deterministic=False)
        return grads


class _Looped:
    """Calls the CPU's fused kernel once for each sequence, since it has no varlen one.

    It uses fp32, as bf16 is slower.
    """

    name = "torch's kernel for CPUs"

    def __init__(self, query_lengths: list[int], key_lengths: list[int], causal: bool) -> None:
        sides = (query_lengths, key_lengths)
        self._spans = [[slice(*ends) for ends in pairwise([0, *accumulate(lengths)])] for lengths in sides]
        self._causal = causal

    def forward(self, inputs: QKV, scale: float) -> KernelResult:
        output_QHD = torch.empty_like(inputs.query_QHD)
        lse_HQ = torch.empty(output_QHD.shape[1], len(output_QHD))
        for queries, _, own, mask in self._sequences(inputs):
            output, lse = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(*own, 0.0, scale=scale, **mask)
            output_QHD[queries], lse_HQ[:, queries] = output[0].transpose(0, 1), lse[0]
        return KernelResult(output_QHD, lse_HQ)

    def backward(self, grad_QHD: Tensor, inputs: QKV, result: KernelResult, scale: float) -> QKV:
        backward = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward
        grads = QKV(*map(torch.empty_like, inputs))
        for queries, keys, own, mask in self._sequences(inputs):
            merged = _batched(result.output_QHD[queries]), result.lse_HQ[None, :, queries]
            parts = backward(_batched(grad_QHD[queries]), *own, *merged, 0.0, scale=scale, **mask)
            for grad, span, part in zip(grads, (queries, keys, keys), parts, strict=True):
                grad[span] = part[0].transpose(0, 1)
        return grads

    def _sequences(self, inputs: QKV) -> Iterator[tuple[slice, slice, list[Tensor], dict[str, Any]]]:
        for queries, keys in zip(*self._spans, strict=True):
            own = [_batched(whole[span]) for whole, span in zip(inputs, (queries, keys, keys), strict=True)]
            rows, columns = queries.stop - queries.start, keys.stop - keys.start
            mask: dict[str, Any] = {"is_causal": self._causal}
            if self._causal and rows < columns:  # This kernel aligns its own causal mask at the top left.
                mask = {
                    "is_causal": False,
                    "attn_mask": torch.full((rows, columns), -torch.inf).triu(columns - rows + 1),
                }
            yield queries, keys, own, mask


def _batched(tensor_SHD: Tensor) -> Tensor:
    return tensor_SHD.float().transpose(0, 1)[None]
