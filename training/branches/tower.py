"""Runs a vision tower that is trained, in whole or in its projector. Every worker has all of its weights."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from pagefork.model.backbone import features_of_each, vision_modules
from pagefork.model.families import family_of
from pagefork.model.families.family import Vision
from pagefork.training.data.augment import Sample


def choose_trained(model: Any, part: str) -> None:
    """Freezes the tower, but for `part`: `none`, `projector`, or `tower`, which includes the projector."""
    for module in vision_modules(model):
        module.requires_grad_(part == "tower").eval()
    for module in family_of(model).projectors(model):
        module.requires_grad_(part != "none")


class TrainedTower:
    def __init__(self, model: Any, part: str, device: torch.device, compute: torch.dtype, *, recompute: bool) -> None:
        """`part` is what `choose_trained` was given."""
        self._model = model
        # On a CPU the tower's attention is several times slower under autocast than in fp32.
        self.compute = compute if device.type == "cuda" else torch.float32
        modules = vision_modules(model) if part == "tower" else family_of(model).projectors(model)
        for module in modules:
            module.train()
        if part == "tower" and recompute:
            # transformers takes some towers for a model of text, and would warn that it has no embeddings.
            tower: Any = vision_modules(model)[0]
            tower.main_input_name = "pixel_values"
            tower.gradient_checkpointing_enable({"use_reentrant": False})
        self.weights: list[nn.Parameter] = [weight for module in modules for weight in module.parameters()]

    def cached(self, sample: Sample) -> None:
        """Nothing is cached, since the features change with every step."""

    def encode(self, pages: Sequence[tuple[Sample, Vision]]) -> Sequence[Tensor]:
        with torch.autocast("cuda", torch.bfloat16, enabled=self.compute == torch.bfloat16):
            return features_of_each(self._model, [image for _, image in pages])
