"""The vision-language model's side of the training loop."""

import copy
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from PIL import Image
from torch import Tensor

from pagefork.model import cpu
from pagefork.model.attention import backend, matches_dense
from pagefork.model.backbone import vision_modules
from pagefork.model.codec import Codec
from pagefork.model.families.family import Vision
from pagefork.model.initial import TINY, check_initial_model, initial_model
from pagefork.model.transfer import upload
from pagefork.storage.hub import Weights
from pagefork.training.branches import sharding
from pagefork.training.branches.compiling import compiles_rightly
from pagefork.training.branches.export import export_weights
from pagefork.training.branches.features import FrozenTower
from pagefork.training.branches.flops import Flops, peak_flops
from pagefork.training.branches.packing import Pack, pack
from pagefork.training.branches.setup import adapt, card_of, plan_memory, precision_of
from pagefork.training.branches.step import Batch, LossTotals, TreeLoss, make_optimizer, train_step
from pagefork.training.branches.tokenizing import PageTokenizer, PreparedPage
from pagefork.training.branches.tower import TrainedTower
from pagefork.training.collectives import gathered, summed
from pagefork.training.config import BranchConfig
from pagefork.training.data.augment import Sample
from pagefork.training.data.lanes import LeftOut
from pagefork.training.schedule import cosine
from pagefork.training.task import Figures, Frozen, Validation

_SHOWN = 4


class LoadedPack(NamedTuple):
    pack: Pack
    images: list[tuple[Sample, Tensor | Vision]]  # Each page's features if they are cached, and otherwise its pixels.
    flops: int


class BranchTask:
    def __init__(self, config: BranchConfig, device: torch.device, nodes: Sequence[str]) -> None:
        self._config, self.budget = config, config.sequence_tokens
        torch.manual_seed(config.seed)  # Every worker must make the same new weights.
        model, codec = initial_model(config.model, card_of(config))
        self._feeder = PageTokenizer(copy.deepcopy(codec), config, config.prose_share)
        self._validator = PageTokenizer(codec, config)  # Validation has every branch, so that runs can be compared.
        self._compute = compute = precision_of(config, all(gathered(device.type == "cuda" or cpu.has_bf16())))
        self._flops, (self._peak,) = Flops(model, is_frozen=config.lora_rank > 0), summed([peak_flops(device, compute)])
        self._adapters = adapt(model, codec, config, compute)
        self.frozen = _frozen(config.model, model) if self._adapters else Frozen()

        attention = config.attention
        if device.type == "cuda" and not all(gathered(matches_dense(attention, device, compute))):
            attention = "dense"
        self._loss = TreeLoss(model, attend := backend(attention, self.budget), device)
        self._tower = _tower(config, model, codec, device, compute)
        # Packs that are full anyway are padded to one length, for which the layers are then compiled.
        length = self.budget if config.packing else None
        is_compiled = config.compiles and all(gathered(compiles_rightly(model, attend, device, compute, length)))
        self._is_compiled, self._length = is_compiled, length if is_compiled else None
        if is_compiled:
            self._loss.compile_parts(dynamic=length is None)

        device_bytes = min(gathered(sharding.device_memory(device, nodes.count(nodes[dist.get_rank()]))))
        memory, self._recomputed = plan_memory(model, config, nodes, device_bytes, compute, is_compiled=is_compiled)
        if config.recompute:
            self._loss.recompute(self._recomputed)
        self.layout = memory.layout
        sharding.shard(self._loss, self.layout, device, compute)
        self.state, self.optimizer = model, make_optimizer(self._loss, config.weight_decay, self._tower.weights)

    def prepare(self, sample: Sample) -> PreparedPage:
        return self._feeder.prepare(sample)

    def cost(self, items: Sequence[PreparedPage]) -> int:
        return self._flops([item.example.tree for item in items])

    def load(self, items: Sequence[PreparedPage]) -> LoadedPack:
        return self._load(items, self._feeder.codec)

    def step(self, number: int, batches: Iterator[LoadedPack], count: int) -> Figures:
        config, began, pages, flops = self._config, time.monotonic(), 0, 0

        def encoded() -> Iterator[Batch]:
            nonlocal pages, flops
            for batch in batches:
                pages, flops = pages + len(batch.images), flops + batch.flops
                yield self._encode(batch)

        share = cosine(number, config.warmup_steps, config.steps, config.decay_to)
        rate, vision_rate = share * config.learning_rate, share * (config.vision_learning_rate or config.learning_rate)
        for group in self.optimizer.param_groups:
            group["lr"] = vision_rate if group.get("is_vision") else rate
        settings = config.max_grad_norm, self._tower.weights, config.layout_weight
        figures = train_step(self._loss, self.optimizer, self.layout, encoded(), count, *settings)
        (all_pages, all_flops), seconds = summed([pages, flops]), time.monotonic() - began
        return figures | {
            "learning_rate": rate,
            "pages": int(all_pages),
            "fill": figures["tokens"] / (config.global_batch * self.budget),
            "tokens_per_s": figures["tokens"] / seconds,
            "compiled": int(self._is_compiled),
            "recomputed_layers": self._recomputed,
            "mfu": all_flops / seconds / self._peak,
        }

    @torch.no_grad()
    def validate(self, samples: Iterable[Sample]) -> Validation:
        items, tally = list(self._usable(samples)), LossTotals()
        for turn in range(max(gathered(len(items)))):
            packed, features_LTD = self._encode(self._load(items[turn : turn + 1], self._validator.codec))
            tally.add(packed, self._loss(packed, features_LTD))
        sharding.release(self._loss)
        figures = tally.of_all_workers()
        losses = {name: value for name, value in figures.items() if name.endswith("loss") and figures["targets"]}
        return Validation(losses, [item.sample for item in islice(items, _SHOWN)])

    def export(self, folder: Path) -> None:
        """Saves an ordinary transformers model, with the card that tells pagefork how to run it."""
        precisions: dict[Tensor, torch.dtype] = dict.fromkeys(self._loss.parameters(), self._compute)
        if isinstance(self._tower, TrainedTower):
            precisions |= dict.fromkeys(self._tower.weights, self._tower.compute)
        export_weights(self.state, folder, precisions, self._adapters)
        if dist.get_rank() == 0:
            self._validator.codec.save(folder)

    def _usable(self, samples: Iterable[Sample]) -> Iterator[PreparedPage]:
        for sample in samples:
            try:
                yield self._validator.prepare(sample)
            except LeftOut:
                continue

    def _load(self, items: Sequence[PreparedPage], codec: Codec) -> LoadedPack:
        known = ((item.sample, self._tower.cached(item.sample)) for item in items)
        images = [(sample, codec.prompt(sample.view()).vision if found is None else found) for sample, found in known]
        return LoadedPack(pack([item.example for item in items], self._length), images, self.cost(items))

    def _encode(self, batch: LoadedPack) -> Batch:
        unknown = [(sample, image) for sample, image in batch.images if not isinstance(image, Tensor)]
        encoded, device = iter(self._tower.encode(unknown) if unknown else ()), self.state.device
        features = [upload(image, device) if isinstance(image, Tensor) else next(encoded) for _, image in batch.images]
        return batch.pack, torch.cat(features, dim=1) if features else None


def check_model(config: BranchConfig) -> None:
    """Downloads the model if need be, and raises for any fault of it that shows before the workers start."""
    check_initial_model(config.model, config.markup)


def _tower(
    config: BranchConfig, model: Any, codec: Codec, device: torch.device, compute: torch.dtype
) -> FrozenTower | TrainedTower:
    for module in vision_modules(model):
        module.to(device)
    if config.train_vision != "none":
        return TrainedTower(model, config.train_vision, device, compute, recompute=bool(config.recompute))
    image_settings = config.image_px, codec.processor.image_processor.to_json_string()
    tower = FrozenTower(model, device, compute, config.feature_cache, image_settings)
    if config.compiles and device.type == "cuda":
        tower.compile(codec.prompt(Image.radial_gradient("L")).vision)
    return tower


def _frozen(name: str, model: Any) -> Frozen:
    trained = {own for own, weight in model.named_parameters() if weight.requires_grad}
    return Frozen(
        frozenset(model.state_dict().keys() - trained), None if name == TINY else Weights.of(name).fingerprint
    )
