"""Gives a formula one spelling where several print the same, since a model cannot see which was typed."""

import re
from collections.abc import Iterator

from pagefork.formats.katex import TEXT, TOKEN
from pagefork.formats.symbols import SYMBOLS, SYNONYMS

# A switch changes the font of the rest of its group. These are its command in mathematics, and its command in text.
_SWITCHES = {
    rf"\{switch}": (rf"\math{font}", rf"\text{font}" if font in ("rm", "bf", "it", "sf", "tt") else "")
    for font, switches in {
        "rm": "rm sc rmfamily upshape scshape", "bf": "bf bfseries", "it": "it sl em itshape slshape",
        "sf": "sf sffamily", "tt": "tt ttfamily", "cal": "cal", "normal": "mit",
    }.items()
    for switch in switches.split()
}  # fmt: skip
_INFIXES = {r"\over": r"\frac", r"\choose": r"\binom"}
_SPACING_ONLY = re.compile(r"\\math(bin|rel|ord|open|close|punct|inner)")
_SIZES = re.compile(r"\\(tiny|scriptsize|footnotesize|small|normalsize|large|Large|LARGE|huge|Huge)")
_STYLES = (r"\textstyle", r"\displaystyle")
# Only these print otherwise in the two styles, so a style is idle in a formula that has none of them.
_STYLED = re.compile(
    r"\\(frac|over|atop|binom|choose|sum|prod|coprod|i+nt|oint|big(cup|cap|o\w+|vee|wedge|sqcup|uplus)|lim(inf|sup)?"
    r"|max|min|sup|inf|Pr|det|gcd|mathop|operatorname\*)(?![a-zA-Z])"
)
_UPRIGHT_OPERATOR = re.compile(r"\\mathop\s*\{\s*\\(?:mathrm|text|textrm)\s*(\{[\w\s,\\]*\})\s*\}\s*(\\nolimits\b)?")
_SPARE_WRAPPERS = [
    (re.compile(r"(?<![_^])\\(math(rm|bf|it)|text)\{\}(?![_^])"), ""),
    (re.compile(r"(\\boldsymbol\{) "), r"\1"),
    (re.compile(r"\\underline\{(\s|~|\\[ ,;]|\\q?quad)*\}"), r"\\underline{\\quad}"),  # It is a blank to fill in.
    (
        re.compile(
            r"\\text\{(\\text(?:rm|bf|it|sf|tt)\{[^{}]*\})\}|\\boldsymbol(?=\{\\mathbf\{[^{}]*\}\})\{([^}]*\})\}"
        ),
        r"\1\2",
    ),
    (re.compile(r"(?<![_^])\\text\{\\\(((?:[^\\]|\\[^()])*)\\\)\}"), r"{\1}"),
    (re.compile(r"(?<=[_^]\{)\\text\{(\d+)\}(?=\})"), r"\1"),
]
_TAKES_SEVERAL = re.compile(r"\\(\w*frac|\w*binom|overset|underset|stackrel)")
_ENDS_A_CELL = ("&", "\\\\", r"\middle")
# A group that begins with a letter or a command, and has nothing whose reach ends with the group.
_LOOSE = re.compile(r"(?!.*(style|\\atop|\\brace|\\brack|\\set))\s*(\w|\\[a-zA-Z]).*", re.DOTALL)


class _LooseGroup(str):
    """A group that is no argument, so its braces are needed only if it has a script."""


def respelled(latex: str, *, is_display: bool) -> str:
    """The formula with commands for old font switches, with one name for each sign, and without idle commands."""
    if "\\" not in latex:
        return latex
    idle = {_STYLES[is_display]} if _STYLED.search(latex) else set(_STYLES)
    tokens = iter(TOKEN.findall(latex))
    whole = ""
    while (part := _group(tokens, idle, is_text=False)) != ("", ""):
        whole = _joined([whole, *part])
    for spare, plain in _SPARE_WRAPPERS:
        whole = spare.sub(plain, whole)
    return _UPRIGHT_OPERATOR.sub(lambda found: rf"\operatorname{'' if found[2] else '*'}{found[1]}", whole)


def _group(tokens: Iterator[str], idle: set[str], opener: str = "", *, is_text: bool) -> tuple[str, str]:
    """Reads up to the token that closes the group. Returns the group's inside, respelled, and that token."""
    done, cell, solid = (
        "",
        list[str](),
        ["", opener.lstrip("{")],
    )  # `solid` has the tokens and groups so far, without the spaces.
    has_lost_its_command = False
    for token in tokens:
        if token in ("}", r"\right", r"\)") or token.startswith(r"\end{"):
            return _joined([done, _cell(cell, is_text=is_text)]), token
        if token in _ENDS_A_CELL:
            done, cell = _joined([done, _cell(cell, is_text=is_text), token]), []
        elif token in ("{", r"\left", r"\(") or token.startswith(r"\begin{"):
            is_words = token == "{" and (is_text or bool(TEXT.fullmatch(solid[-1])))
            # A fraction, a script or an array changes the style, so the formula's own is no longer idle in it.
            keeps_style = token == r"\left" or len(idle) > 1 or "align" in token or not _takes_argument(solid)
            inside, closer = _group(
                tokens, idle if keeps_style and "array" not in token else set(), token, is_text=is_words
            )
            is_spare = (
                token + closer == "{}"
                and not _takes_argument(solid)
                and (_is_one_command(inside) or (has_lost_its_command and len(TOKEN.findall(inside)) == 1))
            )
            is_loose = (
                token + closer == "{}" and not is_words and not _takes_argument(solid) and _LOOSE.fullmatch(inside)
            )
            whole = _joined([token, inside, closer])
            cell.append(inside.strip() if is_spare else _LooseGroup(whole) if is_loose else whole)
        elif token in idle or _SPACING_ONLY.fullmatch(token) or _SIZES.fullmatch(token):
            has_lost_its_command = bool(_SPACING_ONLY.fullmatch(token))
            continue
        else:
            cell.append(token if is_text else SYNONYMS.get(token, token))
        has_lost_its_command &= token.isspace()
        idle = set() if token in _STYLES else idle
        solid += [token] if not token.isspace() else []
    return _joined([done, _cell(cell, is_text=is_text)]), ""


def _cell(items: list[str], *, is_text: bool) -> str:
    """Joins tokens and groups. An infix such as `\\over` takes all of them, and a font switch all that follow it."""
    items = [item for index, item in enumerate(items) if item not in _STYLES or _STYLED.search("".join(items[index:]))]
    solid = [index for index, item in enumerate(items) if not item.isspace()]
    for index, following in zip(solid, [*solid[1:], None], strict=False):
        if isinstance(items[index], _LooseGroup):
            inside = items[index][1:-1].strip()
            has_script = following is not None and items[following] in ("^", "_", "'", r"\limits")
            items[index] = inside if not has_script or len(TOKEN.findall(inside)) == 1 else items[index]
    for index, item in enumerate(items):
        if item in _INFIXES:
            above, below = (_cell(part, is_text=False).strip() for part in (items[:index], items[index + 1 :]))
            return f"{_INFIXES[item]}{{{above}}}{{{below}}}"
    starts = [index for index, item in enumerate(items) if item in _SWITCHES]
    parts = items[: starts[0]] if starts else items
    for start, end in zip(starts, [*starts[1:], len(items)], strict=False):
        text, command = _joined(items[start + 1 : end]).lstrip(), _SWITCHES[items[start]][is_text]
        inside = text if is_text else text.rstrip()
        argument = inside if re.fullmatch(r"\{[^{}]*\}", inside) else f"{{{inside}}}"
        parts = [*parts, command + argument + text[len(inside) :] if inside and command else text]
    return _joined(parts)


def _takes_argument(solid: list[str]) -> bool:
    """Whether a group that comes next may be an argument, and so needs its braces."""
    before, last = solid[-2:]
    if last == "{":  # It is a whole group, which may be the first of two arguments.
        return bool(_TAKES_SEVERAL.fullmatch(before)) or before in ("{", "]")
    if _TAKES_SEVERAL.fullmatch(before):  # Its first argument has no braces, as in `\frac1{x}`.
        return True
    is_sign = last in SYMBOLS and not re.search("sqrt|hat|bar|tilde|dot$|vec|check|breve|not", last.replace("cdot", ""))
    return (
        last in ("^", "_", "]", "*")
        or bool(re.search(r"array\}|at\}", last))
        or (last[1:].isalpha() and not is_sign and "quad" not in last)
    )


def _is_one_command(latex: str) -> bool:
    return bool(re.fullmatch(r"\s*(\\(math(rm|bf|it|sf|tt|cal)|text\w\w)\{[^{}]*\}|\\frac(\{[^{}]*\}){2})\s*", latex))


def _joined(parts: list[str]) -> str:
    latex = ""
    for part in parts:
        runs_on = part[:1].isalpha() and latex[-1:].isalpha() and re.search(r"(?<!\\)\\[A-Za-z]+$", latex[-30:])
        latex += f" {part}" if runs_on else part
    return latex
