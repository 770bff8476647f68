"""The last step: gives the blocks their ids, the tables their HTML, the problems their sentences and figures crops."""

import io
from collections.abc import Mapping
from dataclasses import replace

from PIL import Image

from pagefork.api.options import Options
from pagefork.events import PageDone
from pagefork.formats import table
from pagefork.formats.grid import table_parts
from pagefork.layout.analysis import Analysis
from pagefork.page import Box, Region
from pagefork.reading.orientation import turned
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.confidence import confidence
from pagefork.serving.analysis.plan import Plan
from pagefork.serving.clues import Clues, TableLook, covered
from pagefork.serving.handover import ModelAnswer
from pagefork.serving.page_parser import ParsedPage


def result(
    upright: Analysis,
    plan: Plan,
    answer: ModelAnswer,
    image: Image.Image,
    options: Options,
    levels: Mapping[Block, int],
) -> ParsedPage:
    """`image` is the page as displayed, and so are the result's boxes. `levels` are those that the PDF states."""
    blocks, turns = plan.blocks, answer.turns
    regions = [_region(number, block, upright, options) for number, block in enumerate(blocks)]
    for region, block in list(zip(regions, blocks, strict=True)):
        parts = table_parts(block.slots, region, len(regions))
        regions += [part if region.content else replace(part, content=None) for part in parts]
    regions += [replace(each, id=number) for number, each in enumerate(answer.containers, len(regions))]
    problems = [problem.sentence(turns) for problem in plan.problems]
    problems += [
        f"block {number} {block.problem.sentence(turns)}"  # Users count blocks from 1.
        for number, block in enumerate(blocks, 1)
        if block.problem and options.wants(block.category)
    ]
    page = replace(upright.page, regions=tuple(regions), problems=tuple(problems)).turned(-turns)
    graphics = [region for region in page.regions if region.category == "graphic" and options.figures]
    done = PageDone(
        replace(page, route=plan.route, route_reason=plan.reason),
        {region.id: _crop(image, region.bbox, turns) for region in graphics},
        usage=answer.usage,
        repairs=answer.repairs,
        turns=turns,
    )
    headings = [region.bbox for region in regions if region.category == "heading"]
    clues = Clues(
        {number: levels[block] for number, block in enumerate(blocks) if block in levels},
        {number: _table_look(block, upright) for number, block in enumerate(blocks) if block.cells and block.parts},
    )
    return ParsedPage(done, tuple(word for box in headings for word in upright.words_in(box)), clues)


def _table_look(block: Block, upright: Analysis) -> TableLook:
    top, width = min(block.parts, key=lambda part: part.bbox.y0).bbox, upright.size[0]
    first = [part for part in block.parts if part.bbox.y0 < (top.y0 + top.y1) / 2]
    body = [part for part in block.parts if part not in first] or first  # A header may lie across columns.
    return TableLook(
        covered((part.bbox.x0 / width, part.bbox.x1 / width) for part in body),
        *(all(word.spans[0].is_bold for part in own for word in part.words) for own in (first, body)),
    )


def _region(number: int, block: Block, upright: Analysis, options: Options) -> Region:
    score = confidence(block, with_content=options.wants(block.category))
    region = Region(number, block.category, upright.in_fractions(block.bbox), number, score=score)
    if given := block.decoded and block.decoded.region:
        level = given.level if block.category == "heading" else None
        region = replace(region, level=level, continues=given.continues, timing=given.timing)
        if block.bbox == given.bbox.scaled(*upright.size):
            region = replace(region, bbox=given.bbox)  # Scaling there and back would add rounding errors.
    if not options.wants(block.category):
        return region
    content = block.content if block.cells is None else table.to_html(block.cells)
    return replace(region, content=content, marks=block.marks, words_from=block.words_from, alt_text=block.alt_text)


def _crop(image: Image.Image, box: Box, turns: int) -> bytes:
    width, height = image.size
    left, top = min(int(box.x0 * width), width - 1), min(int(box.y0 * height), height - 1)
    crop = image.crop((left, top, min(int(box.x1 * width) + 1, width), min(int(box.y1 * height) + 1, height)))
    turned(crop, turns).save(png := io.BytesIO(), "PNG")
    return png.getvalue()
