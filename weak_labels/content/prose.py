"""Writes a block's content as it is printed: words from the page's glyphs, and mathematics from the source."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from statistics import median

from pagefork.page import Box, Source
from pagefork.weak_labels.content.formulas import Formulas, Match
from pagefork.weak_labels.content.latex import letters, renders
from pagefork.weak_labels.content.source import CONTEXT
from pagefork.weak_labels.content.transcribe import looks_like_math, script_of, transcribe
from pagefork.weak_labels.layout.ink import BIG, Glyph, bounds_of
from pagefork.weak_labels.layout.lines import lines, separator, split
from pagefork.weak_labels.layout.signs import QED

_ACCENTS = dict(
    zip("`´ˆ˜¯˘˙¨˚˝ˇ¸˛", "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328", strict=True)
)
_LIGATURES = str.maketrans({char: unicodedata.normalize("NFKC", char) for char in "ﬀﬁﬂﬃﬄﬅﬆ"})
_URL = re.compile(r"https?:|ftp:|www\.|doi:|10\.\d{4,}/")


@dataclass
class Prose:
    """Writes the content of one page's blocks, and notes mathematics whose LaTeX it could not find."""

    formulas: Formulas
    hyphenated: set[str]
    locate: Callable[[Box], Source | None]
    ruled: set[int]  # The serials of the formulas that are drawn with a rule: a fraction, a root or a bar.
    problems: list[str] = field(default_factory=list)

    def text(self, glyphs: Sequence[Glyph]) -> str:
        """The glyphs as one line of text. Words that were hyphenated at a line break are made whole."""
        text = re.sub(r"(?<!\w)(\w*)-\n(?=(\w*))", self._join, self._lines(glyphs))
        return re.sub(r"(?<=\S[–—])\n|(?<=\S/)\n(?=\S*[./])", "", text).replace("\n", " ")

    def code(self, glyphs: Sequence[Glyph], environment: str) -> str:
        """The glyphs as lines of code, with their indentation."""
        # The listings package may spread letters over fixed columns, where only a much wider gap is a space.
        spread = sum(0.03 < (b.start - a.end) / a.size < 0.45 for a, b in pairwise(glyphs))
        if environment == "lstlisting" and spread > 0.25 * len(glyphs):
            glyphs = [glyph._replace(end=glyph.end + 0.32 * glyph.size) for glyph in glyphs]
        width = median(glyph.end - glyph.start for glyph in glyphs) or 1
        rows = [_number_and_rest(line) for line in lines(glyphs)]
        if sum(bool(number) for number, _ in rows) < max(len(rows) / 2, 2):
            rows = [((), line) for line in lines(glyphs)]
        margin = min((rest[0].start for _, rest in rows if rest), default=0)
        column = max(len(number) + bool(number) for number, _ in rows)
        return "\n".join(
            (_words(number).ljust(column + round((rest[0].start - margin) / width)) + self._lines(rest, "$"))
            if rest
            else _words(number)
            for number, rest in rows
        )

    def formula(self, glyphs: Sequence[Glyph], box: Box) -> str:
        if glyphs[0].char == QED and len(glyphs) == 1:
            return r"\square"
        match = self.formulas.find(glyphs, self.locate(box), display=True)
        return self._latex(glyphs, match, ()) or " ".join(_words(glyphs).split())

    def _lines(self, glyphs: Sequence[Glyph], dollar: str = r"\$") -> str:
        runs = [list(run) for _, run in groupby(glyphs, key=lambda glyph: glyph.math)]
        printed = [letters("".join(glyph.char for glyph in run)) for run in runs]
        text = ""
        for index, run in enumerate(runs):
            text += _between(runs[index - 1], run) if index else ""
            if run[0].math:
                before = "".join(printed[max(index - CONTEXT, 0) : index])
                neighbours = [other[-1] for other in runs[max(index - 4, 0) : index] if not other[0].math][-1:]
                neighbours += [other[0] for other in runs[index + 1 : index + 5] if not other[0].math][:1]
                neighbours += [max(other, key=lambda glyph: glyph.size) for other in runs[max(index - 1, 0) : index]]
                # Every neighbour may be in math mode, since LaTeX sets a URL in it too.
                neighbours = neighbours or [other[0] for other in runs[index + 1 : index + 2]]
                math = self._math(run, neighbours, before, "".join(printed[index + 1 : index + CONTEXT]))
                # Two formulas that touch would read as the `$$` of a display.
                touching = math.startswith("$") and text.endswith("$") and not text.endswith(r"\$")
                text = text[:-1] + ("{}" if math[1] in "^_" else " ") + math[1:] if touching else text + math
            else:
                text += _words(run).replace("$", dollar)
        return text

    def _math(self, run: list[Glyph], neighbours: list[Glyph], before: str, after: str) -> str:
        words = _words(run).replace("$", r"\$")
        if _URL.match(words):
            return words.replace("\n", "").replace("∼", "~")
        script = next((s for other in neighbours for s in "^_" if all(script_of(g, other) == s for g in run)), "")
        is_mark = bool(script) and run[0].math not in self.ruled
        match = self.formulas.find(run, self.locate(bounds_of(run[:1])), display=False, before=before, after=after)
        if match and is_mark and not re.match(r"[{} ]*(\\\w+[ {]*)?[_^']", match.latex):
            match = None  # It is a footnote's mark, which merely has the same digit as some formula.
        if not (match and match.exact) and not is_mark and not looks_like_math(run):
            return words
        latex = self._latex(run, match, neighbours)
        return f"${latex}$" if latex else words

    def _latex(self, glyphs: Sequence[Glyph], match: Match | None, neighbours: Sequence[Glyph]) -> str | None:
        if match and match.exact and renders(match.latex):
            return match.latex
        if self.ruled.isdisjoint(glyph.math for glyph in glyphs) and (latex := transcribe(glyphs, neighbours)):
            return latex
        if not (match and match.exact):
            self.problems.append("a formula's source was not found")
        return match.latex if match else None

    def _join(self, match: re.Match[str]) -> str:
        left, right = match.groups()
        breaks_a_word = left[-1:].isalpha() and right[:1].isalpha() and left[-1].isupper() >= right[0].isupper()
        return left if breaks_a_word and f"{left}-{right}".lower() not in self.hyphenated else f"{left}-"


def _number_and_rest(line: Sequence[Glyph]) -> tuple[Sequence[Glyph], Sequence[Glyph]]:
    word = next(split(line, separator))
    is_number = re.fullmatch(r"\d+[:.]?", _words(word))
    return (word, line[len(word) :]) if is_number else ((), line)


def _between(before: list[Glyph], after: list[Glyph]) -> str:
    """The space or line end between two runs of glyphs.

    A formula's last glyph, such as one in a denominator, need not be its rightmost, so the gap is measured from its
    last few.
    """
    gap = separator(before[-1], after[0])
    if gap and (before[0].math or after[0].math):
        left = max(
            glyph.end for glyph in before[-8:] if abs(glyph.baseline - before[-1].baseline) < 0.9 * before[-1].size
        )
        # A fraction or a script carries a little space of its own.
        widest = 0.3 if after[0].char in ".,;:)]" or before[-1].char in "([" else 0.13
        return "" if -2 < after[0].start - left < widest * max(before[-1].size, after[0].size) else gap
    return gap


def _words(glyphs: Sequence[Glyph]) -> str:
    """The glyphs' text. Older fonts print an accent as a separate glyph, which is combined with its letter here."""
    text, previous, waiting = "", None, ""
    for glyph, following in zip(glyphs, [*glyphs[1:], None], strict=False):
        accent = _ACCENTS.get(glyph.char)
        middle = (glyph.start + glyph.end) / 2 if accent else 0
        if accent and following and following.start < middle < following.end + 0.2 * glyph.size:
            waiting += accent
        elif accent and previous and previous.start < middle < previous.end:
            text += accent
        else:
            text += separator(previous, glyph) if previous else ""
            text += glyph.char.replace("ı", "i") + waiting if waiting else glyph.char
            previous, waiting = glyph, ""
    return unicodedata.normalize("NFC", text.translate(_LIGATURES).replace(BIG, "\ufffd"))
