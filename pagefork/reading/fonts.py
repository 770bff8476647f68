"""Tells a font's weight and slant from its name, and from the flags that MuPDF reads in the font itself."""

import re
from functools import lru_cache

import pymupdf

MATH_FONT = re.compile(
    r"math|cmmi|cmsy|cmex|msbm|eu[frs][mb]|rsfs|[tp]xmi|txsy"
    r"|^r?mtmi|^mtsy|^kp--m|^ntx(b?mi|sy)|^newp?t?xb?mi|^npxb?mi",
    re.IGNORECASE,
)
MONOSPACED = re.compile(r"mono(?!type)|courier|consol|menlo|typewriter|^(cm|sf|ec|tx|t1x)i?tt|NimbusMon", re.IGNORECASE)
_BOLD = re.compile(
    r"bold|black|heavy|demi|-medi$|-mediital|[-.](bd?i?|sb)$|^(cm|sf|ec)(ss)?bx?(ti|sl)?\d|^cm(mib|bsy)\d"
    r"|^lin(libertine|biolinum)[to][bz]|^(r|n|new)?[tp]x(b|tt?b)",
    re.IGNORECASE,
)
# The fonts of the AMS call their plain weight "medium", which MuPDF takes for bold.
_MEDIUM = re.compile(r"(ms[ab]m|eu[frs]m)\d", re.IGNORECASE)
_ITALIC = re.compile(
    r"ital|oblique|[-.]\w*it$|\.b?i$|^(cm|sf|ec)(bx)?(ti|sl)\d|^sfbi\d|^lin(libertine|biolinum)[to][bz]?i$",
    re.IGNORECASE,
)


@lru_cache(maxsize=1024)
def is_bold(font: str, flags: int) -> bool:
    return bool(_BOLD.search(font) or (flags & pymupdf.TEXT_FONT_BOLD and not _MEDIUM.match(font)))


@lru_cache(maxsize=1024)
def is_italic(font: str, flags: int) -> bool:
    return bool(_ITALIC.search(font) or flags & pymupdf.TEXT_FONT_ITALIC)
