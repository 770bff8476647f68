"""One block's content. A branch that goes wrong is stopped, and tried once more."""

import time
from contextlib import aclosing
from dataclasses import replace
from typing import NamedTuple

from pagefork.model.markup import Fork, Markup
from pagefork.model.tree import Tokens
from pagefork.page import Region, Timing
from pagefork.reading.ink import Ink
from pagefork.serving.decoding.loops import Fault, Watch, repeating_tail
from pagefork.serving.engines.interface import OpenPage, Request

_LIMIT = "reached its limit of tokens"


class Branch(NamedTuple):
    region: Region
    path: Tokens = ()  # all that follows the prompt, up to its stop token
    fault: str | None = None  # of the first try
    is_whole: bool = True


class BranchWriter:
    def __init__(self, markup: Markup, streams: OpenPage, ink: Ink) -> None:
        self._markup, self._streams, self._ink = markup, streams, ink
        self._began = time.monotonic()

    async def write(self, fork: Fork, prefix: Tokens) -> Branch:
        path, start_s = prefix + fork.opening, self.clock()
        tokens, fault = await self._try(fork, path, ())
        count, is_whole = len(tokens), not fault
        if fault and tokens:
            # Greedy decoding would go the same way again, so the second try may not take the turn that the first did.
            turn = fault.sound if fault.sound < len(tokens) else len(tokens) // 2
            other = Request(path + tokens[:turn], frozenset({tokens[turn]}), max_tokens=1, min_tokens=1)
            second = tokens[:turn] + tuple([token async for token in self._streams.generate(other)])
            second, again = await self._try(fork, path, second)
            count, is_whole = count + len(second) - turn, not again
            tokens = second if is_whole else tokens[: fault.sound]
        region = replace(fork.region, timing=Timing(start_s, self.clock(), count))
        region = self._markup.read(region, tokens[:-1] if is_whole else tokens)
        return Branch(region, path + tokens, fault and fault.reason, is_whole)

    def watch(self, region: Region) -> Watch:
        cells = int(4000 * region.bbox.area) if region.category == "tabular" else 0
        return Watch(self._markup.spell, self._ink.marks(region.bbox), cells)

    def clock(self) -> float:
        return round(time.monotonic() - self._began, 3)

    async def _try(self, fork: Fork, path: Tokens, given: Tokens) -> tuple[Tokens, Fault | None]:
        if given and given[-1] in fork.stops:
            return given, None
        watch, tokens = self.watch(fork.region), []
        for token in given:
            tokens.append(token)
            watch.look(tokens)
        room = min(token_limit(fork.region), self._streams.room - len(path)) - len(given)
        if room > fork.min_tokens:
            request = Request(path + given, fork.stops, room, 0 if given else fork.min_tokens)
            async with aclosing(self._streams.generate(request)) as stream:
                async for token in stream:
                    tokens.append(token)
                    if token in fork.stops:
                        return tuple(tokens), None
                    if fault := watch.look(tokens):
                        return tuple(tokens), fault
        return tuple(tokens), limit_fault(tokens)


def token_limit(region: Region) -> int:
    """A box holds only so much, whatever its ink."""
    return 512 + int(32_000 * region.bbox.area)


def limit_fault(tokens: list[int]) -> Fault:
    start, period = repeating_tail(tokens)
    return Fault("looped" if period else _LIMIT, start + period)
