"""Merges the text layer into the model's blocks, so that each visible word is in exactly one of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from pagefork.hierarchy.placing import place_of
from pagefork.page import WATERMARK, Box, Word, bounds
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.cleaning import with_whole_ligatures
from pagefork.serving.analysis.lines import phrases
from pagefork.serving.analysis.merge import layout
from pagefork.serving.analysis.merge.content import ContentWriter
from pagefork.serving.analysis.merge.sharing import share_out
from pagefork.serving.analysis.merge.trust import Trust
from pagefork.serving.analysis.page import Analysis

_FURNITURE_GAP = 2  # In ems. The parts of a running head that are further apart are blocks of their own.


def merge(page: Analysis, blocks: Sequence[Block]) -> list[Block]:
    """The upright page's blocks in reading order, with their content.

    Words that run in another direction, as those of a turned table do, are merged on the page turned their way.
    """
    turned = [word for word in page.words if word.turns]
    turns_of = {block: _turns(block, page) if turned else 0 for block in blocks}
    horizontal = [block for block in blocks if not turns_of[block]]
    tables = [page.in_fractions(block.bbox) for block in horizontal if block.category == "tabular"]
    words = with_whole_ligatures(page.words, " ".join(block.reading for block in blocks))
    words = list(_with_horizontal_headings(words, tables, page)) if turned else words
    page = page if words == page.words else replace(page, words=words)
    merged = _merge_horizontal(page, horizontal)
    graphics = [block for block in merged if block.category == "graphic"]
    for turns in {word.turns for word in words} - {0}:
        own = [word for word in words if word.turns == turns]
        for graphic in graphics:
            labels = [word for word in own if word.is_in(page.in_fractions(graphic.bbox))]
            own = [word for word in own if word not in labels]
            graphic.alt_text = " ".join(filter(None, [graphic.alt_text, *(word.text for word in labels)])) or None
        if own:
            sideways = replace(page, words=own).turned(turns)
            # The model read these sideways, so its text is no evidence.
            unread = [
                Block(b.category, _turned(b.bbox, turns, page), decoded=b.decoded)
                for b in blocks
                if turns_of[b] == turns
            ]
            found = [replace(b, bbox=_turned(b.bbox, -turns, sideways)) for b in _merge_horizontal(sideways, unread)]
            insert(merged, found, page)
    return merged


def insert(blocks: list[Block], new: Sequence[Block], page: Analysis) -> None:
    """Puts blocks that belong together in their place in reading order."""
    if new:
        placed = [(block.category, page.in_fractions(block.bbox)) for block in blocks]
        place = place_of(page.in_fractions(bounds(block.bbox for block in new)), placed)
        blocks[place:place] = new


def _merge_horizontal(page: Analysis, blocks: list[Block]) -> list[Block]:
    if not page.horizontal:
        return blocks
    loose = share_out(page.phrases, blocks)
    read = [(block.reading, block.words) for block in blocks if block.reading and block.category != "formula"]
    writer = ContentWriter(page, Trust(page.horizontal, read))
    completed = layout.completed(blocks, loose, writer)
    return [writer.write(block) for block in layout.in_reading_order([*completed, *_furniture(page)], page.page.height)]


def _furniture(page: Analysis) -> Iterator[Block]:
    for category, words in groupby((word for word in page.horizontal if word.furniture), lambda word: word.furniture):
        parts = phrases(list(words), _FURNITURE_GAP, lambda *_: False)
        for own in [parts] if category == "page_number" else [[part] for part in parts]:  # Line numbers stay together.
            yield Block("header" if category == WATERMARK else str(category), bounds(part.bbox for part in own), own)


def _turns(block: Block, page: Analysis) -> int:
    """The direction of most of the block's words. A graphic's labels may run any way."""
    letters = Counter({0: 0})
    for word in page.words_in(page.in_fractions(block.bbox)) if block.category != "graphic" else ():
        letters[word.turns] += len(word.text) * (not word.furniture)
    return letters.most_common(1)[0][0]


def _turned(box: Box, turns: int, page: Analysis) -> Box:
    return page.in_fractions(box).turned(turns).scaled(*page.size[:: -1 if turns % 2 else 1])


def _with_horizontal_headings(words: Sequence[Word], tables: Sequence[Box], page: Analysis) -> Iterator[Word]:
    """A table's narrow columns may have their headings sideways. Each such line becomes one small horizontal word."""
    line: list[Word] = []
    for word, following in zip(words, [*words[1:], None], strict=True):
        line.append(word)
        if word.turns and not word.ends_line and following and following.turns == word.turns:
            continue
        if word.turns and not word.furniture and any(each.is_in(table) for each in line for table in tables):
            box, text = bounds(each.bbox for each in line), " ".join(each.text for each in line)
            box = box._replace(y0=box.y1 - min(box.height, box.width * page.page.width / page.page.height))
            table = max(tables, key=lambda table: sum(each.is_in(table) for each in line))
            shift = min(table.y1 - box.y1, 0)  # A heading that reads downwards may end below the table's top.
            box = box._replace(y0=box.y0 + shift, y1=box.y1 + shift)
            line = [word._replace(text=text, bbox=box, spans=(word.spans[0]._replace(text=text, bbox=box),), turns=0)]
        yield from line
        line = []
