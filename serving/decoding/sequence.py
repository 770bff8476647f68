"""The baseline: one stream that writes every box and its content in turn, as an ordinary parser does."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import replace

from pagefork.model.markups.grammar import Fork, Grammar
from pagefork.model.markups.markup import Markup
from pagefork.page import Region, Timing
from pagefork.reading.ink import Ink
from pagefork.serving.decoding.branch import BranchWriter, at_limit, token_limit
from pagefork.serving.decoding.trunk import Layout
from pagefork.serving.engines.interface import Choice, OpenPage, Request
from pagefork.serving.handover import DecodedBlock


async def write_sequence(
    markup: Markup, writer: BranchWriter, streams: OpenPage, ink: Ink, problems: list[str]
) -> AsyncIterator[DecodedBlock]:
    """It forces the same tokens within a box as a trunk does, and closes a block that loops."""
    grammar, layout, count = markup.grammar, Layout(), 0
    async with aclosing(_Stream(grammar, streams)) as stream:
        while (token := await stream.next_of_layout()) is not None and token not in grammar.trunk_stops:
            fork = markup.advance(stream.path).fork
            is_new = layout.add(fork.region if fork else None)
            if layout.problem:
                problems.append(layout.problem)
                return
            if not fork:
                continue
            region = replace(fork.region, id=count, order=count)
            box_logprobs = stream.take_logprobs()
            block = await _content(grammar, writer, stream, fork, region) if fork.opening else DecodedBlock(region)
            if is_new and not ink.is_blank(region.bbox):
                count += 1
                yield block._replace(box_logprobs=box_logprobs)
        if not stream.has_ended:
            problems.append("the page reached its limit of tokens")


async def _content(
    grammar: Grammar, writer: BranchWriter, stream: "_Stream", fork: Fork, region: Region
) -> DecodedBlock:
    loops, start_s = writer.loop_detector(region), writer.clock()
    tokens, runaway = list[int](), None
    while not runaway and (token := await stream.next(fork.stops)) is not None and token not in fork.stops:
        tokens.append(token)
        is_at_limit = len(tokens) >= token_limit(region) or not stream.room
        runaway = at_limit(tokens) if is_at_limit else loops.check(tokens)
    good = tuple(tokens[: runaway.good_tokens] if runaway else tokens)
    if runaway:
        await stream.rewrite(len(tokens), (*good, fork.closing))
    region = grammar.read(replace(region, timing=Timing(start_s, writer.clock(), len(tokens) + 1)), good)
    fault = runaway.reason if runaway else None
    return DecodedBlock(region, fault=fault, is_whole=not runaway, logprobs=stream.take_logprobs())


class _Stream:
    """The page's one stream. Each of its requests to the engine goes on from the one before."""

    def __init__(self, grammar: Grammar, streams: OpenPage) -> None:
        self.path, self._grammar, self._streams = list(grammar.trunk_opening), grammar, streams
        self._tokens: AsyncGenerator[Choice, None] | None = None
        self._logprobs: list[float] = []

    @property
    def room(self) -> int:
        return max(self._streams.room - len(self.path), 0)

    @property
    def has_ended(self) -> bool:
        return bool(self.path) and self.path[-1] in self._grammar.trunk_stops

    async def next_of_layout(self) -> int | None:
        if not self._grammar.forces_tokens or self.has_ended:
            return await self.next()
        await self.aclose()
        fork, forced = self._grammar.advance(self.path)
        allowed = None
        if forced and not fork:  # After a whole box, a trunk is forced to close it, and a sequence writes its content.
            self.path += forced
            allowed = self._grammar.allowed(self.path)
        return await self.next(max_tokens=1, allowed=allowed)

    async def next(
        self, stops: frozenset[int] = frozenset(), max_tokens: int | None = None, allowed: frozenset[int] | None = None
    ) -> int | None:
        """The arguments are those of a new request, if none is open."""
        if self.has_ended or not self.room:
            return None
        if self._tokens is None:
            stops |= self._grammar.trunk_stops
            request = Request(tuple(self.path), stops, max_tokens or self.room, urgent=True, allowed=allowed)
            self._tokens = self._streams.generate(request)
        token, logprob = await anext(self._tokens)
        self.path.append(token)
        self._logprobs.append(logprob)
        if max_tokens:
            await self.aclose()
        return token

    def take_logprobs(self) -> list[float]:
        """Those of the tokens that the model has chosen since this was last called."""
        taken, self._logprobs = self._logprobs, []
        return taken

    async def rewrite(self, count: int, tokens: tuple[int, ...]) -> None:
        await self.aclose()
        self.path[-count:] = tokens

    async def aclose(self) -> None:
        if self._tokens is not None:
            await self._tokens.aclose()
        self._tokens = None
