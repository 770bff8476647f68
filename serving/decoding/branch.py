"""Decodes one block's content. A branch that loops or runs on is stopped, and tried once more."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import aclosing
from dataclasses import replace

from pagefork.model.markups.grammar import Fork, Grammar
from pagefork.model.tree import Tokens
from pagefork.page import Region, Timing
from pagefork.reading.ink import Ink
from pagefork.serving.decoding.loops import LoopDetector, Runaway, repeating_tail
from pagefork.serving.engines.interface import Choice, OpenPage, Request
from pagefork.serving.handover import DecodedBlock, Hint

_CELLS_ON_A_PAGE = 4000  # The most table cells that would fit on a whole page.
_COLUMNS_ON_A_PAGE = 100  # Each would be 2 mm wide.


Hints = Callable[[Region], Hint]


class BranchWriter:
    def __init__(self, grammar: Grammar, streams: OpenPage, ink: Ink, hints: Hints | None = None) -> None:
        self._grammar, self._streams, self._ink, self._hints = grammar, streams, ink, hints
        self._began = time.monotonic()

    async def write(self, fork: Fork, prefix: Tokens) -> DecodedBlock:
        """`prefix` is what the branch sees between the prompt and its own opening."""
        path, start_s = prefix + fork.opening, self.clock()
        hint = self._hints(fork.region) if self._hints else None
        draft = self._grammar.branch_tokens(hint.region) if hint else ()
        if hint and hint.is_known:
            return DecodedBlock(hint.region, path + draft, is_read=False)
        choices, runaway = await self._try(fork, path, [], draft)
        count, is_whole = len(choices), not runaway
        if runaway and (tokens := _tokens(choices)):
            # Greedy decoding would go the same way again, so the token at which the first try went wrong is banned.
            turn = runaway.good_tokens if runaway.good_tokens < len(tokens) else len(tokens) // 2
            other = Request(path + tokens[:turn], frozenset({tokens[turn]}), max_tokens=1, min_tokens=1)
            second = choices[:turn] + [choice async for choice in self._streams.generate(other)]
            second, again = await self._try(fork, path, second, draft)
            count, is_whole = count + len(second) - turn, not again
            choices = second if is_whole else choices[: runaway.good_tokens]
        tokens, logprobs = _tokens(choices), [choice.logprob for choice in choices]
        region = replace(fork.region, timing=Timing(start_s, self.clock(), count))
        region = self._grammar.read(region, tokens[:-1] if is_whole else tokens)
        return DecodedBlock(region, path + tokens, runaway.reason if runaway else None, is_whole, logprobs=logprobs)

    def loop_detector(self, region: Region) -> LoopDetector:
        box, corners = region.bbox, self._ink.count_corners(region.bbox)
        if region.category != "tabular":
            return LoopDetector(self._grammar, corners)
        side = max(box.x1 - box.x0, box.y1 - box.y0)  # The table may lie sideways.
        return LoopDetector(
            self._grammar, corners, int(_CELLS_ON_A_PAGE * box.area), 16 + int(_COLUMNS_ON_A_PAGE * side)
        )

    def clock(self) -> float:
        """The seconds since the page began."""
        return round(time.monotonic() - self._began, 3)

    async def _try(
        self, fork: Fork, path: Tokens, given: Sequence[Choice], draft: Tokens
    ) -> tuple[list[Choice], Runaway | None]:
        """Decodes a branch whose content begins with `given`."""
        choices = list(given)
        if given and given[-1].token in fork.stops:
            return choices, None
        loops, tokens = self.loop_detector(fork.region), []
        for token, _ in given:
            tokens.append(token)
            loops.check(tokens)
        room = min(token_limit(fork.region), self._streams.room - len(path)) - len(given)
        if room > fork.min_tokens:
            request = Request((*path, *tokens), fork.stops, room, 0 if given else fork.min_tokens, draft=draft)
            async with aclosing(self._streams.generate(request)) as stream:
                async for choice in stream:
                    choices.append(choice)
                    tokens.append(choice.token)
                    if choice.token in fork.stops:
                        return choices, None
                    if runaway := loops.check(tokens):
                        return choices, runaway
        return choices, at_limit(tokens)


def _tokens(choices: Iterable[Choice]) -> Tokens:
    return tuple(choice.token for choice in choices)


def token_limit(region: Region) -> int:
    """The most tokens that a box of this size can hold, however much ink it has."""
    return 512 + int(32_000 * region.bbox.area)


def at_limit(tokens: list[int]) -> Runaway:
    """What went wrong in a stream that used up its tokens."""
    start, period = repeating_tail(tokens)
    return Runaway("looped" if period else "reached its limit of tokens", start + period)
