"""Builds words from a PDF's characters, with their fonts, their direction, their links and a form's ticks."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import reduce
from itertools import groupby
from operator import or_
from statistics import median
from typing import Any, NamedTuple

import pymupdf

from pagefork.formats.direction import is_right_to_left, typed_order, without_presentation_forms
from pagefork.page import ASCENT, OCR_FONT, Box, Span, Word
from pagefork.reading import fonts

# TeX prints an accent as a character of its own, before its letter.
_ACCENTS = dict(
    zip("`´ˆ˜¯˘˙¨˚˝ˇ¸", "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", strict=True)
)
_TEX_SYMBOLS, _TEX_EXTENSION = re.compile("CMSY|MathSymbols"), re.compile("CMEX|MathExtension")
_TICKS = {pymupdf.PDF_WIDGET_TYPE_CHECKBOX, pymupdf.PDF_WIDGET_TYPE_RADIOBUTTON}


class _Character(NamedTuple):
    text: str
    box: Box  # In points, on the page before it is turned.
    em_box: Box
    span: dict[str, Any]


def read_words(
    page: pymupdf.Page, lines: Sequence[dict[str, Any]], shows: Iterator[bool], doubtful_fonts: Container[str]
) -> tuple[Word, ...]:
    """`lines` are MuPDF's, and `shows` says for each of their characters in turn whether it is visible."""
    builder, words = _WordBuilder(page, doubtful_fonts), []
    for line in lines:
        own = (_character(each, span, line["dir"]) for span in line["spans"] for each in span["chars"])
        runs = [list(run) for is_shown, run in groupby(own, lambda _: next(shows)) if is_shown]
        words += [builder.word(run, line, ends_line=run is runs[-1]) for run in runs]
    misplaced = _misplaced_fonts(words, page.rect.width / page.rect.height)
    return tuple(builder.with_fields([word for word in words if word.spans[0].font not in misplaced]))


def _misplaced_fonts(words: Sequence[Word], aspect: float) -> set[str]:
    """The fonts whose stated size is far from that of their letters, as in some old bitmap fonts.

    Their boxes are of no use, so their words are left for the model to read.
    """
    widths = defaultdict[str, list[float]](list)
    for word in words:
        for span in word.spans:
            across, down = span.bbox.width * aspect, span.bbox.height
            length, size = (down, across) if word.turns % 2 else (across, down)
            if size and len(span.text) > 2:
                widths[span.font].append(length / size / len(span.text))
    return {font for font, own in widths.items() if not 0.12 < median(own) < 3}


def _character(character: dict[str, Any], span: dict[str, Any], direction: tuple[float, float]) -> _Character:
    box, (x, y), (across, down) = Box(*character["bbox"]), character["origin"], direction
    is_level = abs(across) > abs(down)
    extent = box.height if is_level else box.width
    size = span["size"] if span["size"] > 1.5 else extent  # A Type 3 font may state any size.
    if (character["c"] == "√" and _TEX_SYMBOLS.search(span["font"])) or _TEX_EXTENSION.search(span["font"]):
        x, y = x - down * ASCENT * size, y + across * ASCENT * size  # These hang down from their origin.
    if is_level:
        top = y - size * (ASCENT if across > 0 else 1 - ASCENT)
        return _Character(character["c"], box, Box(box.x0, top, box.x1, top + size), span)
    left = x - size * (ASCENT if down < 0 else 1 - ASCENT)
    return _Character(character["c"], box, Box(left, box.y0, left + size, box.y1), span)


class _WordBuilder:
    def __init__(self, page: pymupdf.Page, doubtful_fonts: Container[str]) -> None:
        self._page, self._doubtful_fonts = page, doubtful_fonts
        self._to_fractions = page.rotation_matrix * pymupdf.Matrix(1 / page.rect.width, 1 / page.rect.height)
        # MuPDF gives the boxes of links on the page as displayed, unlike those of text.
        self._links = [
            (Box(*(link["from"] * page.derotation_matrix)), link["uri"]) for link in page.get_links() if link.get("uri")
        ]

    def word(self, characters: list[_Character], line: dict[str, Any], *, ends_line: bool) -> Word:
        across, down = line["dir"]
        unturned = (0 if across > 0 else 2) if abs(across) > abs(down) else (1 if down < 0 else 3)
        if any(is_right_to_left(each.text) for each in characters):
            characters = _as_typed(characters, unturned)
        spans = []
        for (_, link), group in groupby(_with_accents(characters), lambda each: (id(each.span), self._link(each))):
            own = list(group)
            spans.append(self._span(own, link))
        box, em_box = reduce(or_, (each.box for each in characters)), reduce(or_, (each.em_box for each in characters))
        box = self._in_fractions(box if box.area < 2.5 * em_box.area else em_box)  # Cambria's line is five ems high.
        # In vertical writing the line runs down, and each letter is upright.
        turns = ((0 if line["wmode"] else unturned) - self._page.rotation // 90) % 4
        height_pt = box.width * self._page.rect.width if turns % 2 else box.height * self._page.rect.height
        return Word("".join(span.text for span in spans), box, height_pt, ends_line, tuple(spans), turns)

    def with_fields(self, words: list[Word]) -> list[Word]:
        """Marks the words that fill in a form. A tick is a letter of a symbol font, so it is replaced by ☒ or ☐."""
        for widget in self._page.widgets():
            box = self._in_fractions(Box(*widget.rect))
            is_hidden = pymupdf.mupdf.pdf_annot_flags(widget._annot) & (
                pymupdf.PDF_ANNOT_IS_HIDDEN | pymupdf.PDF_ANNOT_IS_NO_VIEW
            )
            if is_hidden or box.cover(Box(0, 0, 1, 1)) < 0.5:
                continue
            if widget.field_type in _TICKS:
                state = self._page.parent.xref_get_key(widget.xref, "AS")[1]
                tick = (
                    "☐" if (widget.field_value if state == "null" else state[1:]) in ("Off", "", None, False) else "☒"
                )
                words = [word for word in words if not word.is_in(box)]
                words.append(Word(tick, box, widget.rect.height, True, (Span(tick, box),), is_field=True))
            else:
                words = [word._replace(is_field=True) if word.is_in(box) else word for word in words]
        return words

    def _span(self, characters: list[_Character], link: str | None) -> Span:
        span, text = characters[0].span, "".join(each.text for each in characters)
        text = re.sub("[\0-\x1f]", "\ufffd", text)
        text = without_presentation_forms(text)
        font = span["font"] if span["alpha"] else OCR_FONT
        flags = span["flags"] if span["alpha"] else 0
        is_bold, is_italic = fonts.is_bold(font, flags), fonts.is_italic(font, flags)
        box = self._in_fractions(reduce(or_, (each.em_box for each in characters)))
        return Span(
            unicodedata.normalize("NFC", text), box, font, is_bold, is_italic, link, font in self._doubtful_fonts
        )

    def _link(self, character: _Character) -> str | None:
        x0, y0, x1, y1 = character.em_box
        x, y = (x0 + x1) / 2, (y0 + y1) / 2
        return next((url for box, url in self._links if box.x0 <= x <= box.x1 and box.y0 <= y <= box.y1), None)

    def _in_fractions(self, box: Box) -> Box:
        a, b, c, d, e, f = self._to_fractions
        xs, ys = (
            (across * box.x0 + down * box.y0 + shift, across * box.x1 + down * box.y1 + shift)
            for across, down, shift in ((a, c, e), (b, d, f))
        )
        return Box(min(xs), min(ys), max(xs), max(ys))


def _with_accents(characters: list[_Character]) -> list[_Character]:
    """Puts each accent that is printed over a neighbouring letter on that letter."""
    joined: list[_Character] = []
    for character in characters:
        pair = sorted((joined[-1], character), key=lambda each: each.text in _ACCENTS) if joined else ()
        if pair and pair[1].text in _ACCENTS and pair[0].text.isalpha() and pair[1].box.cover(pair[0].box) > 0.3:
            letter, accent = pair
            joined[-1] = letter._replace(text=letter.text.replace("ı", "i") + _ACCENTS[accent.text])
        elif not (pair and pair[0].text == pair[1].text > "\uffff" and not character.box.area):
            joined.append(character)  # Word names each mathematical letter twice, and the second has no width.
    return joined


def _as_typed(characters: list[_Character], turns: int) -> list[_Character]:
    """A PDF may list Arabic and Hebrew letters in either order, so their places decide."""
    glyphs: list[_Character] = []
    for character in characters:
        if glyphs and not character.box.area:  # A vowel's mark, or a ligature's later letter.
            glyphs[-1] = glyphs[-1]._replace(text=glyphs[-1].text + character.text)
        else:
            glyphs.append(character)
    glyphs.sort(key=lambda glyph: glyph.box.turned(turns).x0)
    return [glyphs[index] for index in typed_order([glyph.text for glyph in glyphs], is_rtl=True)]
