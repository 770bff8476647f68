"""Writes lines of the text layer as a block's content, with its emphasis, its links and its inline mathematics."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median
from typing import Literal, NamedTuple

from pagefork.formats.direction import is_right_to_left, typed_order
from pagefork.formats.inline_math import Piece, gathered
from pagefork.formats.lexicon import is_typed_hyphen
from pagefork.formats.paragraphs import BLANK, UNSPACED
from pagefork.layout.phrases import BULLET, Line, gap_across
from pagefork.layout.rules import Rules
from pagefork.page import OCR_FONT, Box, Mark, Span, Word
from pagefork.reading.fonts import MATH_FONT
from pagefork.serving.analysis.merge.mathematics import as_latex, line_pieces
from pagefork.serving.analysis.merge.variables import with_variables

_TOUCHING = 0.09  # Words that are closer than this, in ems, are one word that kerning has split.
_GAP = 2  # In ems. A wider gap within a line is more than a space.
_URL = re.compile(r"(https?://|www\.|doi\.org/)\S*$")
_BRACKETS = str.maketrans("()[]", ")(][")


class Place(NamedTuple):
    """Where a piece is in a block's content."""

    start: int
    end: int
    piece: Piece


class Prose(NamedTuple):
    content: str
    marks: tuple[Mark, ...] = ()
    places: Sequence[Place] = ()  # Only prose with mathematics has them.


class ProseWriter:
    def __init__(self, words: Sequence[Word], rules: Rules) -> None:
        """`words` are all of the page's. They show which of the hyphens at the ends of lines were typed."""
        self._rules = rules
        self._has_mathematics = any(map(MATH_FONT.search, {span.font for word in words for span in word.spans}))
        self._vocabulary = {found for word in words for found in re.findall(r"\w+(?:-\w+)*", word.text.lower())}

    def write(self, lines: Sequence[Line], *, marks_gaps: bool = False) -> Prose:
        pieces: list[Piece] = []
        for line in lines:
            line = self._with_gaps_marked(line) if marks_gaps else line
            own = line_pieces(line, list(_spaced_spans(line)), self._rules)
            if pieces and own:
                own[0] = own[0]._replace(is_spaced=self._break_line(pieces, own[0], line.words[0].text))
            pieces += own
        if pieces and BULLET.fullmatch(pieces[0].text):
            pieces[:2] = [Piece("•"), *(piece._replace(is_spaced=True) for piece in pieces[1:2])]
        content, places = "", []
        pieces = [piece for piece in pieces if piece.text != "\u00ad"]
        for piece in gathered(with_variables(pieces) if self._has_mathematics else pieces):
            text = f"${piece.text}$" if piece.is_math else piece.text.replace("$", r"\$")
            content += " " * bool(piece.is_spaced and content)
            if text.startswith("$") and content.endswith("$") and not content.endswith(r"\$"):
                content += " "  # Two dollar signs together would open a display.
            places.append(Place(len(content), len(content) + len(text), piece))
            content += text
        if is_right_to_left(content) and re.match(r"[^(\[]*[)\]].*[(\[][^)\]]*$", content):
            content = content.translate(_BRACKETS)  # Some PDFs name a mirrored bracket by its shape.
        marks = tuple(mark for kind in ("link", "struck", "bold", "italic") for mark in _marks(kind, places))
        return Prose(content, marks, places if self._has_mathematics and "$" in content else ())

    def write_formula(self, lines: Sequence[Line]) -> str:
        """A display's characters and scripts, a line after another. It has no large fractions or matrices."""
        return " ".join(as_latex(line_pieces(line, list(_spaced_spans(line)), self._rules)) for line in lines)

    def _with_gaps_marked(self, line: Line) -> Line:
        """A blank to fill in, a redaction, or a hole in a sentence becomes a word, so that the text shows it."""
        words, gaps = [line.words[0]], [gap_across(a.bbox, b.bbox) for a, b in pairwise(line.words)]
        for index, (before, word) in enumerate(pairwise(line.words)):
            # A loosely justified line has several wide gaps.
            if gaps[index] > _GAP * line.size and not is_right_to_left(line.text):
                box = Box(before.bbox.x1 + line.size / 2, word.bbox.y0, word.bbox.x0 - line.size / 2, word.bbox.y1)
                is_drawn = any(0.8 * box.width < bar.width < gaps[index] + line.size for bar in self._rules.bars(box))
                is_hole = index > 0 and word.text[0].islower() and gaps[index] > 4 * median(gaps)
                if is_drawn or is_hole:
                    words.append(word._replace(text=BLANK, bbox=box, spans=(Span(BLANK, box),)))
            words.append(word)
        return line if len(words) == len(line.words) else Line(tuple(words))

    def _break_line(self, pieces: list[Piece], following: Piece, next_word: str) -> bool:
        """Returns whether the end of a line stands for a space. It removes a hyphen that only broke a word."""
        last = pieces[-1]
        start = max(index for index, piece in enumerate(pieces[-60:]) if piece.is_spaced or not index)
        word = "".join(piece.text for piece in pieces[-60:][start:])
        if _URL.search(word) and last.text in "/-_=&?.~" and (last.text != "." or not following.text[0].isupper()):
            return False
        if last.text in ("-", "‐", "\u00ad") and not last.is_spaced:
            if last.text == "\u00ad" or not is_typed_hyphen(word[:-1], next_word, self._vocabulary):
                pieces.pop()
            return False
        is_dash = last.text in "–—/" and not last.is_spaced
        return not is_dash and not re.fullmatch(UNSPACED * 2, last.text[-1] + following.text[0])


def write_code(lines: Sequence[Line]) -> str:
    """Each line as it was typed, with the spaces that its place and its gaps stand for."""
    width = median(word.bbox.width / len(word.text) for line in lines for word in line.words) or 1
    margin, typed = min(line.bbox.x0 for line in lines), []
    for line in lines:
        text = " " * round((line.bbox.x0 - margin) / width) + line.words[0].text
        for before, word in pairwise(line.words):
            text += " " * max(round(gap_across(before.bbox, word.bbox) / width), 1) + word.text
        typed.append(text)
    return "\n".join(typed)


def _spaced_spans(line: Line) -> Iterator[tuple[Span, bool]]:
    """The line's spans in typed order, each with whether a space comes before it."""
    words = list(line.words)
    if any(is_right_to_left(word.text) for word in words):
        words.sort(key=lambda word: word.bbox.x0)
        words = [
            words[index] for index in typed_order([word.text for word in words], is_rtl=is_right_to_left(line.text))
        ]
    gaps = [gap_across(before.bbox, word.bbox) / line.size for before, word in pairwise(words)]
    is_letterspaced = len(words) > 3 and sum(len(word.text) == 1 and word.text.isupper() for word in words) > 0.7 * len(
        words
    )
    usual = median(gaps or [1])
    narrowest = 1.5 * usual if is_letterspaced and usual < 0.5 else _TOUCHING
    is_tight = len(gaps) > 1 and usual < 2 * _TOUCHING  # Then only the PDF's own spaces part the words.
    for index, word in enumerate(words):
        is_spaced = index > 0 and (gaps[index - 1] > narrowest or word.spans[0].font == OCR_FONT)
        if index and word.text[0] in "([" and _is_variable(words[index - 1].spans[-1]):
            is_spaced = gaps[index - 1] > 0.8 * usual  # TeX leaves some room after a slanted letter.
        is_spaced |= index > 0 and is_tight and not is_letterspaced and not words[index - 1].ends_line
        if index and gaps[index - 1] < 0.5 and re.fullmatch(UNSPACED * 2, words[index - 1].text[-1] + word.text[0]):
            is_spaced = False  # Justified Chinese has gaps between its characters.
        yield word.spans[0], is_spaced
        yield from ((span, _follows_a_symbol(before, span, line)) for before, span in pairwise(word.spans))


def _is_variable(span: Span) -> bool:
    return bool(MATH_FONT.search(span.font)) or (span.is_italic and len(span.text) == 1)


def _follows_a_symbol(symbol: Span, span: Span, line: Line) -> bool:
    """Whether a space parts a symbol from the next word. MuPDF makes a space of a gap only after common letters."""
    is_word = span.text[:1].isalpha() and not MATH_FONT.search(span.font)
    return bool(is_word and MATH_FONT.search(symbol.font)) and gap_across(symbol.bbox, span.bbox) > 0.2 * line.size


def _marks(kind: Literal["link", "struck", "bold", "italic"], places: Sequence[Place]) -> Iterator[Mark]:
    def value(place: Place) -> str | bool | None:
        piece = place.piece
        if not isinstance(piece.style, Span) or (piece.is_math and kind in ("bold", "italic")):
            return None
        return piece.style.link if kind == "link" else getattr(piece.style, f"is_{kind}")

    for own, group in groupby(places, value):
        run = list(group)
        if own and any(char.isalnum() for _, _, piece in run for char in piece.text):
            yield Mark(run[0].start, run[-1].end, kind, own if isinstance(own, str) else None)
