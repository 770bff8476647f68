"""Copies tensors from the host to a device without making the host wait."""

import torch
from torch import Tensor


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """A plain `to` waits until the GPU has done all that is queued, and the GPU then idles until more is."""
    return pinned(tensor, device).to(device, non_blocking=True)


def pinned(tensor: Tensor, device: torch.device) -> Tensor:
    """The tensor in memory that the device can read by itself. torch keeps that memory until the copy is over."""
    return tensor.pin_memory() if tensor.is_cpu and device.type == "cuda" else tensor
