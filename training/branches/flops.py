"""Counts the FLOPs of a page and the peak FLOPS of a device, for load balancing and for MFU."""

import time
from collections.abc import Sequence
from typing import Any

import torch

from pagefork.model.backbone import head_size, tower_layers
from pagefork.model.families import family_of
from pagefork.model.tree import TokenTree

# Dense bf16 TFLOPS, from the makers' data sheets. The first key that is found in a device's name applies.
_PEAK_TFLOPS = {"A100": 312, "A800": 312, "H100 PCIe": 756, "H800 PCIe": 756, "H100 NVL": 835}
_PEAK_TFLOPS |= {"H100": 989, "H800": 989, "H200 NVL": 835, "H200": 989}


class Flops:
    """The FLOPs of the decoder and the head, forward and backward.

    Recomputation, the tower and LoRA's adapters are not counted.
    """

    def __init__(self, model: Any, *, is_frozen: bool = False) -> None:
        a_weight = 4 if is_frozen else 6  # A frozen weight needs no gradient of its own.
        config, layers = model.config.text_config, model.get_decoder().layers
        self._a_token = a_weight * sum(weight.numel() for weight in layers.parameters())
        self._a_target = a_weight * model.lm_head.weight.numel()
        self._layers, self._passes = len(layers), a_weight / 2
        self._a_pair = 12 * len(layers) * config.num_attention_heads * head_size(model)

    def __call__(self, trees: Sequence[TokenTree]) -> int:
        return sum(self._of(tree, 0) for tree in trees)

    def to_recompute(self, trees: Sequence[TokenTree], layers: int) -> float:
        """The FLOPs of one more forward pass through the head and this many layers."""
        head = self._a_target * sum(tree.targets for tree in trees)
        return (head + (self(trees) - head) * layers / self._layers) / self._passes

    def _of(self, tree: TokenTree, above: int) -> int:
        length = len(tree.tokens)
        pairs = length * above + length * (length + 1) // 2
        own = self._a_token * length + self._a_target * len(tree.predicted) + self._a_pair * pairs
        return own + sum(self._of(branch, above + fork) for fork, branch in tree.branches)


def tower_flops(model: Any, image_tokens: int) -> int:
    """The FLOPs of the tower's forward pass over one image. Attention within windows is counted as over the image."""
    layers, lengths = tower_layers(model), family_of(model).patches(model.config, image_tokens)
    in_layers, in_projectors = (
        sum(weight.numel() for module in modules for weight in module.parameters())
        for modules in (layers, family_of(model).projectors(model))
    )
    attention = 4 * len(layers) * model.config.vision_config.hidden_size * sum(length**2 for length in lengths)
    return 2 * (in_layers * sum(lengths) + in_projectors * image_tokens) + attention


def peak_flops(device: torch.device, dtype: torch.dtype) -> float:
    """The device's peak FLOPS. For a device that is not listed, it is the best rate of a large matrix product."""
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else ""
    if dtype == torch.bfloat16 and (listed := next((v for k, v in _PEAK_TFLOPS.items() if k in name), None)):
        return listed * 1e12
    side, seconds = 8192 if name else 1024, []
    matrix = torch.ones(side, side, device=device, dtype=dtype)
    for _ in range(5):
        began = time.perf_counter()
        (matrix @ matrix.T)[0, 0].item()
        seconds.append(time.perf_counter() - began)
    return 2 * side**3 / min(seconds)
