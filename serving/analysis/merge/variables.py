"""Marks the parts of formulas that no font of mathematics gives away, on a page that has such fonts."""

import unicodedata
from collections.abc import Sequence

from pagefork.formats.inline_math import FUNCTIONS, Piece, concatenated, to_latex
from pagefork.page import Span
from pagefork.reading.fonts import MATH_FONT
from pagefork.serving.analysis.merge.mathematics import letter_of

_MAX_LETTERS = 4  # A longer run of letters is a word, and no product of variables.


def with_variables(pieces: Sequence[Piece]) -> list[Piece]:
    """Many typefaces take variables from the text's italic. They are the italic or bold letters among upright words."""
    fonts = [piece.style for piece in pieces if _is_word(piece) and isinstance(piece.style, Span)]
    is_italic, is_bold = (
        2 * sum(flags) > len(fonts) for flags in ([f.is_italic for f in fonts], [f.is_bold for f in fonts])
    )
    marked = list(pieces)
    for index, piece in enumerate(pieces):
        if piece.is_math or not isinstance(span := piece.style, Span):
            continue
        around, text = [*pieces[max(index - 1, 0) : index], *pieces[index + 1 : index + 2]], piece.text
        is_in_phrase = any(_is_word(each) and getattr(each.style, "font", None) == span.font for each in around)
        is_by_sign = any(each.is_math or _is_sign(each.text) for each in around)
        is_short = text.isalpha() and len(text) <= (_MAX_LETTERS if is_by_sign else 1)
        if is_short and span.is_italic and not is_italic and not is_in_phrase:
            latex = concatenated([letter_of(char, span) for char in text])
        elif is_short and span.is_bold and not is_bold and len(text) == 1 and is_by_sign:
            latex = rf"\mathbf{{{to_latex(text)}}}"
        elif text == "∞" or (len(text) == 1 and "Γ" <= text <= "Ω") or (text in "∑∏∫" and MATH_FONT.search(span.font)):
            latex = to_latex(text)
        elif text == "," and MATH_FONT.search(span.font) and any(each.is_math for each in around):
            latex = text
        elif text.isalpha() and text not in FUNCTIONS and _has_argument(pieces[index + 1 : index + 3]):
            latex = rf"\mathrm{{{text}}}"
        else:
            continue
        marked[index] = piece._replace(text=latex, is_math=True)
    return marked


def _has_argument(following: Sequence[Piece]) -> bool:
    """Whether the word before these pieces is the name of a function."""
    return len(following) == 2 and following[0].text == "(" and not following[0].is_spaced and following[1].is_math


def _is_word(piece: Piece) -> bool:
    return not piece.is_math and len(piece.text) >= _MAX_LETTERS and piece.text.isalpha()


def _is_sign(text: str) -> bool:
    return unicodedata.category(text[0]) == "Sm"
