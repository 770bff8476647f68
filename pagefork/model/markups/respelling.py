"""Spaces a display as granite-docling writes it, and completes what that model writes.

A short run on any other spelling leaves the model halfway between the two, where it writes neither well. It
opens one environment and closes another.
"""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import sub

from pagefork.formats.spelling import TOKEN, tokens_of

_LENGTH = r"-?[\d.]+\s*(?:pt|em|ex|mu|cm|mm|in|bp|pc)(?![A-Za-z])"
_TOKEN = re.compile(rf"{_LENGTH}|'+\^?|{TOKEN.pattern}", re.DOTALL)  # A space after a prime would end its superscript.
_AROUND_ROWS = re.compile(r"\\begin\s*\{(aligned|gathered|split)\}")


def respelled(latex: str) -> str:
    """A display with a space between its tokens, and no environment around its rows."""
    tokens = list(tokens_of(latex, _TOKEN))
    if tokens and _AROUND_ROWS.fullmatch(tokens[0]) and _is_one_group(tokens):
        tokens = tokens[1:-1]
    return " ".join(tokens).replace("\\  ", "\\ ")


def completed(latex: str) -> str:
    """A display that the model wrote, with what it leaves out and TeX needs.

    That is the environment around bare rows or columns, and the `\\right .` that ends a display of cases.
    If it closes more brackets than it opened, none is stretched, since TeX would refuse the whole display.
    """
    tokens = list(tokens_of(latex, _TOKEN))
    if tokens.count(r"\right") > tokens.count(r"\left"):
        return completed(" ".join(token for pair in pairwise(["", *tokens]) for token in _unstretched(*pair)))
    latex += r" \right ." * (tokens.count(r"\left") - tokens.count(r"\right"))
    bare = {token[:2] for token, depth in zip(tokens, _depths(tokens), strict=True) if depth == 0}
    name = "aligned" if "&" in bare else "gathered" if "\\\\" in bare else None
    return rf"\begin{{{name}}} {latex} \end{{{name}}}" if name else latex


def _unstretched(before: str, token: str) -> list[str]:
    stretching = (r"\left", r"\middle", r"\right")
    return [] if token in stretching or (before in stretching and token == ".") else [token]


def _is_one_group(tokens: Sequence[str]) -> bool:
    *inner, last = _depths(tokens)
    return all(inner) and not last


def _depths(tokens: Sequence[str]) -> list[int]:
    """How many groups and environments are open after each token."""
    opens = (token == "{" or token.startswith(r"\begin") for token in tokens)
    closes = (token == "}" or token.startswith(r"\end") for token in tokens)
    return list(accumulate(map(sub, opens, closes)))
