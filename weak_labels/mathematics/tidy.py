"""Removes from a formula what only lays it out, such as spacing and the columns of a display."""

import re
from functools import lru_cache

from pagefork.formats.katex import OPERATOR, TEXT, TOKEN, cut
from pagefork.weak_labels.mathematics.spelling import respelled

_ANGLES = {"<": r"\langle ", ">": r"\rangle "}
_WRAPPERS = {"gather": "gathered", "multline": "gathered"}
_LENGTH = r"\s*[-+]?\s*(?:[\d.,]+\s*(?:true)?\s*(?:pt|em|ex|mu|mm|cm|in|pc|bp|sp)|[\d.]*\s*\\[a-zA-Z]+)"
_GROUP = r"\{(?:[^{}]|\{[^{}]*\})*\}"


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
    latex = re.sub(r"\\text\s*\{\s*\\boldmath\s*\\\(((?:[^\\]|\\[^()])*)\\\)\s*\}", r"\\boldsymbol{\1}", latex)
    latex = latex.replace(r"\boldmath", " ")
    latex = _single_braces(respelled(latex, is_display=bool(environment)))
    latex = re.sub(
        rf"([_^])\s*(\\(?:operatorname|boldsymbol|sqrt|bar|hat|tilde|vec|overline|mathop)\s*{_GROUP})", r"\1{\2}", latex
    )
    latex = re.sub(rf"([_^])\s*({OPERATOR.pattern}|\\(?:dots|cdots|neq|not\S))(?![a-zA-Z])", r"\1{\2}", latex)
    latex = re.sub(r"(?<!\\)(\\[,;: ]|\\q?quad\b|~)(\s*(\\[,;: ]|\\q?quad\b|~))+", r"\1 ", " ".join(latex.split()))
    latex = re.sub(
        r"^(\\[,;: ]|\\q?quad\b|[~ ])+|(\\\\|\\[,;: ]|\\q?quad\b|(?<!\\)[~ ]|\\$)+$", "", " ".join(latex.split())
    )
    if "eqnarray" in environment:
        latex = re.sub(r"&([^&]{0,12}?)&", r"&\1", latex)
    if environment and len(cut(latex, ("\\\\",))) > 1:
        wrapper = _WRAPPERS.get(environment, "aligned")
        return rf"\begin{{{wrapper}}} {latex} \end{{{wrapper}}}"
    if environment and len(cells := cut(latex, ("&",))) > 1:
        # One row is aligned with nothing. Every second `&` parts two formulas.
        pairs = ("".join(cells[start : start + 2]).strip() for start in range(0, len(cells), 2))
        return " ".join(r" \quad ".join(filter(None, pairs)).split())
    return latex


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
    for token in TOKEN.findall(latex):
        in_text, closer = groups[-1]
        if token == "{":
            switches = command == r"\ensuremath" and in_text
            groups.append((not switches and (in_text or bool(TEXT.fullmatch(command))), r"\)" if switches else "}"))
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
