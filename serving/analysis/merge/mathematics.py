"""Reads the mathematics in a line from its fonts, baselines and bars: variables, scripts, fractions and roots."""

import unicodedata
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from pagefork.formats.inline_math import FUNCTIONS, Piece, concatenated, pieces_of, spans_of, to_latex
from pagefork.layout.phrases import Line, baseline
from pagefork.layout.rules import Rules
from pagefork.page import OCR_FONT, Box, Span
from pagefork.reading.big_signs import is_big_sign
from pagefork.reading.fonts import MATH_FONT

_ALPHABETS = {"msbm": "mathbb", "cmsy": "mathcal", "mathsymbols": "mathcal", "rsfs": "mathscr", "eufm": "mathfrak"}
_ACCENTS = {"\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "\u0307": "dot", "\u0308": "ddot", "\u030c": "check"}
_ORDINALS = ("st", "nd", "rd", "th", "®", "™", "TM")
_SCRIPT_SIZE = 0.87  # A script is smaller than this share of its base's size.
_SLACK_PT = 1.5  # A bar that is found in pixels may be this far off at each end.
_MAX_SPANS, _MAX_DEPTH = 80, 6  # Those of one fraction or root.

Spaced = tuple[Span, bool]  # A span, and whether a space comes before it.


class _Base(NamedTuple):
    """The type that scripts are smaller than, and raised or lowered from."""

    size: float
    baseline: float


def line_pieces(line: Line, spans: Sequence[Spaced], rules: Rules) -> list[Piece]:
    """The line's words, numbers and signs, with a piece of LaTeX for each part that is surely mathematics."""
    return _pieces(spans, _Base(line.size, line.baseline), rules, 0)


def as_latex(pieces: Sequence[Piece]) -> str:
    return concatenated([piece.text if piece.is_math else to_latex(piece.text) for piece in pieces])


def _pieces(spans: Sequence[Spaced], base: _Base | None, rules: Rules, depth: int) -> list[Piece]:
    """With no `base`, it is the first span that is in no fraction."""

    def group(own: Sequence[Spaced]) -> str:
        return f"{{{as_latex(_with_words_upright(_pieces(own, None, rules, depth + 1)))}}}"

    pieces, index = list[Piece](), 0
    while index < len(spans):
        (span, is_spaced), rest = spans[index], spans[index : index + _MAX_SPANS] if depth < _MAX_DEPTH else []
        is_raised = not base or base.baseline - baseline(span) > 0.15 * base.size
        if is_raised and (parts := _fraction(rest, rules)) and not _is_script(parts[1], base):
            count, own = sum(map(len, parts)), [Piece(rf"\frac{group(parts[0])}{group(parts[1])}", is_math=True)]
        elif base and rest and (side := _side(span, base)):
            script = _script(rest, side, base, rules)
            text, count = "".join(each.text for each, _ in script), len(script)
            primes = len(list(takewhile(lambda each: not each[0].text.strip("′"), script)))
            latex = "'" * (len(text) - len(text.lstrip("′")) if primes else 0)
            latex += side + group(script[primes:]) if script[primes:] else ""
            own = _plain(span._replace(text=text)) if text in _ORDINALS else [Piece(latex, is_math=True)]
        elif span.text.endswith("√") and (under := _under_root(rest, rules)):
            count, own = 1 + len(under), [*pieces_of(span.text[:-1]), Piece(rf"\sqrt{group(under)}", is_math=True)]
        else:
            count, own = 1, _plain(span)
            base = base or (None if is_big_sign(span) else _Base(span.bbox.height, baseline(span)))
        printed = tuple(each for each, _ in spans[index : index + count])
        own = [piece._replace(style=span, spans=printed) for piece in own]
        own[:1] = [piece._replace(is_spaced=is_spaced) for piece in own[:1]]
        # TeX prints a superscript first, and people type a subscript first.
        if own and pieces and own[0].is_math and pieces[-1].is_math and pieces[-1].text[0] + own[0].text[0] == "^_":
            own = [own[0]._replace(is_spaced=pieces[-1].is_spaced), pieces.pop()._replace(is_spaced=False)]
        pieces += own
        index += count
    return _rejoined(pieces)


def _rejoined(pieces: Sequence[Piece]) -> list[Piece]:
    """TeX takes a decimal point from another font than its digits, and an accent from another than its letter."""
    found: list[Piece] = []
    for piece in pieces:
        if piece.text in _ACCENTS and found and (found[-1].is_math or len(found[-1].text) == 1):
            latex = rf"\{_ACCENTS[piece.text]}{{{as_latex(found[-1:])}}}"
            found[-1] = found[-1]._replace(text=latex, is_math=True, spans=spans_of([found[-1], piece]))
        elif (
            piece.text[0].isdecimal()
            and len(found) > 1
            and found[-1].text == "."
            and found[-2].text.isdecimal()
            and not (piece.is_spaced or found[-1].is_spaced)
        ):
            spans = spans_of([*found[-2:], piece])
            found[-2:] = [found[-2]._replace(text=f"{found[-2].text}.{piece.text}", spans=spans)]
        else:
            found.append(piece)
    return found


def _with_words_upright(pieces: Sequence[Piece]) -> list[Piece]:
    """Within a script or a fraction, a word in upright type is text."""
    found, follows_a_word = [], False
    for piece in pieces:
        is_upright = not piece.is_math and isinstance(piece.style, Span) and not piece.style.is_italic
        is_word = is_upright and len(piece.text) > 1 and piece.text.isalpha() and piece.text not in FUNCTIONS
        latex = rf"\text{{{' ' * (piece.is_spaced and follows_a_word)}{piece.text}}}"
        found.append(piece._replace(text=latex, is_math=True) if is_word else piece)
        follows_a_word = is_word
    return found


def _side(span: Span, base: _Base) -> str | None:
    """`^` for a small span that is raised, and `_` for one that is lowered."""
    rise = (base.baseline - baseline(span)) / base.size
    if span.bbox.height > _SCRIPT_SIZE * base.size or span.font == OCR_FONT:
        return None
    return "^" if rise > 0.15 else "_" if rise < -0.07 else None


def _is_script(below: Sequence[Spaced], base: _Base | None) -> bool:
    """Whether a fraction with this denominator is itself an exponent."""
    return bool(base) and all(base and baseline(span) < base.baseline for span, _ in below)


def _script(spans: Sequence[Spaced], side: str, base: _Base, rules: Rules) -> Sequence[Spaced]:
    """The script that these spans begin with. Its own scripts and fractions may cross the baseline."""
    first, count = spans[0][0], 1
    while count < len(spans):
        span, before = spans[count][0], spans[count - 1][0]
        is_inner = span.bbox.height < _SCRIPT_SIZE * first.bbox.height and span.bbox.x0 > first.bbox.x0 + 1
        is_next = span.bbox.x0 - before.bbox.x1 < 0.2 * base.size or not _fraction(spans[count:], rules)
        if not ((_side(span, base) == side or is_inner) and is_next):
            break
        count += 1
    return spans[:count]


def _fraction(spans: Sequence[Spaced], rules: Rules) -> tuple[Sequence[Spaced], Sequence[Spaced]] | None:
    """The numerator that these spans begin with, and its denominator. The widest bar is the outermost."""
    if len(spans) < 2:
        return None
    first = spans[0][0]
    below_it = Box(first.bbox.x0, baseline(first), first.bbox.x1, baseline(first) + 1.3 * first.bbox.height)
    for bar in rules.bars(below_it):
        level = list(takewhile(lambda each: _is_along(each[0], bar), spans))  # noqa: B023
        above = list(takewhile(lambda each: baseline(each[0]) < bar.y0, level))  # noqa: B023
        below = list(takewhile(lambda each: baseline(each[0]) - each[0].bbox.height / 3 > bar.y0, level[len(above) :]))  # noqa: B023
        if above and below and bar.width < 2 * _SLACK_PT + max(map(_width, (above, below))) + first.bbox.height / 2:
            return above, below
    return None


def _under_root(spans: Sequence[Spaced], rules: Rules) -> Sequence[Spaced]:
    """The spans under the bar of the radical that these begin with."""
    if len(spans) < 2:
        return []
    left, first = spans[0][0].bbox.x1, spans[1][0]
    above = Box(
        left + 1, baseline(first) - 1.6 * first.bbox.height, left + 2, baseline(first) - 0.45 * first.bbox.height
    )
    bar = next((bar for bar in rules.bars(above) if abs(bar.x0 - left) < 2 * _SLACK_PT), None)
    return list(takewhile(lambda each: _is_along(each[0], bar), spans[1:])) if bar else []


def _is_along(span: Span, bar: Box) -> bool:
    return bar.x0 - _SLACK_PT < span.bbox.x0 and span.bbox.x1 < bar.x1 + _SLACK_PT


def _width(spans: Sequence[Spaced]) -> float:
    return max(span.bbox.x1 for span, _ in spans) - min(span.bbox.x0 for span, _ in spans)


def _plain(span: Span) -> list[Piece]:
    pieces = []
    for piece in pieces_of(span.text):
        is_styled = any("\U0001d400" <= char < "\U0001d800" and char.isalpha() for char in piece.text)
        is_variable = (
            piece.text.isalpha()
            and MATH_FONT.search(span.font)
            and (span.is_italic or not piece.text.isascii() or _alphabet(span) or "mi" in span.font.lower())
        )
        if is_styled or is_variable:
            piece = piece._replace(text=concatenated([letter_of(char, span) for char in piece.text]), is_math=True)
        pieces.append(piece)
    return pieces


def _alphabet(span: Span) -> str | None:
    return next((command for name, command in _ALPHABETS.items() if name in span.font.lower()), None)


def letter_of(char: str, span: Span) -> str:
    base, *accents = list(unicodedata.normalize("NFD", char))
    latex = rf"\{alphabet}{{{base}}}" if (alphabet := _alphabet(span)) and "A" <= base <= "Z" else to_latex(base)
    return rf"\{_ACCENTS[accents[0]]}{{{latex}}}" if accents and accents[0] in _ACCENTS else latex
