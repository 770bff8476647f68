"""Ends every page. Each visible word must be in a block's text, and other ink must be in a block or be named."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from pagefork.api.options import Options
from pagefork.layout.analysis import Analysis
from pagefork.layout.cleaning import is_certain
from pagefork.page import WATERMARK, Box, bounds
from pagefork.reading.fonts import MATH_FONT
from pagefork.reading.lines import MAX_GLYPH_PX
from pagefork.reading.masks import Mask, patch_boxes
from pagefork.reading.paragraphs import shortfalls
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.problems import Kind, Problem
from pagefork.serving.handover import ModelAnswer

_MIN_MARK_PX = 11  # A mark that is narrower or lower, at the scale of `Ink`, is a bullet, a dash or a bit of a letter.
_MAX_KNOWN = 0.4  # A patch with more of its box in words is one of their letters.
_REACH_PT = 30  # A mark this near to a block's side, as a tick box is to its label, is that block's.
_MAX_SHORTFALL = 0.35
_NAMED_WORDS = 20


def audit(upright: Analysis, blocks: Sequence[Block], answer: ModelAnswer, options: Options) -> list[Problem]:
    """Sets the blocks' problems, and returns the page's."""
    if not blocks:
        return [*(Problem(Kind.LAYOUT, each) for each in answer.problems), Problem(Kind.NO_BLOCK)]
    own = [block for block in blocks if not (block.parts and block.words[0].furniture == WATERMARK)]
    loose = list(upright.ink.without(upright.in_fractions(block.bbox) for block in own).patches())
    marks = _marks_in_no_block(upright, own, loose)
    _check_readings(upright, blocks)
    # A layout that looped is no problem if its own blocks, or the text layer's, cover the page.
    is_guessed = any(block.decoded and block.decoded.is_from_ink and block.words_from == "model" for block in blocks)
    problems = [Problem(Kind.LAYOUT, each) for each in answer.problems if loose or is_guessed]
    empty = [block for block in blocks if block.words_from is None and block.category != "graphic"]
    empty = [block for block in empty if options.wants(block.category)]
    if upright.words:
        for block in empty:
            block.problem = Problem(Kind.NO_CONTENT)
    elif any(block.decoded and not block.decoded.is_read for block in empty):
        problems.append(Problem(Kind.ONLY_BOXES))
    if not options.categories and (lost := list(_lost_words(upright, blocks))):
        problems.append(Problem(Kind.LOST_WORDS, repr(" ".join(lost[:_NAMED_WORDS]))))
    return problems + [Problem(Kind.LOOSE_INK, box=box) for box in loose + marks]


def _lost_words(upright: Analysis, blocks: Sequence[Block]) -> Iterator[str]:
    """The certain words that are in the text of no block at their place. Mathematics is spelled in other ways."""
    texts = [_letters(block.written + (block.alt_text or "")) for block in blocks]
    lacking = Counter(_letters("".join(word.text for word in upright.words))) - Counter("".join(texts))
    for word in upright.words if lacking else ():
        is_plain = len(word.spans) == 1 and is_certain(word) and not MATH_FONT.search(word.spans[0].font)
        if is_plain and not lacking.keys().isdisjoint(text := _letters(word.text)):
            box = word.bbox.scaled(*upright.size)
            holders = [(block, own) for block, own in zip(blocks, texts, strict=True) if (block.bbox & box).area]
            # The model spells a formula's short words in its own way, and a single letter may have become LaTeX.
            if not any(text in own or len(text) < (2 if block.words_from != "model" else 4) for block, own in holders):
                yield word.text


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text)))


def _marks_in_no_block(upright: Analysis, blocks: Sequence[Block], named: Sequence[Box]) -> list[Box]:
    """Finds small drawings among the layer's words, such as ticks. One that is in or by a block is its problem."""
    if upright.is_scan:
        return []
    ink, written = upright.ink, [block for block in blocks if block.words_from in ("text_layer", "both")]
    others = [upright.in_fractions(block.bbox) for block in blocks if block not in written]
    is_known = upright.in_words | ink.covered([*others, *named], 12)
    (height, width), by_block, loose = is_known.shape, dict[Block, list[Box]](), list[Box]()
    # The first test is the quicker. The second sees each patch whole, where words would cut rules into pieces.
    for edges in _marks(ink.mask) if _marks(ink.mask & ~is_known) else ():
        mark = Box(*edges).scaled(1 / width, 1 / height)
        if is_known[edges[1] : edges[3], edges[0] : edges[2]].mean() < _MAX_KNOWN and not upright.words_in(mark):
            x0, y0, x1, y1 = mark.scaled(*upright.size)
            near = (block for block in written if (block.bbox & Box(x0 - _REACH_PT, y0, x1 + _REACH_PT, y1)).area)
            (by_block.setdefault(block, []) if (block := next(near, None)) else loose).append(mark)
    for block, own in by_block.items():
        block.problem = block.problem or Problem(Kind.UNREAD_MARK, box=bounds(own))
    is_mostly_scan = any(block.words_from == "model" and block.category != "formula" for block in blocks)
    return [bounds(loose)] if loose and not is_mostly_scan else []


def _marks(mask: Mask) -> list[list[int]]:
    """The box of each patch that is about the size of a letter."""
    edges_N4 = patch_boxes(mask)
    sides_N2 = edges_N4[:, 2:] - edges_N4[:, :2]
    return edges_N4[((sides_N2 >= _MIN_MARK_PX) & (sides_N2 < MAX_GLYPH_PX)).all(axis=1)].tolist()


def _check_readings(upright: Analysis, blocks: Sequence[Block]) -> None:
    """A block that the model read must have text enough for the printed lines in its box."""
    read = [each for each in blocks if each.words_from == "model" and each.category not in ("formula", "tabular")]
    readings = [(upright.in_fractions(block.bbox), block.written) for block in read]
    for block, shortfall in zip(read, shortfalls(upright.ink, readings), strict=True):
        if shortfall > _MAX_SHORTFALL and block.category != "code":
            block.problem = block.problem or Problem(Kind.TOO_SHORT)
