"""Checks a decoded page against its own ink, and against its text layer if it has a usable one."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rapidfuzz.distance import Indel
from scipy import ndimage

from pagefork.formats import table
from pagefork.formats.latex import COMMAND
from pagefork.page import Box, Page, Region, Word
from pagefork.reading.ink import Ink
from pagefork.serving.decoding.branch import DecodedBlock
from pagefork.serving.decoding.scheduler import DecodedPage
from pagefork.serving.text_layer import as_content, usable_text

_MIN_LETTERS, _MIN_AGREEMENT = 20, 0.85


def check_page(page: Page, decoded: DecodedPage, ink: Ink, words: Sequence[Word]) -> Page:
    """Returns `page` with its regions, and with all that is doubtful about them in `problems`."""
    # A word with no ink under it is hidden, and is not part of the page.
    printed = [word for word in words if ink.count_corners(word.bbox)]
    regions, problems = [], [*page.problems, *decoded.problems]
    for block in decoded.blocks:
        region, found = _check_block(block, usable_text(block.region.bbox, printed, ink))
        regions.append(region)
        problems += [f"block {region.id} {problem}" for problem in found]
    problems += page_problems(ink, [region.bbox for region in regions])
    return replace(page, regions=tuple(regions), problems=tuple(problems))


def page_problems(ink: Ink, blocks: Sequence[Box]) -> list[str]:
    problems = ["the page has ink, and the model found no block"]
    if blocks:
        places = (", ".join(f"{edge:.2f}" for edge in box) for box in ink.patches(blocks))
        problems = [f"ink at ({place}) is in no block" for place in places]
    if lies_sideways(ink):
        problems.append("the lines run down the page, as in a scan that lies on its side")
    return problems


def _check_block(block: DecodedBlock, layer: str | None) -> tuple[Region, list[str]]:
    region = block.region
    if not block.is_whole:
        if layer is None:
            return region, [f"{block.fault}, and is incomplete"]
        return replace(region, content=as_content(region, layer)), [f"{block.fault}, and has the text layer's text"]
    found = [f"{block.fault}, and was written again"] if block.fault else []
    if layer and region.content is not None and region.category != "formula" and _disagrees(region, layer):
        found.append("disagrees with the text layer")
    return region, found


def _disagrees(region: Region, layer: str) -> bool:
    content = region.content or ""
    if region.category == "tabular":
        content = " ".join(cell.text for row in table.from_html(content) for cell in row)
    ours, theirs = _letters(COMMAND.sub("", content)), _letters(COMMAND.sub("", layer))
    if region.category == "tabular":  # A text layer may list a table's cells in any order.
        ours, theirs = sorted(ours), sorted(theirs)
    return max(len(ours), len(theirs)) >= _MIN_LETTERS and Indel.normalized_similarity(ours, theirs) < _MIN_AGREEMENT


def _letters(text: str) -> list[str]:
    """The text's letters and digits in lower case. Greek is left out, since LaTeX spells it as commands."""
    return [char for char in unicodedata.normalize("NFKD", text).lower() if char.isalnum() and not "α" <= char <= "ω"]


def lies_sideways(ink: Ink) -> bool:
    """Whether the lines of text run down the page.

    Text that is blurred along its lines stays in stripes, and text that is blurred across them turns an even grey.
    """
    if ink.corners.sum() < 300:
        return False
    mask = ink.mask[::2, ::2].astype(np.float32)
    along, across = (ndimage.uniform_filter1d(mask, 40, axis).var() for axis in (1, 0))
    return bool(across > 1.3 * along)
