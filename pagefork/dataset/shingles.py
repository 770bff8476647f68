"""Shingles, the hashes of every run of four words, by which texts are compared.

A text has nearly the same shingles in labels, in Markdown and in a PDF's text layer. Those spell mathematics, accents
and punctuation differently, so all of that is left out, and with it any word of one or two letters.
"""

import re
import unicodedata
import zlib

import numpy as np

from pagefork.formats.latex import COMMAND
from pagefork.page import FURNITURE, Page

# A text with fewer shingles than this is a stock phrase, and sharing it proves nothing.
MIN_SHINGLES = 20
_WORDS = 4
_UNSPACED = "\u0e01-\u0eff\u3041-\u9fff"  # Thai, Lao, Japanese and Chinese, in which each character counts as a word.
_WORD = re.compile(rf"[^\W_{_UNSPACED}]{{3,}}|\d\d|[{_UNSPACED}]")
_MARKUP = re.compile(rf"{COMMAND.pattern}|</?[a-z]+(?: [a-z]+=\"[^\"<>]*\")*/?>|&[a-z]+;|\]\([^\s\[\]()]*\)")
_HYPHENS = re.compile(r"(?<=[^\W\d])[-\u00ad\u2010]\s*")
_ACCENTS = dict.fromkeys(code for code in range(0x300, 0x309B) if unicodedata.category(chr(code))[0] == "M")
_PRIME = np.uint64(0x9E3779B97F4A7C15)


def text_of(page: Page) -> str:
    """The page's own text. Running heads are left out, since unrelated pages share them."""
    return " ".join(block.content for block in page.blocks if block.content and block.category not in FURNITURE)


def shingles(text: str) -> np.ndarray:
    """The shingles in the order of the text, as 64-bit numbers."""
    plain = _HYPHENS.sub("", _MARKUP.sub(" ", text))
    if not plain.isascii():
        plain = unicodedata.normalize("NFKD", plain).translate(_ACCENTS)
    words = np.fromiter(map(zlib.crc32, map(str.encode, _WORD.findall(plain.casefold()))), np.uint64)
    count = max(len(words) - _WORDS + 1, 0)
    hashes = np.zeros(count, np.uint64)
    for offset in range(_WORDS):
        hashes = (hashes + words[offset : offset + count]) * _PRIME
    return hashes
