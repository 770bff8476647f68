"""PageIoU: against a raster, and each of its rules worked by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagefork.evaluation.layout import Protocol, page_iou, score_layout
from pagefork.evaluation.pairs import Pair
from pagefork.page import Box, Page, Region

PROTOCOLS = [Protocol(countable, acceptable) for countable in (True, False) for acceptable in (True, False)]
LEFT, RIGHT, WHOLE = Box(0, 0, 0.5, 1), Box(0.5, 0, 1, 1), Box(0, 0, 1, 1)

edges = st.lists(st.integers(0, 1000), min_size=2, max_size=2, unique=True).map(sorted)
boxes = st.lists(st.builds(lambda x, y: (x[0], y[0], x[1], y[1]), edges, edges), max_size=6)


def on_a_raster(sides, protocol):
    counts = np.zeros((3, 1000, 1000), np.int8)
    for count, side in zip(counts, sides, strict=True):
        for x0, y0, x1, y1 in side:
            count[y0:y1, x0:x1] += 1
    triples, pixels = np.unique(np.tensordot([100, 10, 1], counts, 1), return_counts=True)
    shared = either = found = wanted = 0
    for triple, area in zip(triples.tolist(), pixels.tolist(), strict=True):
        a, b, c = (int(digit) if protocol.countable else min(int(digit), 1) for digit in f"{triple:03}")
        if protocol.acceptable:
            a = min(max(c, a), a + b)
        elif b and not a:
            continue
        elif c > a:
            c = max(c - b, a)
        shared, either, found, wanted = (
            shared + area * min(a, c),
            either + area * max(a, c),
            found + area * c,
            wanted + area * a,
        )
    return [shared / whole if whole else 1 for whole in (either, found, wanted)]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@settings(max_examples=25)
@given(sides=st.tuples(boxes, boxes, boxes))
def test_exact_areas_agree_with_a_raster(sides, protocol):
    fractions = [[Box(*(edge / 1000 for edge in box)) for box in side] for side in sides]
    assert page_iou(*fractions, protocol) == pytest.approx(on_a_raster(sides, protocol))


@pytest.mark.parametrize(
    ("core", "acceptable", "predicted", "protocol", "expected"),
    [
        pytest.param([WHOLE], [], [LEFT, RIGHT], Protocol(), (1, 1, 1), id="a split is free"),
        pytest.param([WHOLE], [], [WHOLE, LEFT], Protocol(), (2 / 3, 2 / 3, 1), id="a duplicate costs"),
        pytest.param([WHOLE], [], [WHOLE, LEFT], Protocol(countable=False), (1, 1, 1), id="but not when binary"),
        pytest.param([LEFT], [RIGHT], [LEFT], Protocol(), (1, 1, 1), id="an acceptable box may be missed"),
        pytest.param([LEFT], [RIGHT], [RIGHT], Protocol(), (0.5, 1, 0.5), id="and counts when found"),
        pytest.param([LEFT], [RIGHT], [RIGHT], Protocol(acceptable=False), (0, 1, 0), id="unless it is ignored"),
        pytest.param([LEFT], [RIGHT], [WHOLE, RIGHT], Protocol(), (2 / 3, 2 / 3, 1), id="found twice, it costs"),
        pytest.param([LEFT], [LEFT], [LEFT] * 3, Protocol(acceptable=False), (0.5, 0.5, 1), id="it forgives one"),
        pytest.param([], [RIGHT], [], Protocol(), (1, 1, 1), id="an empty ratio is 1"),
        pytest.param([], [], [LEFT], Protocol(), (0, 0, 1), id="nothing to find"),
    ],
)
def test_rules(core, acceptable, predicted, protocol, expected):
    assert page_iou(core, acceptable, predicted, protocol) == pytest.approx(expected)


def page(*blocks):
    return Page("", 0, 1, 1, tuple(Region(i, category, bbox, i) for i, (category, bbox) in enumerate(blocks)))


def test_a_class_is_averaged_over_the_pages_that_have_it_and_a_missing_page_is_empty():
    pairs = [
        Pair(page(("text", LEFT), ("tabular", RIGHT)), page(("heading", WHOLE), ("tabular", RIGHT)), False),
        Pair(page(("text", WHOLE)), page(), True),
    ]
    figures = score_layout(pairs, Protocol()).figures()
    # Text has precisions 1/2 and 1, and recalls 1 and 0. The full page has 2/3 and 1, and 1 and 0.
    assert [figures[f"text.{measure}"] for measure in ("iou", "precision", "recall", "f1")] == [0.25, 0.75, 0.5, 0.6]
    assert (figures["table.f1"], figures["full_page.f1"]) == (1, pytest.approx(0.625))
    assert np.isnan(figures["image.f1"])
    assert figures["f1"] == pytest.approx((0.6 + 1 + 0.625) / 3)
