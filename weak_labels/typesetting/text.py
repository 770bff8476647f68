"""Writes a document's text as LaTeX. This is the only way by which that text reaches TeX, and it all stays text."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from pagefork.formats.direction import is_right_to_left
from pagefork.formats.katex import renders
from pagefork.formats.paragraphs import UNSPACED
from pagefork.weak_labels.typesetting.fonts import Script

_ESCAPES = {char: f"\\{char}" for char in "#$%&_{}"} | {
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "[": "{[}", "]": "{]}",
    "*": "{*}", "\u00a0": " ",
}  # fmt: skip
_LONG_WORD = re.compile(r"[!-~]{14,}")
_BREAK = "\ue000"  # It stands for a place where a line may end. The document's own private characters are dropped.
_MOST_UNBROKEN = 24


class Span(NamedTuple):
    text: str
    commands: tuple[str, ...] = ()  # Each is one of ours that takes the text, such as `textbf`.
    is_math: bool = False
    note: "Text" = ()  # The text of a footnote that stands here.


Text = tuple[Span, ...]


def plain(text: Text) -> str:
    return " ".join("".join(span.text for span in text).split())


def printable(text: str) -> str:
    """The text without control characters and others that print nothing. Persian needs the zero-width non-joiner."""
    return "".join(
        char
        for char in unicodedata.normalize("NFC", text)
        if char in "\n\t\u200c" or (unicodedata.category(char)[0] != "C" and not "\ufe00" <= char <= "\ufe0f")
    )


def is_safe_math(latex: str) -> bool:
    """Whether a formula has only commands in our list of KaTeX's, none of which reads, writes or defines anything."""
    return latex.isascii() and "^^" not in latex and "\n\n" not in latex and bool(latex.strip()) and renders(latex)


class _Char(NamedTuple):
    char: str
    span: Span


class TextWriter:
    """Writes text in the fonts of a document's scripts, and keeps all that it has written."""

    def __init__(self, scripts: Sequence[Script]) -> None:
        self.script = scripts[0]
        self.has_both_directions = any(script.is_right_to_left for script in scripts)
        self.written: list[str] = []
        self._patterns = {script: re.compile(f"[{script.letters}]") for script in scripts}
        self._scripts: dict[str, Script | None] = {}

    def words(self, text: str) -> str:
        return self.line((Span(text),))

    def line(self, text: Text) -> str:
        """Text that may stand within any paragraph, heading or cell."""
        latex = self._with_directions(text)
        if not self.has_both_directions or not latex:
            return latex
        return rf"\{'RL' if is_right_to_left(plain(text)) else 'LR'}{{{latex}}}"

    def paragraph(self, text: Text) -> str:
        """Text that is a whole paragraph, which takes the direction of most of its letters."""
        latex, is_rtl = self._with_directions(text), is_right_to_left(plain(text))
        if is_rtl == self.script.is_right_to_left or not latex:
            return latex
        direction = "RTL" if is_rtl else "LTR"
        return rf"\begin{{{direction}}}{latex}\end{{{direction}}}"

    def code(self, line: str) -> str:
        """A line of code, with every one of its spaces."""
        self.written.append(line := printable(line).expandtabs(4).rstrip())
        chars = [_Char(char, Span("")) for char in _with_breaks(line)]
        return r"\mbox{}" + self._with_fonts(chars, is_rtl=False).replace(" ", "\\ ")

    def _with_directions(self, text: Text) -> str:
        chars = list(_chars(text))
        self.written.append("".join(char for char, _ in chars).replace(_BREAK, ""))
        if not self.has_both_directions:
            return self._with_fonts(chars, is_rtl=False)
        is_rtl, latex = is_right_to_left(plain(text)), ""
        for run_is_rtl, run in groupby(zip(_directions(chars, is_rtl=is_rtl), chars, strict=True), lambda own: own[0]):
            inner = self._with_fonts([char for _, char in run], is_rtl=run_is_rtl)
            latex += inner if run_is_rtl == is_rtl else rf"\{'RL' if run_is_rtl else 'LR'}{{{inner}}}"
        return latex

    def _with_fonts(self, chars: list[_Char], *, is_rtl: bool) -> str:
        latex = ""
        for span, run in groupby(chars, lambda char: char.span._replace(text="") if char.char else char.span):
            if span.is_math:
                inner = rf"\({span.text}\)" * len(list(run))
            elif span.note:
                inner = rf"\footnote{{{self.line(span.note)}}}"
            else:
                inner = "".join(self._in_scripts("".join(char for char, _ in run), is_rtl=is_rtl))
            for command in span.commands:
                inner = rf"\{command}{{{inner}}}"
            latex += inner
        return latex

    def _in_scripts(self, text: str, *, is_rtl: bool) -> Iterator[str]:
        """Signs and spaces that run from the right need that script's font, which mirrors its brackets."""
        usual = next((script for script in self._patterns if script.is_right_to_left), None) if is_rtl else None
        for script, run in groupby(text, lambda char: self._script(char) or usual):
            if script and script.fonts:
                yield rf"{{\{script.name}font{{}}{''.join(map(_escaped, run))}}}"
            else:
                yield "".join(_escaped(char) if script or _is_common(char) else rf"\anyfont{{{char}}}" for char in run)

    def _script(self, char: str) -> Script | None:
        if char not in self._scripts:
            found = (script for script, pattern in self._patterns.items() if pattern.match(char))
            self._scripts[char] = None if "\u017f" < char < "\u0250" else next(found, None)
        return self._scripts[char]


def _chars(text: Text) -> Iterator[_Char]:
    """The characters, with one space for each run of white space. A formula or a footnote is one empty character."""
    last, space = "", None
    for span in text:
        for char in [""] if span.is_math or span.note else _with_breaks(printable(span.text)):
            if char.isspace() and char != "\u3000":
                space = space or _Char(" ", span)
                continue
            if space and last and not re.fullmatch(UNSPACED * 2, last + char):
                yield space
            yield _Char(char, span)
            last, space = char or "$", None


def _with_breaks(text: str) -> str:
    """Lets a path or an address break after its signs, since it may be wider than its column."""

    def broken(word: re.Match[str]) -> str:
        after_signs = re.sub(r"(?<=\w\w[/._])(?=\w\w)", _BREAK, word[0])
        return re.sub(f"[^{_BREAK}]{{{_MOST_UNBROKEN}}}(?=[^{_BREAK}]{{4}})", rf"\g<0>{_BREAK}", after_signs)

    return _LONG_WORD.sub(broken, text)


def _directions(chars: list[_Char], *, is_rtl: bool) -> list[bool]:
    """Whether each character runs from the right. Signs take their neighbours' direction, if those agree."""

    def own(char: _Char) -> bool | None:
        kind = unicodedata.bidirectional(char.char or "a")
        is_code = "texttt" in char.span.commands and char.char != " "
        return True if kind in ("R", "AL") else False if kind == "L" or is_code else None

    runs = [(direction, list(run)) for direction, run in groupby(chars, own)]
    directions: list[bool] = []
    for index, (direction, run) in enumerate(runs):
        before = runs[index - 1][0] if index else is_rtl
        after = runs[index + 1][0] if index + 1 < len(runs) else is_rtl
        signs = "".join(char for char, _ in run)
        if direction is not None or before == after:
            directions += [bool(before if direction is None else direction)] * len(run)
            continue
        # A number that follows a Latin word belongs to it, as a version does to its program.
        number = re.match(r"[ .-]?\d+([.-]\d+)*", signs) if not before else None
        taken = number.end() if number else 0
        directions += [False] * taken + [is_rtl] * (len(run) - taken)
    return directions


def _is_common(char: str) -> bool:
    return char <= "\u00ff" or char in f"–—‘’“”…•{_BREAK}" or bool(unicodedata.combining(char))


def _escaped(char: str) -> str:
    return r"\allowbreak{}" if char == _BREAK else _ESCAPES.get(char, char)
