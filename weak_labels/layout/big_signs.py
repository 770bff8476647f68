"""Names TeX's large operators, delimiters and wide accents. Their fonts give them no Unicode, but name each glyph."""

import re
from functools import lru_cache

import pymupdf

BIG_FONTS = re.compile(r"EX\d|Extension|exa?s?\d*$|esint|MathEx|LargeSym|MTEX|MT2EX", re.IGNORECASE)

_SIGNS = {
    "summation": "∑", "product": "∏", "integral": "∫", "union": "⋃", "intersection": "⋂", "radical": "√",
    "hatwide": "ˆ", "tildewide": "˜", "parenleft": "(", "parenright": ")", "bracketleft": "[", "bracketright": "]",
    "braceleft": "{", "braceright": "}", "angbracketleft": "⟨", "angbracketright": "⟩", "floorleft": "⌊",
    "floorright": "⌋", "ceilingleft": "⌈", "ceilingright": "⌉",
}  # fmt: skip
_NAME = re.compile(rf"({'|'.join(_SIGNS)})(text|display|[bB]igg?|r|st)?")  # A piece of a sign has another ending.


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
