"""Normalises texts and formulas as OmniDocBench does before it compares them."""

import re
import unicodedata

from pylatexenc.latex2text import LatexNodes2Text

# OmniDocBench's definition, which its scores depend on. It also takes `\(...\)`, which other parsers write.
SCORED_MATH = re.compile(r"(?<!\\)\$(.*?)\$|\\\((.*?)\\\)")

_TO_TEXT = LatexNodes2Text()
_STYLE = re.compile(
    r"\\(?:tag|hspace|begin|end)\{.*?\}|\\arraycolsep.*?\}|\\math(?:bf|rm|normal|it|bb|cal|scr|frak|sf|tt)|\\text(?:bf)?"
    r"|\\bold(?:math|symbol)|\\bm|\\symbf(?:it)?|\\operatorname|\\(?:scriptscript|display)style|\\notag|\\setlength"
    r"|\\coloneqq|\\(?:thick|thin|med|nobreak|negmed|en)?space|\\q?quad|\\left|\\right|\$\$|\s"
)
_BRACED_TOKEN = re.compile(r"(?<!\\)\{(\\[a-z]+|[^{}\\])\}")


def latex_as_text(latex: str) -> str:
    try:
        return str(_TO_TEXT.latex_to_text(latex + " ")).strip()
    except Exception:  # pylatexenc fails in many ways on what a model writes.
        return latex


def without_math(text: str) -> str:
    """Replaces inline mathematics with Unicode text."""

    def plain(math: re.Match[str]) -> str:
        latex = re.sub(r"\\[\\_&%^]", "", math[1] or math[2] or "")
        return latex_as_text(latex) if "\\" in latex else latex

    return SCORED_MATH.sub(plain, text)


def word_characters(text: str) -> str:
    """Keeps only letters and digits. Some truth spells its tabs and line ends as `\\t` or `/n`, so those go too."""
    return re.sub(r"[\\/][tn]|\W", "", unicodedata.normalize("NFC", text))


def plain_text(text: str) -> str:
    return word_characters(without_math(text))


def plain_formula(latex: str) -> str:
    """The formula without fonts, spacing, letter case or a final full stop."""
    return _STYLE.sub("", latex.strip().strip(".")).lower()


def inline_formulas(text: str) -> list[str]:
    return list(filter(None, (a or b for a, b in SCORED_MATH.findall(text))))


def plain_inline(latex: str) -> str:
    """Like `plain_formula`, and without braces around one token, which would be much of so short a formula."""
    plain, count = plain_formula(latex), 1
    while count:
        plain, count = _BRACED_TOKEN.subn(r"\1", plain)
    return plain
