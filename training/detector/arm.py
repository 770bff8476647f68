"""Convolutions that train quickly on an Arm CPU, where oneDNN has no tuned backward pass."""

import platform

import torch
from torch import Tensor, nn


def tune(model: nn.Module) -> None:
    if platform.machine() == "aarch64" and next(model.parameters()).is_cpu:
        for module in (module for module in model.modules() if type(module) is nn.Conv2d):
            module.__class__ = _Unfolded


class _Unfolded(nn.Conv2d):
    """A convolution as im2col and one matrix product, which is in bf16 if the CPU has it. The result is fp32."""

    def forward(self, x: Tensor) -> Tensor:
        dtype = torch.bfloat16 if torch.cpu.get_capabilities().get("bf16") else torch.float32
        weight, bias = self.weight.to(dtype), None if self.bias is None else self.bias.to(dtype)
        return torch.ops.aten.thnn_conv2d(
            x.to(dtype), weight, self.kernel_size, bias, self.stride, self.padding
        ).float()
