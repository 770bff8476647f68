"""Gives mathematics one spelling where several print the same, since a model cannot see which one was typed.

It has no optional spaces, and braces around every script and argument and nothing else. A subscript comes before a
superscript, and a number that prints as text is text. The labeller, the markups and the exports all spell in this way.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from pagefork.formats import table
from pagefork.formats.latex import COMMAND, INLINE_MATH
from pagefork.page import Page, Region

_UNSPLIT = r"\\(?:begin|end)\s*\{[^{}]*\}|\\\\\[[^\]]*\]|\\verb(\W).*?\1"
TOKEN = re.compile(rf"{_UNSPLIT}|{COMMAND.pattern}|\\.|\S", re.DOTALL)

# Spaces count in the first argument of these.
_VERBATIM = re.compile(r"\\(text(?!style)[a-z]*|emph|[fhm]box|tag|color|f?colorbox|url|href|raisebox)")
_TWO_ARGUMENTS = re.compile(r"\\([cdt]?frac|[dt]?binom|overset|underset|stackrel)")
_ONE_ARGUMENT = re.compile(
    r"\\(text(bf|it|rm|sf|tt|normal|up)?|[mh]box|math(bb|bf|cal|frak|it|rm|scr|sf|tt|op|normal)|boldsymbol|bm|pmb"
    r"|operatorname|sqrt"
    r"|(wide)?(hat|tilde|check)|bar|vec|d+ot|breve|acute|grave|mathring|(over|under)(line|brace))"
)
# None of these is a whole argument, since each needs what follows it.
_NO_ARGUMENT = re.compile(r"[_^&]|\\(left|not|substack|boxed|(math|text|over|under|wide)[a-z]+|(begin|end)\W.*)")
_GREEK = "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau|phi|chi|psi|omega"
_LETTER = re.compile(rf"[A-Za-z\d]|\\(var)?({_GREEK})", re.IGNORECASE)
_ONE_LETTER = re.compile(rf"{_LETTER.pattern}|\\(math[a-z]+|boldsymbol)\{{({_LETTER.pattern})\}}", re.IGNORECASE)
_SMALL_SIGN = re.compile(r"[-+=<>,.;:/]|\\(cdot|times|in|leq|geq|infty|[lc]dots)")
_SAME = {
    "~": r"\ ", r"\ast": "*", r"\lt": "<", r"\gt": ">", r"\lbrack": "[", r"\rbrack": "]", r"\vert": "|",
    r"\lvert": "|", r"\rvert": "|", r"\lVert": r"\|", r"\rVert": r"\|",
}  # fmt: skip
_WITH_LIMITS = (r"\sum", r"\prod", r"\bigcup", r"\bigcap", r"\lim", r"\max", r"\min", r"\sup", r"\inf")
_NUMBER = re.compile(r"(\d+((,|\{,\})\d{3})*(\.\d+)*|\.\d+)(\(\d+\))?(\\%)?")
_IN_TEXT = re.compile(r"(?<=\\\().*?(?=\\\))")
_DEEPEST = 50


@lru_cache(maxsize=4096)
def spelled(latex: str, *, is_display: bool) -> str:
    """LaTeX that cannot be read, as when a group is not closed, stays as it is."""
    rest = [_SAME.get(token, token) for token in tokens_of(latex)][::-1]
    if is_display:  # The limits of these are above and below them there in any case.
        pairs = zip(rest, [*rest[1:], ""], strict=False)
        rest = [token for token, before in pairs if token != r"\limits" or before not in _WITH_LIMITS]
    try:
        atoms = _atoms(rest, 0)
    except _Malformed:
        return latex
    return _joined(atoms[1:] if atoms[:1] == ["{}"] and "".join(atoms[1:2]).startswith(("^", "_")) else atoms)


def spelled_prose(text: str) -> str:
    return INLINE_MATH.sub(_inline, text)


def spelled_block(block: Region) -> Region:
    """Code stays as it is, since its dollar signs may be printed."""
    content = block.content or ""
    if block.category == "formula" and content:
        return replace(block, content=spelled(content, is_display=True))
    if block.category == "code" or "$" not in content:
        return block
    if block.category == "tabular":
        rows = ([cell._replace(text=spelled_prose(cell.text)) for cell in row] for row in table.from_html(content))
        return replace(block, content=table.to_html(rows))
    changes = [(math.end(), len(_inline(math)) - len(math[0])) for math in INLINE_MATH.finditer(content)]

    def moved(place: int) -> int:
        return place + sum(change for end, change in changes if end <= place)

    marks = tuple(replace(mark, start=moved(mark.start), end=moved(mark.end)) for mark in block.marks)
    return replace(block, content=spelled_prose(content), marks=marks)


def spelled_page(page: Page) -> Page:
    return replace(page, regions=tuple(map(spelled_block, page.regions)))


def tokens_of(latex: str, pattern: re.Pattern[str] = TOKEN) -> Iterator[str]:
    """The tokens without the spaces. An argument in which spaces count is one token."""
    matches, previous = pattern.finditer(latex), ""
    for match in matches:
        start, depth = match.start(), int(match[0] == "{" and bool(_VERBATIM.fullmatch(previous)))
        while depth and (inner := next(matches, None)):
            match, depth = inner, depth + (inner[0] == "{") - (inner[0] == "}")
        yield (previous := latex[start : match.end()])


class _Malformed(Exception):
    pass


def _inline(math: re.Match[str]) -> str:
    typed, following = math[1], math.string[math.end() : math.end() + 1]
    # Other people's labels may not escape a printed dollar sign, as in "$5 or $6".
    if typed[0].isspace() != typed[-1].isspace() or (typed[0].isdigit() and following.isdigit()):
        return math[0]
    latex = spelled(typed, is_display=False)
    # The sentence's own comma or full stop is outside.
    inside, stop = (latex[:-1], latex[-1]) if re.search(r"(?<!\\right)(?<=[^\\.])[,.]$", latex) else (latex, "")
    if _NUMBER.fullmatch(inside):
        return re.sub(r"[\\{}]", "", inside) + stop
    return f"${inside}${stop}" if inside else math[0]


def _atoms(rest: list[str], depth: int) -> list[str]:
    """Takes tokens from the end of the list, up to the brace that closes this group."""
    atoms: list[str] = []
    while rest and rest[-1] != "}":
        if rest[-1] in ("^", "_", "'"):
            atoms.append(_scripts(rest, depth))
        elif rest[-1] == r"\right" and rest[-2:-1] != ["."] and (left := _idle_left(atoms)) is not None:
            del atoms[left], rest[-1]
        else:
            atom, before = _atom(rest, depth), "".join(atoms[-1:])
            # A group may be an argument of a command that is not known here.
            is_free = not (before.startswith(("{", "]", "*", r"\begin")) or COMMAND.fullmatch(before))
            is_free |= bool(_LETTER.fullmatch(before) or _SMALL_SIGN.fullmatch(before))
            if atom.startswith(r"\mathop{") and rest[-1:] == [r"\nolimits"]:  # It only spaces what it holds.
                atom = atom.removeprefix(r"\mathop")
                rest.pop()
                atom = atom if rest[-1:] in (["^"], ["_"], ["'"]) else atom[1:-1]
            if atom != r"\mathrm{}" or not is_free or rest[-1:] in (["^"], ["_"]):
                atoms.append(atom[1:-1] if is_free and atom[0] == "{" and _ONE_LETTER.fullmatch(atom[1:-1]) else atom)
    if bool(rest) != bool(depth):
        raise _Malformed
    return atoms


def _idle_left(atoms: Sequence[str]) -> int | None:
    """The index of the last `\\left`, if nothing after it is tall enough to stretch its delimiter."""
    for index in range(len(atoms) - 2, -1, -1):
        if atoms[index] == r"\left":
            return index if atoms[index + 1] not in (".", "<") else None
        atom = atoms[index + 1]
        if not (_LETTER.fullmatch(atom) or _SMALL_SIGN.fullmatch(atom)):
            return None
    return None


def _atom(rest: list[str], depth: int) -> str:
    """A token, a group, or a command with its arguments."""
    if not rest or rest[-1] == "}" or depth > _DEEPEST:
        raise _Malformed
    token = rest.pop()
    if token == "{":
        inside = _joined(_atoms(rest, depth + 1))
        rest.pop()
        return f"{{{inside}}}"
    if token[0] == "{":
        return _IN_TEXT.sub(lambda math: spelled(math[0], is_display=False), token)
    count = 2 if _TWO_ARGUMENTS.fullmatch(token) else bool(_ONE_ARGUMENT.fullmatch(token))
    if token == r"\operatorname" and rest[-1:] == ["*"]:
        token += rest.pop()
    elif count and rest[-1:] == ["["] and token in (r"\sqrt", r"\cfrac"):
        option: list[str] = []
        while option[-1:] != ["]"]:
            option.append(_atom(rest, depth + 1))
        token += _joined(option)
    return token + "".join(_argument(rest, depth) for _ in range(count))


def _argument(rest: list[str], depth: int) -> str:
    atom = _atom(rest, depth + 1)
    if _NO_ARGUMENT.fullmatch(atom):
        raise _Malformed
    return atom if atom[0] == "{" else f"{{{atom}}}"


def _scripts(rest: list[str], depth: int) -> str:
    scripts, primes = dict[str, str](), ""
    while rest and rest[-1] in ("^", "_", "'") and rest[-1] not in scripts:
        if (sign := rest.pop()) == "'":
            primes += r"\prime "
        else:
            # A word in a script is upright either way.
            scripts[sign] = re.sub(r"^\\text(?=\{[A-Za-z]+\}$)", r"\\mathrm", _argument(rest, depth)[1:-1])
    above = _joined([*primes.split(), scripts.get("^", "")])
    below = f"_{{{scripts['_']}}}" if "_" in scripts else ""
    return below + (f"^{{{above}}}" if primes or "^" in scripts else "")


def _joined(atoms: Sequence[str]) -> str:
    """A space ends a command's name before a letter, and keeps a row's end from taking an option."""
    latex = ""
    for atom in atoms:
        runs_on = atom[:1].isalpha() and latex[-1:].isalpha() and re.search(r"(?<!\\)(\\\\)*\\[A-Za-z]+$", latex[-40:])
        latex += f" {atom}" if runs_on or (atom in ("[", "*") and latex.endswith("\\\\")) else atom
    return latex
