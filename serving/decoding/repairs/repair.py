"""The points at which a repair can act on the decoding of a page."""

from asyncio import Future
from collections.abc import Container, Sequence
from typing import NamedTuple

from pagefork.api.options import Options
from pagefork.model.markups.grammar import Fork
from pagefork.model.markups.markup import Markup
from pagefork.model.tree import Tokens
from pagefork.page import Box, Region
from pagefork.reading.ink import Ink
from pagefork.serving.decoding.branch import BranchWriter
from pagefork.serving.handover import DecodedBlock


class BlockContext(NamedTuple):
    """Where a block's branch forked."""

    fork: Fork
    trunk: Tokens  # The trunk up to this block.
    previous: Future[DecodedBlock] | None  # The block before it in the same trunk, which may still be decoding.


class Gap(NamedTuple):
    """Ink that is in no block, and how to start another trunk there."""

    place: int  # The index in reading order at which the new blocks go.
    start: Tokens  # The new trunk's first tokens.
    key: Box  # It stays the same for as long as the gap is open, so that the gap is tried only once.


class Repair:
    """One instance serves one page. A repair overrides the methods that it needs, and the others change nothing."""

    waits_for_previous = False  # Whether `review` waits for the block before to end.

    def __init__(self, markup: Markup, ink: Ink, writer: BranchWriter, options: Options) -> None:
        self._markup, self._ink, self._writer, self._options = markup, ink, writer, options
        self.tried = 0  # How often it acted.
        self.helped = 0  # How often that gave what it looked for.

    def force_after(self, fork: Fork) -> Tokens:
        """Tokens to force into the trunk after this block's box."""
        return ()

    async def review(self, block: DecodedBlock, context: BlockContext) -> DecodedBlock:
        """Called when a block's branch ends, or at once for a block with none. It may decode the block again."""
        return block

    def relabel(self, region: Region) -> Region:
        """Called last for each block. It is the only method that also applies to a page decoded as one sequence."""
        return region

    def find_gap(self, regions: Sequence[Region], tried: Container[Box]) -> Gap | None:
        """Called when the trunk and its branches have ended. The scheduler counts these tries itself."""
        return None

    async def sound_blocks(self, blocks: Sequence[DecodedBlock]) -> list[DecodedBlock]:
        """Called with the blocks of a trunk that looped. It returns the ones to keep."""
        return list(blocks)

    async def read_the_rest(self, blocks: Sequence[DecodedBlock]) -> tuple[list[DecodedBlock], list[DecodedBlock]]:
        """Called when no gap is left. It returns blocks to drop, and new ones, which the scheduler puts in place."""
        return [], []
