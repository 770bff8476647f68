"""What English words tell of print that is ambiguous. Text in another language finds few words here."""

import re
from collections.abc import Container
from functools import cache
from typing import Any

_MIN_PART = 3  # A shorter part of a word, such as `in` or `re`, is as likely a syllable.


def is_typed_hyphen(before: str, after: str, nearby: Container[str] = ()) -> bool:
    """Whether the hyphen at a line's end was typed, and did not only break a word. `nearby` has the page's words."""
    first, second = re.search(r"[^\W\d_]*$", before), re.match(r"[^\W\d_]*", after)
    start, end = first[0].lower() if first else "", second[0].lower() if second else ""
    if not start or not after[:1].islower() or f"{start}-{end}" in nearby:
        return True
    # No program breaks off one letter, or hyphenates an address, a code or a word that has a hyphen already.
    if 1 in (len(start), len(end)) or re.search(r"[@\d_-]", before) or re.match(r"[\w.-]*[@_]|[^\W\d_]{1,2}\d", after):
        return True
    if start + end in nearby or min(len(start), len(end)) < _MIN_PART or _count(start + end):
        return False
    return bool(_count(start) and _count(end))


def is_a_word_apart(initial: str, rest: str, *, is_spaced: bool) -> bool:
    """Whether a large initial is a word of its own, as in "A long time", and not the start of the next one."""
    word = re.sub(r"\W+$", "", rest.lower())
    apart, joined = _count(word) * (len(word) > 1), _count(initial[-1].lower() + word)
    return initial[-1] in "AIO" and apart > joined and (is_spaced or not joined)


def _count(word: str) -> int:
    return int(_english()[word]) if word.isascii() else 0


@cache
def _english() -> Any:
    from spellchecker import SpellChecker  # It takes a tenth of a second to load, which most pages never need.

    return SpellChecker(distance=1)
