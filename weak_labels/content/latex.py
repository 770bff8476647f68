"""Normalises a formula's LaTeX, checks that KaTeX can render it, and finds the letters that it prints."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pylatexenc.latex2text import get_default_latex_context_db

# `katex.txt` has three lists of what KaTeX knows: in any mode, only in mathematics, and only in text. Commands have
# their backslash, and environments are in braces. A test checks the lists against KaTeX itself.
_ANY, _MATH, _WORDS_ONLY = (
    frozenset(part.split()) for part in Path(__file__).with_name("katex.txt").read_text().split("\n\n")
)
IN_MATH, IN_TEXT = _ANY | _MATH, _ANY | _WORDS_ONLY


_TOKEN = re.compile(r"\\(?:begin|end)\{[^{}]*\}|\\[a-zA-Z]+|\\.|\s+|.", re.DOTALL)
_OPERATOR = re.compile(
    r"\\(arg(m..)?|det|deg|dim|exp|gcd|hom|inf|ker|lg|lim(inf|sup)?|ln|log|max|min|Pr|sup|(arc)?(sin|cos|tan|cot|sec|csc)h?)"
)
_TEXT = re.compile(r"\\(text(rm|bf|it|sf|tt|up|normal|md)?|hbox|fbox)")
_ANGLES = {"<": r"\langle ", ">": r"\rangle "}
_CLOSERS = {"{": "}", r"\left": r"\right", r"\(": r"\)"}
_WRAPPERS = {"gather": "gathered", "multline": "gathered"}
_LENGTH = r"\s*[-+]?\s*(?:[\d.,]+\s*(?:true)?\s*(?:pt|em|ex|mu|mm|cm|in|pc|bp|sp)|[\d.]*\s*\\[a-zA-Z]+)"
_GROUP = r"\{(?:[^{}]|\{[^{}]*\})*\}"

_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
SYMBOLS = {
    rf"\{macro.macroname}": macro.simplify_repl
    for macro in get_default_latex_context_db().iter_macro_specs()
    if isinstance(macro.simplify_repl, str)
    and len(macro.simplify_repl) == 1
    and rf"\{macro.macroname}" in IN_MATH | IN_TEXT
}
SYMBOLS |= {rf"\var{name}": SYMBOLS[rf"\{name}"] for name in _CAPITALS.split()}
SYMBOLS |= {r"\lt": "<", r"\gt": ">", r"\imath": "i", r"\jmath": "j", r"\Bbbk": "k", r"\hbar": "h", r"\hslash": "h"}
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
        if _OPERATOR.fullmatch(token)
        else _WORDS.get(token) or SYMBOLS.get(token, "")
        for token in _TOKEN.findall(latex)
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
    for token in filter(str.strip, _TOKEN.findall(latex)):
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
                groups.append(_Group(closer, token == "{" and (group.is_text or bool(_TEXT.fullmatch(previous)))))
        previous = token
    return len(groups) == 1 and previous not in ("^", "_")


@lru_cache(maxsize=4096)
def tidy(latex: str, environment: str = "") -> str:
    """Removes spacing and other layout commands from a formula. `environment` is empty for an inline formula."""
    latex = re.sub(rf"\\(?:m?kern|[hmv]skip|raise|lower){_LENGTH}(?:\s*(?:plus|minus){_LENGTH})*", " ", latex)
    latex = re.sub(rf"\\(?:arraycolsep|tabcolsep|jot|\w+muskip)\s*=?{_LENGTH}|\\penalty\s*-?\d+", " ", latex)
    latex = re.sub(r"(\\(?:left|right|middle|[bB]igg?[lrm]?))\s*([<>])", lambda m: m[1] + _ANGLES[m[2]], latex)
    latex = re.sub(rf"\\\\\*?\s*\[{_LENGTH}\s*\]|\\\\\*|\\cr\b", r"\\\\", latex)
    latex = re.sub(r"\\(begin|end)\s*\{(split|multlined|[lr]gathered)\}(\s*\[[tbc]\])?", _rename, latex)
    latex = re.sub(r"(\\begin\{(?:aligned|alignedat|gathered|array)\})\s*\[[tbc]\]", r"\1", latex)
    latex = re.sub(r"\\begin\{array\}\s*(\{(?:[^{}]|" + _GROUP + r")*\})", _plain_columns, latex)
    latex = re.sub(r"(?<!\\)[_^]\{\}", " ", _single_braces(_switch_modes(latex)))
    latex = re.sub(
        rf"([_^])\s*(\\(?:operatorname|boldsymbol|sqrt|bar|hat|tilde|vec|overline|mathop)\s*{_GROUP})", r"\1{\2}", latex
    )
    latex = re.sub(rf"([_^])\s*({_OPERATOR.pattern}|\\(?:dots|cdots|neq|not\S))(?![a-zA-Z])", r"\1{\2}", latex)
    latex = re.sub(r"(?<!\\)(\\[,;: ]|\\q?quad\b|~)(\s*(\\[,;: ]|\\q?quad\b|~))+", r"\1 ", " ".join(latex.split()))
    latex = re.sub(
        r"^(\\[,;: ]|\\q?quad\b|[~ ])+|(\\\\|\\[,;: ]|\\q?quad\b|(?<!\\)[~ ]|\\$)+$", "", " ".join(latex.split())
    )
    if environment and len(cut(latex, ("&", "\\\\"))) > 1:
        if "eqnarray" in environment:
            latex = re.sub(r"&([^&]{0,12}?)&", r"&\1", latex)
        wrapper = _WRAPPERS.get(environment, "aligned")
        latex = rf"\begin{{{wrapper}}} {latex} \end{{{wrapper}}}"
    return latex


def cut(latex: str, separators: tuple[str, ...]) -> list[str]:
    """Splits at the separators that stand outside every group and environment."""
    pieces, depth = [""], 0
    for token in _TOKEN.findall(latex):
        if depth == 0 and token in separators:
            pieces.append("")
        else:
            pieces[-1] += token
        depth += (token == "{" or token.startswith(r"\begin{")) - (token == "}" or token.startswith(r"\end{"))
    return pieces


def _rename(match: re.Match[str]) -> str:
    return rf"\{match[1]}{{{'aligned' if match[2] == 'split' else 'gathered'}}}"


def _plain_columns(match: re.Match[str]) -> str:
    columns = re.sub(rf"[@!<>]\s*{_GROUP}", "", match[1][1:-1])
    columns = re.sub(r"\*\s*\{?(\d\d?)\}?\s*(?:\{([^{}]*)\}|(\w))", lambda m: int(m[1]) * (m[2] or m[3]), columns)
    columns = re.sub(rf"[a-zA-Z]\s*{_GROUP}", "l", columns).lower()
    return rf"\begin{{array}}{{{re.sub('[^lcr|:]', '', columns)}}}"


def _switch_modes(latex: str) -> str:
    """Replaces `\\ensuremath` with what it means in its place, and writes mathematics inside text as `\\(x\\)`.

    A dollar sign there would end the formula in Markdown.
    """
    if "$" not in latex and r"\ensuremath" not in latex:
        return latex
    # `groups` has an entry for each open group: whether it is in text mode, and what closes it.
    output, groups, command = [], [(False, "")], ""
    for token in _TOKEN.findall(latex):
        in_text, closer = groups[-1]
        if token == "{":
            switches = command == r"\ensuremath" and in_text
            groups.append((not switches and (in_text or bool(_TEXT.fullmatch(command))), r"\)" if switches else "}"))
            output.append(r"\(" if switches else "{")
        elif token == "$" and closer != "$":
            groups.append((False, "$"))
            output.append(r"\(")
        elif token in "}$" and len(groups) > 1:
            output.append(groups.pop()[1].replace("$", r"\)"))
        elif token != r"\ensuremath" and not (token.isspace() and command == r"\ensuremath"):
            output.append(token)
        command = command if token.isspace() else token
    return "".join(output)


def _single_braces(latex: str) -> str:
    """Removes doubled braces. Macros inside macros leave `{{{x}}}`, which means the same as `{x}`."""
    opened, closing = [], {}
    for brace in re.finditer(r"\\.|[{}]", latex):
        if brace[0] == "{":
            opened.append(brace.start())
        elif brace[0] == "}" and opened:
            closing[opened.pop()] = brace.start()
    spare = {at for start, end in closing.items() if closing.get(start + 1) == end - 1 for at in (start, end)}
    return "".join(char for at, char in enumerate(latex) if at not in spare) if spare else latex
