"""Merges the text layer into the model's blocks, so that each visible word is in exactly one of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, groupby

from PIL import Image

from pagefork.page import FURNITURE, Box, Page, Region, Word
from pagefork.reading.ink import Ink
from pagefork.reading.orientation import turned
from pagefork.serving.decoding.branch import DecodedBlock
from pagefork.serving.placing import insert_blocks
from pagefork.serving.text_layer import cleaning, layout
from pagefork.serving.text_layer.content import ContentWriter
from pagefork.serving.text_layer.drafts import Draft, share_out
from pagefork.serving.text_layer.lines import PHRASE_GAP, bounds, in_points, phrases
from pagefork.serving.text_layer.rules import Rules
from pagefork.serving.text_layer.trust import Trust
from pagefork.serving.text_layer.unlisted import Unlisted

_NEW = -1  # The id of a block that the model did not give.


def merge_layer(
    page: Page, blocks: Sequence[DecodedBlock], words: Sequence[Word], image: Image.Image, ink: Ink
) -> list[DecodedBlock]:
    """The page's blocks in reading order. `page` gives only its size.

    Words that run in another direction, as those of a turned table do, are merged on the page turned their way.
    """
    turns_of = [_turns(block.region, words) for block in blocks]
    tables = [
        block.region.bbox
        for block, turns in zip(blocks, turns_of, strict=True)
        if block.region.category == "tabular" and not turns
    ]
    words = list(_with_level_headings(words, tables, page))
    level = [block for block, turns in zip(blocks, turns_of, strict=True) if not turns]
    merged = _merge_level(page, level, [word for word in words if not word.turns], image, ink)
    graphics = [block.region.bbox for block in merged if block.region.category == "graphic"]
    for turns in (1, 2, 3):
        own = [word.turned(turns) for word in words if word.turns == turns and not any(map(word.is_in, graphics))]
        # The model read these sideways, so its text is no evidence.
        unread = [
            DecodedBlock(_turned(replace(block.region, content=None), turns))
            for block, its in zip(blocks, turns_of, strict=True)
            if its == turns
        ]
        if own:
            picture = turned(image, turns)
            found = _merge_level(page.turned(turns), unread, own, picture, Ink(picture))
            insert_blocks(
                merged, *(block._replace(region=_in_margin(_turned(block.region, -turns))) for block in found)
            )
    ids, taken = count(max((block.region.id for block in blocks), default=-1) + 1), {_NEW}
    for index, block in enumerate(merged):
        taken.add(number := next(ids) if block.region.id in taken else block.region.id)
        merged[index] = block._replace(region=replace(block.region, id=number, order=index))
    return merged


def _merge_level(
    page: Page, blocks: Sequence[DecodedBlock], words: Sequence[Word], image: Image.Image, ink: Ink
) -> list[DecodedBlock]:
    if not words:
        return list(blocks)
    size = page.width, page.height
    drafts = [Draft(block.region.category, block.region.bbox.scaled(*size), decoded=block) for block in blocks]
    words = cleaning.without_doubles([in_points(word, *size) for word in words])
    rules = Rules(image, size, words)
    unlisted = Unlisted(ink, [word.bbox.scaled(1 / size[0], 1 / size[1]) for word in words])
    words = cleaning.with_whole_ligatures(
        cleaning.with_drop_caps_joined(words), " ".join(draft.reading for draft in drafts)
    )
    loose = share_out(phrases(words, PHRASE_GAP, rules.between), drafts)
    trust = Trust(
        words, [(draft.reading, draft.words) for draft in drafts if draft.reading and draft.category != "formula"]
    )
    writer = ContentWriter(size, words, rules, trust, unlisted)
    return [writer.write(draft) for draft in layout.completed(drafts, loose, writer, page.height)]


def _turns(region: Region, words: Sequence[Word]) -> int:
    """The direction of most of the block's words. A graphic's labels may run any way."""
    letters = Counter({0: 0})
    if region.category != "graphic" and any(word.turns for word in words):
        for word in words:
            letters[word.turns] += len(word.text) * word.is_in(region.bbox)
    return letters.most_common(1)[0][0]


def _turned(region: Region, turns: int) -> Region:
    return replace(region, bbox=region.bbox.turned(turns))


def _in_margin(region: Region) -> Region:
    """Text that runs along the side of a page, such as a library's stamp, is furniture."""
    is_at_side = region.bbox.x1 < 0.1 or region.bbox.x0 > 0.9
    return (
        replace(region, category="header" if is_at_side else "text")
        if is_at_side or region.category in FURNITURE
        else region
    )


def _with_level_headings(words: Sequence[Word], tables: Sequence[Box], page: Page) -> Iterator[Word]:
    """A table's narrow columns may have their headings sideways. Each such line becomes one small level word."""
    for is_in_table, group in groupby(words, lambda word: word.turns and any(map(word.is_in, tables))):
        if not is_in_table:
            yield from group
            continue
        line: list[Word] = []
        for word in group:
            line.append(word)
            if word.ends_line:
                box, text = bounds(each.bbox for each in line), " ".join(each.text for each in line)
                box = box._replace(y0=box.y1 - min(box.height, box.width * page.width / page.height))
                yield word._replace(text=text, bbox=box, spans=(word.spans[0]._replace(text=text, bbox=box),), turns=0)
                line = []
