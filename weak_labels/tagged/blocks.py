"""Gathers a page's strokes into blocks, by the owners that their tags give them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise, takewhile

import pymupdf

from pagefork.formats.grid import Slot
from pagefork.formats.paragraphs import PROSE
from pagefork.page import CAPTIONS, Box, bounds
from pagefork.weak_labels.layout.furniture import furniture
from pagefork.weak_labels.layout.ink import UNKNOWN, Glyph, Stroke, bounds_of, far_apart
from pagefork.weak_labels.layout.lines import lines
from pagefork.weak_labels.tagged.owners import Owner, Owners, Place
from pagefork.weak_labels.tagged.strokes import content_of
from pagefork.weak_labels.tagged.tables import with_rules

_MARGIN = 0.15  # The share of a page's height in which a running head or foot may lie.
_TOUCH_PT = 3  # The boxes of strokes are padded, so those of neighbours may share this much.
_DESCENT = 0.27  # In ems.


@dataclass(eq=False)
class Block:
    category: str
    box: Box  # In points on the unrotated page.
    glyphs: Sequence[Glyph] = ()
    owner: Owner | None = None
    cells: dict[Slot, list[Stroke]] = field(default_factory=dict)


def find_blocks(strokes: Sequence[Stroke], owners: Owners, page: pymupdf.Page) -> list[Block]:
    """The page's blocks, in reading order. Untagged words that are not in a margin are in none."""
    places = [owners.places.get(content) if (content := content_of(stroke)) else None for stroke in strokes]
    for owner in {place.owner for place in places if place and place.slot}:
        _place_repeated_head(owner, strokes, places)
    owned, loose = defaultdict[Owner, list[tuple[Stroke, Place]]](list), list[Stroke]()
    for stroke, place in zip(strokes, places, strict=True):
        if place:
            owned[place.owner].append((stroke, place))
        else:
            loose.append(stroke)
    blocks = [block for owner in owners.all for block in _blocks_of(owner, owned.get(owner, []), page)]
    blocks = [piece for block in blocks for piece in _around(block, blocks)]
    _add_rules(blocks, [stroke.box for stroke in strokes if stroke.kind == "path"])
    for index, (a, b) in enumerate(pairwise(list(blocks))):
        # The tag of a caption may be within that of its table or figure, and so after it, wherever it is printed.
        is_above = b.box.y1 <= a.box.y0 + _TOUCH_PT and b.box.x0 < a.box.x1 and a.box.x0 < b.box.x1
        if a.category in CAPTIONS and "caption" in b.category and is_above:
            blocks[index : index + 2] = b, a
    margins = list(_furniture(loose, blocks, page))
    margins += _logos([*blocks, *margins], page)
    tops = [block for block in margins if block.box.y0 < page.cropbox.height / 2]
    return [*tops, *blocks, *(block for block in margins if block not in tops)]


def glyphs_of(strokes: Sequence[Stroke]) -> list[Glyph]:
    return [glyph for stroke in strokes for glyph in stroke.glyphs]


def distance(a: Box, b: Box) -> float:
    return max(a.x0 - b.x1, b.x0 - a.x1, 0) + max(a.y0 - b.y1, b.y0 - a.y1, 0)


def _add_rules(blocks: Sequence[Block], drawings: Sequence[Box]) -> None:
    """Widens each table's box by those of the drawings that are nearest to it, and that are its own."""
    nearest = {block: list[Box]() for block in blocks if block.category == "tabular"}
    for drawing in drawings if nearest else ():
        gaps = {table: distance(table.box, drawing) for table in nearest}
        nearest[min(gaps, key=gaps.__getitem__)].append(drawing)
    for table, own in nearest.items():
        table.box = with_rules(table.box, own, [block.box for block in blocks if block is not table])


def _place_repeated_head(table: Owner, strokes: Sequence[Stroke], places: list[Place | None]) -> None:
    """A header that is printed again, on a later page or in a later column, may have no tags there."""
    texts = {
        index: "".join(glyph.char for glyph in stroke.glyphs) for index, stroke in enumerate(strokes) if stroke.glyphs
    }
    own = [(texts[index], place) for index in texts if (place := places[index]) and place.owner is table]
    table.head = table.head or list(takewhile(lambda each: each[1].slot and each[1].slot.is_header, own))
    indexes, count = list(texts), len(table.head)
    for end, index in enumerate(indexes if count else ()):
        before = indexes[max(end - count, 0) : end]
        is_repeated = [(texts[each], places[each]) for each in before] == [(text, None) for text, _ in table.head]
        if is_repeated and (place := places[index]) and place.owner is table:
            for each, (_, head) in zip(before, table.head, strict=True):
                places[each] = head


def _blocks_of(owner: Owner, own: list[tuple[Stroke, Place]], page: pymupdf.Page) -> Iterator[Block]:
    if owner.category in ("graphic", "formula"):
        if own:
            strokes = [stroke for stroke, _ in own]
            if owner.category == "graphic" and all(stroke.glyphs for stroke in strokes):
                owner.doubts.append("a graphic holds only text")
            yield Block(owner.category, bounds(stroke.box for stroke in strokes), glyphs_of(strokes), owner)
        elif owner.element.bbox and owner.element.page == page.xref and not owner.element.children:
            # LibreOffice may draw a picture outside its tag, which then only says where it is.
            yield Block(owner.category, Box(*pymupdf.Rect(owner.element.bbox) * page.transformation_matrix), (), owner)
        return
    for piece in _columns(list(_written(own)), is_table=owner.category == "tabular"):
        strokes, cells = [stroke for stroke, _ in piece], defaultdict(list)
        for stroke, place in piece:
            if place.slot:
                cells[place.slot].append(stroke)
        yield Block(owner.category, bounds(stroke.box for stroke in strokes), glyphs_of(strokes), owner, cells)


def _written(own: list[tuple[Stroke, Place]]) -> Iterator[tuple[Stroke, Place]]:
    """The strokes of text. A bullet that is drawn, or is a private sign of a symbol font, becomes a glyph."""
    words = [stroke for stroke, _ in own if stroke.glyphs]
    for stroke, place in own if words else ():
        is_first = stroke is words[0] and place.owner.category == "item"
        if stroke.glyphs and stroke.glyphs[0].char == UNKNOWN and (place.is_label or is_first):
            yield stroke._replace(glyphs=[stroke.glyphs[0]._replace(char="•"), *stroke.glyphs[1:]]), place
        elif stroke.glyphs:
            yield stroke, place
        elif place.is_label:
            beside = next((word for word in words if word.glyphs[0].order > stroke.order), words[0]).glyphs[0]
            bullet = beside._replace(char="•", start=stroke.box.x0, end=stroke.box.x1, box=stroke.box, emphasis=0)
            yield stroke._replace(glyphs=[bullet]), place


def _columns(own: list[tuple[Stroke, Place]], *, is_table: bool) -> list[list[tuple[Stroke, Place]]]:
    """Cuts text where it goes on in another column. A table is cut only where a later row starts above all before."""
    pieces: list[list[tuple[Stroke, Place]]] = []
    units = groupby(own, key=lambda each: each[1].slot and each[1].slot.rows.start) if is_table else None
    for unit in [list(row) for _, row in units] if units else [[each] for each in own]:
        if pieces and is_table:
            before, after = (bounds(stroke.box for stroke, _ in each) for each in (pieces[-1], unit))
            is_cut = after.x0 > before.x1 and after.y1 < before.y1
        else:
            is_cut = not pieces or far_apart(pieces[-1][-1][0].glyphs[-1], unit[0][0].glyphs[0])
        if is_cut:
            pieces.append([])
        pieces[-1] += unit
    return pieces


def _around(block: Block, blocks: Sequence[Block]) -> list[Block]:
    """Cuts a paragraph that flows around a float where its lines change their length, so that no boxes overlap."""
    others = [other.box for other in blocks if other is not block and _meets(other.box, block.box)]
    if block.category not in PROSE or not others:
        return [block]
    pieces: list[Block] = []
    for line in lines(block.glyphs):
        box = bounds_of(line) & block.box
        whole = pieces[-1].box | box if pieces else box
        parts = [box, pieces[-1].box] if pieces else []
        # The lines must keep clear of the float by themselves. If they do not, the blocks truly overlap.
        if not pieces or any(
            _meets(whole, other) and not any(_meets(part, other) for part in parts) for other in others
        ):
            pieces.append(replace(block, box=box, glyphs=line))
        else:
            pieces[-1] = replace(block, box=whole, glyphs=[*pieces[-1].glyphs, *line])
    for above, below in pairwise(pieces):
        # The boxes of fonts may overlap, so they are parted just below the descenders.
        last = above.glyphs[-1]
        edge = last.baseline + _DESCENT * last.size
        above.box, below.box = above.box._replace(y1=edge), below.box._replace(y0=edge)
    return pieces if len(pieces) > 1 else [block]


def _meets(a: Box, b: Box) -> bool:
    return min((a & b).width, (a & b).height) > _TOUCH_PT


def _furniture(loose: Sequence[Stroke], blocks: Sequence[Block], page: pymupdf.Page) -> Iterator[Block]:
    height = page.cropbox.height
    for is_top in (True, False):
        own = [s for s in loose if (s.box.y1 < _MARGIN * height if is_top else s.box.y0 > (1 - _MARGIN) * height)]
        # Words that lie further in than some block are not in the margin.
        own = [
            stroke
            for stroke in own
            if not any(b.box.y1 < stroke.box.y0 if is_top else b.box.y0 > stroke.box.y1 for b in blocks if b.glyphs)
            and not any(stroke.box.cover(b.box) > 0.5 for b in blocks)
        ]
        if glyphs := glyphs_of(own):
            found = furniture(glyphs, (), height, page.number)
            boxes = [(category, _inked(phrase, own), phrase) for category, phrase in found]
            yield from (Block(*each) for each in sorted(boxes, key=lambda each: each[1].x0))


def _logos(blocks: Sequence[Block], page: pymupdf.Page) -> list[Block]:
    """The pictures in the running heads and feet, which have no tags. One that lies under words is their background."""
    boxes, height = [Box(*box) for kind, box in page.get_bboxlog() if kind == "fill-image"], page.cropbox.height
    boxes = [box for box in boxes if box.y1 < _MARGIN * height or box.y0 > (1 - _MARGIN) * height]
    return [Block("graphic", box) for box in boxes if not any(_meets(box, block.box) for block in blocks)]


def _inked(phrase: Sequence[Glyph], strokes: Sequence[Stroke]) -> Box:
    """The phrase's box without the rule above or below it, which its font's box may reach."""
    orders = {glyph.order for glyph in phrase}
    return bounds_of(phrase) & bounds(s.box for s in strokes if s.glyphs and s.glyphs[0].order in orders)
