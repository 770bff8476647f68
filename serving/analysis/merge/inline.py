"""Finds the inline formulas whose structure the text layer cannot give, and puts the large model's readings in place.

The layer has a formula's characters, so a reading counts only if it has the same letters and digits, loses no sign
and adds no accent.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pagefork.formats.inline_math import FUNCTIONS, Piece, spans_of
from pagefork.formats.katex import TOKEN, letters, renders, spell
from pagefork.formats.spelling import spelled
from pagefork.formats.symbols import SYMBOLS, SYNONYMS
from pagefork.layout.cleaning import lacks_unicode
from pagefork.page import Box, Span, bounds
from pagefork.reading.big_signs import is_big_sign
from pagefork.reading.fonts import MATH_FONT
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.merge.mathematics import as_latex
from pagefork.serving.analysis.merge.prose import Place
from pagefork.serving.analysis.problems import Kind

_STACKED = re.compile(r"\\(frac|sqrt|surd)")
_ACCENT = re.compile(r"\\(hat|tilde|bar|d+ot|check|breve|acute|grave)\b")
# The layer writes these for signs that have other names too, or that are parts of a larger one.
_PARTS = {rf"\{name}" for name in "cdot ldots surd mid | backslash setminus prime neq circ".split()}  # noqa: SIM905
_WIDEST_GAP = 1.2  # In ems. A formula may have a quad in it.
_SHARED = 0.3  # Two runs are one formula if this much of the smaller lies in the other.


class Inline(NamedTuple):
    block: Block
    runs: list[list[Place]]  # The layer may have put a limit or a large sign on another line. The longest run is first.

    @property
    def pieces(self) -> list[Piece]:
        return [place.piece for run in self.runs for place in run]

    @property
    def bbox(self) -> Box:
        return bounds(span.bbox for span in self.spans)

    @property
    def spans(self) -> tuple[Span, ...]:
        return spans_of(self.pieces)

    @property
    def latex(self) -> str:
        """What the layer makes of it."""
        return as_latex([place.piece for place in self.runs[0]])


def hard_formulas(block: Block) -> list[Inline]:
    """The block's formulas that fell into several pieces, or have parts above one another."""
    found: list[Inline] = []
    for run in sorted(_runs(block.places), key=lambda run: run[0].start - run[-1].end):
        if whole := next((each for each in found if _box(run).cover(each.bbox) > _SHARED), None):
            whole.runs.append(run)
        else:
            found.append(Inline(block, [run]))
    return [each for each in found if _is_hard(each.pieces)]


def with_formulas(block: Block, readings: Iterable[tuple[Inline, str]]) -> Block:
    """The block with each sound reading in the place of its formula."""
    content, marks, changes = block.content or "", block.marks, list[tuple[int, int, str]]()
    for formula, latex in readings:
        if _is_sound(latex, formula.pieces):
            runs = formula.runs
            changes.append((runs[0][0].start, runs[0][-1].end, _as_prose(latex, runs[0][-1].piece)))
            changes += [(run[0].start, run[-1].end + content.startswith(" ", run[-1].end), "") for run in runs[1:]]
    for start, end, text in sorted(changes, reverse=True):
        content, after = content[:start] + text + content[end:], start + len(text)
        moved = (
            replace(
                mark,
                start=mark.start if mark.start <= start else max(mark.start + after - end, after),
                end=mark.end + after - end if mark.end >= end else min(mark.end, start),
            )
            for mark in marks
        )
        marks = tuple(mark for mark in moved if mark.start < mark.end)
    if not changes:
        return block
    content = content.rstrip()
    is_mended = block.problem and block.problem.kind == Kind.UNNAMED and not lacks_unicode(content)
    return replace(block, content=content, marks=marks, words_from="both", problem=None if is_mended else block.problem)


def _runs(places: Sequence[Place]) -> Iterator[list[Place]]:
    """Each run of pieces that lie side by side, with some mathematics and no word."""
    runs: list[list[Place]] = [[]]
    for place in places:
        if not place.piece.spans or _is_word(place.piece) or _is_broken(place.piece):
            runs.append([])
        elif runs[-1] and _goes_on(runs[-1], place):
            runs[-1].append(place)
        else:
            runs.append([place])
    for run in runs:  # The sentence keeps its own punctuation.
        while run and run[-1].piece.text in ",.;:":
            run.pop()
    return (run for run in runs if any(p.piece.is_math or _is_in_math_font(p.piece) for p in run))


def _is_word(piece: Piece) -> bool:
    """A crop has whole spans, so a hyphen or a bracket goes with a word that shares its span."""
    if piece.is_math or _is_in_math_font(piece):
        return False
    words = re.findall(r"[^\W\d_]+-?", "".join(span.text for span in piece.spans))
    return any(word not in FUNCTIONS and (len(word) > 1 or (word in "aAI" and piece.is_spaced)) for word in words)


def _is_broken(piece: Piece) -> bool:
    """Whether it runs over the end of a line, so that no box holds it alone."""
    first, last = piece.spans[0].bbox, piece.spans[-1].bbox
    return last.y0 > first.y0 and last.x0 < first.x0 - first.height


def _goes_on(run: Sequence[Place], place: Place) -> bool:
    last, box, own = run[-1].piece, _box(run), _box([place])
    if place.piece.is_spaced and last.text in ",.;" and not _is_in_math_font(last):
        return False  # The sentence's own punctuation parts two formulas.
    em = max(span.bbox.height for span in (*last.spans, *place.piece.spans))
    return box.x0 - em < own.x0 < box.x1 + _WIDEST_GAP * em and own.y0 < box.y1 + em / 2 and box.y0 - em / 2 < own.y1


def _is_hard(pieces: Sequence[Piece]) -> bool:
    spans = spans_of(pieces)
    if any(span.is_struck or span.link for span in spans):
        return False  # A reading would lose that mark.
    is_stacked = any(map(is_big_sign, spans)) or any(_STACKED.search(piece.text) for piece in pieces)
    parts = sum(piece.is_math or piece.text not in ",.;:()[]" for piece in pieces)
    return is_stacked or parts > 1


def _is_sound(latex: str, pieces: Sequence[Piece]) -> bool:
    if not (latex.strip() and renders(latex)) or latex.startswith((r"\begin{aligned}", r"\begin{gathered}")):
        return False
    printed = "".join(span.text for span in dict.fromkeys(spans_of(pieces)))
    accents = sum(unicodedata.category(char) in ("Mn", "Sk", "Lm") for char in unicodedata.normalize("NFD", printed))
    return (
        sorted(letters(spell(latex))) == sorted(letters(printed))
        and not _symbols(as_latex(pieces)) - _symbols(latex)
        and len(_ACCENT.findall(latex)) <= accents
    )


def _symbols(latex: str) -> Counter[str]:
    """Its signs and its named letters, among which two forms of one letter differ."""
    tokens = (SYNONYMS.get(token, token) for token in TOKEN.findall(latex.replace(r"\neq", "=")))
    return Counter(token for token in tokens if token in "-=+<>" or (token in SYMBOLS and token not in _PARTS))


def _as_prose(latex: str, last: Piece) -> str:
    """The crop may show the sentence's punctuation after the formula, which the content has already."""
    stop = last.text[-1] if last.text[-1] in ",." else ""
    bare = re.sub(r"(?<!\\)(?<!\\right)[,.;:]$", "", spelled(latex, is_display=False))
    return f"${bare}${stop}"


def _is_in_math_font(piece: Piece) -> bool:
    return any(MATH_FONT.search(span.font) or is_big_sign(span) for span in piece.spans)


def _box(places: Iterable[Place]) -> Box:
    return bounds(span.bbox for place in places for span in place.piece.spans)
