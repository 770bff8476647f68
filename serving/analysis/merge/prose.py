"""Writes lines of the text layer as a block's content, with its emphasis, its links and its inline mathematics."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median
from typing import Literal, NamedTuple

from pagefork.formats.direction import is_right_to_left, typed_order
from pagefork.formats.inline_math import Piece, gathered
from pagefork.formats.paragraphs import UNSPACED
from pagefork.layout.phrases import BULLET, Line, gap_across
from pagefork.layout.rules import Rules
from pagefork.page import OCR_FONT, Mark, Span, Word
from pagefork.reading.fonts import MATH_FONT
from pagefork.serving.analysis.merge.mathematics import as_latex, line_pieces

_TOUCHING = 0.09  # Words that are closer than this, in ems, are one word that kerning has split.
_URL = re.compile(r"(https?://|www\.|doi\.org/)\S*$")
_BRACKETS = str.maketrans("()[]", ")(][")


class Prose(NamedTuple):
    content: str
    marks: tuple[Mark, ...] = ()


class ProseWriter:
    def __init__(self, words: Sequence[Word], rules: Rules) -> None:
        """`words` are all of the page's. They show which of the hyphens at the ends of lines were typed."""
        self._rules = rules
        self._vocabulary = {found for word in words for found in re.findall(r"\w+(?:-\w+)*", word.text.lower())}

    def write(self, lines: Sequence[Line]) -> Prose:
        pieces: list[Piece] = []
        for line in lines:
            own = line_pieces(line, list(_spaced_spans(line)), self._rules)
            if pieces and own:
                own[0] = own[0]._replace(is_spaced=self._break_line(pieces, own[0]))
            pieces += own
        if pieces and BULLET.fullmatch(pieces[0].text):
            pieces[:2] = [Piece("•"), *(piece._replace(is_spaced=True) for piece in pieces[1:2])]
        content, places = "", []
        for piece in gathered([piece for piece in pieces if piece.text != "\u00ad"]):
            text = f"${piece.text}$" if piece.is_math else piece.text.replace("$", r"\$")
            content += " " * bool(piece.is_spaced and content)
            if text.startswith("$") and content.endswith("$") and not content.endswith(r"\$"):
                content += " "  # Two dollar signs together would open a display.
            places.append((len(content), len(content) + len(text), piece))
            content += text
        if is_right_to_left(content) and re.match(r"[^(\[]*[)\]].*[(\[][^)\]]*$", content):
            content = content.translate(_BRACKETS)  # Some PDFs name a mirrored bracket by its shape.
        return Prose(content, tuple(mark for kind in ("link", "bold", "italic") for mark in _marks(kind, places)))

    def write_formula(self, lines: Sequence[Line]) -> str:
        """A display's characters and scripts, a line after another. It has no large fractions or matrices."""
        return " ".join(as_latex(line_pieces(line, list(_spaced_spans(line)), self._rules)) for line in lines)

    def _break_line(self, pieces: list[Piece], following: Piece) -> bool:
        """Returns whether the end of a line stands for a space. It removes a hyphen that only broke a word."""
        last, before = pieces[-1], pieces[-2] if len(pieces) > 1 else Piece("")
        start = max(index for index, piece in enumerate(pieces[-60:]) if piece.is_spaced or not index)
        word = "".join(piece.text for piece in pieces[-60:][start:])
        if _URL.search(word) and last.text in "/-_=&?.~" and (last.text != "." or not following.text[0].isupper()):
            return False
        if last.text in ("-", "‐", "\u00ad") and not last.is_spaced:
            is_broken = before.text[-1:].isalpha() and following.text[0].islower()
            is_compound = f"{before.text}-{following.text}".lower() in self._vocabulary or word.count("-") > 1
            if last.text == "\u00ad" or (is_broken and not is_compound):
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
    narrowest = 1.5 * median(gaps) if is_letterspaced and median(gaps) < 0.5 else _TOUCHING
    for index, word in enumerate(words):
        is_spaced = index > 0 and (gaps[index - 1] > narrowest or word.spans[0].font == OCR_FONT)
        if index and gaps[index - 1] < 0.5 and re.fullmatch(UNSPACED * 2, words[index - 1].text[-1] + word.text[0]):
            is_spaced = False  # Justified Chinese has gaps between its characters.
        yield word.spans[0], is_spaced
        yield from ((span, _follows_a_symbol(before, span, line)) for before, span in pairwise(word.spans))


def _follows_a_symbol(symbol: Span, span: Span, line: Line) -> bool:
    """Whether a space parts a symbol from the next word. MuPDF makes a space of a gap only after common letters."""
    is_word = span.text[:1].isalpha() and not MATH_FONT.search(span.font)
    return bool(is_word and MATH_FONT.search(symbol.font)) and gap_across(symbol.bbox, span.bbox) > 0.2 * line.size


def _marks(kind: Literal["link", "bold", "italic"], places: Sequence[tuple[int, int, Piece]]) -> Iterator[Mark]:
    def value(place: tuple[int, int, Piece]) -> str | bool | None:
        piece = place[2]
        if not isinstance(piece.style, Span) or (piece.is_math and kind != "link"):
            return None
        return {"link": piece.style.link, "bold": piece.style.is_bold, "italic": piece.style.is_italic}[kind]

    for own, group in groupby(places, value):
        run = list(group)
        if own and any(char.isalnum() for _, _, piece in run for char in piece.text):
            yield Mark(run[0][0], run[-1][1], kind, own if isinstance(own, str) else None)
