"""Writes a block's content as it is printed: words from the page's glyphs, and mathematics from the source."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, takewhile
from typing import NamedTuple

from pagefork.formats.katex import letters, renders
from pagefork.formats.paragraphs import BLANK
from pagefork.formats.spelling import spelled
from pagefork.page import Box, Mark, Source
from pagefork.weak_labels.content.source import CONTEXT
from pagefork.weak_labels.content.typed import URL, Typed
from pagefork.weak_labels.content.words import Piece, pieces_of, words_of
from pagefork.weak_labels.layout.direction import in_typed_order
from pagefork.weak_labels.layout.ink import EMPHASES, Glyph, Stroke, bounds_of
from pagefork.weak_labels.layout.lines import separator
from pagefork.weak_labels.layout.rules import BAR, with_bars
from pagefork.weak_labels.layout.signs import END_OF_PROOF, without_leaders
from pagefork.weak_labels.mathematics.formulas import Formulas, Match, Printed
from pagefork.weak_labels.mathematics.transcribe import looks_like_math, script_of, transcribe

_WIDEST_UNTYPED_GAP = 0.45  # In ems. Justifying a line of Chinese may open a gap of up to this between two characters.
_TYPEWRITER = re.compile(r"TT\d|Mono|Courier|NimbusMon|[tp]xtt|Inconsolata|t1xtt", re.IGNORECASE)
_QUOTES = str.maketrans("’‘", "'`")  # A typewriter font of TeX prints these for the keyboard's own.


class Text(NamedTuple):
    content: str
    marks: tuple[Mark, ...] = ()


@dataclass
class Prose:
    """Writes the content of one page's blocks, and notes mathematics whose LaTeX it could not find."""

    formulas: Formulas
    typed: Typed
    locate: Callable[[Box], Source | None]
    rules: Mapping[int, Sequence[Stroke]]  # The rules of each formula, by its serial.
    problems: list[str] = field(default_factory=list)

    def text(self, glyphs: Sequence[Glyph], dollar: str = r"\$") -> Text:
        """The glyphs as one line of text. Words that were broken at a line's end are made whole."""
        if _ends_a_proof(glyphs):
            glyphs = [*glyphs[:-1], glyphs[-1]._replace(math=0)]
        pieces = list(self._pieces(without_leaders(in_typed_order(glyphs)), dollar))
        content, places = "", []
        for index, piece in enumerate(pieces):
            text = piece.text
            if index and not piece.gap and piece.is_math and pieces[index - 1].is_math:
                # Two formulas that touch would read as the `$$` of a display.
                content, text = content[:-1], ("{}" if text[1] in "^_" else " ") + text[1:]
            elif index and piece.gap == "\n":
                left = content.rpartition(" ")[2]
                rest = takewhile(lambda later: not later.gap, pieces[index + 1 : index + 6])
                content = content[: -len(left)] + self.typed.joined(left, text + "".join(later.text for later in rest))
            elif (
                BLANK in (content[-len(BLANK) :], text[: len(BLANK)]) and (content[-1:] + text[0]).strip("_").isalnum()
            ):
                content += " "
            elif index and piece.gap:
                is_narrow = piece.first.start - pieces[index - 1].last.end < _WIDEST_UNTYPED_GAP * piece.first.size
                content += "" if self.typed.is_unspaced(content, text, is_narrow=is_narrow) else " "
            places.append((len(content), len(content) + len(text)))
            content += text
        if not self.typed.has_its_directions(content):
            self.problems.append("the source does not have the words of two directions in this order")
        return Text(self.typed.with_inline_code(content), tuple(_marks(content, pieces, places)))

    def formula(self, glyphs: Sequence[Glyph], box: Box) -> str:
        ruled = self._with_rules(glyphs)
        match = self.formulas.find(Printed(ruled, True, partial(self.locate, box)))
        return spelled(self._latex(ruled, match, ()) or " ".join(words_of(glyphs).split()), is_display=True)

    def _pieces(self, glyphs: Sequence[Glyph], dollar: str) -> Iterator[Piece]:
        runs = [list(run) for _, run in groupby(glyphs, key=lambda glyph: glyph.math)]
        printed = [letters("".join(glyph.char for glyph in run)) for run in runs] if len(runs) > 1 else [""]
        for index, run in enumerate(runs):
            gap, latex = _between(runs[index - 1], run) if index else "", None
            if gap == " " and any(
                abs(run[0].start - rule.box.x1) < 1 for rule in self.rules.get(runs[index - 1][0].math, ())
            ):
                gap = ""  # The formula before ends with a rule, and not with a glyph.
            if run[0].math:
                before, after = printed[max(index - CONTEXT, 0) : index], printed[index + 1 : index + CONTEXT]
                latex = self._math(run, _neighbours(runs, index), "".join(before), "".join(after))
            if latex:
                yield Piece(gap, f"${spelled(latex, is_display=False)}$", run[0], run[-1], is_math=True)
                continue
            is_url = run[0].math and (URL.match(words := words_of(run)) or self.typed.has_unbroken(words))
            for place, piece in enumerate(pieces_of(run)):
                text = piece.text.replace("$", dollar)
                if _TYPEWRITER.search(piece.first.font):
                    text = text.translate(_QUOTES)
                own_gap = gap if not place else "" if is_url else piece.gap
                yield piece._replace(gap=own_gap, text=text.replace("∼", "~") if is_url else text)

    def _math(self, run: list[Glyph], neighbours: list[Glyph], before: str, after: str) -> str | None:
        """The LaTeX of glyphs that were set in math mode, or None if they are words."""
        if len(run) > 3 and URL.match(words_of(run[:30])):
            return None
        if len(run) == 1 and run[0].char == "•" and not before:
            return None  # It is an item's bullet.
        ruled = self._with_rules(run)
        base = next((other for other in neighbours if not other.math), None)
        locate = partial(self.locate, bounds_of(run[:1]))
        match = self.formulas.find(Printed(ruled, False, locate, before, after, base))
        is_script = any(all(script_of(glyph, other) for glyph in run) for other in neighbours)
        if (
            match
            and match.exact
            and not base
            and is_script
            and match.latex.lstrip("{} ")[:1] not in ("^", "_", "'", "\\")
        ):
            match = None  # It is a footnote's mark, which merely has the same digit as some formula.
        is_math = is_script or looks_like_math(run) or any(glyph.char == BAR for glyph in ruled)
        latex = self._latex(ruled, match, neighbours) if is_math or (match and match.exact) else None
        variables = [glyph.is_bold for glyph in run if glyph.char.isalpha()]
        stands_out = base and not base.is_bold and variables and all(variables)
        if latex and stands_out and not re.search(r"bf|bold|pmb|\\text", latex):
            return rf"\boldsymbol{{{latex}}}"  # The paper made it bold from outside, with `\boldmath`.
        return latex

    def _latex(self, ruled: Sequence[Glyph], match: Match | None, neighbours: Sequence[Glyph]) -> str | None:
        if match and match.exact and renders(match.latex):
            return match.latex
        if latex := transcribe(ruled, neighbours):
            return latex
        if not (match and match.exact):
            self.problems.append("a formula's source was not found")
        return match.latex if match else None

    def _with_rules(self, glyphs: Sequence[Glyph]) -> Sequence[Glyph]:
        serials, box = {glyph.math for glyph in glyphs}, bounds_of(glyphs)
        rules = [rule for serial in serials for rule in self.rules.get(serial, ())]
        near = Box(box.x0 - 3, box.y0 - 6, box.x1 + 3, box.y1 + 6)  # A display may be in several blocks.
        return with_bars(glyphs, [rule for rule in rules if rule.box.cover(near) > 0.5])


def _ends_a_proof(glyphs: Sequence[Glyph]) -> bool:
    """Whether the last glyph is a square that is no part of a longer formula. Authors draw it, or set it as one."""
    if not glyphs or glyphs[-1].char not in END_OF_PROOF:
        return False
    return len(glyphs) == 1 or glyphs[-2].math != glyphs[-1].math


def _neighbours(runs: list[list[Glyph]], index: int) -> list[Glyph]:
    """Glyphs on the formula's line that show where its baseline is: first those of words, then those of formulas."""
    run, earlier, later = runs[index], runs[max(index - 4, 0) : index][::-1], runs[index + 1 : index + 5]
    words = [other[-1] for other in earlier if not other[0].math][:1] + [o[0] for o in later if not o[0].math][:1]
    # Every neighbour may be in math mode, since LaTeX sets a URL in it too.
    formulas = [max(other, key=lambda glyph: glyph.size) for other in earlier[:1]] + [other[0] for other in later[:1]]
    solid = [glyph for glyph in run if not glyph.hangs] or run
    first, size = solid[0], max(glyph.size for glyph in run)
    near = (other for other in (*words, *formulas) if not other.hangs)
    return [other for other in near if abs(other.baseline - first.baseline) < 0.65 * max(size, other.size)]


def _between(before: list[Glyph], after: list[Glyph]) -> str:
    """The space or line end between two runs of glyphs.

    A formula's last glyph, such as one in a denominator, need not be its rightmost, so the gap is measured from its
    last few.
    """
    gap, last, first = separator(before[-1], after[0]), before[-1], after[0]
    # Some fonts of mathematics set a letter to the left of its place, which takes half of a narrow space.
    if not gap and first.math and not last.math and first.char.isalpha() and abs(first.baseline - last.baseline) < 0.1:
        return " " if last.char not in "([-/" and first.start - last.end > 0.07 * last.size else ""
    if gap and (before[0].math or after[0].math):
        is_level = [abs(g.baseline - last.baseline) < 0.9 * last.size for g in before[-8:]]
        is_beside = [abs(g.baseline - first.baseline) < 0.8 * first.size and g.end < first.end for g in before[-8:]]
        left = max(glyph.end for glyph, *is_near in zip(before[-8:], is_level, is_beside, strict=True) if any(is_near))
        # A fraction or a script carries a little space of its own.
        widest = 0.3 if after[0].char in ".,;:)]" or before[-1].char in "([" else 0.2 if first.char == "-" else 0.13
        return "" if -2 < after[0].start - left < widest * max(before[-1].size, after[0].size) else gap
    return gap


def _marks(content: str, pieces: list[Piece], places: list[tuple[int, int]]) -> Iterator[Mark]:
    """A formula has its own fonts, so it is emphasised only between emphasised words. Signs alone are no emphasis."""
    words = [(piece, place) for piece, place in zip(pieces, places, strict=True) if not piece.is_math]
    for kind, flag in EMPHASES.items() if any(piece.first.emphasis for piece, _ in words) else ():
        for is_marked, group in groupby(words, key=lambda word: bool(word[0].first.emphasis & flag)):
            run = [place for _, place in group]
            start, end = run[0][0], min(run[-1][1], len(content))
            if is_marked and any(map(str.isalnum, content[start:end])):
                yield Mark(start, end, kind)
