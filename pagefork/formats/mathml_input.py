"""Respells a formula in the part of LaTeX that latex2mathml reads rightly.

An alphabet becomes `\\class{NAME}`, which latex2mathml passes on untouched. Its own handling loses `\\mathrm{d}`, and
one of any two alphabets that are nested.
"""

import re
from collections.abc import Iterator

_TOKEN = re.compile(
    r"\\(?:text(?:rm|bf|it|sf|tt|up|md|normal)?|emph|[hm]box)\s*\{|\\(?:begin|end)\{[^{}]*\}|\\[a-zA-Z]+|\\.|.",
    re.DOTALL,
)
_TEXT_ALPHABETS = {"textbf": "bold", "textit": "italic", "emph": "italic", "textsf": "sans", "texttt": "monospace"}
_ALPHABETS = {
    "upright": "mathrm",
    "italic": "mathit",
    "bold": "mathbf bold",
    "heavy": "boldsymbol bm pmb",
    "script": "mathcal mathscr",
    "fraktur": "mathfrak",
    "double-struck": "mathbb Bbb mathds",
    "sans": "mathsf",
    "monospace": "mathtt",
}
_ENVIRONMENTS = {
    "align*": "aligned alignedat split eqnarray eqnarray*",
    "matrix": "gathered gather gather* multline multline*",
    "array": "darray subarray",
    "cases": "dcases",
}
_SPELLINGS = {
    **{rf"\{command}": rf"\class{{{name}}}" for name, own in _ALPHABETS.items() for command in own.split()},
    **{
        rf"\{edge}{{{other}}}": rf"\{edge}{{{name}}}"
        for name, own in _ENVIRONMENTS.items()
        for other in own.split()
        for edge in ("begin", "end")
    },
    # A matrix is put in a group, or its brackets would grow to the height of the whole formula.
    **{rf"\begin{{{kind}matrix}}": rf"{{\begin{{{kind}matrix}}" for kind in "pbBvV"},
    **{rf"\end{{{kind}matrix}}": rf"\end{{{kind}matrix}}}}" for kind in "pbBvV"},
    r"\begin{rcases}": r"\left.\begin{matrix}",
    r"\end{rcases}": r"\end{matrix}\right\}",
    r"\arg": r"\operatorname{arg}",
    r"\enskip": r"\enspace",
    r"\dag": r"\dagger",
    r"\ddag": r"\ddagger",
    r"\shortparallel": r"\parallel",
    r"\vcentcolon": ":",
    r"\P": "¶",
    r"\AA": "Å",
    r"\textregistered": "®",
    r"\copyright": "©",
    **dict.fromkeys((r"\allowbreak", r"\nobreak", r"\nolimits", r"\newline", r"\mathnormal"), " "),
}
# These would be printed: the space after a row, the number of an alignment's columns, and the space between columns.
_LAYOUT = re.compile(r"(?<=\\\\)\[-?[\d.]+ ?[a-z]{2}\]|(?<=\\begin\{alignedat\})\{\d+\}|@\{[^{}]*\}")
# An operator's name is read only up to its first closing brace.
_NAME_IN_ROMAN = re.compile(r"(?<=\\operatorname)(\*?)\s*\{\s*\\(?:mathrm|text)\s*\{([^{}]*)\}\s*\}")
_SET = re.compile(r"\\[Ss]et\s*\{((?:[^{}]|\{[^{}]*\})*)\}")
_NAME = re.compile(r"\\operatorname\*?\s*\{[^{}]*\}")


def respelled(latex: str) -> str:
    latex = _NAME_IN_ROMAN.sub(r"\1{\2}", _LAYOUT.sub("", latex))
    latex = _SET.sub(r"\\{\1\\}", latex)
    latex = _NAME.sub(lambda name: re.sub(r"\\[,;: ]", "\N{THIN SPACE}", name[0]), latex)
    return _mathematics(iter(_TOKEN.findall(latex)))


def _mathematics(tokens: Iterator[str], closer: str | None = None) -> str:
    spelt = ""
    for token in tokens:
        if token == closer:
            break
        spelt += _text(tokens, token) if _opens_text(token) else _SPELLINGS.get(token, token)
    return spelt


def _text(tokens: Iterator[str], opening: str) -> str:
    """latex2mathml prints all of a `\\text` as it stands, so the commands and the mathematics in it are taken out."""
    spelt = words = ""
    for token in tokens:
        if token == "}":
            break
        if token in ("$", r"\("):
            other = _mathematics(tokens, "$" if token == "$" else r"\)")
        elif token == "{" or _opens_text(token):
            other = _text(tokens, token)
        elif token.startswith("\\") or token == "~":
            other = _SPELLINGS.get(token, token)
        else:
            words += token
            continue
        spelt += (rf"\text{{{words}}}" if words else "") + f"{{{other}}}"
        words = ""
    spelt += rf"\text{{{words}}}" if words else ""
    alphabet = _TEXT_ALPHABETS.get(opening.strip("\\{ "))
    return rf"\class{{{alphabet}}}{{{spelt}}}" if alphabet else f"{{{spelt}}}"


def _opens_text(token: str) -> bool:
    return len(token) > 2 and token.endswith("{")
