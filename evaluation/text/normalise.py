"""What is left of a text or a formula when OmniDocBench compares it."""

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


def latex_as_text(latex: str) -> str:
    try:
        return str(_TO_TEXT.latex_to_text(latex + " ")).strip()
    except Exception:  # pylatexenc has many ways to fail on what a model writes
        return latex


def without_math(text: str) -> str:
    """Mathematics in a line becomes Unicode."""

    def plain(math: re.Match[str]) -> str:
        latex = re.sub(r"\\[\\_&%^]", "", math[1] or math[2] or "")
        return latex_as_text(latex) if "\\" in latex else latex

    return SCORED_MATH.sub(plain, text)


def word_characters(text: str) -> str:
    """Some truth has its tabs and line ends written out, with either slash."""
    return re.sub(r"[\\/][tn]|\W", "", unicodedata.normalize("NFC", text))


def plain_text(text: str) -> str:
    return word_characters(without_math(text))


def plain_formula(latex: str) -> str:
    """Without fonts, spacing, case or a full stop."""
    return _STYLE.sub("", latex.strip().strip(".")).lower()
