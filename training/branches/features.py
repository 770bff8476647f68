"""Runs the frozen vision tower, and caches its features on disk for later epochs and runs."""

import copy
import hashlib
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from pagefork.model import cpu
from pagefork.model.backbone import compile_tower, features_of_each, vision_modules
from pagefork.model.families.family import Vision
from pagefork.training.data.augment import Sample

_FORMAT_VERSION = 1


class FrozenTower:
    weights = ()  # None of its weights is trained.

    def __init__(
        self, model: Any, device: torch.device, compute: torch.dtype, cache: str | None, image_settings: object
    ) -> None:
        """The cache's key covers all that the features depend on, so only runs with the same tower share them."""
        self._model, self._compute, self._folder = model, compute, None
        if device.type == "cpu":  # A copy of the tower is tuned, since the model's own must still be exported.
            self._model = copy.deepcopy(model, {id(module): module for module in (model.get_decoder(), model.lm_head)})
            cpu.tune_tower(self._model, in_bf16=compute == torch.bfloat16)
        if cache:
            key = hashlib.sha256(repr((_FORMAT_VERSION, compute, image_settings)).encode())
            for weight in (weight for module in vision_modules(model) for weight in module.parameters()):
                key.update(weight.detach().cpu().contiguous().numpy().data)
            self._folder = Path(cache, key.hexdigest()[:16])

    def cached(self, sample: Sample) -> Tensor | None:
        file = self._file(sample)
        return load_file(file)["features"] if file and file.exists() else None

    @torch.no_grad()
    def compile(self, image: Vision) -> None:
        with self._autocast():
            compile_tower(self._model, image)

    @torch.no_grad()
    def encode(self, pages: Sequence[tuple[Sample, Vision]]) -> Sequence[Tensor]:
        """Each page's features, from one pass of the tower over them all."""
        with self._autocast():
            features = [own.to(self._compute) for own in features_of_each(self._model, [image for _, image in pages])]
        for (sample, _), features_LTD in zip(pages, features, strict=True):
            if file := self._file(sample):
                file.parent.mkdir(parents=True, exist_ok=True)
                save_file({"features": features_LTD.contiguous()}, partial := file.with_name(f".{uuid.uuid4().hex}"))
                partial.rename(file)
        return features

    def _autocast(self) -> torch.autocast:
        on_gpu = self._model.device.type == "cuda"
        return torch.autocast("cuda", torch.bfloat16, enabled=on_gpu and self._compute == torch.bfloat16)

    def _file(self, sample: Sample) -> Path | None:
        """The sample's file in the cache. An augmented page has none, since it is never seen twice."""
        if not self._folder or sample.is_augmented:
            return None
        name = hashlib.sha256(sample.file + (repr(sample.sheet).encode() if sample.sheet else b"")).hexdigest()
        return self._folder / name[:2] / f"{name[2:32]}.safetensors"
