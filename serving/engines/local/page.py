"""One open page's keys and values, each stored once however many of its streams share it.

A page has a slot for each token: first its prompt's, and then its streams', in the order in which they were fed. Each
stream that has slots has a seat, which is one bit. Each slot after the prompt has the bits of the streams whose path it
is on. So a token sees the prompt, and those slots up to its own that have its stream's bit.
"""

from array import array
from collections import deque
from itertools import compress, count
from operator import ne
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pagefork.model.attention import fused
from pagefork.model.backbone import hidden_states
from pagefork.model.families.family import Prompt
from pagefork.serving.engines.interface import Request
from pagefork.serving.engines.local.pool import Pool, empty_slots
from pagefork.serving.engines.local.stream import Stream

SEATS = 63  # The bits of an int64, less its sign. Further streams wait for a seat.


def prefill(model: Any, prompt: Prompt, features_LTD: Tensor | None) -> "CachedPage":
    """Runs all of the prompt but its last token. It does not touch the pool, so it may overlap with a step."""
    cache_L2KND = empty_slots(model, len(prompt.tokens) - 1)

    def attend(layer: int, query_HSD: Tensor, key_KSD: Tensor, value_KSD: Tensor, scale: float) -> Tensor:
        cache_L2KND[layer, 0], cache_L2KND[layer, 1] = key_KSD, value_KSD
        return fused(query_HSD, key_KSD, value_KSD, scale, causal=True)

    hidden_states(model, torch.tensor(prompt.tokens[:-1]), prompt.positions_AS[:, :-1], features_LTD, attend)
    return CachedPage(prompt, cache_L2KND)


class CachedPage:
    def __init__(self, prompt: Prompt, cache_L2KND: Tensor) -> None:
        self.shared = len(prompt.tokens) - 1  # The slots of the prompt.
        self.viewers = array("q")  # For each later slot, the seats of the streams that see it.
        self.blocks = array("q")  # The pool's blocks that hold its slots, in their order.
        self.parked: Tensor | None = cache_L2KND  # Its keys and values while it has no blocks.
        self.waiting = deque[Stream]()  # The streams that have no seat yet.
        self.seated: list[Stream] = []
        self.leaving: list[Stream] = []  # The streams that nobody reads any longer.
        self._kept: Stream | None = None  # The last urgent stream that left. Later ones will continue from it.
        self._most_running = SEATS - 1
        self._opening = prompt.tokens[-1], prompt.next_position - 1

    @property
    def used(self) -> int:
        return self.shared + len(self.viewers)

    def new_stream(self, request: Request) -> Stream:
        return Stream(request, *self._opening)

    def running(self) -> list[Stream]:
        return [stream for stream in self.seated if not stream.is_done]

    def leave(self, stream: Stream) -> None:
        stream.is_done = True
        self.leaving.append(stream)

    def settle(self, pool: Pool, dead_slots: int) -> None:
        """Seats the new streams, and then frees what the leaving ones held, since a new one may continue from them.

        The page is compacted once no stream sees `dead_slots` of its slots.
        """
        self._seat_waiting()
        if not self.leaving:
            return
        kept = self._kept
        self._kept = next((own for own in reversed(self.leaving) if own.seat and own.request.urgent), kept)
        for stream in (kept, *self.leaving):
            if stream and stream.seat and stream is not self._kept:
                self._unseat(stream)
        self.leaving.clear()
        if len(self.viewers) - np.count_nonzero(self._bits()) >= dead_slots:
            self._compact(pool)

    def shed(self, pool: Pool) -> None:
        """Makes room when this page alone fills the pool. Half of its streams wait, and are later fed again."""
        running = self.running()
        self._most_running = max(len(running) // 2, 1)
        for stream in reversed(self.seated.copy()):
            if stream not in running[: self._most_running]:
                self._unseat(stream)
                self.waiting.appendleft(stream)
        self._compact(pool)

    def forget_streams(self) -> None:
        """Drops every slot after the prompt's. A step that failed may have left some of them unwritten."""
        for stream in self.seated.copy():
            self._unseat(stream)
        del self.viewers[:]

    def take_back(self, stream: Stream, tokens: int) -> None:
        """Takes the stream's last tokens off its path."""
        bits = self._bits()
        bits[np.flatnonzero(bits & stream.seat)[-tokens:]] &= ~stream.seat

    def park(self, pool: Pool) -> None:
        """Moves its keys and values to the host's memory, and gives its blocks back."""
        self.parked = (pool.read(self.blocks, np.arange(self.used)) if self.parked is None else self.parked).cpu()
        pool.trim(self.blocks, 0)

    def reserve(self, pool: Pool, slots: int) -> None:
        """Takes blocks for this many slots in all, which the pool must have."""
        pool.extend(self.blocks, slots)
        if self.parked is not None:
            pool.write(self.blocks, np.arange(self.used), self.parked)
            self.parked = None

    def _seat_waiting(self) -> None:
        while self.waiting and len(self.running()) < self._most_running:
            if (stream := self.waiting.popleft()).is_done:
                continue
            if len(self.seated) == SEATS:
                self._unseat(next(other for other in self.seated if other.is_done and other is not self._kept))
            self._seat(stream)

    def _seat(self, stream: Stream) -> None:
        """The stream shares the slots of the seated stream with which it has the most tokens in common."""
        taken = sum(other.seat for other in self.seated)
        stream.seat, most = ~taken & (taken + 1), 0
        for other in self.seated:
            if other.cached <= most or other.tokens[most : most + 1] != stream.tokens[most : most + 1]:
                continue
            differences = compress(count(), map(ne, stream.tokens, other.tokens))
            # Its last token is always fed, since the logits after that one are wanted.
            common = min(next(differences, len(other.tokens)), other.cached, len(stream.tokens) - 1)
            if common > most:
                most, parent = common, other
        if most:
            bits = self._bits()
            bits[np.flatnonzero(bits & parent.seat)[:most]] |= stream.seat
        stream.start_at(most)
        self.seated.append(stream)

    def _unseat(self, stream: Stream) -> None:
        self._bits()[:] &= ~stream.seat
        self.seated.remove(stream)
        stream.seat = 0

    def _compact(self, pool: Pool) -> None:
        """Closes the gaps that slots with no viewer leave. The other slots keep their order."""
        live = np.flatnonzero(self._bits())
        old, new = self.shared + live, self.shared + np.arange(len(live))
        if self.parked is not None:
            self.parked = self.parked[..., np.concatenate([np.arange(self.shared), old]), :]
        elif (moves := old != new).any():
            pool.write(self.blocks, new[moves], pool.read(self.blocks, old[moves]))
        self.viewers = array("q", self._bits()[live].tobytes())
        pool.trim(self.blocks, self.used)

    def _bits(self) -> np.ndarray:
        """A view of `viewers`, which cannot grow while the view exists."""
        return np.frombuffer(self.viewers, np.int64)
