"""Gives the words of a PDF's form what only its fields know: their ticks, and the part of a value that does not fit."""

import re

import pymupdf

from pagefork.page import WHOLE_PAGE, Box, Span, Word

_TICKS = {pymupdf.PDF_WIDGET_TYPE_CHECKBOX, pymupdf.PDF_WIDGET_TYPE_RADIOBUTTON}
_HIDDEN = pymupdf.PDF_ANNOT_IS_HIDDEN | pymupdf.PDF_ANNOT_IS_NO_VIEW


def with_fields(page: pymupdf.Page, words: list[Word]) -> list[Word]:
    """Marks the words that fill in a form. A tick is a letter of a symbol font, so it is replaced by ☒ or ☐."""
    for widget in page.widgets():
        box = Box(*(widget.rect * page.rotation_matrix)).scaled(1 / page.rect.width, 1 / page.rect.height)
        if pymupdf.mupdf.pdf_annot_flags(widget._annot) & _HIDDEN or box.cover(WHOLE_PAGE) < 0.5:
            continue
        inside = [index for index, word in enumerate(words) if word.is_in(box)]
        if widget.field_type in _TICKS:
            state = page.parent.xref_get_key(widget.xref, "AS")[1]
            tick = "☐" if (widget.field_value if state == "null" else state[1:]) in ("Off", "", None, False) else "☒"
            words = [word for index, word in enumerate(words) if index not in inside]
            words.append(Word(tick, box, widget.rect.height, True, (Span(tick, box),), is_field=True))
            continue
        own = [words[index]._replace(is_field=True) for index in inside]
        if own and not widget.field_flags & pymupdf.PDF_TX_FIELD_IS_PASSWORD:
            own = _whole(own, " ".join(str(widget.field_value).split()), box)
        for index, word in zip(inside, own, strict=True):
            words[index] = word
    return words


def _whole(words: list[Word], value: str, field: Box) -> list[Word]:
    """Adds the ends of the value that the field's edge cuts off. What is hidden in any other way stays hidden."""
    shown = re.search(" ?".join(map(re.escape, "".join(word.text for word in words))), value)
    first, last = words[0].bbox, words[-1].bbox
    if shown and first.x0 - field.x0 < first.height and first.y0 - field.y0 < first.height:
        words[0] = _extended(words[0], value[: shown.start()], "")
    has_no_more_lines = last.y0 > first.y1 - first.height / 2 and field.y1 - last.y1 < last.height
    if shown and (field.x1 - last.x1 < last.height or has_no_more_lines):
        words[-1] = _extended(words[-1], "", value[shown.end() :])
    return words


def _extended(word: Word, before: str, after: str) -> Word:
    spans = list(word.spans)
    spans[0] = spans[0]._replace(text=before + spans[0].text)
    spans[-1] = spans[-1]._replace(text=spans[-1].text + after)
    return word._replace(text=before + word.text + after, spans=tuple(spans))
