"""How the pieces of a paragraph are joined, where a line, a column, a page or a float has split it."""

import re

from pagefork.formats.lexicon import is_typed_hyphen

PROSE = {"text", "item", "reference"}  # The blocks that a later block may continue.
# What may interrupt a paragraph without ending it: a footnote, or a float and its parts.
ASIDES = {"footnote", "figure", "table", "graphic", "tabular", "figure_caption", "table_caption"}
BLANK = "____"  # It stands for a gap in a line, such as a blank to fill in.
UNSPACED = "[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]"  # Chinese and Japanese put no space between words.


def join(first: str, second: str) -> str:
    """Joins two pieces that are not empty. A hyphen between them is dropped if it only broke a word."""
    if first.endswith("-") and first[-2:-1].isalpha():
        return (
            first if is_typed_hyphen(first[:-1].rpartition(" ")[2], second.partition(" ")[0]) else first[:-1]
        ) + second
    if re.fullmatch(UNSPACED * 2, first[-1] + second[0]):
        return first + second
    return f"{first} {second}"
