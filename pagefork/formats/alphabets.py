"""Writes a letter in one of Unicode's mathematical alphabets, since Chromium ignores MathML's `mathvariant`."""

import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

_UNICODE_NAMES = {"sans": "SANS-SERIF", "sans-serif": "SANS-SERIF", "upright": "", "normal": ""}
# Some letters, such as the R of the reals, were in Unicode before their alphabets, and have names of another form.
_OLDER_NAMES = {"FRAKTUR": "BLACK-LETTER"}
_LETTER = re.compile(r"(?:LATIN |GREEK )?(?:LUNATE )?(.*)")


class Font(NamedTuple):
    alphabet: str | None = None  # As `latex.py` or `mathvariant` names it. With none, letters are italic.
    is_heavy: bool = False  # Within `\boldsymbol`, which makes any alphabet bold.

    def within(self, name: str | None) -> "Font":
        if name in ("heavy", "bold-italic"):
            return self._replace(is_heavy=True)
        return self._replace(alphabet=name or self.alphabet)


@lru_cache(4096)
def styled(character: str, font: Font) -> str:
    """The character as TeX would set it in this font, or itself if Unicode has no such form."""
    letter = _LETTER.sub(r"\1", unicodedata.name(character, ""), count=1).replace("LETTER ", "")
    is_greek, alphabet = "GREEK" in unicodedata.name(character, ""), font.alphabet
    if is_greek and not character.isupper():
        alphabet = "italic"  # TeX's alphabets have no small Greek letters.
    elif alphabet is None:
        alphabet = "italic" if character.isalpha() and not is_greek else "upright"
    style = _UNICODE_NAMES.get(alphabet, alphabet.upper())
    if (style, character, font.is_heavy) == ("ITALIC", "h", False):
        return "\N{PLANCK CONSTANT}"
    styles = [f"BOLD {style}", f"{style} BOLD", style] if font.is_heavy else [style]
    names = [f"MATHEMATICAL {each.strip()} {letter}" for each in styles]
    for name in (*names, f"{_OLDER_NAMES.get(style, style)} {letter}"):
        with suppress(KeyError):
            return unicodedata.lookup(name)
    return character
