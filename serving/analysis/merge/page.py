"""Makes a page's blocks, so that each visible word is in exactly one: the large model's, or else the layout model's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from pagefork.layout.analysis import Analysis
from pagefork.layout.network import Weights
from pagefork.layout.phrases import phrases
from pagefork.layout.prediction import Group, Prediction
from pagefork.page import FURNITURE, WATERMARK, Box, Word, bounds
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.merge.content import ContentWriter
from pagefork.serving.analysis.merge.forms import with_fields_labelled
from pagefork.serving.analysis.merge.order import in_reading_order, insert
from pagefork.serving.analysis.merge.sharing import share_out

_FURNITURE_GAP = 2  # In ems. The parts of a running head that are further apart are blocks of their own.


def merge(page: Analysis, weights: Weights, blocks: Sequence[Block] = ()) -> list[Block]:
    """The upright page's blocks in reading order, with their content. `blocks` are those of the large model's trunk.

    Words that run in another direction, as those of a turned table do, are merged on the page turned their way.
    """
    words = page.words
    turns_of = {block: _turns(block, page) for block in blocks}
    horizontal = [block for block in blocks if not turns_of[block]]
    merged = _merge_horizontal(page, weights, horizontal, with_pictures=not blocks)
    tables = [block.bbox for block in merged if block.category == "tabular"]
    is_mixed = tables and any(word.turns for word in words)
    if is_mixed and (words := list(_with_horizontal_headings(page, tables))) != list(page.words):
        merged = _merge_horizontal(page := replace(page, words=words), weights, horizontal, with_pictures=not blocks)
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
            found = _merge_horizontal(sideways, weights, unread, with_pictures=False)
            insert(merged, [replace(b, bbox=_turned(b.bbox, -turns, sideways), is_sideways=True) for b in found], page)
    return merged


def _merge_horizontal(page: Analysis, weights: Weights, given: list[Block], *, with_pictures: bool) -> list[Block]:
    if not page.horizontal and not (with_pictures and page.words):
        return given
    layout, given = Prediction(page, weights), [replace(b, parts=[]) for b in given]
    loose = layout.groups if with_pictures else share_out(layout.groups, given)
    writer = ContentWriter(page, given, layout)
    # A box whose words all went to other blocks was given twice.
    given = [block for block in given if block.parts or block.category == "graphic" or writer.lacks_words(block.bbox)]
    new = [_block_of(group) for group in loose]
    if not with_pictures:  # The audit names the ink of garbled words. A digit in doubt is better kept, with a problem.
        new = [block for block in new if not writer.is_illegible(block)]
    blocks = in_reading_order(given, [*new, *_furniture(page)], page)
    for block in blocks:  # Furniture is left out of the text, so a model's word for it is not enough.
        if block.category in FURNITURE and block.parts and not block.words[0].furniture:
            block.category = "text" if writer.is_sound(block) or not block.decoded else block.category
    has_fields = any(word.is_field for word in page.words)
    return [writer.write(block) for block in (with_fields_labelled(blocks) if has_fields else blocks)]


def _block_of(group: Group) -> Block:
    pictures = [picture.bbox for picture in group.pictures]
    box = bounds([*pictures, *(part.bbox for part in group.phrases)])
    is_picture = group.category != "graphic" and any(picture.has_print for picture in group.pictures)
    return Block(
        group.category, box, group.phrases, score=group.score, cohesion=group.cohesion, has_picture_of_text=is_picture
    )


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


def _with_horizontal_headings(page: Analysis, tables: Sequence[Box]) -> Iterator[Word]:
    """A table's narrow columns may have their headings sideways. Each such line becomes one small horizontal word."""
    line: list[Word] = []
    for word, following in zip(page.words, [*page.words[1:], None], strict=True):
        line.append(word)
        if word.turns and not word.ends_line and following and following.turns == word.turns:
            continue
        if word.turns and not word.furniture:
            box, text = bounds(each.bbox for each in line).scaled(*page.size), " ".join(each.text for each in line)
            reach = box._replace(y1=box.y1 + 2 * box.width)  # The table's box may begin below its headings.
            if table := next((table for table in tables if (reach & table).area), None):
                bottom = min(box.y1, table.y1)
                box = page.in_fractions(box._replace(y0=bottom - min(box.height, box.width), y1=bottom))
                span = word.spans[0]._replace(text=text, bbox=box)
                line = [word._replace(text=text, bbox=box, spans=(span,), turns=0)]
        yield from line
        line = []
