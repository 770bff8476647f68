"""Names TeX's large operators, delimiters and wide accents. Their fonts give them no Unicode, but name each glyph."""

import re
from functools import lru_cache

import pymupdf

from pagefork.page import Span
from pagefork.reading.characters import Characters

BIG_FONTS = re.compile(r"EX\d|Extension|exa?s?\d*$|esint|MathEx|LargeSym|MTEX|MT2EX", re.IGNORECASE)

_SIGNS = {
    "summation": "∑", "product": "∏", "integral": "∫", "union": "⋃", "intersection": "⋂", "radical": "√",
    "hatwide": "ˆ", "tildewide": "˜", "parenleft": "(", "parenright": ")", "bracketleft": "[", "bracketright": "]",
    "braceleft": "{", "braceright": "}", "angbracketleft": "⟨", "angbracketright": "⟩", "floorleft": "⌊",
    "floorright": "⌋", "ceilingleft": "⌈", "ceilingright": "⌉",
}  # fmt: skip
_NAME = re.compile(rf"({'|'.join(_SIGNS)})(text|display|[bB]igg?|r|st)?")  # A piece of a sign has another ending.


def is_big_sign(span: Span) -> bool:
    """Such a glyph hangs from its origin, so its baseline is not that of its line."""
    return bool(BIG_FONTS.search(span.font)) and not any(map(str.isalnum, span.text))


def name_big_signs(page: pymupdf.Page, characters: Characters) -> None:
    """Gives each of these glyphs that has no name its sign."""
    fonts = characters.by_span([span["font"] for span in characters.spans])
    unnamed = [i for i, char in enumerate(characters.letters) if char == "\ufffd" and BIG_FONTS.search(fonts[i])]
    signs = big_signs(page) if unnamed else {}
    traced = (span for span in page.get_texttrace() if span["font"] in signs) if signs else ()
    at = {
        (round(x), round(y)): signs[span["font"]].get(glyph) for span in traced for _, glyph, (x, y), _ in span["chars"]
    }
    for index in unnamed:
        x, y = characters.origins_N2[index].tolist()
        characters.letters[index] = at.get((round(x), round(y))) or "\ufffd"


def big_signs(page: pymupdf.Page) -> dict[str, dict[int, str]]:
    """For each such font of the page, the sign of each glyph that is a whole one. MuPDF cuts a font's name short."""
    fonts = {font[3].rpartition("+")[2][:24]: font[0] for font in page.get_fonts(full=True) if not font[-1]}
    return {name: _signs(page.parent.extract_font(xref)[3]) for name, xref in fonts.items() if BIG_FONTS.search(name)}


@lru_cache(maxsize=16)
def _signs(program: bytes) -> dict[int, str]:
    if not program:
        return {}
    font = pymupdf.Font(fontbuffer=program)
    names = {glyph: pymupdf.mupdf.fz_get_glyph_name2(font.this, glyph) for glyph in range(font.glyph_count)}
    return {glyph: _SIGNS[found[1]] for glyph, name in names.items() if (found := _NAME.fullmatch(name))}
