"""The keys and values of the open pages, each stored once however many streams share it.

The newest tokens of all streams go through the model as one sequence. A page has a lane of the cache: its prompt, and
after that a trie of its streams' tokens. A mask lets each token see the prompt and its own path, so the prompt is read
once a step for all of them. Shapes: P pages, R rows of a page, N slots of a lane.
"""

from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from pagefork.model.attention import fused
from pagefork.model.backbone import Prompt, hidden_states
from pagefork.model.tree import Tokens

_ROOT = -1
_SPARE_SLOTS = 512  # by which the lanes grow
_DEAD_SLOTS = 128  # of finished streams, at which a lane is compacted


class Lane:
    """One page. Making it reads the prompt, which may go on beside a step."""

    def __init__(self, model: Any, prompt: Prompt, features_LTD: Tensor) -> None:
        self.unplaced: list[Tensor] = []  # the prompt's keys and values for each layer, until the cache takes them
        self.children: dict[tuple[int, int], int] = {}  # (slot, token) to slot
        self.paths: list[Path] = []
        self.kept: Path | None = None  # a finished stream that later ones will go on from
        self.is_open = True
        # The prompt's last token is left for the streams, so that each has something to read.
        self.last_token, self.axes = prompt.tokens[-1], len(prompt.positions_AS)
        self.first_position = prompt.next_position - 1
        self.used = self.shared = len(prompt.tokens) - 1

        def attend(_: int, query_HSD: Tensor, key_KSD: Tensor, value_KSD: Tensor, scale: float) -> Tensor:
            self.unplaced.append(torch.stack([key_KSD, value_KSD]))
            return fused(query_HSD, key_KSD, value_KSD, scale, is_causal=True)

        hidden_states(model, torch.tensor(prompt.tokens[:-1]), prompt.positions_AS[:, :-1], features_LTD, attend)


class Path:
    """A stream's place in its lane."""

    def __init__(self, lane: Lane, tokens: Tokens, *, keep: bool) -> None:
        self.lane, self.keep, self.is_open = lane, keep, True
        self.slots = array("q")  # of its tokens after the shared prompt
        self.pending = (lane.last_token, *tokens)  # tokens that the model has not read yet


class _Row(NamedTuple):
    token: int
    position: int
    lane: int
    seen: array  # the slots of its path, ending with its own


class TreeCache:
    """Use it from one thread. Other threads may close a lane or a path, by setting `is_open`."""

    def __init__(self, model: Any, lanes_a_call: int) -> None:
        """One call of the attention kernel pads its lanes to one shape. That costs a GPU less than more calls would,
        and a CPU more."""
        self._model, self._lanes_a_call = model, lanes_a_call
        config = model.config.text_config
        self._group = config.num_attention_heads // config.num_key_value_heads
        self._lanes: list[Lane] = []
        self._layers: list[Tensor] = []  # keys and values: 2, P, K, N, D

    def step(self, paths: Sequence[Path]) -> Tensor:
        """Reads every path's pending tokens in one forward pass. Returns each path's next logits."""
        self.drop_closed()
        for lane in dict.fromkeys(path.lane for path in paths if path.lane.unplaced):
            self._place(lane)
        numbers = {lane: number for number, lane in enumerate(self._lanes)}
        rows: list[_Row] = []
        ends = []
        for path in paths:
            if path.lane in numbers:  # else its page has just closed, and nobody waits for these logits
                rows += _extend(path, numbers[path.lane])
            ends.append(len(rows) - 1)
        if not rows:
            return self._model.lm_head(self._model.get_input_embeddings().weight[: len(paths)])
        self._reserve(len(self._lanes), max(lane.used for lane in self._lanes))
        hidden = self._forward(rows)
        for number, lane in enumerate(self._lanes):
            if not all(path.is_open for path in lane.paths):
                self._retire(number, lane)
        return self._model.lm_head(hidden[ends])

    def drop_closed(self) -> None:
        """The last lane moves into each gap."""
        for number in reversed([number for number, lane in enumerate(self._lanes) if not lane.is_open]):
            last = self._lanes.pop()
            if number < len(self._lanes):
                self._lanes[number] = last
                for layer in self._layers:
                    layer[:, number, :, : last.used] = layer[:, len(self._lanes), :, : last.used]
        if not self._lanes:
            self._layers = []

    def _place(self, lane: Lane) -> None:
        self._layers = self._layers or [new.new_zeros(2, 0, new.shape[1], 0, new.shape[3]) for new in lane.unplaced]
        self._reserve(len(self._lanes) + 1, lane.used)
        for layer, new in zip(self._layers, lane.unplaced, strict=True):
            layer[:, len(self._lanes), :, : lane.used] = new
        self._lanes.append(lane)
        lane.unplaced = []

    def _reserve(self, lanes: int, slots: int) -> None:
        for number, old in enumerate(self._layers):
            _, had_lanes, heads, had_slots, size = old.shape
            if lanes > had_lanes or slots > had_slots:
                new_lanes = lanes + lanes // 8 if lanes > had_lanes else had_lanes
                new_slots = slots + _SPARE_SLOTS if slots > had_slots else had_slots
                self._layers[number] = old.new_zeros(2, new_lanes, heads, new_slots, size)
                self._layers[number][:, :had_lanes, :, :had_slots] = old

    def _retire(self, number: int, lane: Lane) -> None:
        """Takes out the slots that only finished streams saw, so that no later step reads them."""
        lane.paths = [path for path in lane.paths if path.is_open]
        holders = {*lane.paths, *([lane.kept] if lane.kept else [])}
        live = sorted({slot for path in holders for slot in path.slots})
        if lane.used - lane.shared - len(live) < _DEAD_SLOTS:
            return
        moved = {_ROOT: _ROOT} | {old: new for new, old in enumerate(live, lane.shared)}
        lane.used = lane.shared + len(live)
        lane.children = {(moved[up], token): moved[at] for (up, token), at in lane.children.items() if at in moved}
        for path in holders:
            path.slots = array("q", map(moved.__getitem__, path.slots))
        live_N = self._tensor(live)
        for layer in self._layers:
            layer[:, number, :, lane.shared : lane.used] = layer[:, number].index_select(2, live_N)

    def _forward(self, rows: list[_Row]) -> Tensor:
        lanes_S, slots_S = self._tensor([row.lane for row in rows]), self._tensor([row.seen[-1] for row in rows])
        calls: dict[int, list[int]] = {}
        for index, row in enumerate(rows):
            calls.setdefault(row.lane // self._lanes_a_call, []).append(index)
        bands = [self._band(rows, indexes) for indexes in calls.values()]

        def attend(layer: int, query_HSD: Tensor, key_KSD: Tensor, value_KSD: Tensor, scale: float) -> Tensor:
            cache, query_SHD = self._layers[layer], query_HSD.transpose(0, 1)
            cache[0, lanes_S, :, slots_S] = key_KSD.transpose(0, 1)
            cache[1, lanes_S, :, slots_S] = value_KSD.transpose(0, 1)
            output_SHD = query_SHD.new_empty(query_SHD.shape)
            for band in bands:
                output_SHD[band.rows] = band.attend(query_SHD, cache, scale)
            return output_SHD

        positions_AS = torch.tensor([row.position for row in rows]).expand(self._lanes[0].axes, -1)
        return hidden_states(self._model, torch.tensor([row.token for row in rows]), positions_AS, None, attend)

    def _band(self, rows: list[_Row], indexes: list[int]) -> "_Band":
        numbers = [rows[index].lane for index in indexes]
        span = slice(min(numbers), max(numbers) + 1)
        lanes, counts, ranks = self._lanes[span], dict.fromkeys(numbers, 0), []
        for number in numbers:
            ranks.append(counts[number])
            counts[number] += 1
        height, width = max(counts.values()), max(lane.used for lane in lanes)
        places = (np.array(numbers) - span.start) * height + ranks
        padded = np.zeros(len(lanes) * height, np.int64)
        padded[places] = indexes

        shared = self._tensor([lane.shared for lane in lanes]).repeat_interleave(height)
        seen = torch.arange(width, device=shared.device) < shared[:, None]
        own = [rows[index].seen for index in indexes]
        seen[self._tensor(places.repeat(list(map(len, own)))), self._tensor(np.concatenate(own))] = True
        mask = torch.where(seen, 0.0, -torch.inf).to(self._model.dtype).view(len(lanes), 1, height, width)
        # The query heads that share a key head are stacked as more queries, so that the cache is read once. For a
        # lone query, a CPU's kernel has a faster way of its own.
        group = 1 if height == 1 and mask.is_cpu else self._group
        mask = mask.repeat(1, 1, group, 1)
        return _Band(span, self._tensor(indexes), self._tensor(padded), self._tensor(places), mask, group)

    def _tensor(self, numbers: Any) -> Tensor:
        return torch.as_tensor(numbers, dtype=torch.int64, device=self._model.device)


class _Band(NamedTuple):
    """The lanes of one call of the attention kernel."""

    lanes: slice
    rows: Tensor  # which of the step's rows are theirs
    padded: Tensor  # a row for each of the P times R places
    places: Tensor  # a place for each of `rows`
    mask: Tensor
    group: int

    def attend(self, query_SHD: Tensor, cache: Tensor, scale: float) -> Tensor:
        pages, (_, heads, size) = len(self.mask), query_SHD.shape
        keys, values = cache[:, self.lanes, :, : self.mask.shape[-1]]
        query_PHRD = query_SHD[self.padded].view(pages, -1, heads, size).transpose(1, 2)
        stacked = query_PHRD.reshape(pages, heads // self.group, -1, size)
        is_grouped = stacked.shape[1] != keys.shape[1]
        output = scaled_dot_product_attention(stacked, keys, values, self.mask, scale=scale, enable_gqa=is_grouped)
        return output.reshape(query_PHRD.shape).transpose(1, 2).flatten(0, 1)[self.places]


def _extend(path: Path, number: int) -> list[_Row]:
    """Gives slots to a path's pending tokens. Returns those that no other stream has computed, and always the last."""
    lane, rows = path.lane, []
    if not path.slots:
        lane.paths.append(path)
        lane.kept = path if path.keep else lane.kept
    for count, token in enumerate(path.pending, 1):
        edge = (path.slots[-1] if path.slots else _ROOT, token)
        if edge in lane.children and count < len(path.pending):
            path.slots.append(lane.children[edge])
            continue
        lane.children.setdefault(edge, lane.used)
        path.slots.append(lane.used)
        lane.used += 1
        rows.append(_Row(token, lane.first_position + len(path.slots) - 1, number, path.slots[:]))
    return rows
