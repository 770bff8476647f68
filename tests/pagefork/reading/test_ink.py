"""Where a page has ink, and how loose ink falls into patches."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pagefork.page import Box
from pagefork.reading.ink import Ink, _patch_numbers


@given(st.lists(st.tuples(st.integers(2, 14), st.integers(2, 20)), max_size=30))
def test_loose_ink_is_one_patch_over_gaps_of_one_row_or_two_columns(marks):
    rows, columns = np.array(marks, np.intp).reshape(-1, 2).T
    down, across = abs(rows[:, None] - rows), abs(columns[:, None] - columns)
    joined = ((down <= 2) & (across <= 2)) | ((down <= 1) & (across <= 3))
    for _ in range(5):
        joined = joined @ joined
    found = _patch_numbers(rows, columns)
    assert np.array_equal(found[:, None] == found, joined)


def test_faint_small_blurred_and_white_on_black_print_is_not_blank(printed):
    _, image, _ = printed("Tide")
    word = image.crop((100, 140, 160, 172))
    blurred = word.resize((1500, 800), Image.Resampling.BICUBIC)
    for variant in (word, blurred, image.point(lambda value: 210 + value // 6), image.point(lambda value: 255 - value)):
        assert not Ink(variant).is_blank(Box(0, 0, 1, 1))
