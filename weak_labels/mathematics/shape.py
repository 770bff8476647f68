"""Works out what a formula's LaTeX prints: its atoms in the order in which TeX draws them, and the line of each.

TeX draws a nucleus before its scripts, a superscript before a subscript, a numerator before its bar, and an accent or a
radical before what it covers. So two formulas with the same letters still differ here if they print otherwise.
"""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

from pagefork.formats.katex import TEXT, TOKEN, letters, spell
from pagefork.weak_labels.layout.rules import BAR, UNDERLINE
from pagefork.weak_labels.mathematics.signs import ACCENT_COMMANDS, OPERATORS, parts_of, plain_sign

ABOVE, BELOW = 1, -1

_MANY = 1000
_ALPHABET = re.compile(r"\\(?:math|text)(rm|bf|it|sf|tt|cal|bb|frak|scr|normal|up|md)|\\(boldsymbol|bm|pmb)")
_SIZED = re.compile(r"\\(left|right|middle|[bB]igg?[lrm]?)")
_SILENT = re.compile(
    r"\\(\s|[,:;!>]|q?quad|\w*style|(no)?limits|(neg|nobreak)?(en|thin|med|thick)?(space|skip)|mathstrut|newline"
    r"|(allow|no)break|[be]group|math(ord|bin|rel|open|close|punct|inner|[clr]lap)"
    r"|[clr]lap|smash|vcenter|\))|[~&\s]"
)
_FRACTIONS = {rf"\{style}{name}": rule for style in ("", *"dtc") for name, rule in (("frac", BAR), ("binom", ""))}
_FENCES = {"pmatrix": "()", "bmatrix": "[]", "Bmatrix": "{}", "vmatrix": "||", "Vmatrix": "‖‖", "cases": "{.",
           "dcases": "{.", "rcases": ".}", "drcases": ".}"}  # fmt: skip
_BRAKETS = {"bra": "⟨|", "ket": "|⟩", "braket": "⟨⟩", "set": "{}", "pod": "()"}


class Atom(NamedTuple):
    """One thing that is printed. A `built` sign is made of several glyphs, or stands off its line's baseline."""

    kind: Literal["letter", "sign", "built", "accent", "rule"]
    char: str
    line: int = 0
    least: int = 1  # The fewest and the most glyphs that it takes.
    most: int = 1
    parts: str = ""  # The glyphs that it may be made of, besides its own. For a letter, its variant, such as `ϵ`.
    alphabet: str = ""  # Such as `bf`. It is `text` for words, and empty for the usual letters of mathematics.
    covers: range = range(0)  # For an accent or a rule, the atoms that it stands over, under or between.


WORD_LETTER = Atom("letter", "a", alphabet="text")  # It stands for a letter of the words beside a formula.


class Line(NamedTuple):
    """A baseline within the formula, such as a script's or a numerator's."""

    of: int = 0  # The line that it is above or below.
    side: int = 0  # ABOVE, BELOW, or 0 if it may stand at any height, as an array's first row does.
    over: int | None = None  # For a subscript or a denominator, the line that is over it, if there is one.


@dataclass
class Shape:
    atoms: list[Atom] = field(default_factory=list)
    lines: list[Line] = field(default_factory=lambda: [Line()])

    @property
    def letters(self) -> str:
        return "".join(atom.char for atom in self.atoms if atom.kind == "letter")

    def add(self, other: "Shape") -> None:
        """Appends a formula that stands on the same main line."""
        first_atom, shift = len(self.atoms), len(self.lines) - 1

        def moved(line: int) -> int:
            return line + shift if line else 0

        self.lines += [Line(moved(of), side, over and moved(over)) for of, side, over in other.lines[1:]]
        for atom in other.atoms:
            covers = range(atom.covers.start + first_atom, atom.covers.stop + first_atom)
            self.atoms.append(atom._replace(line=moved(atom.line), covers=covers))


@lru_cache(maxsize=8192)
def shape_of(latex: str) -> Shape:
    """The shape is shared, and must not be changed. LaTeX that is malformed gives some shape, and raises nothing."""
    shape = Shape()
    tokens = TOKEN.findall(re.sub(r"(\\begin\{(?:d?array|subarray|alignedat)\})\s*\{[^{}]*\}", r"\1", latex))[::-1]
    while tokens:
        _Writer(shape).rows(_read(tokens), 0, "", is_free=False)
    return shape


class _Group(NamedTuple):
    opener: str
    items: "list[_Item]"


_Item = str | _Group


def _read(tokens: list[str], depth: int = 0) -> list[_Item]:
    """Takes tokens from the end of the list, up to the one that closes this group."""
    items: list[_Item] = []
    while tokens and (token := tokens.pop()) not in ("}", r"\)") and not token.startswith(r"\end{"):
        if (token in ("{", r"\(") or token.startswith(r"\begin{")) and depth < 100:
            items.append(_Group(token, _read(tokens, depth + 1)))
        elif not token.isspace():
            items.append(token)
    return items


def _argument(rest: list[_Item]) -> list[_Item]:
    """Takes the next argument. A command that is itself an argument, as in `x_\\mathrm{a}`, brings its own."""
    if not rest:
        return []
    item = rest.pop()
    if isinstance(item, _Group):
        return item.items if item.opener == "{" else [item]
    count = (
        2 if item in _FRACTIONS else bool(_ALPHABET.fullmatch(item) or TEXT.fullmatch(item) or item in ACCENT_COMMANDS)
    )
    return [item, *(_Group("{", _argument(rest)) for _ in range(count))]


def _optional(rest: list[_Item]) -> list[_Item]:
    items: list[_Item] = []
    if rest[-1:] == ["["]:
        rest.pop()
        while rest and (item := rest.pop()) != "]":
            items.append(item)
    return items


class _Writer:
    def __init__(self, shape: Shape) -> None:
        self._atoms, self._lines = shape.atoms, shape.lines

    def rows(self, items: list[_Item], line: int, alphabet: str, *, is_free: bool) -> None:
        ends = [index for index, item in enumerate(items) if item == "\\\\"]
        line = self._line(line, 0) if is_free or ends else line
        for start, end in zip([-1, *ends], [*ends, len(items)], strict=True):
            line = self._line(line, BELOW) if start >= 0 else line
            self._list(items[start + 1 : end], line, alphabet)

    def _list(self, items: list[_Item], line: int, alphabet: str) -> None:
        for index, item in enumerate(items):
            if item in (r"\atop", r"\brace", r"\brack"):
                fences = {r"\brace": "{}", r"\brack": "[]"}.get(str(item), "..")
                return self._fraction(items[:index], items[index + 1 :], "", fences, line, alphabet)
        rest = items[::-1]
        while rest:
            start, nucleus = len(self._atoms), rest[-1]
            if nucleus not in ("^", "_", "'") or alphabet.startswith("text"):
                self._nucleus(rest.pop(), rest, line, alphabet)
            if rest and rest[-1] in ("^", "_", "'", r"\limits", r"\nolimits") and not alphabet.startswith("text"):
                self._scripts(rest, nucleus, start, line, alphabet)
        return None

    def _scripts(self, rest: list[_Item], nucleus: _Item, start: int, line: int, alphabet: str) -> None:
        scripts: dict[_Item, list[_Item]] = {"^": [], "_": []}
        has_limits = nucleus in (r"\overbrace", r"\underbrace")
        while rest and rest[-1] in ("^", "_", "'", r"\limits", r"\nolimits"):
            if (kind := rest.pop()) == "'":
                scripts["^"].append(r"\prime")
            elif kind in scripts:
                scripts[kind] += _argument(rest)
            else:
                has_limits = kind == r"\limits"
        own, upper = self._atoms[start:], None
        if scripts["^"]:
            # An upper limit is drawn before its operator. The style decides whether a large sign's script is one.
            may_have_limits = len(own) == 1 and own[0].char in OPERATORS
            if may_have_limits:
                self._atoms[start] = own[0]._replace(least=0)
            elif has_limits:
                del self._atoms[start:]
            self._list(scripts["^"], upper := self._line(line, ABOVE), alphabet)
            if may_have_limits or has_limits:
                shift = len(self._atoms) - start
                self._atoms += [
                    atom._replace(
                        least=0 if may_have_limits else atom.least,
                        covers=range(atom.covers.start + shift, atom.covers.stop + shift),
                    )
                    for atom in own
                ]
        if scripts["_"]:
            self._list(scripts["_"], self._line(line, BELOW, upper), alphabet)

    def _nucleus(self, item: _Item, rest: list[_Item], line: int, alphabet: str) -> None:
        if isinstance(item, _Group):
            self._group(item, line, alphabet)
        elif item[0] != "\\" or not self._command(item, rest, line, alphabet):
            self._symbol(item, rest, line, alphabet)

    def _group(self, group: _Group, line: int, alphabet: str) -> None:
        if not group.opener.startswith(r"\begin"):
            self._list(group.items, line, alphabet if group.opener == "{" else "")
            return
        fences = _FENCES.get(group.opener[7:-1].rstrip("*"), "..")
        items = group.items[::-1]
        if group.opener.endswith("*}"):
            _optional(items)
        self._fence(fences[0])
        self.rows(items[::-1], line, alphabet, is_free=True)
        self._fence(fences[1])

    def _command(self, name: str, rest: list[_Item], line: int, alphabet: str) -> bool:
        """Writes a command that takes arguments, and returns whether it was one."""
        if name in _FRACTIONS:
            rule, above, below = _FRACTIONS[name], _argument(rest), _argument(rest)
            self._fraction(above, below, rule, ".." if rule else "()", line, alphabet)
        elif name == r"\genfrac":
            left, right, thickness, _, above, below = (_argument(rest) for _ in range(6))
            fences = "".join(spell(str(side[0]))[:1] or "." if side else "." for side in (left, right))
            self._fraction(above, below, "" if thickness[:2] in (["0"], ["0", "p"]) else BAR, fences, line, alphabet)
        elif name in ACCENT_COMMANDS:
            self._covered(Atom("accent", ACCENT_COMMANDS[name]), _argument(rest), line, alphabet)
        elif name in (r"\sqrt", r"\overline"):
            if name == r"\sqrt":
                self._list(_optional(rest), self._line(line, 0), alphabet)
                self._atoms.append(Atom("built", "√", most=_MANY))
            self._covered(Atom("rule", BAR), _argument(rest), line, alphabet)
        elif name in (r"\underline", r"\underbar"):
            start = len(self._atoms)
            self._list(_argument(rest), line, alphabet)
            is_blank = len(self._atoms) == start  # It is under no glyph, so no glyph shows it.
            self._atoms.append(Atom("rule", UNDERLINE, least=0 if is_blank else 1, parts=BAR))
        elif name in (r"\overset", r"\stackrel", r"\underset"):
            parts = [(_argument(rest), self._line(line, BELOW if "under" in name else ABOVE)), (_argument(rest), line)]
            for items, own in parts[::-1] if "under" in name else parts:
                self._list(items, own, alphabet)
        elif re.match(r"\\(over|under)[a-z]", name):  # It is a brace or an arrow, stretched from several parts.
            stretched = Atom("built", "", most=_MANY, parts=f"-→←{BAR}{UNDERLINE}")
            self._atoms += [stretched] * name.startswith(r"\over")
            self._list(_argument(rest), line, alphabet)
            self._atoms += [stretched] * name.startswith(r"\under")
        elif re.match(r"\\x\w*(arrow|harpoon|mapsto|equal|tofrom)", name):
            below, above = _optional(rest), _argument(rest)
            self._list(above, self._line(line, ABOVE), alphabet)
            self._atoms.append(Atom("built", "", most=_MANY, parts="-=→←⇒⇐↦,|"))
            self._list(below, self._line(line, BELOW), alphabet)
        elif name == r"\substack":
            self.rows(_argument(rest), line, alphabet, is_free=True)
        elif name == r"\mathop":  # TeX centres an operator of one character on the axis.
            self._list(_argument(rest), self._line(line, 0), alphabet)
        elif name.startswith(r"\operatorname"):
            rest[-1:] = [item for item in rest[-1:] if item != "*"]
            self._list(_argument(rest), line, "rm")
        elif font := _ALPHABET.fullmatch(name):
            self._list(_argument(rest), line, "text" * name.startswith(r"\text") + (font[1] or "bm"))
        elif TEXT.fullmatch(name):
            self._list(_argument(rest), line, "text")
        elif _SIZED.fullmatch(name):
            fence = "".join(map(str, _argument(rest)[:1]))
            self._fence(spell(fence) or "|")
        elif name == r"\pmod" or name[1:].lower() in _BRAKETS:
            fences = _BRAKETS.get(name[1:].lower(), "()")
            self._fence(fences[0])
            self._list([r"\bmod", *_argument(rest)] if name == r"\pmod" else _argument(rest), line, alphabet)
            self._fence(fences[1])
        else:
            return False
        return True

    def _symbol(self, token: str, rest: list[_Item], line: int, alphabet: str) -> None:
        if _SILENT.fullmatch(token):
            return
        while alphabet.startswith("text") and token in "-`'" and rest[-1:] == [token]:
            rest.pop()  # In text, two or three of these make one glyph.
        text = spell(token)
        if built := parts_of(token):
            self._atoms.append(Atom("built", "" if letters(text) else plain_sign(text), 0, *built))
        elif not letters(text):
            self._atoms.append(Atom("sign", plain_sign(text), line, alphabet=alphabet))
        # Older fonts print a letter's accent as a glyph of its own, before or after it.
        accents = [Atom("accent", "", least=0)] * (len(unicodedata.normalize("NFD", text)) > len(text))
        own = "rm" if len(text) > 1 else "bb" if token == r"\Bbbk" else alphabet
        self._atoms += [
            *accents,
            *(Atom("letter", char, line, parts=text, alphabet=own) for char in letters(text)),
            *accents,
        ]

    def _fraction(self, above: list[_Item], below: list[_Item], rule: str, fences: str, line: int, font: str) -> None:
        self._fence(fences[0])
        start = len(self._atoms)
        self._list(above, upper := self._line(line, ABOVE), font)
        bar = len(self._atoms)
        self._atoms += [Atom("rule", rule)] * bool(rule)
        self._list(below, self._line(line, BELOW, upper), font)
        if rule:
            self._atoms[bar] = self._atoms[bar]._replace(covers=range(start, len(self._atoms)))
        self._fence(fences[1])

    def _covered(self, cover: Atom, items: list[_Item], line: int, alphabet: str) -> None:
        index = len(self._atoms)
        self._atoms.append(cover)
        self._list(items, line, alphabet)
        self._atoms[index] = cover._replace(covers=range(index + 1, len(self._atoms)))

    def _fence(self, char: str) -> None:
        if char != ".":
            self._atoms.append(Atom("built", plain_sign(char), most=_MANY, parts="|" * (plain_sign(char) == "‖")))

    def _line(self, of: int, side: int, over: int | None = None) -> int:
        self._lines.append(Line(of, side, over))
        return len(self._lines) - 1
