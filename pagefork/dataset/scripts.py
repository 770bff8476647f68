"""Tells which scripts, such as Latin or Arabic, a page is written in."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

from pagefork.formats import table
from pagefork.formats.latex import INLINE_MATH

_LEAST_SHARE = 0.1  # A script with fewer of a page's letters is only a name or a quotation.
_LAST_LETTER = 0x1F000  # Every script has a letter before this code point.
# Python has no Script property, but a letter's Unicode name begins with its script. These names are the exceptions.
_EXCEPTIONS = {"CJK": "Han", "IDEOGRAPHIC": "Han", "KATAKANA-HIRAGANA": "Katakana", "MODIFIER": None}


def scripts_of(regions: Iterable[tuple[str, str | None]]) -> set[str]:
    """The scripts of a page, from each region's category and content. Mathematics and code do not count."""
    characters = Counter("".join(_words(category, content) for category, content in regions if content))
    letters = Counter[str]()
    for character, count in characters.items():
        if script := _script(character):
            letters[script] += count
    return {script for script, count in letters.items() if count >= _LEAST_SHARE * letters.total()}


def is_script(name: str) -> bool:
    """Whether `scripts_of` can give this name, in any letter case."""
    return any((_script(chr(code)) or "").lower() == name.lower() for code in range(_LAST_LETTER))


def _words(category: str, content: str) -> str:
    if category in ("formula", "code", "table_cell"):  # A cell's words are also in its table's content.
        return ""
    texts = [cell.text for row in table.from_html(content) for cell in row] if category == "tabular" else [content]
    return "".join(INLINE_MATH.sub("", text) for text in texts)


@cache
def _script(character: str) -> str | None:
    plain = unicodedata.normalize("NFKC", character)[0]
    word = unicodedata.name(plain, "").partition(" ")[0] if character.isalpha() and plain.isalpha() else ""
    return _EXCEPTIONS.get(word, word.title() or None)
