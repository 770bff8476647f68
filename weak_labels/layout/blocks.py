"""Groups a page's ink into blocks, by the marks that TeX put on it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

from pagefork.page import Box
from pagefork.weak_labels.compiling.marks import Mark, Marks, Step
from pagefork.weak_labels.layout.furniture import furniture
from pagefork.weak_labels.layout.ink import Glyph, Stroke, bounds_of, far_apart
from pagefork.weak_labels.layout.lines import lines, new_phrase
from pagefork.weak_labels.layout.owners import Owners, first
from pagefork.weak_labels.layout.rules import with_struck_glyphs
from pagefork.weak_labels.layout.signs import END_OF_PROOF, with_drawn_glyphs

# In blocks of these categories, rules count as content, and no gap splits the block.
_WHOLE = ("graphic", "tabular", "formula")
# A wide gap within a line does not split a step of these kinds.
_FLOWING = ("par", "item", "resumed", "code", "caption", "footnote", "heading")
_LISTS = re.compile("item|enum|desc", re.IGNORECASE)  # The environments of real lists have such names.
_CAPTION = re.compile(r"\(?[a-z]\)|(fig|tab)[a-z]*\.?[A-Z]?[\dIVX]+", re.IGNORECASE)


@dataclass(eq=False)
class Block:
    category: str
    mark: Mark  # A paragraph that is split gives several blocks with the same mark.
    box: Box
    glyphs: list[Glyph] = field(default_factory=list)
    cells: dict[Step, "Block"] = field(default_factory=dict)  # For a table, the cells that have ink.
    rules: list[Stroke] = field(default_factory=list)  # For a table, its own rules.
    line: int = 0  # For a formula or its number, which of the display's numbered lines on this page it is.
    has_drawn_sign: bool = False  # Whether a small drawing stands in one of its formulas.
    is_guess: bool = False  # Whether only its type and its place give its category.

    @property
    def owner(self) -> Step:
        return self.mark[-1]

    def add(self, box: Box, glyphs: Sequence[Glyph]) -> None:
        self.box |= box
        self.glyphs += glyphs


def find_blocks(
    strokes: Sequence[Stroke], rules: Sequence[Stroke], marks: Marks, page_height: float, page_index: int
) -> list[Block]:
    """The page's blocks in reading order: headers, the body and floats as TeX output them, footnotes, and footers."""
    hosts = {stroke.mark[-1]: marks.host(stroke.mark[-1]) for stroke in strokes if stroke.mark[-1].kind == "math"}
    blocks = _gather(with_drawn_glyphs(list(with_struck_glyphs(strokes, rules)), rules, hosts), Owners(strokes, marks))
    margins = _margins([block for block in blocks if block.category == "margin"], page_height, page_index)
    blocks = [block for block in blocks if block.category != "margin"]
    for block in blocks:
        opening = "".join(glyph.char for glyph in block.glyphs[:12])
        if not opening:
            block.category = "graphic"
        elif (block.category == "heading" and _runs_in(block)) or _is_headed_paragraph(block, marks):
            block.category = "text"
        elif opening in END_OF_PROOF and block.category == "formula_number":
            block.category, block.mark = "text", (*block.mark[:-2], block.owner)  # It is no part of the equation.
        elif block.category == "text" and (float_ := first(block.mark, "float")) and (found := _CAPTION.match(opening)):
            block.category = "table_caption" if "tab" in (found[1] or float_.detail).lower() else "figure_caption"
    blocks = _with_headings_set_by_hand(blocks, is_slide=marks.has_slides)
    notices = _notices(blocks, page_height) if page_index < 2 else []
    for block in notices:
        block.category = "footnote"
    blocks.sort(key=lambda block: block.owner.kind == "footnote" or block in notices)
    above = [block for block in margins if block.box.y0 < page_height / 2]
    below = [block for block in margins if block not in above]
    return _without_decoration([*above, *_clear_of_floats(blocks), *below])


def _with_headings_set_by_hand(blocks: list[Block], *, is_slide: bool) -> list[Block]:
    """Finds the headings that a class sets as plain paragraphs: of the contents, the references, a part or slides."""
    named: list[Block] = []
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        is_short = block.category == "text" and len(block.glyphs) < 60 and not first(block.mark, "float", "contents")
        part = named[-1] if named and named[-1].owner[:2] == ("heading", "-1") and named[-1].glyphs else None
        if is_short and part and block.glyphs[0].size >= part.glyphs[0].size > 14:
            part.add(block.box, block.glyphs)
            continue
        opens_contents = following and first(following.mark, "contents") and len(block.glyphs) < 25
        opens_references = following and following.category == "reference" and len(block.glyphs) < 25
        opens_a_list = opens_contents or (opens_references and block.glyphs and block.glyphs[-1].char.isalpha())
        if is_short and (opens_a_list or (is_slide and sum(bool(other.glyphs) for other in blocks) == 1)):
            block.category = "heading"
        named.append(block)
    return named


def _notices(blocks: list[Block], page_height: float) -> list[Block]:
    """The blocks of a float that holds only words, low on the page. Classes set an opening page's notes in that way."""
    floats: dict[Step, list[Block]] = defaultdict(list)
    for block in blocks:
        if step := first(block.mark, "float"):
            floats[step].append(block)
    notes = (own for own in floats.values() if all(b.category == "text" and b.box.y0 > 0.45 * page_height for b in own))
    return [block for own in notes for block in own]


def _margins(blocks: list[Block], page_height: float, page_index: int) -> list[Block]:
    heads = [glyph for block in blocks if block.owner.detail != "ruler" for glyph in block.glyphs]
    numbers = [glyph for block in blocks if block.owner.detail == "ruler" for glyph in block.glyphs]
    phrases = furniture(sorted(heads, key=lambda glyph: glyph.order), numbers, page_height, page_index)
    return [Block(category, blocks[0].mark, bounds_of(glyphs), list(glyphs)) for category, glyphs in phrases]


def _gather(strokes: Iterable[Stroke], owners: Owners) -> list[Block]:
    blocks: list[Block] = []
    latest: dict[Step, Block] = {}
    for stroke in strokes:
        mark, kind, box, glyphs, _ = stroke
        category, path = owners.of(mark)
        step, block = path[-1], latest.get(path[-1])
        if block is None and step.kind == "loose" and blocks and _resumes(blocks[-1], glyphs):
            block = latest[step] = blocks[-1]
        is_frame = kind == "ghost"
        if is_frame and box.area < 1:
            continue
        is_icon = is_frame and mark[-1] in owners.icons
        is_content = bool(glyphs) or is_icon or mark[-1].kind == "math" or kind == "arrow"
        if not (is_content or category in _WHOLE):
            continue
        # A display's block ends at a number, where text comes between its lines, and at the end of its column.
        if category == "formula" and block:
            is_last = block is blocks[-1] or (
                blocks[-1].category == "formula_number" and not _is_below(box, blocks[-1])
            )
            block = block if is_last and not (box.y1 < block.box.y0 - 100 and box.x0 > block.box.x1) else None
        if block is None or (category not in _WHOLE and _breaks(block, glyphs)):
            block = latest[step] = Block(category, path, box)
            blocks.append(block)
        block.add(box, glyphs)
        block.has_drawn_sign |= (
            is_icon and category != "graphic" and bool(first(mark, "math", "formula")) and not first(mark, "tabular")
        )
        if category == "tabular" and (is_content or is_frame) and (cell := first(mark[len(path) :], "cell")):
            block.cells.setdefault(cell, Block("table_cell", (*path, cell), box)).add(box, glyphs)
        elif category == "tabular" and kind == "path" and min(box.width, box.height) < 3:
            block.rules.append(stroke)
    for block in blocks:
        frame = owners.frames.get(block.owner)
        # An image's blank margin may reach over the next graphic. Its frame is then the better box.
        if frame and block.owner.kind == "image":
            neighbours = (other for step, other in owners.frames.items() if step != block.owner)
            block.box = frame if any((other & block.box).area > 1 for other in neighbours) else block.box
        elif frame and block.category == "graphic":
            block.box &= Box(frame.x0 - 3, frame.y0 - 3, frame.x1 + 3, frame.y1 + 3)
    blocks = [block for block in blocks if block.glyphs or block.category not in ("tabular", "formula")]
    _pair_numbers(blocks)
    return _with_numbers_last(blocks)


def _resumes(paragraph: Block, glyphs: Sequence[Glyph]) -> bool:
    """Whether the glyphs go on with the paragraph. An inner box with its own paragraphs ends its mark early."""
    if not (glyphs and paragraph.glyphs and paragraph.owner.kind in ("par", "item", "resumed")):
        return False
    before, after = paragraph.glyphs[-1], glyphs[0]
    drop = (after.baseline - before.baseline) / before.size
    if abs(drop) < 0.1:
        return 0 <= after.start - before.end < before.size
    return 0.9 < drop < 1.8 and after.box[0] < paragraph.box.x0 + 3 and before.char not in ".:"


def _is_below(box: Box, number: Block) -> bool:
    """Whether the ink begins a later line of the display than the number's. Some classes print a number first."""
    return box.y0 > (number.box.y0 + number.box.y1) / 2


def _pair_numbers(blocks: list[Block]) -> None:
    """Counts off the lines of each display, so that a number and its own line are one equation."""
    for _, group in groupby(blocks, key=lambda block: first(block.mark, "formula")):
        display = list(group)
        formulas = [block for block in display if block.category == "formula"]
        for block in display if len(formulas) > 1 else ():
            middle = (block.box.y0 + block.box.y1) / 2
            own = min(formulas, key=lambda other: max(other.box.y0 - middle, middle - other.box.y1))
            block.line = formulas.index(block if block in formulas else own)


def _with_numbers_last(blocks: list[Block]) -> list[Block]:
    """Puts each number after its formula, on whichever side it stands and whichever TeX printed first."""
    ordered = list(blocks)
    for index, (number, formula) in enumerate(pairwise(blocks)):
        is_pair = (number.category, formula.category) == ("formula_number", "formula")
        if is_pair and (number.mark[:-1], number.line) == (formula.mark, formula.line):
            ordered[index : index + 2] = formula, number
    return ordered


def _is_headed_paragraph(item: Block, marks: Marks) -> bool:
    """Whether it is a list's only item, under a word. Classes set an abstract, a remark or a proof in that way."""
    if item.category != "item" or item.owner.kind != "item" or _LISTS.search(item.owner.detail) or not item.mark[:-1]:
        return False
    is_alone = sum(step.kind == "item" for step in marks.children[item.mark[-2].serial]) == 1
    return is_alone and all(glyph.char.isalpha() for glyph in item.glyphs[:3])


def _runs_in(heading: Block) -> bool:
    """Whether the heading is run in. Authors redefine lower headings as a few bold words that open a paragraph."""
    fonts = [glyph.font for glyph in heading.glyphs if glyph.char.isalpha() and not glyph.math]
    return len(fonts) > 250 or (int(heading.owner.detail) > 3 and bool(fonts) and fonts[-1] not in fonts[:3])


def _breaks(block: Block, glyphs: Sequence[Glyph]) -> bool:
    if not (block.glyphs and glyphs):
        return False
    before, after = block.glyphs[-1], glyphs[0]
    if after.char in END_OF_PROOF and len(glyphs) == 1 and 0 <= after.baseline - before.baseline < 2 * after.size:
        return False  # It ends its paragraph, however far to the right it stands.
    is_one_formula = before.math and before.math == after.math
    if block.owner.kind not in _FLOWING and not is_one_formula and new_phrase(before, after):
        return True
    is_in_formula = is_one_formula and after.box[0] < block.box.x1 + 1.5 * after.size
    # After a tall formula the next glyph may be far above or below, and still be inside the block's column.
    is_near = (
        (before.math or after.math)
        and after.box[0] < block.box.x1 + after.size
        and after.box[1] < block.box.y1 + 2 * after.size
    )
    # A formula may begin with the middle of a wide numerator.
    is_numerator = after.math and not before.math and 0 < before.baseline - after.baseline < 2 * before.size
    return not (is_in_formula or is_near or is_numerator) and far_apart(before, after)


def _clear_of_floats(blocks: list[Block]) -> Iterator[Block]:
    """Splits a paragraph that wraps around a float, where its lines change length, so that each part is a rectangle."""
    floats: dict[Step, Box] = {}
    for block in blocks:
        if step := first(block.mark, "float"):
            floats[step] = floats.get(step, block.box) | block.box
    for block in blocks:
        inside = [box for box in floats.values() if (box & block.box).width > 20 and (box & block.box).height > 3]
        if not inside or first(block.mark, "float") or block.category not in ("text", "item", "reference"):
            yield block
            continue
        for _, run in groupby(lines(block.glyphs), key=lambda line: _beside(bounds_of(line), inside[0])):
            glyphs = [glyph for line in run for glyph in line]
            yield replace(block, box=block.box & bounds_of(glyphs), glyphs=glyphs)


def _beside(line: Box, other: Box) -> bool:
    return (line & other).width < 5 and line.y1 > other.y0 - 30 and line.y0 < other.y1 + 30


def _without_decoration(blocks: list[Block]) -> list[Block]:
    """Drops drawings that frame or underlie other blocks."""

    def decorates(graphic: Block) -> bool:
        if graphic.owner.kind != "image" and min(graphic.box.width, graphic.box.height) < 2:
            return True  # It is only a rule.
        others = [other.box for other in blocks if other is not graphic]
        if any((graphic.box & box).area > 0.9 * graphic.box.area and box.area > graphic.box.area for box in others):
            return not graphic.glyphs
        is_drawn = graphic.owner.kind != "image" and not graphic.glyphs
        return is_drawn and any((box & graphic.box).area > 0.7 * box.area for box in others)

    return [block for block in blocks if block.category != "graphic" or not decorates(block)]
