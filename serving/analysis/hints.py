"""What the CPU tier tells the large model of a page: the words that it has, and the blocks that it has found."""

from collections.abc import Iterable

import numpy as np

from pagefork.api.options import Options
from pagefork.formats import table
from pagefork.layout.analysis import Analysis
from pagefork.layout.cleaning import is_certain
from pagefork.page import Box, Region, Span
from pagefork.reading.big_signs import is_big_sign
from pagefork.reading.masks import patch_boxes
from pagefork.serving.analysis.merge.inline import Inline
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
        hints.append(Hint(region, is_known, "" if is_known or block.has_picture_of_text else block.text))
    for index, formula in enumerate(plan.inline, len(hints)):
        box, hidden = _apart_from_its_neighbours(formula, upright)
        hints.append(
            Hint(Region(index, "formula", box, index, formula.latex), is_known=False, is_inline=True, hidden=hidden)
        )
    return hints


def _around_its_ink(box: Box, page: Analysis) -> Box:
    """The box of the strokes that begin or end within this one, since the large model knows only tight boxes."""
    height, strokes_S4 = len(page.ink.mask), _strokes_near(box, page)
    tops_S, bottoms_S = strokes_S4[:, 1], strokes_S4[:, 3]
    shared_S = np.minimum(bottoms_S, box.y1) - np.maximum(tops_S, box.y0)
    is_bar_S = (bottoms_S - tops_S < _BAR_PX / height) & (shared_S > -_REACH / 4)
    own = strokes_S4[is_bar_S | (shared_S > np.minimum((bottoms_S - tops_S) / 2, _REACH / 8))]
    return _around(own) if len(own) else box


def _apart_from_its_neighbours(formula: Inline, page: Analysis) -> tuple[Box, list[Box]]:
    """The box of an inline formula's strokes, and those of the lines above and below that may reach into it."""
    box, own = page.in_fractions(formula.bbox), set(formula.spans)
    strokes_S4 = _strokes_near(box, page)
    middles_S2 = (strokes_S4[:, :2] + strokes_S4[:, 2:]) / 2

    def is_in(spans: Iterable[Span]) -> np.ndarray:
        # A large sign hangs from its origin, so its box says nothing of its ink.
        boxes_N4 = np.array([page.in_fractions(span.bbox) for span in spans if not is_big_sign(span)]).reshape(-1, 1, 4)
        return ((boxes_N4[..., :2] <= middles_S2) & (middles_S2 <= boxes_N4[..., 2:])).all(axis=2).any(axis=0)

    others = (span for word in page.horizontal for span in word.spans if span not in own)
    is_own_S = (is_in(own) | ~is_in(others)) & (strokes_S4[:, 1] < box.y1) & (strokes_S4[:, 3] > box.y0)
    return _around(strokes_S4[is_own_S]) if is_own_S.any() else box, list(
        map(Box._make, strokes_S4[~is_own_S].tolist())
    )


def _strokes_near(box: Box, page: Analysis) -> np.ndarray:
    height, width = page.ink.mask.shape
    rows, columns = page.ink.window(box._replace(y0=box.y0 - _REACH, y1=box.y1 + _REACH))
    strokes_S4 = patch_boxes(page.ink.mask[rows, columns].copy()) + (columns.start, rows.start) * 2
    return strokes_S4 / (width, height, width, height)


def _around(boxes_N4: np.ndarray) -> Box:
    return Box(*boxes_N4[:, :2].min(axis=0).tolist(), *boxes_N4[:, 2:].max(axis=0).tolist())
