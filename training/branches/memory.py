"""Works out a worker's peak memory from the model's widths, and from that how many layers must be recomputed.

It counts the tensors that are alive at the worst moment of a step, so it needs no weights and no device. The tests hold
it to torch's own tracker of tensors, and to the memory of real runs.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import nn

from pagefork.model.backbone import head_size, tower_layers, vision_modules
from pagefork.model.families import family_of
from pagefork.training.branches.sharding import Plan
from pagefork.training.branches.step import LOGITS_AT_ONCE

# The share of a device's memory that tensors may take. A GPU's allocator and libraries need some, and a CPU's memory
# is shared with other programs.
_USABLE = {"cuda": 0.85, "cpu": 0.5}


class Load(NamedTuple):
    """What the memory depends on in a pack."""

    tokens: int
    image_tokens: int
    targets: int


class Memory(NamedTuple):
    """One worker of a run. The model's `requires_grad` flags say what is trained."""

    model: Any
    layout: Plan
    device: str
    compute: torch.dtype
    is_compiled: bool
    packs: int  # How many the worker runs in a step.

    def layers_to_recompute(self, tokens: int, device_bytes: float) -> int:
        """The fewest with which the worst pack of this many tokens fits. If none do, it is all of them."""
        layers, worst = len(self.model.get_decoder().layers), Load(tokens, tokens, tokens)
        room = _USABLE[self.device] * device_bytes
        return next((count for count in range(layers) if self.peak(worst, count) <= room), layers)

    def peak(self, load: Load, recomputed: int, *, keeps_all: bool = False) -> float:
        """The most bytes of tensors. With `keeps_all`, neither the logits nor a trained tower is recomputed."""
        config, size = self.model.config.text_config, self.compute.itemsize
        hidden, layer = load.tokens * config.hidden_size * size, load.tokens * self._layer_bytes_a_token()
        kept = (config.num_hidden_layers - recomputed) * layer + recomputed * hidden
        features = (
            family_of(self.model).feature_layers(self.model.config) * load.image_tokens * config.hidden_size * size
        )
        tower_kept, tower_working = self._tower(load.image_tokens, keeps_all)

        embedding, is_full = config.vocab_size * config.hidden_size, self.model.lm_head.weight.requires_grad
        chunk = (LOGITS_AT_ONCE if self.is_compiled else min(load.targets, LOGITS_AT_ONCE)) * config.vocab_size
        # A compiled loss holds logits and their gradient. An eager one has three copies in fp32.
        logits = chunk * (2 * size if self.is_compiled else 12)
        logits += keeps_all * max(load.targets * config.vocab_size - chunk, 0) * (size if self.is_compiled else 4)
        head = is_full * embedding * size  # The head's gradient, which FSDP reduces only after the last layer's.
        # The backward pass of a layer holds its activations, and the gradients of the widest of them.
        backward = load.tokens * (3 * config.intermediate_size + 2 * config.hidden_size) * size
        moments = (
            kept + 5 * hidden + logits + head,
            max(kept, layer + (recomputed - 1) * hidden) + backward + head + 2 * hidden,
            is_full * embedding * (size + 8) + hidden,
        )
        return self._state() + tower_kept + max(tower_working + features, features + max(moments))

    def _state(self) -> float:
        """The weights, their gradients, Adam's moments and FSDP's gathered copies."""
        size, decoder = self.compute.itemsize, self.model.get_decoder()
        trained, frozen = count_weights([decoder, self.model.lm_head])
        a_layer = sum(count_weights(decoder.layers[:1]))
        if self.layout.keeps_whole:
            # Gradients are summed whole over a step's packs, and are sharded as that sum is freed.
            gathered = size * (trained + frozen) + 4 * trained / (1 if self.packs > 1 else self.layout.shards)
        else:
            gathered = size * (trained + frozen - (len(decoder.layers) - 2) * a_layer)
            gathered += 4 * trained / self.layout.shards
        tower_trained, tower_frozen = count_weights(vision_modules(self.model))
        # On a CPU, a frozen tower runs as a tuned copy of itself.
        tower = 16 * tower_trained + (4 + size * (self.device == "cpu" and not tower_trained)) * tower_frozen
        return (12 * trained + size * frozen) / self.layout.shards + gathered + tower

    def _layer_bytes_a_token(self) -> int:
        """What a decoder layer keeps for its backward pass."""
        config, size = self.model.config.text_config, self.compute.itemsize
        layer, hidden, inner = self.model.get_decoder().layers[0], config.hidden_size, config.intermediate_size
        queries, keys = (
            heads * head_size(self.model) for heads in (config.num_attention_heads, config.num_key_value_heads)
        )
        normed = 2 * hidden + (queries + keys) * hasattr(layer.self_attn, "q_norm")
        # These are the inputs of the products and of attention, attention's output, and the gate's two factors.
        plain = size * (2 * hidden + 2 * (queries + keys) + 3 * inner)
        if self.is_compiled:
            return plain + size * normed
        # An eager norm keeps its input in fp32, and its output if its weight is trained. The gate keeps its SiLU too.
        return plain + (4 + size * layer.input_layernorm.weight.requires_grad) * normed + size * inner

    def _tower(self, image_tokens: int, keeps_all: bool) -> tuple[float, float]:
        """What the tower keeps for a backward pass, and what one of its layers works in."""
        config, layers = self.model.config.vision_config, tower_layers(self.model)
        patches = sum(family_of(self.model).patches(self.model.config, image_tokens))
        size = self.compute.itemsize if self.device == "cuda" else 4
        hidden = patches * config.hidden_size * size
        layer = 12 * hidden + 2 * patches * config.intermediate_size * size
        kept = 0
        if count_weights(layers)[0]:
            kept = len(layers) * (layer if keeps_all else hidden)
        if count_weights(vision_modules(self.model))[0]:
            kept += 4 * hidden * family_of(self.model).feature_layers(self.model.config)
        return kept, layer


def count_weights(modules: Iterable[nn.Module]) -> tuple[int, int]:
    """How many weights are trained, and how many are frozen. A tied weight counts once."""
    weights = {weight for module in modules for weight in module.parameters()}
    trained = sum(weight.numel() for weight in weights if weight.requires_grad)
    return trained, sum(weight.numel() for weight in weights) - trained
