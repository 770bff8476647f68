"""Writes LaTeX for simple mathematics from its glyphs alone.

This is for what cannot be found in the source, such as the output of a class's macros, units and footnote marks.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, partial
from itertools import groupby, takewhile

from pagefork.formats.katex import letters
from pagefork.formats.symbols import IN_MATH, SYMBOLS
from pagefork.weak_labels.layout.ink import Glyph
from pagefork.weak_labels.layout.rules import BAR, UNDERLINE, spans

_COMMANDS = {
    char: command
    for command, char in sorted(SYMBOLS.items(), key=lambda item: -len(item[0]))
    if command in IN_MATH and not char.isascii() and "text" not in command
}
_COMMANDS |= {
    "−": "-",
    "∗": "*",
    "′": r"\prime",
    "µ": r"\mu",
    "Ω": r"\Omega",
    "∆": r"\Delta",
    "◦": r"\circ",
    "–": r"\text{--}",
}
_COMMANDS |= {
    "·": r"\cdot",
    "•": r"\bullet",
    "∥": r"\|",
    "\\": r"\backslash",
    "⟨": r"\langle",
    "⟩": r"\rangle",
    "‡": r"\ddagger",
    "†": r"\dagger",
    "§": r"\S",
    "¶": r"\P",
}
_COMMANDS |= {"≤": r"\leq", "≥": r"\geq"}
_COMMANDS |= {char: "\\" + char for char in "#$%&_{}"} | {
    "ϵ": r"\epsilon",
    "ε": r"\varepsilon",
    "ϕ": r"\phi",
    "φ": r"\varphi",
}
_ITALIC = re.compile(r"MIB?\d|MathItalic|MathB?MI|xb?mi|MTMI|Math-Regular", re.IGNORECASE)
_ALPHABETS = {
    r"MSBM|bbm|dsrom|bbold": "mathbb", r"EUF": "mathfrak", r"rsfs": "mathscr", r"SY\d|MathSymbols|xsy|EUS": "mathcal",
    r"MIB\d|MathItalic.*Bold|bmi": "boldsymbol", _ITALIC.pattern: "", r"BX|Bold|Medi|TB$": "mathbf",
    r"TI\d|Ital|TI$": "mathit", r"TT\d|Mon": "mathtt", r"SS\d|Sans": "mathsf", "": "mathrm",
}  # fmt: skip
_NAMED_ALPHABETS = {
    "DOUBLE-STRUCK": "mathbb", "FRAKTUR": "mathfrak", "BLACK-LETTER": "mathfrak", "SCRIPT CAPITAL": "mathcal",
    "BOLD ITALIC": "boldsymbol", "BOLD": "mathbf", "SANS-SERIF": "mathsf", "MONOSPACE": "mathtt",
}  # fmt: skip


def looks_like_math(glyphs: Sequence[Glyph]) -> bool:
    """Whether glyphs set in math mode are really a formula.

    LaTeX also uses that mode for URLs, underlines and boxes.
    """
    has_scripts = len({round(glyph.size) for glyph in glyphs}) > 1 and len({round(g.baseline) for g in glyphs}) > 1
    has_signs = any("Α" <= glyph.char <= "ϵ" or "∀" <= glyph.char <= "⋿" for glyph in glyphs)
    fonts = {glyph.font for glyph in glyphs if glyph.char.isalpha()}
    return has_scripts or has_signs or any(_ITALIC.search(font) or font.startswith(("MSBM", "EUF")) for font in fonts)


def script_of(glyph: Glyph, base: Glyph) -> str:
    """`^` if the glyph is a superscript of `base`, `_` if it is a subscript, and otherwise the empty string."""
    rise = (base.baseline - glyph.baseline) / base.size
    return "" if glyph.size > 0.9 * base.size else "^" if 0.15 < rise < 0.8 else "_" if -0.5 < rise < -0.08 else ""


def transcribe(glyphs: Sequence[Glyph], neighbours: Sequence[Glyph] = ()) -> str | None:
    """The LaTeX of one line with scripts and fractions. None if it has anything else, such as a large sign."""
    glyphs = [glyph for glyph in glyphs if glyph.char != UNDERLINE]
    base = max(glyphs, key=lambda glyph: glyph.size)
    if not any(glyph.char == BAR for glyph in glyphs):
        base = next((other for other in neighbours if all(script_of(glyph, other) for glyph in glyphs)), base)
    latex, start = "", 0
    for index, bar in enumerate(glyphs):
        if bar.char == BAR and index >= start:
            first = index - len(list(takewhile(partial(spans, bar), reversed(glyphs[start:index]))))
            end = index + 1 + len(list(takewhile(partial(spans, bar), glyphs[index + 1 :])))
            above, below = (
                transcribe(part) if part else None for part in (glyphs[first:index], glyphs[index + 1 : end])
            )
            if (before := _with_scripts(glyphs[start:first], base)) is None or not (above and below):
                return None
            latex, start = rf"{latex}{before}\frac{{{above}}}{{{below}}}", end
    rest = _with_scripts(glyphs[start:], base)
    return None if rest is None else latex + rest


def _with_scripts(glyphs: Sequence[Glyph], base: Glyph) -> str | None:
    latex = ""
    for script, group in groupby(glyphs, key=lambda glyph: script_of(glyph, base)):
        run = list(group)
        is_even = all(abs(g.baseline - base.baseline) < 0.05 * base.size and g.size > 0.9 * base.size for g in run)
        if (text := transcribe(run) if script else _line(run) if is_even else None) is None:
            return None
        latex += f"{script}{{{text}}}" if script else text
    return latex


def _line(glyphs: list[Glyph]) -> str | None:
    latex, start, end = "", 0.0, glyphs[0].start
    for alphabet, group in groupby(glyphs, key=alphabet_of):
        text = ""
        for glyph in group:
            char = unicodedata.normalize("NFKC", glyph.char) if glyph.char > "\uffff" or alphabet else glyph.char
            if glyph.start < end - 0.3 * glyph.size and glyph.start != start:
                return None  # One sign is printed over another.
            is_plain = (char.isascii() and char not in '^~`"') or char.isdecimal()
            if (symbol := _COMMANDS.get(char, char if is_plain else None)) is None:
                return None
            is_spaced = (
                alphabet
                and glyph.start - end > 0.13 * glyph.size
                and (text or latex[-1:].isalnum() or latex[-1:] == "}")
            )
            if is_spaced:
                text += r"\,"
            text += symbol
            if symbol[0] == "\\" and symbol[-1].isalpha():
                text += " "  # A letter after a command would otherwise become part of its name.
            start, end = glyph.start, glyph.end
        gap = r"\," if text.startswith(r"\,") else ""
        latex += (
            rf"{gap}\{alphabet}{{{text.removeprefix(gap)}}}"
            if alphabet and (alphabet, len(text)) != ("mathit", 1)
            else text
        )
    return re.sub(r" (?![a-zA-Z])", "", latex)


def alphabet_of(glyph: Glyph) -> str:
    if not glyph.char.isascii() and (plain := letters(glyph.char)).isascii() and plain.isalpha():
        name = unicodedata.name(glyph.char[0], "")  # Unicode has letters of its own for each alphabet.
        return next((alphabet for words, alphabet in _NAMED_ALPHABETS.items() if words in name), "")
    if not (glyph.char.isascii() and glyph.char.isalpha()):
        return ""
    return _alphabet_of_font(glyph.font)


@cache
def _alphabet_of_font(font: str) -> str:
    return next(name for fonts, name in _ALPHABETS.items() if re.search(fonts, font, re.IGNORECASE))
