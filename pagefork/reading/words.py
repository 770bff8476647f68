"""Builds words from a PDF's characters, with their fonts, their direction and their links."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby
from statistics import median

import numpy as np
import pymupdf

from pagefork.formats.direction import is_right_to_left, typed_order, without_presentation_forms
from pagefork.formats.symbols import ACCENTS
from pagefork.page import ASCENT, OCR_FONT, Box, Span, Word
from pagefork.reading import fonts
from pagefork.reading.big_signs import BIG_FONTS
from pagefork.reading.characters import Characters, moved_boxes
from pagefork.reading.glyphs import Doubts
from pagefork.reading.masks import Mask

_TEX_SYMBOLS = re.compile("CMSY|Math-?Symbols|txsy|pxsy|-Sy-")
_PLAIN = re.compile("[ -_a-~]*")  # A word of these characters is already as it was typed.

Categories = Mapping[Box, str]  # Those of some of MuPDF's lines, by their boxes.
_Glyph = tuple[int, str]  # A character's index, and its text with any that belongs to it.


def read_words(
    page: pymupdf.Page, characters: Characters, shows: Mask, is_struck: Mask, doubts: Doubts, furniture: Categories
) -> list[Word]:
    """`shows` says of each character whether it is visible. A word is a run of such characters on one line."""
    if not shows.any():
        return []
    urls, link_N = _links(page, characters)
    runs = list(_runs(characters, shows, (2 * (characters.span_N * len(urls) + link_N) + is_struck).tolist()))
    to_fractions = page.rotation_matrix * pymupdf.Matrix(1 / page.rect.width, 1 / page.rect.height)
    boxes_N4, em_boxes_N4 = (moved_boxes(each, to_fractions) for each in (characters.boxes_N4, _em_boxes(characters)))
    span_boxes = iter(_bounds(em_boxes_N4, [indexes for run in runs for indexes, _ in run]))

    def span(indexes: list[int], text: str) -> Span:
        own = characters.spans[characters.span_N[indexes[0]]]
        font, flags = (own["font"], own["flags"]) if own["alpha"] else (OCR_FONT, 0)
        style = fonts.is_bold(font, flags), fonts.is_italic(font, flags), urls[link_N[indexes[0]]]
        is_misnamed = font in doubts.misnamed and not doubts.misnamed[font].isdisjoint(text)
        is_doubtful = is_misnamed or font in doubts.fonts
        return Span(text, next(span_boxes), font, *style, is_doubtful, is_misnamed, bool(is_struck[indexes[0]]))

    wholes = [[index for indexes, _ in run for index in indexes] for run in runs]
    lines = [characters.lines[number] for number in characters.line_N[[whole[0] for whole in wholes]].tolist()]
    boxes = zip(_bounds(boxes_N4, wholes), _bounds(em_boxes_N4, wholes), strict=True)
    words, (_, _, width, height), rotation = [], page.rect, page.rotation // 90
    for run, line, following, (box, em_box) in zip(runs, lines, [*lines[1:], None], boxes, strict=True):
        box = box if box.area < 2.5 * em_box.area else em_box  # Cambria's line is five ems high.
        # In vertical writing the line runs down, and each letter is upright.
        turns = ((0 if line["wmode"] else turns_of(line["dir"])) - rotation) % 4
        height_pt = box.width * width if turns % 2 else box.height * height
        text, spans = "".join([text for _, text in run]), tuple([span(*each) for each in run])
        words.append(
            Word(text, box, height_pt, line is not following, spans, turns, False, furniture.get(line["bbox"]))
        )
    misplaced = _misplaced_fonts(words, width / height)
    return [word for word in words if word.spans[0].font not in misplaced]


def _runs(characters: Characters, shows: Mask, styles: Sequence[int]) -> Iterator[list[tuple[list[int], str]]]:
    """Each word's spans, as their characters' indexes and their text. `styles` has a number for each character."""
    shown = np.flatnonzero(shows)
    is_last = (np.diff(shown, append=-1) != 1) | (np.diff(characters.line_N[shown], append=-1) != 0)
    for first, last in zip(shown[np.roll(is_last, 1)].tolist(), shown[is_last].tolist(), strict=True):
        indexes, text = list(range(first, last + 1)), "".join(characters.letters[first : last + 1])
        if len(set(styles[first : last + 1])) == 1 and _PLAIN.fullmatch(text):
            yield [(indexes, text)]
        else:
            typed = _typed(indexes, characters, turns_of(characters.lines[characters.line_N[first]]["dir"]))
            yield [_joined(list(glyphs)) for _, glyphs in groupby(typed, lambda glyph: styles[glyph[0]])]


def _bounds(boxes_N4: np.ndarray, groups: Sequence[list[int]]) -> list[Box]:
    """The box around each group of boxes."""
    own, starts = boxes_N4[list(chain(*groups))], np.cumsum([0, *map(len, groups[:-1])])
    edges = np.hstack([np.minimum.reduceat(own[:, :2], starts), np.maximum.reduceat(own[:, 2:], starts)])
    return list(map(Box._make, edges.tolist()))


def turns_of(direction: tuple[float, float]) -> int:
    """The quarter turns of the page, clockwise, that make a line in this direction horizontal."""
    across, down = direction
    return (0 if across > 0 else 2) if abs(across) > abs(down) else (1 if down < 0 else 3)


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


def _em_boxes(characters: Characters) -> np.ndarray:
    (x0, y0, x1, y1), (x, y), (across, down) = (
        characters.boxes_N4.T,
        characters.origins_N2.T,
        characters.directions_N2.T,
    )
    is_horizontal = abs(across) > abs(down)
    # A Type 3 font may state any size.
    size = np.where(characters.sizes_N > 1.5, characters.sizes_N, np.where(is_horizontal, y1 - y0, x1 - x0))
    is_symbol, is_extension = (
        characters.by_span([bool(fonts.search(span["font"])) for span in characters.spans])
        for fonts in (_TEX_SYMBOLS, BIG_FONTS)
    )
    letters = np.array(characters.letters)
    hangs = (is_extension & ~np.strings.isalnum(letters) & (letters != " ")) | (is_symbol & (letters == "√"))
    drop = ASCENT * size * hangs
    top = y + across * drop - size * np.where(across > 0, ASCENT, 1 - ASCENT)
    left = x - down * drop - size * np.where(down < 0, ASCENT, 1 - ASCENT)
    return np.where(is_horizontal, [x0, top, x1, top + size], [left, y0, left + size, y1]).T


def _links(page: pymupdf.Page, characters: Characters) -> tuple[list[str | None], np.ndarray]:
    """The page's URLs after None, and each character's index among them."""
    middles_N2 = characters.origins_N2 + 0.3 * characters.ups_N2
    middles_N2 += characters.directions_N2 * characters.advances_N[:, None] / 2
    numbers, link_N = dict[str | None, int]({None: 0}), np.zeros(len(middles_N2), int)
    for link in (link for link in reversed(page.get_links()) if link.get("uri")):
        # MuPDF gives the boxes of links on the page as displayed, unlike those of text.
        box = tuple(link["from"] * page.derotation_matrix)
        is_inside = ((box[:2] <= middles_N2) & (middles_N2 <= box[2:])).all(axis=1)
        link_N[is_inside] = numbers.setdefault(link["uri"], len(numbers))
    return list(numbers), link_N


def _joined(glyphs: Sequence[_Glyph]) -> tuple[list[int], str]:
    text = re.sub("[\0-\x1f]", "\ufffd", "".join(text for _, text in glyphs))
    return [index for index, _ in glyphs], unicodedata.normalize("NFC", without_presentation_forms(text))


def _is_over(accent: Box, letter: Box, turns: int) -> bool:
    accent, letter = accent.turned(turns), letter.turned(turns)
    return (accent & letter).width > 0.3 * accent.width


def _typed(indexes: Sequence[int], characters: Characters, turns: int) -> list[_Glyph]:
    """A word's glyphs in typed order, with each accent that is printed over a neighbouring letter on that letter."""

    def box(glyph: _Glyph) -> Box:
        return Box(*characters.boxes_N4[glyph[0]].tolist())

    glyphs, joined = [(index, characters.letters[index]) for index in indexes], list[_Glyph]()
    if any(is_right_to_left(text) for _, text in glyphs):
        # A PDF may list Arabic and Hebrew letters in either order, so their places decide.
        for glyph in glyphs:
            is_mark = joined and not characters.has_area_N[glyph[0]]  # A vowel's mark, or a ligature's later letter.
            joined[len(joined) - bool(is_mark) :] = [(joined[-1][0], joined[-1][1] + glyph[1]) if is_mark else glyph]
        joined.sort(key=lambda glyph: box(glyph).turned(turns).x0)
        return [joined[index] for index in typed_order([text for _, text in joined], is_rtl=True)]
    for glyph in glyphs:
        last = joined[-1] if joined else (0, "")
        letter, accent = (glyph, last) if last[1] in ACCENTS else (last, glyph)
        if accent[1] in ACCENTS and letter[1].isalpha() and _is_over(box(accent), box(letter), turns):
            joined[-1] = letter[0], letter[1].replace("ı", "i") + ACCENTS[accent[1]]
        elif not last[1] == glyph[1] > "\uffff" or characters.has_area_N[glyph[0]]:
            joined.append(glyph)  # Word names each mathematical letter twice, and the second has no width.
    return joined
