"""Compiles layers, and holds code that is made for a GPU to the plain path before that code is trusted."""

import sys
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.fx.experimental import _config as shape_config

# Relative errors. Two right ways to compute in bf16 differ by well under the first in one kernel or layer, and their
# rounding adds up over a whole model.
ONE_LAYER, WHOLE_MODEL = 0.02, 0.1

Trial = Callable[[], Sequence[Tensor]]


def agrees(subject: str, fast: Trial, expected: Sequence[Tensor], tolerance: float) -> bool:
    """Whether `fast` runs and gives the expected tensors. If not, it says that the plain path is taken."""
    try:
        pairs = zip(fast(), expected, strict=True)
        errors = [(own.float() - true.float()).norm() / true.float().norm().clamp(min=1e-20) for own, true in pairs]
        if (error := float(torch.stack(errors).max())) <= tolerance:
            return True
        say_fallback(subject, f"their results differ by {error:.0%}")
    except Exception as failure:  # A compiler, a kernel or a driver may raise anything.
        say_fallback(subject, failure)
    return False


def say_fallback(subject: str, cause: object) -> None:
    text = f"{type(cause).__name__}: {cause}" if isinstance(cause, Exception) else str(cause)
    # Ray Train would show a `print` twice.
    sys.stderr.write(f"Taking the plain path in place of {subject}: {' '.join(text.split())[:300]}\n")


def compile_layers(layers: Iterable[nn.Module], *, dynamic: bool) -> None:
    """Fuses each layer's norms, rotations and activations. Layers of one class share what is compiled.

    Only `forward` is compiled, so the hooks of FSDP and of checkpointing stay outside, and so does attention.
    """
    # The compiler would tie the number of tokens to any width that it happens to equal on the first call.
    shape_config.use_duck_shape = False
    for layer in layers:
        layer.forward = torch.compile(layer.forward, dynamic=dynamic)


def restore_layers(layers: Iterable[nn.Module]) -> None:
    for layer in layers:
        vars(layer).pop("forward", None)


def compile_if_right(
    subject: str, layers: Sequence[nn.Module], trial: Trial, tolerance: float, *, dynamic: bool
) -> bool:
    """Compiles the layers, unless that changes what `trial` gives. Returns whether it did."""
    expected = trial()
    compile_layers(layers, dynamic=dynamic)
    if not (is_right := agrees(subject, trial, expected, tolerance)):
        restore_layers(layers)
    return is_right
