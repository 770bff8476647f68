"""Reads the mathematics in a line from its fonts, baselines and bars: variables, scripts, fractions and roots."""

import unicodedata
from collections.abc import Sequence
from itertools import groupby, takewhile

from pagefork.formats.inline_math import Piece, concatenated, pieces_of, to_latex
from pagefork.layout.phrases import Line, baseline
from pagefork.layout.rules import Rules
from pagefork.page import OCR_FONT, Box, Span, bounds
from pagefork.reading.fonts import MATH_FONT

_ALPHABETS = {"msbm": "mathbb", "cmsy": "mathcal", "mathsymbols": "mathcal", "rsfs": "mathscr", "eufm": "mathfrak"}
_ACCENTS = {"\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "\u0307": "dot", "\u0308": "ddot", "\u030c": "check"}
_ORDINALS = ("st", "nd", "rd", "th", "®", "™", "TM")
_ROOTS = ("√", "\ufffd")  # TeX's large radicals have no Unicode, and are known by their bars.
_SCRIPT_SIZE = 0.87  # A script is smaller than this share of its line's size.

Spaced = tuple[Span, bool]  # A span, and whether a space comes before it.


def line_pieces(line: Line, spans: Sequence[Spaced], rules: Rules) -> list[Piece]:
    """The line's words, numbers and signs, with a piece of LaTeX for each part that is surely mathematics."""
    pieces, index = list[Piece](), 0
    while index < len(spans):
        span, is_spaced = spans[index]
        if _shift(span, line):
            run = list(takewhile(lambda each: _shift(each[0], line), spans[index:]))
            pieces += _scripts(run, line, rules)
        elif span.text.endswith(_ROOTS) and (under := _under_root(span, spans[index + 1 :], line, rules)):
            run, inside = [spans[index], *under], line_pieces(line, under, rules)
            own = [*pieces_of(span.text[:-1]), Piece(rf"\sqrt{{{as_latex(inside)}}}", is_math=True)]
            pieces += [own[0]._replace(is_spaced=is_spaced), *own[1:]]
        else:
            run = [spans[index]]
            pieces += _plain(span, is_spaced=is_spaced)
        index += len(run)
    return pieces


def _shift(span: Span, line: Line) -> str | None:
    """`^` for a span that is raised, and `_` for one that is lowered."""
    rise = (line.baseline - baseline(span)) / line.size
    if span.bbox.height > _SCRIPT_SIZE * line.size or span.font == OCR_FONT or "√" in span.text:
        return None
    return "^" if rise > 0.15 else "_" if rise < -0.07 else None


def _plain(span: Span, *, is_spaced: bool) -> list[Piece]:
    pieces = []
    for piece in pieces_of(" " * is_spaced + span.text):
        is_styled = any(char >= "\U0001d400" and char.isalpha() and char < "\U0001d800" for char in piece.text)
        is_variable = (
            piece.text.isalpha()
            and MATH_FONT.search(span.font)
            and (span.is_italic or not piece.text.isascii() or _alphabet(span))
        )
        if is_styled or is_variable:
            piece = piece._replace(text=concatenated([_letter(char, span) for char in piece.text]), is_math=True)
        pieces.append(piece._replace(style=span))
    return pieces


def _alphabet(span: Span) -> str | None:
    return next((command for name, command in _ALPHABETS.items() if name in span.font.lower()), None)


def _letter(char: str, span: Span) -> str:
    base, *accents = list(unicodedata.normalize("NFD", char))
    latex = rf"\{alphabet}{{{base}}}" if (alphabet := _alphabet(span)) and "A" <= base <= "Z" else to_latex(base)
    return rf"\{_ACCENTS[accents[0]]}{{{latex}}}" if accents and accents[0] in _ACCENTS else latex


def as_latex(pieces: Sequence[Piece]) -> str:
    return concatenated([piece.text if piece.is_math else to_latex(piece.text) for piece in pieces])


def _scripts(run: Sequence[Spaced], line: Line, rules: Rules) -> list[Piece]:
    """Spans that are off the baseline. They are a fraction if a bar parts the raised from the lowered."""
    groups = [(shift, [span for span, _ in own]) for shift, own in groupby(run, lambda each: _shift(each[0], line))]
    pieces, is_spaced = [], run[0][1]
    if "".join(span.text for span, _ in run) in _ORDINALS:
        return _plain(run[0][0]._replace(text="".join(span.text for span, _ in run)), is_spaced=is_spaced)
    while groups:
        shift, spans = groups.pop(0)
        latex = as_latex([piece for span in spans for piece in _plain(span, is_spaced=False)])
        if shift == "^" and groups and _has_bar(spans, groups[0][1], rules):
            below = as_latex([piece for span in groups.pop(0)[1] for piece in _plain(span, is_spaced=False)])
            pieces.append(Piece(rf"\frac{{{latex}}}{{{below}}}", is_spaced, is_math=True, style=spans[0]))
        else:
            pieces.append(Piece(f"{shift}{{{latex}}}", is_spaced, is_math=True, style=spans[0]))
        is_spaced = False
    return pieces


def _has_bar(above: Sequence[Span], below: Sequence[Span], rules: Rules) -> bool:
    box = bounds(span.bbox for span in (*above, *below))
    between = Box(box.x0, baseline(above[0]) + 0.5, box.x1, below[0].bbox.y0 + 1)
    return rules.bar_width(between) > 0.9 * box.width


def _under_root(root: Span, following: Sequence[Spaced], line: Line, rules: Rules) -> list[Spaced]:
    """The spans under the bar of a radical."""
    left = root.bbox.x1
    above = Box(left, line.baseline - 1.1 * line.size, line.bbox.x1 + 1, line.baseline - 0.55 * line.size)
    if (width := rules.bar_width(above)) < 0.45 * line.size:
        return []
    right = left + width
    return list(takewhile(lambda each: (each[0].bbox.x0 + each[0].bbox.x1) / 2 < right, following))
