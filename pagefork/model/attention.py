"""Ancestor attention: in a sequence of packed trees, a token sees only the path that leads to it.

A backbone's decoder layers hand their queries, keys and values to the `attend` argument of its forward pass. The
model's own code is not changed. Tensors are named by shape: H heads, K key heads, S tokens, D head size.
"""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

IMPLEMENTATION = "pagefork"

# (layer, query_HSD, key_KSD, value_KSD, scale) -> output_SHD
Attend = Callable[[int, Tensor, Tensor, Tensor, float], Tensor]


class Segment(NamedTuple):
    """A trunk or a branch, as it lies in the sequence. Segments are given in order, and cover it."""

    own: range
    ancestors: tuple[range, ...] = ()


def _delegate(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, *, scaling: float, attend: Attend, **_: Any
) -> tuple[Tensor, None]:
    return attend(module.layer_idx, query[0], key[0], value[0], scaling)[None], None


AttentionInterface.register(IMPLEMENTATION, _delegate)


def dense(segments: Sequence[Segment], device: torch.device) -> Attend:
    """The reference: one mask over the whole sequence."""
    length = segments[-1].own.stop
    mask_SS = torch.zeros(length, length, dtype=torch.bool, device=device)
    for own, ancestors in segments:
        for seen in (*ancestors, own):
            mask_SS[own.start : own.stop, seen.start : seen.stop] = True
    mask_SS.tril_()
    return lambda _, query, key, value, scale: fused(query, key, value, scale, attn_mask=mask_SS)


def varlen(segments: Sequence[Segment], device: torch.device) -> Attend:
    """Each segment is a sequence of its own, whose keys are its ancestors' followed by its own.

    With more keys than queries, a causal mask that is aligned at the bottom right is then exactly the ancestor mask.
    """
    seen = [torch.cat([torch.arange(r.start, r.stop) for r in (*ancestors, own)]) for own, ancestors in segments]
    query_lengths, key_lengths = [len(own) for own, _ in segments], list(map(len, seen))
    gather = torch.cat(seen).to(device)
    make = flash_varlen if device.type == "cuda" else _looped_varlen
    kernel = make(query_lengths, key_lengths, device)

    def attend(_: int, query_HSD: Tensor, key_KSD: Tensor, value_KSD: Tensor, scale: float) -> Tensor:
        return kernel(query_HSD, key_KSD.index_select(1, gather), value_KSD.index_select(1, gather), scale)

    return attend


BACKENDS = {"varlen": varlen, "dense": dense}

_Kernel = Callable[[Tensor, Tensor, Tensor, float], Tensor]


def flash_varlen(query_lengths: list[int], key_lengths: list[int], device: torch.device) -> _Kernel:
    """FlashAttention: flash-attn's where it is installed, and else the copy in torch."""
    starts = [
        torch.tensor([0, *accumulate(lengths)], dtype=torch.int32, device=device)
        for lengths in (query_lengths, key_lengths)
    ]
    layout = (starts[0], starts[1], max(query_lengths), max(key_lengths))
    has_flash_attn = find_spec("flash_attn") is not None

    def kernel(query_HSD: Tensor, key_KSD: Tensor, value_KSD: Tensor, scale: float) -> Tensor:
        query, key, value = (x.transpose(0, 1).contiguous() for x in (query_HSD, key_KSD, value_KSD))
        if has_flash_attn:
            from flash_attn import flash_attn_varlen_func

            return flash_attn_varlen_func(query, key, value, *layout, softmax_scale=scale, causal=True)
        from torch.nn.attention.varlen import varlen_attn

        # Not every torch that we support takes grouped keys here.
        key, value = (x.repeat_interleave(len(query_HSD) // len(key_KSD), dim=1) for x in (key, value))
        output = varlen_attn(query, key, value, *layout, scale=scale, window_size=(-1, 0))
        assert isinstance(output, Tensor)
        return output

    return kernel


def _looped_varlen(query_lengths: list[int], key_lengths: list[int], device: torch.device) -> _Kernel:
    """A CPU has no varlen kernel, so its fused kernel is called once a segment."""
    masks = [
        {"is_causal": True} if q == k else {"attn_mask": torch.ones(q, k, dtype=torch.bool, device=device).tril(k - q)}
        for q, k in zip(query_lengths, key_lengths, strict=True)
    ]

    def kernel(query_HSD: Tensor, key_KSD: Tensor, value_KSD: Tensor, scale: float) -> Tensor:
        parts = query_HSD.split(query_lengths, 1), key_KSD.split(key_lengths, 1), value_KSD.split(key_lengths, 1)
        return torch.cat([fused(q, k, v, scale, **mask) for q, k, v, mask in zip(*parts, masks, strict=True)])

    return kernel


def fused(query_HSD: Tensor, key_KSD: Tensor, value_KSD: Tensor, scale: float, **mask: Any) -> Tensor:
    batched = query_HSD[None], key_KSD[None], value_KSD[None]
    return scaled_dot_product_attention(*batched, scale=scale, enable_gqa=True, **mask)[0].transpose(0, 1)
