"""Names what is still doubtful about a parsed page."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pagefork.page import Box, Page
from pagefork.reading.ink import Ink
from pagefork.serving.decoding.branch import DecodedBlock
from pagefork.serving.decoding.scheduler import DecodedPage

_BLOCK = re.compile(r"(?<=^block )\d+")


def check_page(page: Page, decoded: DecodedPage, ink: Ink, turns: int = 0) -> Page:
    """Returns `page` with its regions and its problems. `decoded` and `ink` are of the page after `turns`."""
    boxes, problems = [block.region.bbox for block in decoded.blocks], list(page.problems)
    unread = unread_ink(ink, boxes, turns)
    # A layout that looped is no problem if its own blocks, or the text layer's, cover the page.
    if unread or any(block.is_from_ink for block in decoded.blocks):
        problems += decoded.problems
    problems += [f"block {block.region.id} {problem}" for block in decoded.blocks if (problem := _problem(block))]
    regions = tuple(replace(block.region, bbox=block.region.bbox.turned(-turns)) for block in decoded.blocks)
    return replace(page, regions=regions, problems=(*problems, *unread))


def unread_ink(ink: Ink, blocks: Sequence[Box], turns: int) -> list[str]:
    if not blocks:
        return ["the page has ink, and the model found no block"]
    places = (", ".join(f"{edge:.2f}" for edge in box.turned(-turns)) for box in ink.patches(blocks))
    return [f"ink at ({place}) is in no block" for place in places]


def with_block_numbers(page: Page) -> Page:
    """Until reading order is final, a problem names a block by its id. Users know it by its place, counted from 1."""
    numbers = {str(block.id): str((block.order or 0) + 1) for block in page.blocks}
    return replace(
        page, problems=tuple(_BLOCK.sub(lambda id_: numbers.get(id_[0], id_[0]), each) for each in page.problems)
    )


def _problem(block: DecodedBlock) -> str | None:
    if block.fault:
        return f"{block.fault}, and {'was written again' if block.is_whole else 'is incomplete'}"
    return block.doubt
