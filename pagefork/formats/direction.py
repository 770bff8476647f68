"""Recovers how Arabic and Hebrew were typed, in order and in letters, from how they are printed."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby

# Ligatures, the shapes that a letter takes within a word, and the radicals that fonts confuse with Chinese characters.
_PRESENTATION_FORMS = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fd5]")


def without_presentation_forms(text: str) -> str:
    return _PRESENTATION_FORMS.sub(lambda form: unicodedata.normalize("NFKC", form[0]), text)


def is_right_to_left(text: str) -> bool:
    """Whether most of the text's letters are of a script that is written from the right."""
    kinds = [unicodedata.bidirectional(char) for char in text] if not text.isascii() else []
    return kinds.count("R") + kinds.count("AL") > kinds.count("L")


def typed_order(printed: Sequence[str], *, is_rtl: bool) -> list[int]:
    """The indexes, in typed order, of letters or words that are listed from the left.

    `is_rtl` is the direction of the whole. A run in the other direction, such as a name or a number, keeps its own.
    """
    is_against = [_is_against(text, is_rtl=is_rtl) for text in printed]
    for index in range(1, len(printed) - 1):  # Punctuation inside such a run belongs to it, as in 3.14.
        is_neutral = not any(map(str.isalnum, printed[index]))
        is_against[index] |= is_neutral and is_against[index - 1] and is_against[index + 1]
    runs = [(against, list(run)) for against, run in groupby(range(len(printed)), is_against.__getitem__)]
    return [
        index
        for against, run in (runs[::-1] if is_rtl else runs)
        for index in (run if against == is_rtl else run[::-1])
    ]


def _is_against(text: str, *, is_rtl: bool) -> bool:
    return any(map(str.isalnum, text)) and is_right_to_left(text) != is_rtl
