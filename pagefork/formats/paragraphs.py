"""How the pieces of a paragraph are joined, where a line, a column, a page or a float has split it."""

import re

PROSE = {"text", "item", "reference"}  # The blocks that a later block may continue.
# What may interrupt a paragraph without ending it: a footnote, or a float and its parts.
ASIDES = {"footnote", "figure", "table", "graphic", "tabular", "figure_caption", "table_caption"}
UNSPACED = "[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]"  # Chinese and Japanese put no space between words.


def join(first: str, second: str) -> str:
    """Joins two pieces that are not empty. A hyphen between them is dropped if the word goes on in lower case."""
    if first.endswith("-") and first[-2:-1].isalpha():
        return (first[:-1] if second[0].islower() else first) + second
    if re.fullmatch(UNSPACED * 2, first[-1] + second[0]):
        return first + second
    return f"{first} {second}"
