"""Finds the LaTeX source of a formula that is printed on a page."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from rapidfuzz import fuzz, process

from pagefork.page import Source
from pagefork.weak_labels.content.latex import cut, letters, renders, spell, tidy
from pagefork.weak_labels.content.source import CONTEXT, Formula, Paper
from pagefork.weak_labels.content.transcribe import looks_like_math
from pagefork.weak_labels.layout.ink import BIG, UNKNOWN, Glyph

_SAME_SIGNS = str.maketrans("−–∗…⋯⋅∙∣′’", "--*.··•|''")
_BREAK = re.compile(r"[-+=<>]|\\(leq?|geq?|neq?|in|to|sim\w*|approx|equiv|times|cdot|\w*arrow|sub\w+|c[au]p|o\w+s)\b")
_COMMON_SIGNS = set("+-=<>,;()[]/≤≥∈×±→←∞≈∼≡⊂⊗∪∩'")
_BUILT_SIGNS = [
    (re.compile(commands), parts)
    for commands, parts in {
        r"arrow|harpoon|\\(to|gets|\w*mapsto|impl\w+|iff|vec|\w*relbar)\b": "-=→←,",
        r"\\(models|cong|n?e|neq|\w*colon\w*|doteq|not\w*|n[a-z]+)\b": "=∼≈/∈≡⊂<>≤≥-",
        r"\\(pmod|pod|\w*binom|choose|genfrac|[lr]brack|begin)\b": "()[]",
        r"\\sqrt\s*\[": "[]",
        r"\\text|\\mathrm": "-",
        r"\\(big|mathop|set|[bB]ra|[kK]et)": "∪∩⊗×",
    }.items()
]
_NEARBY = 200  # If more formulas than this have the same letters, only those nearest in the source are compared.


class Match(NamedTuple):
    latex: str
    exact: bool  # Whether this LaTeX would print exactly the letters and digits that the page shows.


class Formulas:
    """An index of the paper's formulas by their letters, which are sorted because TeX may print them in any order.

    Among formulas with the same letters, the surrounding words and the SyncTeX line decide.
    """

    def __init__(self, paper: Paper) -> None:
        self._letters = paper.letters.lower()
        self._by_letters: dict[str, list[Formula]] = defaultdict(list)
        for formula in paper.formulas:
            self._by_letters[_key(formula.printed)].append(formula)
        self._keys = list(self._by_letters)

    def find(
        self, glyphs: Sequence[Glyph], at: Source | None, *, display: bool, before: str = "", after: str = ""
    ) -> Match | None:
        """The best match for the printed glyphs. `before` and `after` are the letters that are printed around them."""
        printed = "".join(glyph.char for glyph in glyphs)
        key, signs, is_math = _key(printed), _signs(printed), display or looks_like_math(glyphs)
        before, after = before[-CONTEXT:].lower(), after[:CONTEXT].lower()

        def weigh(formula: Formula, likeness: float) -> float:
            start, end = formula.span
            placed = _nearness(at, formula.origin) + (
                fuzz.ratio(before, self._letters[max(start - len(before), 0) : start]) * len(before)
                + fuzz.ratio(after, self._letters[end : end + len(after)]) * len(after)
            ) / (100 * CONTEXT)
            same_signs = fuzz.ratio(signs, _signs(formula.printed)) / 100
            # A few upright letters may be no formula at all, unless they stand in the right place.
            is_known = placed > 0.7 or (likeness > 90 and (is_math or len(key) + same_signs * len(signs) >= 4))
            if not is_known:
                return 0
            return likeness / 25 + placed + 2 * same_signs + (1 if display == bool(formula.environment) else 0)

        def best(candidates: Iterable[tuple[Formula, float]]) -> Formula | None:
            scores = [(weigh(formula, likeness), formula) for formula, likeness in candidates]
            score, formula = max(scores, key=lambda pair: pair[0], default=(0, None))
            return formula if score else None

        if formula := best((f, 100) for f in self._near(key, at) if _has_its_signs(f.latex, printed)):
            return Match(formula.latex, True)
        if key and is_math and (display or not (before and after)):
            pieces = (piece for formula in self._holding(key, at) for piece in _pieces(formula, len(key), bool(before)))
            if piece := next(
                (piece for piece in pieces if _key(spell(piece)) == key and _has_its_signs(piece, printed)), None
            ):
                return Match(piece, True)
        similar = process.extract(key, self._keys, scorer=fuzz.ratio, score_cutoff=50, limit=10) if is_math else []
        formula = best((f, likeness) for like, likeness, _ in similar for f in self._near(like, at))
        return Match(formula.latex, False) if formula else None

    def _near(self, key: str, at: Source | None) -> list[Formula]:
        formulas = self._by_letters.get(key, [])
        if len(formulas) <= _NEARBY or at is None:
            return formulas[:_NEARBY]
        return sorted(formulas, key=lambda formula: -_nearness(at, formula.origin))[:_NEARBY]

    def _holding(self, key: str, at: Source | None) -> list[Formula]:
        """The nearest formulas that have these letters and more."""
        wanted = Counter(key)
        keys = (other for other in self._keys if len(other) > len(key) and wanted <= Counter(other))
        formulas = (formula for other in keys for formula in self._near(other, at))
        return sorted(formulas, key=lambda formula: -_nearness(at, formula.origin))[:20]


def _pieces(formula: Formula, length: int, opens: bool) -> Iterator[str]:
    """The parts of a formula that might be printed on one side of a page break or a column break.

    For a display, they are runs of rows with about `length` letters. An inline formula is cut at an operator: the part
    before it is given if the formula `opens` here, and otherwise the part after it.
    """
    if not formula.environment:
        for found in _BREAK.finditer(formula.latex):
            if renders(piece := (formula.latex[: found.end()] if opens else formula.latex[found.end() :]).strip()):
                yield piece
        return
    first, *later = cut(formula.typed, ("\\\\",))
    rows = [first, *(re.sub(r"^\*?(\[[^]]*\])?", "", row) for row in later)]
    ends = [0, *accumulate(len(letters(spell(tidy(row)))) for row in rows)]
    for start in range(len(rows)):
        yield tidy("\\\\".join(rows[start : bisect_left(ends, ends[start] + length)]), formula.environment)


def _nearness(printed_at: Source | None, typed_at: Source) -> float:
    """A score from 0 to 1. SyncTeX may report a later line than the true one, but never an earlier one."""
    if printed_at is None or printed_at.file != typed_at.file:
        return 0
    lines = printed_at.line - typed_at.line
    return 1 / (1 + (lines / 8 if lines >= 0 else -lines))


def _has_its_signs(latex: str, printed: str) -> bool:
    """Whether the LaTeX and the printed text have the same signs, among those that can be read reliably.

    Large signs have no Unicode name in their fonts, and TeX builds some signs out of others, so those are not compared.
    """
    trusted = _COMMON_SIGNS.difference(*(parts for built, parts in _BUILT_SIGNS if built.search(latex)))
    trusted -= set("()[]/" if BIG in printed else "")
    typed, shown = (text.translate(_SAME_SIGNS) for text in (spell(latex), printed))
    if UNKNOWN in printed:
        return Counter(filter(trusted.__contains__, shown)) <= Counter(typed)
    if not letters(printed) and _signs(typed) and _signs(shown) and set(_signs(typed)).isdisjoint(_signs(shown)):
        return BIG in printed
    return sorted(filter(trusted.__contains__, typed)) == sorted(filter(trusted.__contains__, shown))


def _key(text: str) -> str:
    """The text's letters, sorted. Case is dropped, because small capitals read as capitals."""
    return "".join(sorted(letters(text).casefold()))


@lru_cache(maxsize=4096)
def _signs(text: str) -> str:
    """What `_key` leaves out of the text: its operators, its brackets and which letters are capitals."""
    signs = re.sub(rf"[\w\s^{{}}&~\ufffd{BIG}]", "", text.translate(_SAME_SIGNS))
    return "".join(sorted([*signs, *filter(str.isupper, letters(text))]))
