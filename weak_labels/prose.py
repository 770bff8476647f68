"""Content as printed: words from the page's glyphs, with mathematics from the source."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from statistics import median

from pagefork.page import Box, Source
from pagefork.weak_labels.formulas import Formulas, looks_like_math, printed_letters
from pagefork.weak_labels.ink import Glyph, bounds_of
from pagefork.weak_labels.source import CONTEXT

_ACCENTS = dict(
    zip("`´ˆ˜¯˘˙¨˚˝ˇ¸˛", "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328", strict=True)
)
_LIGATURES = str.maketrans({char: unicodedata.normalize("NFKC", char) for char in "ﬀﬁﬂﬃﬄﬅﬆ"})


@dataclass
class Prose:
    """Writes the content of one page's blocks, and notes where it is unsure."""

    formulas: Formulas
    hyphenated: set[str]
    locate: Callable[[Box], Source | None]
    problems: list[str] = field(default_factory=list)

    def text(self, glyphs: Sequence[Glyph]) -> str:
        """One line, with words that a line break split made whole."""
        text = re.sub(r"(\w*)-\n(?=(\w*))", self._join, self._lines(glyphs))
        return re.sub(r"(?<=\S[–—])\n|(?<=\S/)\n(?=\S*[./])", "", text).replace("\n", " ")

    def code(self, glyphs: Sequence[Glyph], environment: str) -> str:
        """Lines, with their indentation."""
        # The listings package may spread letters over fixed columns, where only a much wider gap is a space.
        spread = sum(0.03 < (b.start - a.end) / a.size < 0.45 for a, b in pairwise(glyphs))
        if environment == "lstlisting" and spread > 0.25 * len(glyphs):
            glyphs = [glyph._replace(end=glyph.end + 0.32 * glyph.size) for glyph in glyphs]
        margin = min(glyph.start for glyph in glyphs)
        width = median(glyph.end - glyph.start for glyph in glyphs) or 1
        lines = split(glyphs, lambda before, after: separator(before, after) == "\n")
        return "\n".join(" " * round((line[0].start - margin) / width) + self._lines(line, "$") for line in lines)

    def formula(self, glyphs: Sequence[Glyph], box: Box) -> str:
        match = self.formulas.find(glyphs, self.locate(box), display=True)
        if not (match and match.exact):
            self.problems.append("a formula disagrees with its source")
        return match.latex if match else " ".join(_words(glyphs).split())

    def _lines(self, glyphs: Sequence[Glyph], dollar: str = r"\$") -> str:
        runs = [list(run) for _, run in groupby(glyphs, key=lambda glyph: glyph.math)]
        printed = [printed_letters(run) for run in runs]
        text = ""
        for index, run in enumerate(runs):
            text += separator(runs[index - 1][-1], run[0]) if index else ""
            if run[0].math:
                before = "".join(printed[max(index - CONTEXT, 0) : index])
                neighbours = [other[-1] for other in runs[max(index - 4, 0) : index] if not other[0].math][-1:]
                neighbours += [other[0] for other in runs[index + 1 : index + 5] if not other[0].math][:1]
                math = self._math(run, neighbours, before, "".join(printed[index + 1 : index + CONTEXT]))
                # Two formulas that touch would read as the `$$` of a display.
                touching = math.startswith("$") and text.endswith("$") and not text.endswith(r"\$")
                text = text[:-1] + ("{}" if math[1] in "^_" else " ") + math[1:] if touching else text + math
            else:
                text += self._checked(_words(run)).replace("$", dollar)
        return text

    def _math(self, run: list[Glyph], neighbours: list[Glyph], before: str, after: str) -> str:
        raised = any(all(_is_above(glyph, other) for glyph in run) for other in neighbours)
        match = self.formulas.find(run, self.locate(bounds_of(run[:1])), display=False, before=before, after=after)
        if match and match.exact and (not raised or match.latex.lstrip("{} ").startswith("^")):
            return f"${match.latex}$"
        words = _words(run).replace("$", r"\$")
        if raised:
            return "$^{" + re.sub(r"[#%&_{}]", r"\\\g<0>", self._checked(words).replace("\n", " ")) + "}$"
        if looks_like_math(run):
            self.problems.append("mathematics in a line disagrees with its source")
            return f"${match.latex}$" if match else words
        return self._checked(words.replace("\n", "") if re.match(r"https?:|www\.", words) else words)

    def _checked(self, words: str) -> str:
        if "\ufffd" in words:
            self.problems.append("a glyph has no Unicode character")
        if re.search(r"\?\?|[\[(]\?[\]),]", words):
            self.problems.append("a reference is not resolved")
        return words

    def _join(self, match: re.Match[str]) -> str:
        left, right = match.groups()
        breaks_a_word = left[-1:].isalpha() and right[:1].isalpha() and left[-1].isupper() >= right[0].isupper()
        return left if breaks_a_word and f"{left}-{right}".lower() not in self.hyphenated else f"{left}-"


def separator(before: Glyph, after: Glyph) -> str:
    """TeX prints no spaces, only gaps."""
    size = max(before.size, after.size)
    drop = after.baseline - before.baseline
    if abs(drop) > 1.2 * size or (drop > 0.6 * size and after.start < before.start):
        return "\n"
    return " " if after.start - before.end > 0.13 * size else ""


def split(glyphs: Sequence[Glyph], between: Callable[[Glyph, Glyph], object]) -> Iterator[Sequence[Glyph]]:
    """Cuts wherever `between` is true of two neighbours, but never inside a formula."""
    cuts = [i for i, (a, b) in enumerate(pairwise(glyphs), 1) if not (a.math and a.math == b.math) and between(a, b)]
    return (glyphs[start:end] for start, end in pairwise([0, *cuts, len(glyphs)]) if start < end)


def _is_above(glyph: Glyph, neighbour: Glyph) -> bool:
    return glyph.size < 0.9 * neighbour.size and 0.15 < (neighbour.baseline - glyph.baseline) / neighbour.size < 0.8


def _words(glyphs: Sequence[Glyph]) -> str:
    """Older fonts print an accent as a glyph of its own, over or under its letter."""
    text, previous, waiting = "", None, ""
    for glyph, following in zip(glyphs, [*glyphs[1:], None], strict=True):
        middle = (glyph.start + glyph.end) / 2
        if glyph.char in _ACCENTS and following and following.start < middle < following.end + 0.2 * glyph.size:
            waiting += _ACCENTS[glyph.char]
        elif glyph.char in _ACCENTS and previous and previous.start < middle < previous.end:
            text += _ACCENTS[glyph.char]
        else:
            text += separator(previous, glyph) if previous else ""
            text += (glyph.char.replace("ı", "i") if waiting else glyph.char) + waiting
            previous, waiting = glyph, ""
    return unicodedata.normalize("NFC", text.translate(_LIGATURES))
