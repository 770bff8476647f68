"""Groups a page's ink into blocks, by the marks that TeX put on it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

from pagefork.page import Box
from pagefork.weak_labels.ink import Glyph, Mark, Step, Stroke, bounds_of, far_apart

_WHOLE = ("graphic", "tabular", "formula")  # their rules are ink, and distance never splits them
_PARAGRAPHS = ("par", "item", "heading", "loose", "resumed")
_LISTS = re.compile("item|enum|desc|list", re.IGNORECASE)
_PAGE_NUMBER = re.compile(r"[-–—]?(\d+(:\d+)?|[ivxlc]+)[-–—]?")
_ICON_PT = 20  # a graphic no taller than this may sit in a line or a cell


@dataclass
class Block:
    category: str
    owner: Step  # a paragraph that is split gives several blocks with one owner
    box: Box
    glyphs: list[Glyph] = field(default_factory=list)


def find_blocks(strokes: list[Stroke], page_height: float) -> list[Block]:
    """In reading order: headers, then the body and its floats as TeX shipped them, then footnotes and footers."""
    frames = {stroke.mark[-2]: stroke.box for stroke in strokes if stroke.mark[-1].kind == "frame"}
    figures = {step for step, frame in frames.items() if frame.height > _ICON_PT}
    # A tabular that holds figures only arranges them.
    grids = {step for s in strokes if figures.intersection(s.mark) for step in s.mark if step.kind == "tabular"}

    blocks: list[Block] = []
    latest: dict[Step, Block] = {}
    host = ("text", Step("loose", "", 0))
    for mark, box, glyphs in strokes:
        category, owner = host = _owner(mark, grids) or host
        is_ghost = mark[-1].kind == "frame" or not (box.width or box.height)
        if is_ghost or not (glyphs or category in _WHOLE or mark[-1].kind == "math"):
            continue
        block = latest.get(owner)
        if category == "formula":  # words between its lines, as from \intertext, end it
            last = next((other for other in reversed(blocks) if other.category != "formula_number"), None)
            block = block if block is last else None
        if block is None or (category not in _WHOLE and _breaks(block, glyphs)):
            block = latest[owner] = Block(category, owner, box)
            blocks.append(block)
        block.box |= box
        block.glyphs += glyphs
    for block in blocks:
        block.box &= frames.get(block.owner, block.box)

    margins = [glyph for block in blocks if block.category == "margin" for glyph in block.glyphs]
    furniture = list(_furniture(margins, page_height))
    blocks = [block for block in blocks if block.category != "margin" and (block.glyphs or block.category == "graphic")]
    for block in blocks:
        if block.category == "item" and block.owner.detail in ("list", "trivlist") and block.glyphs[0].char.isalpha():
            block.category = "text"  # a list with no label only indents
        elif block.category == "float_text":
            is_caption = re.match(r"\([a-z]\)", "".join(glyph.char for glyph in block.glyphs[:3]))
            block.category = "figure_caption" if is_caption else "text"
    blocks.sort(key=lambda block: block.category == "footnote")
    above = [block for block in furniture if block.box.y0 < page_height / 2]
    return _without_decoration(above + blocks + [block for block in furniture if block not in above])


def _owner(mark: Mark, grids: set[Step]) -> tuple[str, Step] | None:
    """The outermost step that is a block, and its category. None for mathematics in a line of a paragraph."""
    kinds = [step.kind for step in mark]
    last = mark[-1]
    for index, step in enumerate(mark):
        match step.kind:
            case "margin" if "graphic" not in kinds:
                return "margin", step
            case "footnote" | "graphic" | "code":
                return step.kind, step
            case "caption":
                return ("table_caption" if "table" in step.detail else "figure_caption"), step
            case "tabular" if step not in grids:
                return ("text" if "front" in kinds else "tabular"), step
            case "formula" if "number" in kinds:
                return "formula_number", mark[kinds.index("number")]
            case "formula" if not set(kinds[index + 1 : index + 2]) & set(_PARAGRAPHS):
                return "formula", step
    if last.kind == "math":
        return None
    if last.kind == "heading":
        return "heading", last
    if "bibliography" in kinds:
        return "reference", last
    if last.kind == "item" and _LISTS.search(last.detail):
        return "item", last
    return ("float_text" if "float" in kinds else "text"), last


def _breaks(block: Block, glyphs: list[Glyph]) -> bool:
    if not (block.glyphs and glyphs):
        return False
    before, after = block.glyphs[-1], glyphs[0]
    if block.owner.kind not in ("par", "item", "resumed", "code", "caption", "footnote") and _new_phrase(before, after):
        return block.owner.kind != "heading" and after.start > before.end
    return not (before.math and before.math == after.math) and far_apart(before, after)


def _new_phrase(before: Glyph, after: Glyph) -> bool:
    return after.start - before.end > 3 * after.size


def _furniture(glyphs: Iterable[Glyph], page_height: float) -> Iterator[Block]:
    """Running heads and feet have no structure that TeX knows of, so they split at wide gaps."""
    phrases: list[list[Glyph]] = []
    for glyph in glyphs:
        if not phrases or _new_phrase(phrases[-1][-1], glyph) or far_apart(phrases[-1][-1], glyph):
            phrases.append([])
        phrases[-1].append(glyph)
    for phrase in phrases:
        box = bounds_of(phrase)
        category = "header" if box.y0 < page_height / 2 else "footer"
        is_number = _PAGE_NUMBER.fullmatch("".join(glyph.char for glyph in phrase))
        yield Block("page_number" if is_number else category, Step("margin", "", 0), box, phrase)


def _without_decoration(blocks: list[Block]) -> list[Block]:
    """Drops drawings that frame other blocks, and icons that sit inside one."""

    def inside(inner: Block, outer: Block) -> bool:
        return inner is not outer and (inner.box & outer.box).area > 0.7 * inner.box.area

    def decorates(graphic: Block) -> bool:
        framed = [other.box for other in blocks if inside(other, graphic) and other.category != "graphic"]
        if framed and not graphic.glyphs and reduce(or_, framed).area > 0.1 * graphic.box.area:
            return True
        return graphic.box.height <= _ICON_PT and any(inside(graphic, other) for other in blocks if other.glyphs)

    return [block for block in blocks if block.category != "graphic" or not decorates(block)]
