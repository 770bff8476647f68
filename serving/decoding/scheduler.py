"""The branch scheduler: streams a page's trunk, and starts each block's branch the moment that its box is complete."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from pagefork.api.options import Options
from pagefork.model.markup import Fork, Markup
from pagefork.model.tree import Tokens
from pagefork.page import Box, Region
from pagefork.reading.ink import MIN_LOOSE_MARKS, Ink
from pagefork.serving.decoding.branch import Branch, BranchWriter
from pagefork.serving.decoding.gaps import next_gap
from pagefork.serving.decoding.sequence import write_sequence
from pagefork.serving.decoding.trunk import MAX_BLOCKS, Layout, write_trunk
from pagefork.serving.engines.interface import OpenPage

_MAX_MISSES = 2  # gaps in which the model finds nothing


class Decoded(NamedTuple):
    branches: list[Branch]  # a block each, in reading order
    problems: list[str]  # of the layout


async def decode_page(
    markup: Markup,
    streams: OpenPage,
    ink: Ink,
    options: Options,
    on_region: Callable[[Region], object],
    ids: Iterator[int] | None = None,
) -> Decoded:
    """Regions take their ids from `ids`, which the strips of a long page share."""
    ids = ids or count()
    if markup.writes_sequences and (options.sequential or not markup.writes_trees):
        decoded = Decoded([], [])
        async for branch in write_sequence(markup, streams, ink, decoded.problems):
            branch = branch._replace(region=replace(branch.region, id=next(ids)))
            if not options.wants(branch.region.category):
                branch = Branch(replace(branch.region, content=None))
            decoded.branches.append(branch)
            on_region(branch.region)
        return decoded

    tree, layout = _Tree(markup, streams, ink, options, on_region, ids), Layout()
    branches = await tree.grow(markup.trunk_opening, layout)
    problem, tried, misses = layout.problem, set[Box](), 0
    while options.wants("text") and misses < _MAX_MISSES and len(branches) < MAX_BLOCKS:
        regions = [branch.region for branch in branches]
        if not (gap := next_gap(markup, regions, ink, tried)):
            break
        tried.add(gap.key)
        branches[gap.place : gap.place] = found = await tree.grow(gap.start, Layout(regions))
        misses += not found
    ordered = [branch._replace(region=replace(branch.region, order=order)) for order, branch in enumerate(branches)]
    is_short = ink.loose([branch.region.bbox for branch in branches]).sum() >= MIN_LOOSE_MARKS
    return Decoded(ordered, [problem] if problem and is_short else [])


class _Tree:
    def __init__(
        self,
        markup: Markup,
        streams: OpenPage,
        ink: Ink,
        options: Options,
        on_region: Callable[[Region], object],
        ids: Iterator[int],
    ) -> None:
        self._markup, self._streams, self._ink, self._options = markup, streams, ink, options
        self._writer, self._ids, self._on_region = BranchWriter(markup, streams, ink), ids, on_region

    async def grow(self, start: Tokens, layout: Layout) -> list[Branch]:
        """The blocks that the trunk writes after `start`."""
        tasks: list[asyncio.Task[Branch]] = []
        async with asyncio.TaskGroup() as group:
            async for fork, trunk in write_trunk(self._markup, self._streams, start, layout):
                if self._ink.is_blank(fork.region.bbox):
                    continue
                fork = fork._replace(region=replace(fork.region, id=(number := next(self._ids)), order=number))
                tasks.append(group.create_task(self._branch(fork, trunk, tasks[-1] if tasks else None)))
                if self._options.sequential:
                    await tasks[-1]
        return [task.result() for task in tasks]

    async def _branch(self, fork: Fork, trunk: Tokens, before: asyncio.Task[Branch] | None) -> Branch:
        region, branch = fork.region, Branch(fork.region)
        if region.category == "graphic" and self._options.wants("text") and self._ink.is_prose(region.bbox):
            # A frame may have misled the model. Prose has about two marks a letter, and a drawing many more.
            text = replace(region, category="text")
            fork, trunk = self._markup.fork_after(trunk, text)
            read = await self._writer.write(fork._replace(region=text), trunk[: fork.visible])
            if read.is_whole and 4 * len(read.region.content or "") > self._ink.marks(region.bbox):
                branch = read
        elif fork.opening and self._options.wants(region.category):
            branch = await self._writer.write(fork, trunk[: fork.visible])
            if fork.rejoin and before and _repeats(branch, earlier := await before):
                branch = await self._writer.write(fork, earlier.path + fork.rejoin)
        self._on_region(branch.region)
        return branch


def _repeats(branch: Branch, earlier: Branch) -> bool:
    """Tables and formulas often do begin alike, so they must be the same throughout."""
    a, b = earlier.region.content, branch.region.content
    length = None if branch.region.category in ("tabular", "formula") else 40
    return bool(earlier.is_whole and a and b and a[:length] == b[:length])
