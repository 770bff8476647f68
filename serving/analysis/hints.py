"""What the CPU tier tells the large model of a page: the words that it has, and the blocks that it has found."""

import numpy as np

from pagefork.api.options import Options
from pagefork.formats import table
from pagefork.layout.analysis import Analysis
from pagefork.layout.cleaning import is_certain
from pagefork.page import Box, Region
from pagefork.reading.masks import patch_boxes
from pagefork.serving.analysis.plan import Plan, need_of
from pagefork.serving.handover import Hint, KnownWords

_REACH = 0.04  # A large bracket reaches at most this share of the page beyond the box that its font gives it.
_BAR_PX = 4  # A stroke that is lower than this, just outside the box, is a bar over or under a formula.


def known_words(page: Analysis) -> KnownWords | None:
    texts, is_certain_N = [word.text for word in page.words], np.array(list(map(is_certain, page.words)))
    return KnownWords(texts, page.boxes_N4, is_certain_N, page.unlisted) if texts else None


def given_layout(plan: Plan, upright: Analysis, options: Options) -> list[Hint]:
    """A hint for each block and then for each inline formula. Its id is its index."""
    hints = []
    for index, block in enumerate(plan.blocks):
        is_known, box = not (need_of(block) and options.wants(block.category)), upright.in_fractions(block.bbox)
        content = table.to_html(block.cells) if block.cells else block.content or ""
        region = Region(index, block.category, box if is_known else _around_its_ink(box, upright), index, content)
        hints.append(Hint(region, is_known, "" if block.has_picture_of_text else block.text))
    for index, formula in enumerate(plan.inline, len(hints)):
        box = _around_its_ink(upright.in_fractions(formula.bbox), upright, bar_reach=0)
        hints.append(Hint(Region(index, "formula", box, index, formula.latex), is_known=False, is_inline=True))
    return hints


def _around_its_ink(box: Box, page: Analysis, bar_reach: float = _REACH / 4) -> Box:
    """The box of the strokes that begin or end within this one, since the large model knows only tight boxes."""
    height, width = page.ink.mask.shape
    rows, columns = page.ink.window(box._replace(y0=box.y0 - _REACH, y1=box.y1 + _REACH))
    strokes_S4 = patch_boxes(page.ink.mask[rows, columns].copy()) + (columns.start, rows.start) * 2
    strokes_S4 = strokes_S4 / (width, height, width, height)
    tops_S, bottoms_S = strokes_S4[:, 1], strokes_S4[:, 3]
    shared_S = np.minimum(bottoms_S, box.y1) - np.maximum(tops_S, box.y0)
    is_bar_S = (bottoms_S - tops_S < _BAR_PX / height) & (shared_S > -bar_reach)
    own = strokes_S4[is_bar_S | (shared_S > np.minimum((bottoms_S - tops_S) / 2, _REACH / 8))]
    return Box(*own[:, :2].min(axis=0).tolist(), *own[:, 2:].max(axis=0).tolist()) if len(own) else box
