"""How far an attention backend in bf16 is from the dense mask in fp32, forward and backward."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from pagefork.model import attention
from parts.stepper import DEVICE

TOLERANCE = 0.02  # The tests allow the same relative error.
_RESULTS = ("output", "query_grad", "key_grad", "value_grad")


def parity(name: str, segments: Sequence[attention.Segment], text: dict[str, Any], budget: int) -> dict[str, Any]:
    """The relative error of the output and of each gradient. `text` is the decoder's configuration."""
    found = _attended(attention.backend(name, budget), segments, text, torch.bfloat16)
    expected = _attended(attention.dense, segments, text, torch.float32)
    errors = [float((own - true).norm() / true.norm()) for own, true in zip(found, expected, strict=True)]
    return dict(zip(_RESULTS, errors, strict=True)) | {"passed": all(error < TOLERANCE for error in errors)}


def _attended(
    backend: attention.Backend, segments: Sequence[attention.Segment], text: dict[str, Any], dtype: torch.dtype
) -> list[Tensor]:
    torch.manual_seed(0)
    size, counts = text["head_dim"], [text["num_attention_heads"], *[text["num_key_value_heads"]] * 2]
    # The inputs are exact in bf16, so both precisions get the same ones.
    leaves = [torch.randn(heads, segments[-1].own.stop, size).bfloat16().to(DEVICE, dtype) for heads in counts]
    query, key, value = (leaf.requires_grad_() for leaf in leaves)
    output = backend(segments, DEVICE)(0, query, key, value, size**-0.5).float()
    return [output.detach(), *(grad.float() for grad in torch.autograd.grad(output.square().sum(), leaves))]
