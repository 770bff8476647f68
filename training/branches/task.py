"""The vision-language model's side of the training loop."""

import copy
import random
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from PIL import Image
from torch import Tensor
from torch.distributed.checkpoint.state_dict import StateDictOptions, get_model_state_dict
from transformers.utils.logging import disable_progress_bar

from pagefork.model import cpu
from pagefork.model.attention import backend
from pagefork.model.card import Card
from pagefork.model.codec import Codec
from pagefork.model.families.family import Prompt, Vision
from pagefork.model.initial import TINY, check_initial_model, initial_model
from pagefork.model.markups import MARKUPS
from pagefork.page import Page, Region
from pagefork.storage.hub import Weights
from pagefork.training.branches import sharding
from pagefork.training.branches.adapters import Adapters
from pagefork.training.branches.features import FrozenTower
from pagefork.training.branches.flops import Flops, peak_flops
from pagefork.training.branches.packing import Example, Pack, pack
from pagefork.training.branches.step import Batch, LossTotals, TreeLoss, make_optimizer, train_step
from pagefork.training.branches.tower import TrainedTower
from pagefork.training.collectives import gathered, summed
from pagefork.training.config import BranchConfig
from pagefork.training.data.augment import Sample
from pagefork.training.data.lanes import LeftOut
from pagefork.training.schedule import cosine
from pagefork.training.task import Figures, Frozen, Validation

_SHOWN = 4


class PreparedPage(NamedTuple):
    sample: Sample
    example: Example  # Its prompt has no pixels yet.
    size: int  # How many of a pack's tokens it takes.


class LoadedPack(NamedTuple):
    pack: Pack
    images: list[tuple[Sample, Tensor | Vision]]  # Each page's features if they are cached, and otherwise its pixels.
    flops: int


class PageTokenizer:
    """Turns pages into token trees. A tokenizer is not thread-safe, so each thread has its own instance."""

    def __init__(self, codec: Codec, config: BranchConfig, prose_share: float = 1) -> None:
        self.codec, self._config, self._prose_share = codec, config, prose_share
        self._blank_prompt = lru_cache(1024)(self._prompt_for)

    def prepare(self, sample: Sample) -> PreparedPage:
        page, markup = sample.page, self.codec.markup
        if blank := next((b for b in page.blocks if b.content is None and b.category != "graphic"), None):
            raise LeftOut("pages_without_content", f"{page.name} has a {blank.category} with a box and no content")
        prompt = self._blank_prompt(sample.size)
        if self._config.objective == "tree":
            tree = markup.tree(prompt.tokens, page.blocks, partial(self._has_branch, page))
        else:
            tree = markup.as_sequence(prompt.tokens, page.blocks)
        if tree.size > (budget := self._config.sequence_tokens):
            raise LeftOut("pages_too_long", f"{page.name} needs {tree.size} tokens, and sequence_tokens is {budget}")
        return PreparedPage(sample, Example(prompt, tree), tree.size if self._config.packing else budget)

    def _has_branch(self, page: Page, block: Region) -> bool:
        lot = random.Random(f"{self._config.seed} {page.name} {block.id}").random()
        return block.category in ("tabular", "formula") or lot < self._prose_share

    def _prompt_for(self, size: tuple[int, int]) -> Prompt:
        return replace(self.codec.prompt(Image.new("RGB", size)), vision={})


class BranchTask:
    def __init__(self, config: BranchConfig, device: torch.device, nodes: Sequence[str]) -> None:
        self._config, self.budget = config, config.sequence_tokens
        torch.manual_seed(config.seed)  # Every worker must make the same new weights.
        model, codec = initial_model(config.model, _card(config))
        self._feeder = PageTokenizer(copy.deepcopy(codec), config, config.prose_share)
        self._validator = PageTokenizer(codec, config)  # Validation has every branch, so that runs can be compared.
        is_quick = all(gathered(device.type == "cuda" or cpu.has_bf16()))
        compute = torch.bfloat16 if {"fp32": False, "bf16": True, "auto": is_quick}[config.precision] else torch.float32
        rank = config.lora_rank
        self._flops, (self._peak,) = Flops(model, is_frozen=rank > 0), summed([peak_flops(device, compute)])
        self._adapters = Adapters(model, codec, rank, config.lora_alpha or 2 * rank, compute) if rank else None
        self._loss = TreeLoss(model, backend(config.attention, self.budget), device, recompute=config.recompute)
        self._tower = _tower(config, model, codec, device, compute)
        self.frozen = _frozen(config.model, model) if rank else Frozen()
        memory = min(gathered(sharding.device_memory(device, nodes.count(nodes[dist.get_rank()]))))
        weights = sum(weight.numel() for weight in self._loss.parameters())
        self.layout = sharding.plan(config.sharding, weights, nodes, memory, compute)
        sharding.shard(self._loss, self.layout, device, compute)
        self._compute = compute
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
        model: Any = self.state
        weights: Any = get_model_state_dict(model, options=StateDictOptions(full_state_dict=True, cpu_offload=True))
        if dist.get_rank() == 0:
            # Weights are rounded to the compute precision. Updates too small for bf16 never affected the loss, so in
            # fp32 they overshoot.
            precisions = dict.fromkeys(self._loss.parameters(), self._compute)
            if isinstance(self._tower, TrainedTower):
                precisions |= dict.fromkeys(self._tower.weights, self._tower.compute)
            for name, weight in model.named_parameters(remove_duplicate=False):
                weights[name] = weights[name].to(precisions.get(weight, weight.dtype)).float()
            if self._adapters:  # The sum is not rounded again, which would lose the adapters' smaller effects.
                weights = self._adapters.merged(weights)
            if model.config.tie_word_embeddings:
                del weights["lm_head.weight"]
            disable_progress_bar()
            model.save_pretrained(folder, state_dict=weights)
            self._validator.codec.save(folder)

    def _usable(self, samples: Iterable[Sample]) -> Iterator[PreparedPage]:
        for sample in samples:
            try:
                yield self._validator.prepare(sample)
            except LeftOut:
                continue

    def _load(self, items: Sequence[PreparedPage], codec: Codec) -> LoadedPack:
        known = ((item.sample, self._tower.cached(item.sample)) for item in items)
        images = [(sample, codec.prompt(sample.image()).vision if found is None else found) for sample, found in known]
        return LoadedPack(pack([item.example for item in items]), images, self.cost(items))

    def _encode(self, batch: LoadedPack) -> Batch:
        features = [
            (image if isinstance(image, Tensor) else self._tower.encode(sample, image)).to(self.state.device)
            for sample, image in batch.images
        ]
        return batch.pack, torch.cat(features, dim=1) if features else None


def check_model(config: BranchConfig) -> None:
    """Raises for any fault of the model that shows before the workers start."""
    check_initial_model(config.model, config.markup)


def _tower(
    config: BranchConfig, model: Any, codec: Codec, device: torch.device, compute: torch.dtype
) -> FrozenTower | TrainedTower:
    if config.train_vision != "none":
        return TrainedTower(model, config.train_vision, device, compute, recompute=config.recompute)
    image_settings = config.image_px, codec.processor.image_processor.to_json_string()
    return FrozenTower(model, device, compute, config.feature_cache, image_settings)


def _frozen(name: str, model: Any) -> Frozen:
    trained = {own for own, weight in model.named_parameters() if weight.requires_grad}
    return Frozen(
        frozenset(model.state_dict().keys() - trained), None if name == TINY else Weights.of(name).fingerprint
    )


def _card(config: BranchConfig) -> Card:
    markup = config.markup if config.objective == "tree" else MARKUPS[config.markup].sequential
    assert markup
    return Card(markup, config.image_px)
