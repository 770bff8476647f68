"""The baseline: one stream that writes every box and its content in turn, as an ordinary parser does."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import replace

from pagefork.model.markup import Fork, Markup
from pagefork.page import Region, Timing
from pagefork.reading.ink import Ink
from pagefork.serving.decoding.branch import Branch, BranchWriter, limit_fault, token_limit
from pagefork.serving.decoding.trunk import Layout
from pagefork.serving.engines.interface import OpenPage, Request


async def write_sequence(markup: Markup, streams: OpenPage, ink: Ink, problems: list[str]) -> AsyncIterator[Branch]:
    """Nothing is forced, and a block that loops is closed for the model, which goes on to the next."""
    writer, layout, count = BranchWriter(markup, streams, ink), Layout(), 0
    async with aclosing(_Stream(markup, streams)) as stream:
        while (token := await stream.next()) is not None and token not in markup.trunk_stops:
            fork = markup.advance(stream.path).fork
            is_kept = layout.is_new(fork and fork.region) and fork and not ink.is_blank(fork.region.bbox)
            if layout.problem:
                problems.append(layout.problem)
                return
            if fork:
                region = replace(fork.region, id=count, order=count)
                branch = await _content(markup, writer, stream, fork, region) if fork.opening else Branch(region)
                if is_kept:
                    count += 1
                    yield branch
        if not stream.has_ended:
            problems.append("the page reached its limit of tokens")


async def _content(markup: Markup, writer: BranchWriter, stream: "_Stream", fork: Fork, region: Region) -> Branch:
    watch, start_s, tokens, fault = writer.watch(region), writer.clock(), list[int](), None
    while not fault and (token := await stream.next()) is not None and token not in fork.stops:
        tokens.append(token)
        fault = limit_fault(tokens) if len(tokens) >= token_limit(region) or not stream.room else watch.look(tokens)
    sound = tuple(tokens[: fault.sound] if fault else tokens)
    if fault:
        await stream.rewrite(len(tokens), (*sound, fork.closing))
    timed = replace(region, timing=Timing(start_s, writer.clock(), len(tokens) + 1))
    return Branch(markup.read(timed, sound), fault=fault and fault.reason, is_whole=not fault)


class _Stream:
    """One request, until its last tokens are rewritten."""

    def __init__(self, markup: Markup, streams: OpenPage) -> None:
        self.path, self._stops, self._streams = list(markup.trunk_opening), markup.trunk_stops, streams
        self._tokens: AsyncGenerator[int, None] | None = None

    @property
    def room(self) -> int:
        return max(self._streams.room - len(self.path), 0)

    @property
    def has_ended(self) -> bool:
        return bool(self.path) and self.path[-1] in self._stops

    async def next(self) -> int | None:
        if self.has_ended or not self.room:
            return None
        if self._tokens is None:
            self._tokens = self._streams.generate(Request(tuple(self.path), self._stops, self.room, urgent=True))
        self.path.append(await anext(self._tokens))
        return self.path[-1]

    async def rewrite(self, count: int, tokens: tuple[int, ...]) -> None:
        await self.aclose()
        self.path[-count:] = tokens

    async def aclose(self) -> None:
        if self._tokens is not None:
            await self._tokens.aclose()
        self._tokens = None
