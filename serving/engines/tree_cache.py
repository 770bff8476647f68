"""The keys and values of the open pages, each stored once however many streams share it.

The newest tokens of all streams go through the model as one sequence. Each page has its own part of the cache, with one
slot for each token: first its prompt's, and then a trie of its streams' tokens. A mask lets a token see the prompt and
its own path, so the prompt's keys are read once a step for all of the page's streams.

Tensors are named by shape: P pages, R new tokens of a page, N slots of a page, S new tokens of all pages, H heads,
K key heads, D head size.
"""

from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from pagefork.model.attention import fused
from pagefork.model.backbone import hidden_states
from pagefork.model.families.family import Prompt
from pagefork.model.tree import Tokens

_ROOT = -1
_SPARE_SLOTS = 512  # When the cache grows, each page gets this many extra slots.
_DEAD_SLOTS = 128  # A page is compacted once finished streams have left this many slots.


class CachedPage:
    """One page's part of the cache. Creating it runs the prefill, which may overlap with other pages' steps."""

    def __init__(self, model: Any, prompt: Prompt, features_LTD: Tensor) -> None:
        self.unplaced: list[Tensor] = []  # The prompt's keys and values for each layer, until the cache takes them.
        self.children: dict[tuple[int, int], int] = {}  # The trie: from a slot and the next token to that token's slot.
        self.paths: list[CachedPath] = []
        # A finished stream whose slots are kept, since later streams will continue from it.
        self.kept: CachedPath | None = None
        self.is_open = True
        # The prompt's last token is left out of the prefill, so that every stream has at least one token to feed.
        self.last_token, self.axes = prompt.tokens[-1], len(prompt.positions_AS)
        self.first_position = prompt.next_position - 1
        self.used = self.shared = len(prompt.tokens) - 1

        def attend(_: int, query_HSD: Tensor, key_KSD: Tensor, value_KSD: Tensor, scale: float) -> Tensor:
            self.unplaced.append(torch.stack([key_KSD, value_KSD]))
            return fused(query_HSD, key_KSD, value_KSD, scale, causal=True)

        hidden_states(model, torch.tensor(prompt.tokens[:-1]), prompt.positions_AS[:, :-1], features_LTD, attend)


class CachedPath:
    """One stream's path through its page's trie."""

    def __init__(self, page: CachedPage, tokens: Tokens, *, keep: bool) -> None:
        self.page, self.keep, self.is_open = page, keep, True
        self.slots = array("q")  # The slots of its tokens after the shared prompt.
        self.pending = (page.last_token, *tokens)  # The tokens that the model has not been fed yet.
        self.proposed = 0  # How many of them, at the end, are a draft's. The logits before each of those are wanted.

    def go_on(self, rejected: int, token: int, proposal: Tokens) -> None:
        """Takes back the last proposal's rejected tokens, and sets those to feed next."""
        del self.slots[len(self.slots) - rejected :]
        self.pending, self.proposed = (token, *proposal), len(proposal)


class _Row(NamedTuple):
    token: int
    position: int
    page: int
    seen: array  # The slots that it attends to, ending with its own.


class TreeCache:
    """The KV cache of all open pages. Use it from one thread. Others may only clear `is_open` on a page or a path."""

    def __init__(self, model: Any, pages_a_call: int) -> None:
        """`pages_a_call` pages share a call of the attention kernel, which pads them to one shape.

        On a GPU that padding costs less than more calls would. On a CPU it costs more.
        """
        self._model, self._pages_a_call = model, pages_a_call
        config = model.config.text_config
        self._group = config.num_attention_heads // config.num_key_value_heads
        self._pages: list[CachedPage] = []
        self._layers: list[Tensor] = []  # Each layer's keys and values, of shape 2, P, K, N, D.

    def step(self, paths: Sequence[CachedPath]) -> Tensor:
        """Feeds every path's pending tokens in one forward pass. Returns the hidden states of each path in turn.

        A path has one for each proposed token, and one more.
        """
        self.drop_closed()
        for page in dict.fromkeys(path.page for path in paths if path.page.unplaced):
            self._place(page)
        numbers = {page: number for number, page in enumerate(self._pages)}
        rows: list[_Row] = []
        ends: list[int] = []
        for path in paths:
            if path.page in numbers:  # Otherwise its page has just closed, and nobody waits for its tokens.
                rows += _extend(path, numbers[path.page])
            ends += (max(len(rows) - back, 0) for back in range(path.proposed + 1, 0, -1))
        if not rows:
            return self._model.get_input_embeddings().weight[ends]
        self._reserve(len(self._pages), max(page.used for page in self._pages))
        hidden = self._forward(rows)
        for number, page in enumerate(self._pages):
            if not all(path.is_open for path in page.paths):
                self._retire(number, page)
        return hidden[ends]

    def drop_closed(self) -> None:
        """Frees the closed pages. The last page is moved into each gap."""
        for number in reversed([number for number, page in enumerate(self._pages) if not page.is_open]):
            last = self._pages.pop()
            if number < len(self._pages):
                self._pages[number] = last
                for layer in self._layers:
                    layer[:, number, :, : last.used] = layer[:, len(self._pages), :, : last.used]
        if not self._pages:
            self._layers = []

    def _place(self, page: CachedPage) -> None:
        self._layers = self._layers or [new.new_zeros(2, 0, new.shape[1], 0, new.shape[3]) for new in page.unplaced]
        self._reserve(len(self._pages) + 1, page.used)
        for layer, new in zip(self._layers, page.unplaced, strict=True):
            layer[:, len(self._pages), :, : page.used] = new
        self._pages.append(page)
        page.unplaced = []

    def _reserve(self, pages: int, slots: int) -> None:
        for number, old in enumerate(self._layers):
            _, had_pages, heads, had_slots, size = old.shape
            if pages > had_pages or slots > had_slots:
                new_pages = pages + pages // 8 if pages > had_pages else had_pages
                new_slots = slots + _SPARE_SLOTS if slots > had_slots else had_slots
                self._layers[number] = old.new_zeros(2, new_pages, heads, new_slots, size)
                self._layers[number][:, :had_pages, :, :had_slots] = old

    def _retire(self, number: int, page: CachedPage) -> None:
        """Compacts a page by removing the slots that only finished streams used."""
        page.paths = [path for path in page.paths if path.is_open]
        holders = {*page.paths, *([page.kept] if page.kept else [])}
        live = sorted({slot for path in holders for slot in path.slots})
        if page.used - page.shared - len(live) < _DEAD_SLOTS:
            return
        moved = {_ROOT: _ROOT} | {old: new for new, old in enumerate(live, page.shared)}
        page.used = page.shared + len(live)
        page.children = {(moved[up], token): moved[at] for (up, token), at in page.children.items() if at in moved}
        for path in holders:
            path.slots = array("q", map(moved.__getitem__, path.slots))
        live_N = self._tensor(live)
        for layer in self._layers:
            layer[:, number, :, page.shared : page.used] = layer[:, number].index_select(2, live_N)

    def _forward(self, rows: list[_Row]) -> Tensor:
        pages_S, slots_S = self._tensor([row.page for row in rows]), self._tensor([row.seen[-1] for row in rows])
        rows_by_call: dict[int, list[int]] = {}
        for index, row in enumerate(rows):
            rows_by_call.setdefault(row.page // self._pages_a_call, []).append(index)
        calls = [self._kernel_call(rows, indexes) for indexes in rows_by_call.values()]

        def attend(layer: int, query_HSD: Tensor, key_KSD: Tensor, value_KSD: Tensor, scale: float) -> Tensor:
            cache, query_SHD = self._layers[layer], query_HSD.transpose(0, 1)
            cache[0, pages_S, :, slots_S] = key_KSD.transpose(0, 1)
            cache[1, pages_S, :, slots_S] = value_KSD.transpose(0, 1)
            output_SHD = query_SHD.new_empty(query_SHD.shape)
            for call in calls:
                output_SHD[call.rows] = call.attend(query_SHD, cache, scale)
            return output_SHD

        positions_AS = torch.tensor([row.position for row in rows]).expand(self._pages[0].axes, -1)
        return hidden_states(self._model, torch.tensor([row.token for row in rows]), positions_AS, None, attend)

    def _kernel_call(self, rows: list[_Row], indexes: list[int]) -> "_KernelCall":
        numbers = [rows[index].page for index in indexes]
        span = slice(min(numbers), max(numbers) + 1)
        pages, counts, ranks = self._pages[span], dict.fromkeys(numbers, 0), []
        for number in numbers:
            ranks.append(counts[number])
            counts[number] += 1
        height, width = max(counts.values()), max(page.used for page in pages)
        places = (np.array(numbers) - span.start) * height + ranks
        padded = np.zeros(len(pages) * height, np.int64)
        padded[places] = indexes

        shared = self._tensor([page.shared for page in pages]).repeat_interleave(height)
        seen = torch.arange(width, device=shared.device) < shared[:, None]
        own = [rows[index].seen for index in indexes]
        seen[self._tensor(places.repeat(list(map(len, own)))), self._tensor(np.concatenate(own))] = True
        mask = torch.where(seen, 0.0, -torch.inf).to(self._model.dtype).view(len(pages), 1, height, width)
        # The query heads that share a key head are stacked as more queries, so that the cache is read once. For a
        # lone query, a CPU's kernel has a faster way of its own.
        group = 1 if height == 1 and mask.is_cpu else self._group
        mask = mask.repeat(1, 1, group, 1)
        return _KernelCall(span, self._tensor(indexes), self._tensor(padded), self._tensor(places), mask, group)

    def _tensor(self, numbers: Any) -> Tensor:
        return torch.as_tensor(numbers, dtype=torch.int64, device=self._model.device)


class _KernelCall(NamedTuple):
    """One call of the attention kernel, over a run of pages that are padded to R rows each."""

    pages: slice
    rows: Tensor  # The step's rows that belong to these pages.
    padded: Tensor  # For each of the P times R padded positions, the row that fills it.
    places: Tensor  # For each of `rows`, its padded position.
    mask: Tensor
    group: int

    def attend(self, query_SHD: Tensor, cache: Tensor, scale: float) -> Tensor:
        page_count, (_, heads, size) = len(self.mask), query_SHD.shape
        keys, values = cache[:, self.pages, :, : self.mask.shape[-1]]
        query_PHRD = query_SHD[self.padded].view(page_count, -1, heads, size).transpose(1, 2)
        stacked = query_PHRD.reshape(page_count, heads // self.group, -1, size)
        is_grouped = stacked.shape[1] != keys.shape[1]
        output = scaled_dot_product_attention(stacked, keys, values, self.mask, scale=scale, enable_gqa=is_grouped)
        return output.reshape(query_PHRD.shape).transpose(1, 2).flatten(0, 1)[self.places]


def _extend(path: CachedPath, number: int) -> list[_Row]:
    """Gives slots to a path's pending tokens. Returns those that are not computed yet, or whose logits are wanted."""
    page, rows = path.page, []
    if not path.slots:
        page.paths.append(path)
        page.kept = path if path.keep else page.kept
    for count, token in enumerate(path.pending, 1):
        edge = (path.slots[-1] if path.slots else _ROOT, token)
        if edge in page.children and count < len(path.pending) - path.proposed:
            path.slots.append(page.children[edge])
            continue
        page.children.setdefault(edge, page.used)
        path.slots.append(page.used)
        page.used += 1
        rows.append(_Row(token, page.first_position + len(path.slots) - 1, number, path.slots[:]))
    return rows
