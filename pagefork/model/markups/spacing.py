"""Respells LaTeX as granite-docling writes it, with a space between tokens and braces around scripts.

A short run on the authors' own spelling leaves the model halfway between the two, where it writes neither well.
"""

import re
from collections.abc import Iterator

from pagefork.formats.latex import COMMAND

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


def spaced(latex: str) -> str:
    """The respelled formula, which prints the same. A command that may take arguments gets no braces in a script."""
    tokens = list(_tokens(latex))
    return " ".join(
        f"{{ {token} }}" if before in ("^", "_") and _SYMBOL.fullmatch(token) else token
        for before, token in zip(["", *tokens], tokens, strict=False)
    ).replace("\\  ", "\\ ")


def _tokens(latex: str) -> Iterator[str]:
    matches, previous = _TOKEN.finditer(latex), ""
    for match in matches:
        start, depth = match.start(), int(match[0] == "{" and bool(_VERBATIM.fullmatch(previous)))
        while depth and (inner := next(matches, None)):
            match, depth = inner, depth + (inner[0] == "{") - (inner[0] == "}")
        yield (previous := latex[start : match.end()])
