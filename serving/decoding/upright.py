"""Decodes an image the right way up. Where the print does not show which way that is, the model's reading does."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from PIL import Image, ImageOps

from pagefork.events import OnRegion
from pagefork.formats.paragraphs import UNSPACED
from pagefork.page import Box, Region
from pagefork.reading.ink import CORNERS_A_CHARACTER, Ink, words_in
from pagefork.reading.orientation import turned, turns_of_ink
from pagefork.reading.strips import Strip
from pagefork.serving.decoding.image import ImageDecoder
from pagefork.serving.decoding.scheduler import DecodedPage
from pagefork.serving.handover import DecodedBlock, KnownWords

_POOR, _BETTER = 0.5, 0.25  # Shares of the page's ink.


class Upright(NamedTuple):
    turns: int
    image: Image.Image
    ink: Ink
    decoded: DecodedPage


async def decode_upright(
    decoder: ImageDecoder, image: Image.Image, ink: Ink, candidates: Sequence[int], on_region: OnRegion = lambda _: None
) -> Upright:
    """Tries the `candidates`, which are quarter turns, until a reading accounts for most of the ink."""

    async def attempt(decoder: ImageDecoder, turns: int, on_region: OnRegion = lambda _: None) -> Upright:
        def on_upright_region(region: Region) -> None:
            on_region(replace(region, bbox=region.bbox.turned(-turns)))

        own = turned(image, turns)
        own_ink = await asyncio.to_thread(Ink, own) if turns else ink
        return Upright(turns, own, own_ink, await decoder.decode(own, own_ink, on_upright_region))

    best = await attempt(decoder, candidates[0], on_region)
    if decoder.options.layout_only or decoder.options.categories:
        return best  # Without all the content, a poor reading cannot be told from a good one.
    for turns in candidates[1:]:
        if (share := _share_read(best)) >= _POOR:
            break
        # Where no reading is good, as in a script that the model does not know, the page stays as it is.
        margin = _BETTER if turns else -_BETTER
        # Most such tries are of a page upside down, whose every line is not worth a branch.
        other = await attempt(decoder.without("ink-paragraphs"), turns)
        if _share_read(other) > share + margin:
            best = await attempt(decoder, turns) if other.decoded.problems else other
    return best


async def with_tables_upright(decoder: ImageDecoder, page: Upright, words: KnownWords | None) -> list[DecodedBlock]:
    """Reads again, from a turned crop, each table that lies sideways and has no known words."""
    result: list[DecodedBlock] = []
    for block in page.decoded.blocks:
        box, found = block.region.bbox, []
        is_table = block.region.category == "tabular" and block.region.content is not None
        if is_table and not (words and len(words_in(box.turned(-page.turns), words.boxes_N4))):
            candidates = await asyncio.to_thread(turns_of_ink, page.ink.mask[page.ink.window(box)].copy())
            if candidates[0] % 2:
                found = await _from_crop(decoder, page.image, box, candidates[:2])
        result += found if any(each.region.category == "tabular" for each in found) else [block]
    return result


async def _from_crop(
    decoder: ImageDecoder, image: Image.Image, box: Box, candidates: Sequence[int]
) -> list[DecodedBlock]:
    """The crop is given wide margins, since the model knows only whole pages."""
    x0, y0, x1, y1 = map(round, box.scaled(*image.size))
    margin = max(x1 - x0, y1 - y0) // 6
    crop = ImageOps.expand(image.crop((x0, y0, x1, y1)), margin, "white")
    window = Box(x0 - margin, y0 - margin, x1 + margin, y1 + margin).scaled(1 / image.width, 1 / image.height)
    turns, _, _, decoded = await decode_upright(decoder, crop, await asyncio.to_thread(Ink, crop), candidates)
    on_page = Strip(crop, window).on_page
    return [
        block._replace(region=replace(block.region, bbox=on_page(block.region.bbox.turned(-turns)) & box))
        for block in decoded.blocks
    ]


def _corners_read(block: DecodedBlock, ink: Ink) -> int:
    """How much of the ink in a block's box its text can account for."""
    text = re.sub(r"\s|</?t[a-z]+[^<>]*>", "", block.region.content or "")
    characters = len(text) + 2 * len(re.findall(UNSPACED, text))  # A Chinese one has thrice the corners.
    return min(ink.count_corners(block.region.bbox), CORNERS_A_CHARACTER * characters)


def _share_read(attempt: Upright) -> float:
    """The share of the ink outside graphics that whole blocks account for."""
    blocks, ink = attempt.decoded.blocks, attempt.ink
    printed = ink.without(block.region.bbox for block in blocks if block.region.category == "graphic").count_loose()
    read = sum(_corners_read(block, ink) for block in blocks if block.is_whole)
    return read / printed if printed else 1
