"""A page's layout, under its markup's grammar.

The stream runs free, and a token that the grammar forbids is asked for again from among those that it allows. That is
exactly greedy decoding under the grammar, on any engine, and costs nothing while the model keeps to it.
"""

from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing

from pagefork.model.markup import Fork, Markup
from pagefork.model.tree import Tokens
from pagefork.page import Region
from pagefork.serving.engines.interface import OpenPage, Request

MAX_BLOCKS = 400
_MAX_IDLE_TOKENS = 64  # that complete no box
_MAX_REPEATS = 2  # in a row, of boxes that are already written


async def write_trunk(
    markup: Markup, streams: OpenPage, start: Tokens, layout: "Layout"
) -> AsyncIterator[tuple[Fork, Tokens]]:
    """Each block after `start` as its box is completed, with the trunk so far."""
    trunk, has_strayed = list(start), False
    while (room := streams.room - len(trunk)) > 0:
        if has_strayed or markup.forces_tokens:
            request = Request(tuple(trunk), markup.trunk_stops, 1, urgent=True, allowed=markup.allowed(trunk))
        else:
            request = Request(tuple(trunk), markup.trunk_stops, room, urgent=True)
        async with aclosing(streams.generate(request)) as stream:
            async for token in stream:
                if has_strayed := not request.allowed and token not in (markup.allowed(trunk) or {token}):
                    break
                if token in request.stops:
                    return
                trunk.append(token)
                fork, forced = markup.advance(trunk)
                trunk += forced
                if layout.is_new(fork and fork.region) and fork:
                    yield fork, tuple(trunk)
                if layout.problem:
                    return
    layout.problem = "the layout reached its limit of tokens"


class Layout:
    """The boxes so far, and whether the model still finds new ones."""

    def __init__(self, seen: Iterable[Region] = ()) -> None:
        self._seen = list(seen)
        self._idle = self._repeats = 0
        self.problem: str | None = None

    def is_new(self, region: Region | None) -> bool:
        """Call it for each token of the layout, with the block that this completes."""
        self._idle = 0 if region else self._idle + 1
        is_repeat = region and any(_is_same(region, old) for old in self._seen)
        if is_repeat:
            self._repeats += 1
        elif region:
            self._seen.append(region)
            self._repeats = 0
        if self._idle > _MAX_IDLE_TOKENS or self._repeats > _MAX_REPEATS:
            self.problem = "the layout loops"
        elif len(self._seen) >= MAX_BLOCKS:
            self.problem = f"the layout reached its limit of {MAX_BLOCKS} blocks"
        return bool(region and not is_repeat)


def _is_same(new: Region, old: Region) -> bool:
    a, b = new.bbox, old.bbox
    is_large_part = (a & b).area > 0.8 * a.area > 0.2 * b.area and old.category != "graphic"
    return a == b or a.iou(b) > 0.8 or is_large_part
