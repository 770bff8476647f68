"""Checks that KaTeX can render a formula's LaTeX, and finds the letters that it prints."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from pagefork.formats.symbols import IN_MATH, IN_TEXT, SYMBOLS

TOKEN = re.compile(r"\\(?:begin|end)\{[^{}]*\}|\\[a-zA-Z]+|\\.|\s+|.", re.DOTALL)
OPERATOR = re.compile(
    r"\\(arg(m..)?|det|deg|dim|exp|gcd|hom|inf|ker|lg|lim(inf|sup)?|ln|log|max|min|Pr|sup|(arc)?(sin|cos|tan|cot|sec|csc)h?)"
)
TEXT = re.compile(r"\\(text(rm|bf|it|sf|tt|up|normal|md)?|hbox|fbox)")
_CLOSERS = {"{": "}", r"\left": r"\right", r"\(": r"\)"}

_WORDS = {r"\bmod": "mod", r"\mod": "mod", r"\pmod": "mod", r"\varliminf": "lim", r"\varlimsup": "lim"}
_WORDS |= {r"\varinjlim": "lim", r"\varprojlim": "lim", r"\TeX": "TEX", r"\LaTeX": "LATEX"}
_LOOKALIKES = str.maketrans("∆ıȷℏħ", "Δijhh")


class _Letters(dict[int, str]):
    def __missing__(self, code: int) -> str:
        plain = unicodedata.normalize("NFKD", chr(code)).translate(_LOOKALIKES)
        self[code] = "".join(char for char in plain if char.isalnum() and unicodedata.category(char) != "Lm")
        return self[code]


_LETTERS = _Letters()


def letters(text: str) -> str:
    """The letters and digits of a text, in a form that the source and the page agree on."""
    return text.translate(_LETTERS)


@lru_cache(maxsize=4096)
def spell(latex: str) -> str:
    """Approximates the characters that the LaTeX prints. The author's macros must already be expanded."""
    latex = re.sub(
        r"\\begin\{(array|subarray|alignedat)\}\s*\{[^{}]*\}|\\genfrac(\s*(\{[^{}]*\}|[^\s{])){4}", "", latex
    )
    return "".join(
        token
        if token[0] != "\\"
        else token[1:]
        if OPERATOR.fullmatch(token)
        else _WORDS.get(token) or SYMBOLS.get(token, "")
        for token in TOKEN.findall(latex)
    )


@dataclass
class _Group:
    closer: str
    is_text: bool
    scripts: str = ""  # Which of `^` and `_` the group's latest atom already has.


@lru_cache(maxsize=4096)
def renders(latex: str) -> bool:
    """Whether KaTeX would render it: all commands are known, all groups are closed, and no script is doubled."""
    groups, previous = [_Group("", False)], ""
    for token in filter(str.strip, TOKEN.findall(latex)):
        group, is_script = groups[-1], previous in ("^", "_")
        known = IN_TEXT if group.is_text else IN_MATH
        if token.startswith(r"\end{") or token in ("}", r"\right", r"\)"):
            if is_script or token != groups.pop().closer:
                return False
        elif token == "'" and not group.is_text and (is_script or "^" in group.scripts):
            return False
        elif token in "^_":
            if is_script or group.is_text or token in group.scripts:
                return False
            group.scripts += token
        elif (
            token in "#%$"
            or (token[0] == "\\" and token.removeprefix(r"\begin") not in known and not token[1:].isspace())
            or (token in ("&", r"\hline") and not group.closer.startswith(r"\end"))
        ):
            return False
        else:
            is_argument = is_script or (token == "{" and previous[1:].isalpha() and previous not in SYMBOLS)
            group.scripts = group.scripts if is_argument else ""
            if closer := _CLOSERS.get(token, r"\end" + token[6:] if token.startswith(r"\begin{") else ""):
                groups.append(_Group(closer, token == "{" and (group.is_text or bool(TEXT.fullmatch(previous)))))
        previous = token
    return len(groups) == 1 and previous not in ("^", "_")


def cut(latex: str, separators: tuple[str, ...]) -> list[str]:
    """Splits at the separators that stand outside every group and environment."""
    pieces, depth = [""], 0
    for token in TOKEN.findall(latex):
        if depth == 0 and token in separators:
            pieces.append("")
        else:
            pieces[-1] += token
        depth += (token == "{" or token.startswith(r"\begin{")) - (token == "}" or token.startswith(r"\end{"))
    return pieces
