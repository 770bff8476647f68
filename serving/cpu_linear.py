"""Linear layers for decoding on a CPU.

With few rows, torch spends most of a product rearranging the weights for its kernel, again on every call. Here they
are rearranged once, as torch's own compiler does for frozen models.
"""

import torch
from torch import Tensor, nn

_TYPICAL_ROWS = 16


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), _TYPICAL_ROWS)
        self._bias = linear.bias

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, "none", [], "")


def pack_linears(module: nn.Module) -> nn.Module:
    """Returns `module` with every linear layer packed. It is for inference only from then on."""
    if isinstance(module, nn.Linear):
        return PackedLinear(module)
    for name, child in module.named_children():
        setattr(module, name, pack_linears(child))
    return module
