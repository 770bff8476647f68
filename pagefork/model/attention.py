"""Ancestor attention: in a sequence of packed trees, a token sees only the path that leads to it.

A backbone's decoder layers hand their queries, keys and values to an `attend` function that they are given. Their
own code is not changed. Tensors are named by shape: H heads, K key heads, S tokens, D head size.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface

from pagefork.model.fast_paths import ONE_LAYER, agrees
from pagefork.model.kernels import QKV, KernelResult, make_kernel
from pagefork.model.transfer import upload

IMPLEMENTATION = "pagefork"
DEFAULT_BACKEND = "split"

# It takes the layer's index, query_HSD, key_KSD, value_KSD and the scale, and returns output_SHD.
Attend = Callable[[int, Tensor, Tensor, Tensor, float], Tensor]


class Segment(NamedTuple):
    """The positions of one trunk or branch in the packed sequence, and those of the earlier tokens that it sees."""

    own: range
    ancestors: tuple[range, ...] = ()


Backend = Callable[[Sequence[Segment], torch.device], Attend]


class Opaque:
    """Carries an `Attend` through a layer. The compiler would make a variant of the layer for each bare function."""

    def __init__(self, attend: Attend) -> None:
        self.attend = attend


@torch.compiler.disable  # What attention gathers differs from pack to pack, and the compiled layers never see it.
def _delegate(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, *, scaling: float, given: Opaque, **_: Any
) -> tuple[Tensor, None]:
    # Unlike indexing, squeezing copies nothing in the backward pass.
    return given.attend(module.layer_idx, query.squeeze(0), key.squeeze(0), value.squeeze(0), scaling)[None], None


AttentionInterface.register(IMPLEMENTATION, _delegate)


def backend(name: str, budget: int) -> Backend:
    """The attention backend of this name, for packs of at most `budget` tokens."""
    backends: dict[str, Backend] = {"dense": dense, "varlen": varlen, "split": split}
    return partial(flex, budget=budget) if name == "flex" else backends[name]


def dense(segments: Sequence[Segment], device: torch.device) -> Attend:
    """The reference: one mask over the whole sequence."""
    length = segments[-1].own.stop
    mask_SS = torch.zeros(length, length, dtype=torch.bool, device=device)
    for own, ancestors in segments:
        for seen in (*ancestors, own):
            mask_SS[own.start : own.stop, seen.start : seen.stop] = True
    # With a mask of booleans, every layer would make a copy in this form, and keep it for the backward pass.
    bias_SS = cache(lambda dtype: torch.full_like(mask_SS, -torch.inf, dtype=dtype).masked_fill_(mask_SS.tril(), 0))
    return lambda _, query, key, value, scale: fused(query, key, value, scale, bias_SS(query.dtype))


def flex(segments: Sequence[Segment], device: torch.device, budget: int) -> Attend:
    """FlexAttention. Every pack is padded to `budget` and described by two tensors, so it is compiled once."""
    first_S, end_S = (upload(torch.tensor(numbers), device) for numbers in _subtrees(segments, budget))

    def sees(batch: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return (first_S[key] <= first_S[query]) & (first_S[query] < end_S[key])

    mask = _compiled(create_block_mask, device.type)(sees, None, None, budget, budget, device)

    def attend(_: int, query_HSD: Tensor, key_KSD: Tensor, value_KSD: Tensor, scale: float) -> Tensor:
        length = query_HSD.shape[1]
        padded = (pad(x, (0, 0, 0, budget - length)).contiguous()[None] for x in (query_HSD, key_KSD, value_KSD))
        output = _compiled(flex_attention, device.type)(*padded, block_mask=mask, scale=scale, enable_gqa=True)
        return output[0, :, :length].transpose(0, 1)

    return attend


def varlen(segments: Sequence[Segment], device: torch.device) -> Attend:
    """PaDoc's method: each segment is a varlen sequence, whose keys are a copy of its ancestors' followed by its own.

    With more keys than queries, a causal mask that is aligned at the bottom right is then exactly the ancestor mask.
    """
    return _merging(_Part([(own, (*ancestors, own)) for own, ancestors in segments], device, causal=True))


def split(segments: Sequence[Segment], device: torch.device) -> Attend:
    """Like `varlen`, but without copying the prefix that all of a page's paths share, which holds its image.

    All later tokens attend to that prefix in one unmasked call, and the two results are merged by their log-sum-exp.
    """
    near: list[_Sequence] = []
    far: list[_Sequence] = []
    for trunk, *branches in pages(segments):
        fork = min((ancestors[0].stop for _, ancestors in branches), default=trunk.own.stop)
        prefix, rest = range(trunk.own.start, fork), range(fork, trunk.own.stop)
        near += [(piece, (piece,)) for piece in (prefix, rest) if piece]
        near += [(own, (range(fork, above[0].stop), *above[1:], own)) for own, above in branches]
        if branches:
            far.append((range(fork, branches[-1].own.stop), (prefix,)))
    return _merging(_Part(near, device, causal=True), _Part(far, device, causal=False) if far else None)


def pages(segments: Iterable[Segment]) -> list[list[Segment]]:
    """Groups the segments by page: each trunk, followed by its branches."""
    grouped: list[list[Segment]] = []
    for segment in segments:
        if not segment.ancestors:
            grouped.append([])
        grouped[-1].append(segment)
    return grouped


def fused(
    query_HSD: Tensor,
    key_KSD: Tensor,
    value_KSD: Tensor,
    scale: float,
    mask: Tensor | None = None,
    causal: bool = False,
) -> Tensor:
    """torch's attention over one sequence. It returns output_SHD."""
    if mask is not None and not query_HSD.is_cpu:
        # On a GPU, only the unfused kernel takes both a mask and grouped keys, and it holds every score in memory.
        key_KSD, value_KSD = (x.repeat_interleave(len(query_HSD) // len(x), dim=0) for x in (key_KSD, value_KSD))
    batched, is_grouped = (query_HSD[None], key_KSD[None], value_KSD[None]), len(key_KSD) < len(query_HSD)
    output = scaled_dot_product_attention(*batched, mask, is_causal=causal, scale=scale, enable_gqa=is_grouped)
    return output[0].transpose(0, 1)


def matches_dense(name: str, device: torch.device, dtype: torch.dtype = torch.bfloat16) -> bool:
    """Whether this machine's kernels give the backend the dense mask's output and gradients."""
    segments = [Segment(range(160)), Segment(range(160, 200), (range(120),)), Segment(range(200, 256), (range(140),))]
    chance = torch.Generator().manual_seed(0)
    inputs = [torch.randn(heads, 256, 64, generator=chance).bfloat16() for heads in (4, 2, 2)]

    def attended(make: Backend, dtype: torch.dtype) -> list[Tensor]:
        query, key, value = leaves = [x.to(device, dtype, copy=True).requires_grad_() for x in inputs]
        output = make(segments, device)(0, query, key, value, 0.125)
        return [output.detach(), *torch.autograd.grad(output.float().square().sum(), leaves)]

    fast = partial(attended, backend(name, 256), dtype)
    return agrees(f"{name} attention", fast, attended(dense, torch.float32), ONE_LAYER)


def self_test() -> str:
    """Checks this machine's kernels against the dense mask. Returns a line that names them."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not (matches_dense("varlen", device) and matches_dense("split", device)):
        raise ArithmeticError("the attention kernels disagree with the dense mask")
    return f"varlen and split match the dense mask, with {make_kernel([1], [1], device, causal=True).name}"


def _subtrees(segments: Sequence[Segment], length: int) -> tuple[list[int], list[int]]:
    """Numbers the tokens depth first, and returns each token's number and the end of its subtree's numbers.

    A token is seen by exactly the tokens whose numbers are in that range.
    """
    # The last entry is a virtual root, above all trunks and the padding.
    parents, sizes = [-1] * length, [1] * (length + 1)
    for own, ancestors in segments:
        parents[own.start : own.stop] = [ancestors[-1][-1] if ancestors else -1, *own[:-1]]
    for token in reversed(range(length)):
        sizes[parents[token]] += sizes[token]
    firsts, free = [0] * length, [0] * (length + 1)
    for token, parent in enumerate(parents):
        firsts[token], free[token] = free[parent], free[parent] + 1
        free[parent] += sizes[token]
    return firsts, [first + size for first, size in zip(firsts, sizes, strict=False)]


@cache
def _compiled(function: Callable[..., Any], device_type: str) -> Callable[..., Any]:
    """Compiles the function. On a CPU it is only traced, since torch has no backward kernel for FlexAttention there."""
    return torch.compile(function, dynamic=False, backend="inductor" if device_type == "cuda" else "eager")


_Sequence = tuple[range, tuple[range, ...]]  # The positions of one varlen sequence's queries, and of its keys.


class _Part:
    """One call of a kernel, and where in the pack its queries and keys are."""

    def __init__(self, sequences: Sequence[_Sequence], device: torch.device, *, causal: bool) -> None:
        def places(spans: Iterable[range]) -> Tensor:
            return upload(torch.cat([torch.arange(span.start, span.stop) for span in spans]), device)

        self.queries = places(own for own, _ in sequences)
        self.keys = places(span for _, seen in sequences for span in seen)
        lengths = [len(own) for own, _ in sequences], [sum(map(len, seen)) for _, seen in sequences]
        self.kernel = make_kernel(*lengths, device, causal=causal)

    def gather(self, query_SHD: Tensor, key_SKD: Tensor, value_SKD: Tensor) -> QKV:
        has_all = len(self.queries) == len(query_SHD)
        return QKV(query_SHD if has_all else query_SHD[self.queries], key_SKD[self.keys], value_SKD[self.keys])


def _merging(near: _Part, far: _Part | None = None) -> Attend:
    def attend(_: int, query_HSD: Tensor, key_KSD: Tensor, value_KSD: Tensor, scale: float) -> Tensor:
        return _Merged.apply(
            *(x.transpose(0, 1).contiguous() for x in (query_HSD, key_KSD, value_KSD)), scale, near, far
        )

    return attend


class _Merged(torch.autograd.Function):
    """Merges two attention calls. `near` covers every query in order, and `far` adds more keys for some of them.

    The gathered copies of the keys are not saved for the backward pass, which gathers them again.
    """

    @staticmethod
    def forward(
        ctx: Any, query: Tensor, key: Tensor, value: Tensor, scale: float, near: _Part, far: _Part | None
    ) -> Tensor:
        output_SHD, lse_HS = near.kernel.forward(near.gather(query, key, value), scale)
        if far:
            other_QHD, other_HQ = far.kernel.forward(far.gather(query, key, value), scale)
            own_HQ = lse_HS[:, far.queries]
            share_QH1 = (other_HQ - own_HQ).sigmoid().T[..., None]
            output_SHD[far.queries] = (
                output_SHD[far.queries].float().lerp_(other_QHD.float(), share_QH1).to(query.dtype)
            )
            lse_HS[:, far.queries] = own_HQ.logaddexp(other_HQ)
        ctx.save_for_backward(query, key, value, output_SHD, lse_HS)
        ctx.settings = scale, near, far
        return output_SHD

    @staticmethod
    def backward(ctx: Any, grad_SHD: Tensor) -> tuple[Tensor | None, ...]:
        (*inputs, output_SHD, lse_HS), (scale, near, far) = ctx.saved_tensors, ctx.settings
        grad_SHD = grad_SHD.contiguous()
        query_grad, *of_near = near.kernel.backward(
            grad_SHD, near.gather(*inputs), KernelResult(output_SHD, lse_HS), scale
        )
        # The keys' gradients are summed in fp32, since a key may have hundreds of copies.
        totals = [
            torch.zeros_like(x, dtype=torch.float32).index_add_(0, near.keys, grad.float())
            for x, grad in zip(inputs[1:], of_near, strict=True)
        ]
        if far:
            merged = KernelResult(output_SHD[far.queries], lse_HS[:, far.queries].contiguous())
            of_queries, *of_far = far.kernel.backward(grad_SHD[far.queries], far.gather(*inputs), merged, scale)
            query_grad.index_add_(0, far.queries, of_queries)
            for total, grad in zip(totals, of_far, strict=True):
                total.index_add_(0, far.keys, grad.float())
        return query_grad, *(total.to(grad_SHD.dtype) for total in totals), None, None, None
