"""The baseline: one stream that writes every box and its content in turn, as an ordinary parser does."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import replace

from pagefork.model.markup import Fork, Markup
from pagefork.page import Timing
from pagefork.serving.decoding.branch import Branch, BranchWriter, limit_fault, token_limit
from pagefork.serving.decoding.ink import Ink
from pagefork.serving.decoding.trunk import Layout
from pagefork.serving.engines.interface import OpenPage, Request


async def write_sequence(markup: Markup, streams: OpenPage, ink: Ink, problems: list[str]) -> AsyncIterator[Branch]:
    """Nothing is forced, and a block that loops is closed for the model, which goes on to the next."""
    writer, layout = BranchWriter(markup, streams, ink), Layout()
    path, count = list(markup.trunk_opening), 0
    fork: Fork | None = None  # the block whose content is being written
    while (room := streams.room - len(path)) > 0:
        async with aclosing(streams.generate(Request(tuple(path), markup.trunk_stops, room, urgent=True))) as stream:
            async for token in stream:
                path.append(token)
                if not fork:
                    if token in markup.trunk_stops:
                        return
                    fork = markup.advance(path).fork
                    is_kept = layout.is_new(fork and fork.region) and fork and not ink.is_blank(fork.region.bbox)
                    if layout.problem:
                        problems.append(layout.problem)
                        return
                    if not fork:
                        continue
                    region, tokens = replace(fork.region, id=count, order=count), list[int]()
                    watch, start_s, count = writer.watch(region), writer.clock(), count + bool(is_kept)
                    if not fork.opening:
                        fork = None
                        if is_kept:
                            yield Branch(region)
                    continue
                fault = None
                if token not in fork.stops:
                    tokens.append(token)
                    is_full = len(tokens) >= token_limit(region) or len(path) >= streams.room
                    if not (fault := limit_fault(tokens) if is_full else watch.look(tokens)):
                        continue
                sound = tuple(tokens[: fault.sound] if fault else tokens)
                if is_kept:
                    timed = replace(region, timing=Timing(start_s, writer.clock(), len(tokens) + 1))
                    yield Branch(markup.read(timed, sound), fault=fault and fault.reason, is_whole=not fault)
                if token in markup.trunk_stops:
                    return
                closing, fork = fork.closing, None
                if fault:
                    path[-len(tokens) :] = (*sound, closing)
                    break
    problems.append("the page reached its limit of tokens")
