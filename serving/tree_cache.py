"""One page's keys and values, each stored once however many streams share it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from pagefork.model.attention import Attend, fused
from pagefork.model.backbone import Prompt, hidden_states
from pagefork.model.tree import Tokens

_ROOT = -1


class CachePath:
    """A stream's place in the cache."""

    def __init__(self, pending: Tokens) -> None:
        self.slots: list[int] = []  # of its tokens after the shared prompt
        self.pending = pending  # tokens that the model has not read yet


class TreeCache:
    """Masked parallel decoding: the newest tokens of all streams go through the model as one sequence, and a mask
    lets each see the prompt and its own path. Slots after the prompt form a trie, so a new stream finds what others
    have computed."""

    def __init__(self, model: Any, prompt: Prompt) -> None:
        self._model = model
        self._layers: dict[int, Tensor] = {}  # keys and values: 2, K, capacity, D
        self._children: dict[tuple[int, int], int] = {}  # (slot, token) to slot
        # The prompt's last token is left for the streams, so that each has something to read.
        self._last, self._axes = prompt.tokens[-1], len(prompt.positions_AS)
        self._first_position = prompt.next_position - 1
        self._used = self._shared = len(prompt.tokens) - 1

        def attend(layer: int, query_HSD: Tensor, key_KSD: Tensor, value_KSD: Tensor, scale: float) -> Tensor:
            self._store(layer, key_KSD, value_KSD)
            return fused(query_HSD, key_KSD, value_KSD, scale, is_causal=True)

        hidden_states(model, torch.tensor(prompt.tokens[:-1]), prompt.positions_AS[:, :-1], prompt.vision, attend)

    def path(self, tokens: Tokens) -> CachePath:
        return CachePath((self._last, *tokens))

    def step(self, paths: Sequence[CachePath]) -> Tensor:
        """Reads every path's pending tokens in one forward pass. Returns each path's next logits."""
        tokens: list[int] = []
        rows: list[tuple[CachePath, int]] = []  # whose each token is, and how deep in that path
        ends = []
        for path in paths:
            for index, token in enumerate(path.pending, 1):
                edge = (path.slots[-1] if path.slots else _ROOT, token)
                if edge in self._children and index < len(path.pending):
                    path.slots.append(self._children[edge])
                    continue
                self._children.setdefault(edge, self._used)
                path.slots.append(self._used)
                self._used += 1
                tokens.append(token)
                rows.append((path, len(path.slots)))
            ends.append(len(tokens) - 1)

        seen_SN = torch.zeros(len(rows), self._used, dtype=torch.bool)
        seen_SN[:, : self._shared] = True
        for row, (path, depth) in enumerate(rows):
            seen_SN[row, path.slots[:depth]] = True
        positions_AS = torch.tensor([self._first_position + depth - 1 for _, depth in rows]).expand(self._axes, -1)
        hidden = hidden_states(self._model, torch.tensor(tokens), positions_AS, {}, self._masked(seen_SN))
        return self._model.lm_head(hidden[ends])

    def _masked(self, seen_SN: Tensor) -> Attend:
        config = self._model.config.text_config
        # The query heads that share a key head are stacked as more queries, so that the cache is read once. For a
        # lone query, the kernel has a faster way of its own.
        group = config.num_attention_heads // config.num_key_value_heads if len(seen_SN) > 1 else 1
        mask = torch.where(seen_SN, 0.0, -torch.inf).to(self._model.device, self._model.dtype).repeat(group, 1)

        def attend(layer: int, query_HSD: Tensor, key_KSD: Tensor, value_KSD: Tensor, scale: float) -> Tensor:
            keys, values = self._store(layer, key_KSD, value_KSD)[:, None]
            stacked = query_HSD.reshape(1, len(query_HSD) // group, -1, query_HSD.shape[-1])
            output = scaled_dot_product_attention(stacked, keys, values, attn_mask=mask, scale=scale, enable_gqa=True)
            return output.reshape(query_HSD.shape).transpose(0, 1)

        return attend

    def _store(self, layer: int, key_KSD: Tensor, value_KSD: Tensor) -> Tensor:
        """Fills the newest slots, and returns all that are in use."""
        heads, count, size = key_KSD.shape
        start, old = self._used - count, self._layers.get(layer)
        if old is None or old.shape[2] < self._used:
            self._layers[layer] = key_KSD.new_empty(2, heads, self._used * 3 // 2, size)
            if old is not None:
                self._layers[layer][:, :, :start] = old[:, :, :start]
        cache = self._layers[layer][:, :, : self._used]
        cache[0, :, start:], cache[1, :, start:] = key_KSD, value_KSD
        return cache
