"""Finds the LaTeX source of a formula that is printed on a page."""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate
from typing import NamedTuple

from rapidfuzz import fuzz, process

from pagefork.formats.katex import cut, letters, renders
from pagefork.formats.symbols import KNOWN
from pagefork.page import Source
from pagefork.weak_labels.content.source import CONTEXT, Formula, Paper
from pagefork.weak_labels.layout.ink import BIG, ITALIC, UNKNOWN, Glyph
from pagefork.weak_labels.layout.rules import BAR, UNDERLINE
from pagefork.weak_labels.mathematics.fitting import Fit, fit
from pagefork.weak_labels.mathematics.shape import WORD_LETTER, Shape, shape_of
from pagefork.weak_labels.mathematics.signs import TRUSTED, plain_sign
from pagefork.weak_labels.mathematics.tidy import tidy
from pagefork.weak_labels.mathematics.transcribe import alphabet_of, looks_like_math

_BREAK = re.compile(
    r"[-+=<>,]|\\(leq?|geq?|neq?|in|to|sim\w*|approx|equiv|times|cdot|pm|mid|\w*arrow|sub\w+|c[au]p|o\w+s)\b"
)
_COMMAND = re.compile(r"\\\\|\\(?!math|begin|end)[a-zA-Z]+")
_VARIANTS = dict(zip("𝜖𝜀𝜙𝜑𝜃𝜗𝜌𝜚𝜋𝜛", "ϵεϕφθϑρϱπϖ", strict=True))
_SHORTEST_PART = 8  # In letters. Fewer are found by chance in any long display.
_NEARBY = 200  # If more formulas than this have the same letters, only those nearest in the source are compared.


class Match(NamedTuple):
    latex: str
    exact: bool  # Whether this LaTeX has the shape that the page shows.


class Printed(NamedTuple):
    """A formula on the page, and what is around it."""

    glyphs: Sequence[Glyph]  # With its rules.
    is_display: bool
    locate: Callable[[], Source | None]
    before: str = ""  # The letters that are printed before it. `after` is the same.
    after: str = ""
    base: Glyph | None = None  # A letter of the words beside it, which shows where the main line is.


class Formulas:
    """An index of the paper's formulas by their letters, in the order in which TeX draws them.

    Only a formula with the printed shape matches. Among those, the fonts decide, and then the place: the
    surrounding words, the SyncTeX line, and which formula came before.
    """

    def __init__(self, paper: Paper) -> None:
        self._letters = paper.letters.lower()
        self._by_letters: dict[str, list[Formula]] = defaultdict(list)
        for formula in paper.formulas:
            self._by_letters[_key(formula.latex)].append(formula)
            if (known := _without_unknown_commands(formula.latex)) != formula.latex:
                self._by_letters[_key(known)].append(formula._replace(latex=known))
        self._keys = list(self._by_letters)
        self._latest = -1  # The number of the formula that was found last.

    def find(self, printed: Printed) -> Match | None:
        glyphs, is_display = printed.glyphs, printed.is_display
        key = letters("".join(glyph.char for glyph in glyphs)).casefold()
        is_math = is_display or looks_like_math(glyphs) or any(glyph.char == BAR for glyph in glyphs)
        printed = printed._replace(locate=cache(printed.locate))
        nearby = self._near(key, printed)
        fitting = {
            latex: (renders(latex), _agreement(shape_of(latex), paired, glyphs))
            for latex in dict.fromkeys(formula.latex for formula in nearby)
            if (paired := fits(latex, printed)) is not None
        }
        most = max(fitting.values(), default=(False, 0))
        best = [formula for formula in nearby if fitting.get(formula.latex) == most]
        if best:
            formula = min(best, key=lambda each: (each.number <= self._latest, each.number))
            is_sure = is_math or len(glyphs) >= 4 or any(glyph.emphasis & ITALIC for glyph in glyphs)
            is_sure &= not _prints_another_sign(formula.latex, glyphs)
            if not is_sure or len({each.latex for each in best}) > 1:
                formula = max(best, key=lambda each: self._placed(each, printed))
            # A few upright letters may be no formula at all, unless they stand in the right place.
            is_placed = is_sure or self._placed(formula, printed) > 0.7
            if is_placed and (key or not self._is_another_lone_sign(formula, printed)):
                self._latest = formula.number
                return Match(formula.latex, True)
        if is_display or not (printed.before and printed.after):
            for piece in self._pieces(key, printed) if is_math else ():
                if _key(piece) == key and fits(piece, printed) is not None:
                    return Match(piece, True)
        similar = process.extract(key, self._keys, scorer=fuzz.ratio, score_cutoff=50, limit=5) if is_math else []
        if is_display and len(key) > _SHORTEST_PART:
            longer = [other for other in self._keys if len(other) > len(key)]
            similar += process.extract(key, longer, scorer=fuzz.partial_ratio, score_cutoff=85, limit=5)
        scored = (
            (likeness / 25 + self._placed(f, printed), f)
            for like, likeness, _ in similar
            for f in self._near(like, printed)
        )
        likeliest = max(scored, key=lambda pair: pair[0], default=None)
        if not likeliest:
            return None
        formula = likeliest[1]
        return Match(_likeliest_rows(key, formula) if formula.environment else formula.latex, False)

    def _is_another_lone_sign(self, formula: Formula, printed: Printed) -> bool:
        """With no letters, any rare sign has the shape of any other. So its name or the words around it must agree."""
        signs = [atom.char for atom in shape_of(formula.latex).atoms if atom.kind == "sign"]
        if len(signs) != 1 or len(printed.glyphs) != 1 or plain_sign(printed.glyphs[0].char) in (*signs, UNKNOWN, BIG):
            return False
        around = len(printed.before[-CONTEXT:] + printed.after[:CONTEXT])
        return self._same_words(formula, printed) < 0.6 * around

    def _same_words(self, formula: Formula, printed: Printed) -> float:
        """About how many of the letters on both sides of the printed formula are those beside this one's source."""
        (start, end), before, after = formula.span, printed.before[-CONTEXT:].lower(), printed.after[:CONTEXT].lower()
        words = fuzz.ratio(before, self._letters[max(start - len(before), 0) : start]) * len(before)
        return (words + fuzz.ratio(after, self._letters[end : end + len(after)]) * len(after)) / 100

    def _placed(self, formula: Formula, printed: Printed) -> float:
        """How well the formula's place in the source agrees with the printed one's."""
        words = self._same_words(formula, printed) / CONTEXT
        is_same_kind = printed.is_display == bool(formula.environment)
        is_next = 0.6 / (formula.number - self._latest) if formula.number > self._latest else 0
        return _nearness(printed.locate(), formula.origin) + words + is_next - (not is_same_kind)

    def _near(self, key: str, printed: Printed) -> list[Formula]:
        formulas = self._by_letters.get(key, [])
        if len(formulas) <= _NEARBY:
            return formulas
        return sorted(formulas, key=lambda formula: -_nearness(printed.locate(), formula.origin))[:_NEARBY]

    def _pieces(self, key: str, printed: Printed) -> Iterator[str]:
        """Parts of longer formulas: some rows of a display, or one side of a page break in an inline formula."""
        holding = [formula for other in self._keys if key and key in other for formula in self._near(other, printed)]
        holding = [formula for formula in holding if bool(formula.environment) == printed.is_display]
        for formula in sorted(holding, key=lambda formula: -_nearness(printed.locate(), formula.origin))[:20]:
            yield from _rows_with(key, formula) if printed.is_display else _sides(formula.latex)


def fits(latex: str, printed: Printed) -> Fit | None:
    """How the LaTeX's atoms pair with the printed glyphs, or None if it has another shape."""
    shape = shape_of(latex)
    if not printed.base or (len(shape.lines) == 1 and abs(printed.base.baseline - printed.glyphs[0].baseline) < 0.1):
        return fit(shape, printed.glyphs)
    # The base is given a place just before the formula, so that it serves whichever side it is on.
    start = min(glyph.start for glyph in printed.glyphs[:3])
    base = printed.base._replace(char="a", start=start - 1, end=start)
    whole = Shape([WORD_LETTER])
    whole.add(shape)
    paired = fit(whole, [base, *printed.glyphs])
    return None if paired is None else {index - 1: glyph for index, glyph in paired.items() if index}


def _without_unknown_commands(latex: str) -> str:
    """A class's own command often only styles its argument. If it prints more, the formula will not fit without it.

    One that names an alphabet stays, since the alphabet is part of the meaning.
    """
    if renders(latex):
        return latex
    return " ".join(_COMMAND.sub(lambda name: name[0] if name[0] in KNOWN else "", latex).split())


def _key(latex: str) -> str:
    """Case is dropped, because small capitals read as capitals."""
    return shape_of(latex).letters.casefold()


def _agreement(shape: Shape, paired: Fit, glyphs: Sequence[Glyph]) -> int:
    """Counts what the shape leaves open and the print shows: fonts, the names of rare signs, and underlines."""
    underlines = sum(glyph.char == UNDERLINE for glyph in glyphs) - sum(atom.char == UNDERLINE for atom in shape.atoms)
    count = -abs(underlines)
    for index, glyph in paired.items():
        atom = shape.atoms[index]
        alphabet = atom.alphabet.removeprefix("text") or ("rm" if atom.alphabet else "")
        if atom.kind == "letter":
            count -= (alphabet in ("bf", "bm")) != (glyph.is_bold or "BOLD" in unicodedata.name(glyph.char[0], ""))
            count -= not atom.char.isascii() and _VARIANTS.get(glyph.char, glyph.char) != atom.parts
            own = alphabet_of(glyph).removeprefix("math").replace("boldsymbol", "bm")
            count -= atom.char.isascii() and atom.char.isalpha() and own != alphabet
        elif atom.kind == "sign":
            count -= (atom.char != plain_sign(glyph.char)) * (1 + (atom.char in TRUSTED))
    return count


def _prints_another_sign(latex: str, glyphs: Sequence[Glyph]) -> bool:
    """Whether a rare sign of the LaTeX may have been paired with a common one, as fonts' own names require."""
    signs = {atom.char for atom in shape_of(latex).atoms if atom.kind == "sign"}
    printed = {plain_sign(glyph.char) for glyph in glyphs}
    return bool(signs - TRUSTED - printed) and bool(printed & TRUSTED - signs)


def _sides(latex: str) -> Iterator[str]:
    for found in _BREAK.finditer(latex):
        yield from filter(renders, (latex[: found.end()].strip(), latex[found.end() :].strip()))


def _rows_with(key: str, formula: Formula) -> Iterator[str]:
    """The runs of a display's rows that have these letters."""
    rows, keys = _rows(formula.typed)
    ends = [0, *accumulate(map(len, keys))]
    for start in range(len(rows)):
        for end in range(bisect_left(ends, ends[start] + len(key)), len(ends)):
            if "".join(keys[start:end]) != key:
                break
            yield tidy("\\\\".join(rows[start:end]), formula.environment)


def _likeliest_rows(key: str, formula: Formula) -> str:
    """The run of a display's rows that is most like these letters. The rest may be on another page."""
    rows, keys = _rows(formula.typed)
    ends = [0, *accumulate(map(len, keys))]
    runs = [(0, len(rows))]
    for start in range(len(rows)):
        end = bisect_left(ends, ends[start] + len(key))
        runs += [(start, stop) for stop in (end, end - 1) if start < stop <= len(rows)]
    start, stop = max(runs, key=lambda run: fuzz.ratio(key, "".join(keys[run[0] : run[1]])))
    return formula.latex if stop - start == len(rows) else tidy("\\\\".join(rows[start:stop]), formula.environment)


@lru_cache(maxsize=256)
def _rows(typed: str) -> tuple[list[str], list[str]]:
    first, *later = cut(typed, ("\\\\", r"\cr"))
    rows = [first, *(re.sub(r"^\*?(\[[^]]*\])?", "", row) for row in later)]
    return rows, [_key(tidy(row)) for row in rows]


def _nearness(printed_at: Source | None, typed_at: Source) -> float:
    """A score from 0 to 1. SyncTeX may report a later line than the true one, but never an earlier one."""
    if printed_at is None or printed_at.file != typed_at.file:
        return 0
    lines = printed_at.line - typed_at.line
    return 1 / (1 + (lines / 8 if lines >= 0 else -lines))
