"""Finds the source of a printed formula."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz import fuzz, process

from pagefork.page import Source
from pagefork.weak_labels.ink import Glyph
from pagefork.weak_labels.source import CONTEXT, Formula, Paper, letters

_BIG_SYMBOLS = re.compile(r"EX\d|Extension|exa?s?\d*$|esint", re.IGNORECASE)  # fonts whose glyphs read as stray letters
_MATH_ITALIC = re.compile(r"MI\d|MathItalic|MathMI|txmi|pxmi", re.IGNORECASE)
_SAME_SIGNS = str.maketrans("−∗…⋯⋅∙∣", "-*.··•|")
_WRAPPERS = {"gather": "gathered", "multline": "gathered"}


class Match(NamedTuple):
    latex: str
    exact: bool  # it would print the letters and digits that the page shows


def printed_letters(glyphs: Sequence[Glyph]) -> str:
    return letters("".join(glyph.char for glyph in glyphs if not _BIG_SYMBOLS.search(glyph.font)))


def looks_like_math(glyphs: Sequence[Glyph]) -> bool:
    """LaTeX sets more than formulas in math mode: footnote marks, URLs and underlined words too."""
    has_scripts = len({round(glyph.size) for glyph in glyphs}) > 1
    return has_scripts or any(glyph.char.isalpha() and _MATH_ITALIC.search(glyph.font) for glyph in glyphs)


def nearness(printed_at: Source | None, typed_at: Source) -> float:
    """From 0 to 1. SyncTeX may report a later line than the true one, and never an earlier one."""
    if printed_at is None or printed_at.file != typed_at.file:
        return 0
    lines = printed_at.line - typed_at.line
    return 1 / (1 + (lines / 8 if lines >= 0 else -lines))


class Formulas:
    """TeX may print a formula's letters in any order, so they are compared sorted. Among formulas with the same
    letters, the words around them and SyncTeX decide."""

    def __init__(self, paper: Paper) -> None:
        self._letters = paper.letters.lower()
        self._by_letters: dict[bool, dict[str, list[Formula]]] = {True: defaultdict(list), False: defaultdict(list)}
        for formula in paper.formulas:
            if formula.latex.strip():
                self._by_letters[bool(formula.environment)][_key(letters(formula.printed))].append(formula)
        self._keys = {display: list(formulas) for display, formulas in self._by_letters.items()}

    def find(
        self, glyphs: Sequence[Glyph], at: Source | None, *, display: bool, before: str = "", after: str = ""
    ) -> Match | None:
        """`before` and `after` are the letters printed around it."""
        key = _key(printed_letters(glyphs))
        signs = _signs("".join(glyph.char for glyph in glyphs))
        is_math = looks_like_math(glyphs)
        before, after = before[-CONTEXT:].lower(), after[:CONTEXT].lower()

        def place(formula: Formula) -> float:
            start, end = formula.span
            sides = (
                (before, self._letters[max(start - len(before), 0) : start]),
                (after, self._letters[end : end + len(after)]),
            )
            context = sum(fuzz.ratio(printed, typed) / 100 * len(printed) / CONTEXT for printed, typed in sides)
            return context + nearness(at, formula.origin)

        best, best_score = None, 0.0
        for similar, likeness, _ in process.extract(
            key, self._keys[display], scorer=fuzz.ratio, score_cutoff=50, limit=20
        ):
            for formula in self._by_letters[display][similar]:
                placed = place(formula)
                same_signs = fuzz.ratio(signs, _signs(formula.printed)) / 100
                score = likeness / 25 + placed + same_signs
                # A few upright letters may be no formula at all, unless they stand in the right place.
                is_known = placed > 0.7 or (likeness > 90 and (is_math or len(key) + same_signs * len(signs) >= 4))
                if score > best_score and is_known:
                    best, best_score = formula, score
        if best is None:
            return None
        typed_signs = _signs(best.printed)
        is_another_sign = key.isspace() and signs and typed_signs and set(signs).isdisjoint(typed_signs)
        return Match(_tidy(best), _key(letters(best.printed)) == key and not is_another_sign)


def _key(text: str) -> str:
    """Without case, because small capitals print as capitals."""
    return "".join(sorted(text.casefold())) or " "


def _signs(text: str) -> str:
    """What `_key` leaves out: operators, brackets and case."""
    signs = re.sub(r"[\w\s^{}\ufffd]", "", text.translate(_SAME_SIGNS))
    return "".join(sorted([*signs, *filter(str.isupper, letters(text))]))


def _single_braces(latex: str) -> str:
    """Macros inside macros leave `{{{x}}}` where `{x}` says the same."""
    opened, closing = [], {}
    for brace in re.finditer(r"\\.|[{}]", latex):
        if brace[0] == "{":
            opened.append(brace.start())
        elif brace[0] == "}" and opened:
            closing[opened.pop()] = brace.start()
    spare = {at for start, end in closing.items() if closing.get(start + 1) == end - 1 for at in (start, end)}
    return "".join(char for at, char in enumerate(latex) if at not in spare)


def _has_lines(latex: str) -> bool:
    """Whether a line break or an alignment point stands outside every group and environment."""
    depth = 0
    for token in re.findall(r"\\begin\b|\\end\b|\\.|[{}&]", latex):
        if depth == 0 and token in ("&", "\\\\"):
            return True
        depth += (token in ("{", r"\begin")) - (token in ("}", r"\end"))
    return False


def _tidy(formula: Formula) -> str:
    """The LaTeX without what belongs to the page's layout."""
    latex = _single_braces(re.sub(r"(?<!\\)\\ensuremath\s*", "", formula.latex))
    latex = re.sub(r"\\\\\*?\[[^]]*(pt|ex|em|mm|cm|in|jot)\]", r"\\\\", latex)
    latex = re.sub(r"\\(begin|end)\{split\}", r"\\\1{aligned}", latex)
    latex = re.sub(r"(?<!\\)(\\[,;: ]|\\q?quad\b|~)(\s*(\\[,;: ]|\\q?quad\b|~))+", r"\1 ", latex)
    latex = re.sub(r"(\s*\\\\)+$", "", " ".join(latex.split())).strip()
    latex = re.sub(r"(?<!\\)\\$", "", latex)
    if formula.environment and _has_lines(latex):
        if "eqnarray" in formula.environment:
            latex = re.sub(r"&([^&]{0,12}?)&", r"&\1", latex)
        wrapper = _WRAPPERS.get(formula.environment, "aligned")
        latex = rf"\begin{{{wrapper}}} {latex} \end{{{wrapper}}}"
    return latex
