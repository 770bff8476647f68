"""Gathers the scattered parts of a formula in a line of prose into one `$...$`.

A model writes `T$_{0}$ = 2 π √ L`, and a PDF sets each letter, digit and sign of a formula in a font of its own.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pagefork.formats.latex import INLINE_MATH
from pagefork.formats.symbols import COMMANDS
from pagefork.page import Span

FUNCTIONS = {
    "sin", "cos", "tan", "cot", "sinh", "cosh", "tanh", "exp", "log", "ln", "lim", "max", "min", "sup", "inf", "det",
    "sec", "csc", "coth", "arcsin", "arccos", "arctan", "arg", "deg", "dim", "gcd", "ker", "Pr", "liminf", "limsup",
}  # fmt: skip
_TOKEN = re.compile(r"(\s*)(\\\$|[^\W\d_]+|\d+(?:[.,]\d+)*|_+|\S)")
_THREE_DOTS = re.compile(r"(\\cdot){3}(?![A-Za-z])")  # TeX prints them one by one.
_OPERATORS = set("=+−<>≤≥≠≈∼≡≃≪≫∝±∓×⋅·∈∉⊂⊆∪∩→↦⇒∘⊗⊕∧∨⇔↔←≅⊃⊇∖⊥∣÷⟶⟹")
_SYMBOLS = _OPERATORS | set("()[]{}|/,'′-∗∞∂∇√∑∏∫∥‖⟨⟩⌊⌋⌈⌉…!")
_SPELLINGS = {char: command for char, command in COMMANDS.items() if not char.isascii()} | {
    "−": "-", "′": "'", "∗": "*", "⋅": r"\cdot", "…": r"\ldots", "√": r"\surd", "µ": r"\mu", "∆": r"\Delta",
    "ℏ": r"\hbar", "\u2126": r"\Omega", "∥": r"\|", "∣": r"\mid", "⊥": r"\perp", "⪯": r"\preceq", "⪰": r"\succeq",
    "⋄": r"\diamond", "\\": r"\backslash", "°": r"^\circ", "~": r"\sim", "^": r"\wedge",
    **{char: "\\" + char for char in "{}%#&_$"},
}  # fmt: skip
_ALPHABETS = {"DOUBLE-STRUCK": "mathbb", "SCRIPT CAPITAL": "mathcal", "FRAKTUR": "mathfrak", "BOLD": "mathbf"}


class Piece(NamedTuple):
    """A word, a number or a sign of a line, or else some LaTeX."""

    text: str
    is_spaced: bool = False  # Whether a space comes before it.
    is_math: bool = False
    style: object = None  # It is carried along for the caller.
    spans: tuple[Span, ...] = ()  # Those that print it, if it comes from a PDF.


def pieces_of(text: str) -> Iterator[Piece]:
    return (Piece(token, bool(space)) for space, token in _TOKEN.findall(text))


def with_whole_formulas(content: str) -> str:
    """A model's prose, with each formula as one `$...$`."""
    parts, pieces = INLINE_MATH.split(content), list[Piece]()
    for index, part in enumerate(parts):
        pieces += [Piece(part.strip(), parts[index - 1][-1:].isspace(), is_math=True)] if index % 2 else pieces_of(part)
    whole = gathered(pieces)
    if whole == pieces:
        return content
    return "".join(" " * piece.is_spaced + (f"${piece.text}$" if piece.is_math else piece.text) for piece in whole)


def gathered(pieces: Sequence[Piece]) -> list[Piece]:
    """Joins each piece of mathematics with the numbers, letters and signs that belong to it."""
    result, start = list[Piece](), 0
    while start < len(pieces):
        end = _end_of_run(pieces, start)
        first, last = _trimmed(pieces, start, end)
        run = pieces[first:last]
        if len(run) > 1 and _is_formula(run):
            formula = run[0]._replace(text=_joined(run), is_math=True, spans=spans_of(run))
            result += [*pieces[start:first], formula, *pieces[last:end]]
        else:
            result += pieces[start:end]
        start = end
    return result


def spans_of(pieces: Sequence[Piece]) -> tuple[Span, ...]:
    return tuple(span for piece in pieces for span in piece.spans)


def to_latex(text: str) -> str:
    """The LaTeX for printed characters, inside a formula."""
    if text in FUNCTIONS:
        return "\\" + text
    return concatenated([_spelling(char) for char in unicodedata.normalize("NFC", text)])


def concatenated(parts: Sequence[str]) -> str:
    """Joins pieces of LaTeX, with a space where a letter would otherwise run on from a command."""
    latex = ""
    for part in parts:
        latex += " " * bool(part[:1].isalpha() and re.search(r"\\[A-Za-z]+$", latex[-20:])) + part
    return _THREE_DOTS.sub(r"\\cdots", latex)


def _spelling(char: str) -> str:
    if char in _SPELLINGS or char.isascii():
        return _SPELLINGS.get(char, char)
    # It takes one step at a time, since NFKC would go on to turn one form of phi or epsilon into the other.
    kind, *codes = unicodedata.decomposition(char).split() or [""]
    if not (kind.startswith("<") and len(codes) == 1 and char.isalpha()):
        return char
    name, plain = unicodedata.name(char), _spelling(chr(int(codes[0], 16)))
    alphabet = next((command for words, command in _ALPHABETS.items() if words in name), None)
    return rf"\{alphabet}{{{plain}}}" if alphabet else plain


def _is_script(piece: Piece) -> bool:
    return piece.is_math and piece.text.startswith(("^", "_", "'"))


def _is_letter(piece: Piece) -> bool:
    return len(piece.text) == 1 and piece.text.isalpha() and piece.text < "\u2200" and not "Ѐ" <= piece.text < "℀"


def _is_sign(text: str) -> bool:
    return text in _SYMBOLS or (len(text) == 1 and unicodedata.category(text) == "Sm")


def _may_be_math(piece: Piece) -> bool:
    text = piece.text
    return piece.is_math or _is_letter(piece) or text[0].isdecimal() or _is_sign(text) or text in FUNCTIONS


def _end_of_run(pieces: Sequence[Piece], start: int) -> int:
    end, depth, has_operator = start + 1, 0, False
    while end < len(pieces) and _may_be_math(before := pieces[end - 1]) and _may_be_math(after := pieces[end]):
        depth += (before.text in "([{") - (before.text in ")]}")
        has_operator |= before.text in _OPERATORS
        if after.text in FUNCTIONS and [piece[:2] for piece in pieces[end + 1 : end + 2]] == [("-", False)]:
            break  # It begins a word, as in "log-likelihood".
        if after.is_spaced:
            is_bound = bool({before.text, after.text} & (_OPERATORS | FUNCTIONS)) or _is_script(after)
            is_article = after.text in ("a", "A", "I") and not after.is_math
            is_in_formula = (has_operator or (before.is_math and after.is_math)) and not is_article
            if not (
                is_bound
                or (depth > 0 if (before.text == "," and not before.is_math) or after.text == "(" else is_in_formula)
            ):
                break
        end += 1
    return end


def _trimmed(pieces: Sequence[Piece], start: int, end: int) -> tuple[int, int]:
    """Leaves out what belongs to the sentence: its commas and hyphens, and a bracket whose partner is outside."""
    while start < end:
        texts = [piece.text for piece in pieces[start:end] if not piece.is_math]
        excess = sum(text in "([{" for text in texts) - sum(text in ")]}" for text in texts)
        first, last = (piece.text if not piece.is_math else " " for piece in (pieces[start], pieces[end - 1]))
        if first in ",-)]'/!" or (first in "([" and excess > 0):
            start += 1
        elif last in ",-(['/!" or (last in ")]" and excess < 0):
            end -= 1
        else:
            break
    return start, end


def _is_formula(run: Sequence[Piece]) -> bool:
    """A script alone makes no formula, since it may be a footnote's mark. It must be on a letter, in a sum,
    lowered or signed.
    """
    if _is_script(run[0]):
        return False
    if any((piece.is_math and not _is_script(piece)) or piece.text in "√∑∏∫" for piece in run):
        return True
    has_script = any(map(_is_script, run))
    is_on_letter = _is_letter(run[0]) and _is_script(run[1])
    is_no_mark = any(piece.text.startswith(("_", r"^{\pm", "^{-", "^{+")) for piece in run if piece.is_math)
    return has_script and (is_on_letter or is_no_mark or any(piece.text in _OPERATORS for piece in run))


def _joined(run: Sequence[Piece]) -> str:
    parts = [piece.text if piece.is_math else to_latex(piece.text) for piece in run]
    for index in range(1, len(run)):  # TeX refuses two superscripts in a row.
        if _is_script(run[index]) and _is_script(run[index - 1]) and parts[index][0] == run[index - 1].text[0] != "'":
            parts[index] = "{}" + parts[index]
    return concatenated(parts)
