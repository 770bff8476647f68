"""Chooses the tokens of a step, finds their pages room in the pool, and describes the step in a few flat tables.

Older pages go first. When the pool runs out, the youngest pages are parked in the host's memory until it has room.
"""

from array import array
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from pagefork.serving.engines.local.page import CachedPage
from pagefork.serving.engines.local.pool import BLOCK, Pool, blocks_for, places_in_pool
from pagefork.serving.engines.local.stream import Stream

MAX_ROWS = 1024  # The most tokens in a step. A stream that has more to feed takes several steps.


class Limits(NamedTuple):
    """What suits the attention that will run the step."""

    tile_rows: int
    dead_slots: int  # How many slots a page's finished streams may leave before it is compacted.


class Tile(NamedTuple):
    """Consecutive rows of one page, for which attention reads that page's keys together."""

    first_row: int
    rows: int
    first_slot: int  # The first row's slot in its page. The other rows have the slots after it.
    shared: int  # The slots of the page's prompt.
    first_block: int  # Where the page's blocks begin in the step's `blocks`,
    first_viewer: int  # and where its viewers begin in `viewers`.


class Step(NamedTuple):
    """One forward pass. It has a row for each token that is fed, and the rows of a page are together."""

    pages: list[tuple[CachedPage, list[Stream]]]
    streams: list[Stream]
    rows_3R: np.ndarray  # Each row's token, its position, and the place in the pool for its key and value.
    tiles_T6: np.ndarray  # Each has the fields of `Tile`.
    blocks: np.ndarray  # The `blocks` of all its pages, end to end,
    viewers: np.ndarray  # and their `viewers`.
    wanted: np.ndarray  # The rows after which the model must choose a token.

    def advance(self, choices: Sequence[int], logprobs: Sequence[float]) -> None:
        """Gives each stream its part of the tokens that were chosen after the `wanted` rows."""
        end = 0
        for page, streams in self.pages:
            for stream in streams:
                start, end = end, end + stream.wanted
                if rejected := stream.advance(choices[start:end], logprobs[start:end]):
                    page.take_back(stream, rejected)


def plan_step(pages: Sequence[CachedPage], pool: Pool, limits: Limits) -> Step | None:
    """The next step, or None if no stream has anything to feed. `pages` are the open ones, oldest first."""
    tile_rows, dead_slots = limits
    for page in pages:
        if page.waiting or page.leaving:
            page.settle(pool, dead_slots)
    running = {page: page.running() for page in pages}
    # A page with nothing to feed is the first to give way.
    queue = sorted(pages, key=lambda page: not running[page])
    chosen: list[tuple[CachedPage, list[Stream]]] = []
    tiles, blocks, viewers, row = list[int](), array("q"), array("q"), 0
    for turn, page in enumerate(queue, 1):
        if not (streams := running[page]) or row == MAX_ROWS:
            break
        while (used := page.used) == pool.capacity:
            page.shed(pool)
            streams = page.running()
        seats = [stream.seat for stream in streams for _ in stream.feed]
        if len(seats) > (room := min(MAX_ROWS - row, pool.capacity - used)):
            streams = _fitting(streams, room)
            seats = [stream.seat for stream in streams for _ in stream.feed]
        rows = len(seats)
        if used + rows > len(page.blocks) * BLOCK and not _make_room(
            page, used + rows, pool, queue[turn:], len(chosen)
        ):
            continue
        page.viewers.extend(seats)
        for first in range(0, rows, tile_rows):
            tiles += row + first, min(tile_rows, rows - first), used + first, page.shared, len(blocks), len(viewers)
        chosen.append((page, streams))
        blocks += page.blocks
        viewers += page.viewers
        row += rows
    return (
        _tabulate(chosen, np.fromiter(tiles, np.int64).reshape(-1, 6), np.asarray(blocks), np.asarray(viewers))
        if row
        else None
    )


def _fitting(streams: Sequence[Stream], room: int) -> list[Stream]:
    """The first streams, of which the last may be shortened, so that they feed at most this many tokens."""
    kept = []
    for stream in streams:
        if room:
            if len(stream.feed) > room:
                stream.shorten(room)
            kept.append(stream)
            room -= len(stream.feed)
    return kept


def _make_room(page: CachedPage, slots: int, pool: Pool, behind: Sequence[CachedPage], ahead: int) -> bool:
    """Reserves the slots, if parking the pages `behind` it can free enough. Otherwise the page waits."""
    needed = blocks_for(slots) - len(page.blocks)
    if page.parked is not None:  # It leaves a block for each page ahead of it, or the next step could park it again.
        needed += ahead
    if needed > len(pool.free):
        holders = [other for other in behind if other.blocks]
        if needed > len(pool.free) + sum(len(other.blocks) for other in holders):
            if page.parked is not None:  # A new page's prompt is still on the device.
                page.park(pool)
            return False
        while needed > len(pool.free):
            holders.pop().park(pool)
    page.reserve(pool, slots)
    return True


def _tabulate(
    pages: list[tuple[CachedPage, list[Stream]]], tiles_T6: np.ndarray, blocks: np.ndarray, viewers: np.ndarray
) -> Step:
    streams = [stream for _, own in pages for stream in own]
    feeds = [stream.feed for stream in streams]
    tokens, fed = np.fromiter(chain.from_iterable(feeds), np.int64), np.fromiter(map(len, feeds), np.int64)
    rows, ends = np.arange(len(tokens)), fed.cumsum()
    firsts = np.fromiter([stream.first_position + stream.cached for stream in streams], np.int64)
    positions = rows + (firsts - (ends - fed)).repeat(fed)
    wanted = np.flatnonzero(rows >= (ends - np.fromiter([stream.wanted for stream in streams], np.int64)).repeat(fed))
    tiles = Tile(*tiles_T6.T)
    slots = rows + np.repeat(tiles.first_block * BLOCK + tiles.first_slot - tiles.first_row, tiles.rows)
    rows_3R = np.stack([tokens, positions, places_in_pool(blocks, slots)])
    return Step(pages, streams, rows_3R, tiles_T6, blocks, viewers, wanted)
