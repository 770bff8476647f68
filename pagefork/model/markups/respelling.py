"""Respells LaTeX as granite-docling writes it, wherever the page cannot show which spelling its author typed.

A short run on the authors' own spelling leaves the model halfway between the two, where it writes neither well. It
opens one environment and closes another, or puts dollar signs around cells at random.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from operator import sub

from pagefork.formats.latex import COMMAND, INLINE_MATH

_UNSPLIT = (
    r"\\(?:begin|end)\s*\{[^{}]*\}",
    r"\\\\\[[^\]]*\]",  # A line break with its height.
    r"\\verb(\W).*?\1",
    r"-?[\d.]+\s*(?:pt|em|ex|mu|cm|mm|in|bp|pc)(?![A-Za-z])",
    r"'+\^?",  # A space after a prime would end its superscript.
)
_TOKEN = re.compile("|".join([*_UNSPLIT, COMMAND.pattern, r"\\.", r"\S"]), re.DOTALL)
# Spaces count in the first argument of these.
_VERBATIM = re.compile(r"\\(text(?!style)[a-z]*|emph|[fhm]box|tag|color|f?colorbox|url|href|raisebox)")
_GREEK = "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau|phi|chi|psi|omega"
_SYMBOL = re.compile(rf"[^\\{{}}]|\\(var)?({_GREEK}|infty|prime|dagger|top|ast|star|ell|perp)", re.IGNORECASE)
_FONT = re.compile(r"\\(text(bf|it|rm|sf|tt)?|math(bb|bf|cal|frak|it|rm|scr|sf|tt)|boldsymbol)")
_WITH_LIMITS = (r"\sum", r"\prod", r"\bigcup", r"\bigcap", r"\lim", r"\max", r"\min", r"\sup", r"\inf")
_AROUND_ROWS = re.compile(r"\\begin\s*\{(aligned|gathered|split)\}")
_NUMBER = re.compile(r"\d[\d.,]*(\(\d+\))?(\\%)?")


def respelled(latex: str) -> str:
    """A display with a space between its tokens, braces around its scripts, and no environment around its rows."""
    tokens, written = list(_tokens(latex)), list[str]()
    if tokens and _AROUND_ROWS.fullmatch(tokens[0]) and _is_one_group(tokens):
        tokens = tokens[1:-1]
    script_depths, depth = list[int](), 0  # The depth at which each script that we opened ends.
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        is_script, depth = before in ("^", "_"), depth + (token == "{") - (token == "}")
        if is_script and _SYMBOL.fullmatch(token):
            written += "{", token, "}"
        elif is_script and _FONT.fullmatch(token) and after.startswith("{"):
            written += "{", token
            script_depths.append(depth)
        elif not (token == r"\limits" and before in _WITH_LIMITS):
            written.append(r"\ " if token == "~" else token)
            if script_depths and script_depths[-1] == depth:
                written.append("}")
                script_depths.pop()
    return " ".join(written).replace("\\  ", "\\ ")


def completed(latex: str) -> str:
    """A display that the model wrote, with what it leaves out and TeX needs.

    That is the environment around bare rows or columns, and the `\\right .` that ends a display of cases.
    If it closes more brackets than it opened, none is stretched, since TeX would refuse the whole display.
    """
    tokens = list(_tokens(latex))
    if tokens.count(r"\right") > tokens.count(r"\left"):
        return completed(" ".join(token for pair in pairwise(["", *tokens]) for token in _unstretched(*pair)))
    latex += r" \right ." * (tokens.count(r"\left") - tokens.count(r"\right"))
    bare = {token[:2] for token, depth in zip(tokens, _depths(tokens), strict=True) if depth == 0}
    name = "aligned" if "&" in bare else "gathered" if "\\\\" in bare else None
    return rf"\begin{{{name}}} {latex} \end{{{name}}}" if name else latex


def with_plain_numbers(text: str) -> str:
    """Prose or a cell, without dollar signs around a number that prints the same as text."""
    return INLINE_MATH.sub(lambda math: math[1].replace(r"\%", "%") if _NUMBER.fullmatch(math[1]) else math[0], text)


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


def _tokens(latex: str) -> Iterator[str]:
    matches, previous = _TOKEN.finditer(latex), ""
    for match in matches:
        start, depth = match.start(), int(match[0] == "{" and bool(_VERBATIM.fullmatch(previous)))
        while depth and (inner := next(matches, None)):
            match, depth = inner, depth + (inner[0] == "{") - (inner[0] == "}")
        yield (previous := latex[start : match.end()])
