"""Decodes a page's layout under its grammar.

The stream is not constrained until the model writes a token that the grammar forbids. That token is then asked for
again, from among the allowed ones. The result is exactly constrained greedy decoding, on any engine, and it costs
nothing while the model keeps to the grammar.
"""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import aclosing

from pagefork.model.markups.grammar import Fork
from pagefork.model.markups.markup import Markup
from pagefork.model.tree import Tokens
from pagefork.page import Region
from pagefork.serving.engines.interface import OpenPage, Request

MAX_BLOCKS = 400
_MAX_IDLE_TOKENS = 64  # The layout loops if more tokens than this in a row complete no box,
_MAX_REPEATS = 2  # or if more boxes than this in a row repeat earlier ones.


async def write_trunk(
    markup: Markup, streams: OpenPage, start: Tokens, layout: "Layout", force_after: Callable[[Fork], Tokens]
) -> AsyncIterator[tuple[Fork, Tokens, list[float]]]:
    """Yields each new block after `start` as its box is completed, with the trunk so far and its `box_logprobs`."""
    grammar, trunk, broke_grammar = markup.grammar, list(start), False
    logprobs: list[float] = []
    while (room := streams.room - len(trunk)) > 0:
        if broke_grammar or grammar.forces_tokens:
            request = Request(tuple(trunk), grammar.trunk_stops, 1, urgent=True, allowed=grammar.allowed(trunk))
        else:
            request = Request(tuple(trunk), grammar.trunk_stops, room, urgent=True)
        async with aclosing(streams.generate(request)) as stream:
            async for token, logprob in stream:
                broke_grammar = not request.allowed and token not in (grammar.allowed(trunk) or {token})
                if broke_grammar:
                    break
                if token in request.stops:
                    return
                trunk.append(token)
                logprobs.append(logprob)
                fork, forced = markup.advance(trunk)
                if fork:
                    forced += force_after(fork)
                trunk += forced
                is_new = layout.add(fork.region if fork else None)
                if fork and is_new:
                    yield fork, tuple(trunk), logprobs
                if fork:
                    logprobs = []
                if layout.problem:
                    return
                if forced and request.max_tokens > 1:
                    break  # The open stream has not seen the forced tokens.
    layout.problem = "the layout reached its limit of tokens"


class Layout:
    """The boxes so far. It sets `problem` once the model stops finding new ones."""

    def __init__(self, seen: Iterable[Region] = ()) -> None:
        self._seen = list(seen)
        self._idle = self._repeats = 0
        self.problem: str | None = None

    def add(self, region: Region | None) -> bool:
        """Call it for each token of the layout, with the block that the token completes. Returns if that is new."""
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
    """Whether the new box is the old one again, or a large part of it. Text may lie within a graphic."""
    a, b = new.bbox, old.bbox
    is_large_part = (a & b).area > 0.8 * a.area > 0.2 * b.area and old.category != "graphic"
    return a == b or a.iou(b) > 0.8 or is_large_part
