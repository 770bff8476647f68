"""Checks a block's or a cell's content against its glyphs: letters in order, formulas' shapes, and spaces."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from rapidfuzz.distance import Indel

from pagefork.formats.katex import letters, renders
from pagefork.formats.latex import INLINE_MATH
from pagefork.formats.paragraphs import UNSPACED
from pagefork.formats.symbols import ACCENTS
from pagefork.weak_labels.layout.direction import in_typed_order
from pagefork.weak_labels.layout.ink import BIG, UNKNOWN, Glyph, Stroke
from pagefork.weak_labels.layout.lines import separator
from pagefork.weak_labels.layout.rules import BAR, UNDERLINE, with_bars
from pagefork.weak_labels.layout.signs import QED, without_leaders
from pagefork.weak_labels.mathematics.fitting import fit
from pagefork.weak_labels.mathematics.shape import WORD_LETTER, Atom, Shape, shape_of
from pagefork.weak_labels.mathematics.signs import plain_sign

DISAGREES = "content disagrees with the printed words"
MISSHAPEN = "a formula has another shape than the printed one"
MISSPACED = "a space or a hyphen is not as typed"

_SAME_FORMULA = 0.7  # A formula's letters are at least this like the printed ones, if its box holds nothing else.
_UNSPACED = re.compile(UNSPACED)
# These vowel signs of India's scripts are printed before the letter that they are typed after.
_EARLY_VOWEL = re.compile(
    "(?<![\u0900-\u0dff\u200c\u200d])[\u093f\u09bf\u09c7\u09c8\u0a3f\u0abf\u0bc6-\u0bc8\u0d46-\u0d48]"
)


class Flaw(NamedTuple):
    problem: str
    doubts_layout: bool = False  # Whether a wrong box or a wrong category may be its cause.


class _Word(NamedTuple):
    """A run of letters and digits outside any formula, and all that the content has between it and the run before."""

    letters: str
    before: tuple[str, ...]  # Prose and LaTeX in turn, beginning and ending with prose.


def content_flaws(category: str, content: str, glyphs: Sequence[Glyph], rules: Sequence[Stroke]) -> Iterator[Flaw]:
    pieces = ["", content, ""] if category == "formula" else INLINE_MATH.split(content)
    if category == "code" and sum(glyph.char == "$" for glyph in glyphs) == content.count("$"):
        pieces = [content]  # The dollar signs in this code are printed, and do not enclose mathematics.
    glyphs = with_bars(glyphs, rules) if len(pieces) > 1 else glyphs
    ordered = glyphs if category == "formula" else without_leaders(in_typed_order(glyphs))
    if all(map(renders, pieces[1::2])):
        problems = list(_against_glyphs(pieces, ordered, is_code=category == "code"))
    else:
        problems = ["KaTeX cannot render a formula"]
    doubts_layout = bool(problems) and not _says_what_its_box_holds(pieces, ordered)
    yield from (Flaw(problem, doubts_layout) for problem in problems)
    if unknown := content.count(UNKNOWN) + content.count(BIG):
        # A block of little else may be a drawing that a font makes.
        yield Flaw("a glyph has no Unicode character", unknown > len(letters(content)))


def _says_what_its_box_holds(pieces: list[str], glyphs: Sequence[Glyph]) -> bool:
    """Whether the box has the content's own words and no others, so that at most their order or a formula is wrong."""
    printed = letters("".join(glyph.char for glyph in glyphs)).lower()
    said = [piece.lower() for piece in _letters_of(pieces)]
    whole, prose = "".join(said), said[::2]
    if sorted(whole) == sorted(printed):
        return True
    # Each stretch of prose must be printed unbroken. An atomic group takes its first place, and never backtracks.
    later = "".join(f"(?>.*?{stretch})" for stretch in prose[1:-1])
    if len(prose) == 1 or not re.fullmatch(f"{prose[0]}{later}.*{prose[-1]}", printed):
        return False
    in_formulas = len(whole) + len(printed) - 2 * sum(map(len, prose))
    return Indel.distance(whole, printed) <= max((1 - _SAME_FORMULA) * in_formulas, 2)


def _letters_of(pieces: list[str]) -> list[str]:
    return [shape_of(piece).letters if index % 2 else letters(piece) for index, piece in enumerate(pieces)]


def _against_glyphs(pieces: list[str], glyphs: Sequence[Glyph], *, is_code: bool) -> Iterator[str]:
    own = [letters(glyph.char) for glyph in glyphs]
    places = [index for index, printed in enumerate(own) for _ in printed]  # The glyph of each printed letter.
    said = _letters_of(pieces)
    prose = "".join(pieces[::2])
    has_its_signs = all(
        prose.count(sign) <= sum(glyph.char == sign for glyph in glyphs) for sign in "+<>?" if sign in prose
    )
    if "".join(said).lower() != "".join(own).lower() or not has_its_signs or _EARLY_VOWEL.search(prose):
        yield DISAGREES
        return
    count, last = 0, -1  # How many letters have been passed, and the glyph of the last one that is in a word.
    for word in _words(pieces):
        count += sum(len(shape_of(latex).letters) for latex in word.before[1::2])
        first = places[count] if word.letters else len(glyphs)
        if len(word.before) > 1:
            yield from _formula_problems(word.before, glyphs, last, first)
        elif (
            0 <= last < first < len(glyphs)
            and not is_code
            and not _is_spaced_right(word.before[0], glyphs, last, first)
        ):
            yield MISSPACED
        count += len(word.letters)
        if word.letters:
            last = places[count - 1]
            if last > first and not is_code and not _is_one_word(glyphs[first : last + 1], word.letters):
                yield MISSPACED
    if not is_code and _loses_a_hyphen(prose, glyphs):
        yield MISSPACED


def _words(pieces: list[str]) -> Iterator[_Word]:
    """The content's words, and then an empty one that has the rest of the content before it."""
    before = [""]
    for index, piece in enumerate(pieces):
        if index % 2:
            before += [piece, ""]
            continue
        for is_word, group in groupby(piece, key=lambda char: bool(letters(char))):
            if is_word:
                yield _Word(letters("".join(group)), tuple(before))
                before = [""]
            else:
                before[-1] += "".join(group)
    yield _Word("", tuple(before))


def _formula_problems(pieces: Sequence[str], glyphs: Sequence[Glyph], last: int, first: int) -> Iterator[str]:
    """Checks all that stands between two words. The letters on each side show where the main line is."""
    left, right = list(glyphs[max(last, 0) : last + 1]), list(glyphs[first : first + 1])
    inside = list(glyphs[last + 1 : first])
    while inside and right and inside[-1].char in (*ACCENTS, BAR) and _is_over(inside[-1], right[0]):
        inside.pop()  # It belongs to the next word.
    if inside and left and inside[0].char in ACCENTS and _is_over(inside[0], left[0]):
        inside.pop(0)
    solid = [glyph for glyph in inside if glyph.char not in (BAR, UNDERLINE) and not glyph.hangs]
    sides = [
        [glyph._replace(char="a") for glyph in side if near and _is_beside(glyph, near[0])]
        for side, near in ((left, solid[:1]), (right, solid[-1:]))
    ]
    shape = Shape([WORD_LETTER] * len(sides[0]))
    for index, piece in enumerate(pieces):
        if index % 2:
            shape.add(shape_of(piece))
        else:
            shape.atoms += _prose_signs(piece)
    shape.atoms += [WORD_LETTER] * len(sides[1])
    if fit(shape, [*sides[0], *inside, *sides[1]]) is None:
        yield MISSHAPEN
    elif (
        solid and left and not pieces[0] and separator(left[0], solid[0]) == "\n" and not _UNSPACED.match(left[0].char)
    ):
        yield MISSPACED


def _is_over(mark: Glyph, letter: Glyph) -> bool:
    is_near = abs(mark.baseline - letter.baseline) < letter.size
    return is_near and mark.start < (letter.start + letter.end) / 2 < mark.end


def _is_beside(letter: Glyph, other: Glyph) -> bool:
    """Whether the letter is on the same line of text, and is not itself a raised one or a larger initial."""
    return abs(letter.baseline - other.baseline) < 0.65 * letter.size and 0.55 < other.size / letter.size < 1.3


def _prose_signs(prose: str) -> Iterator[Atom]:
    """A sentence's own signs may be in any font, and some are drawn and are not glyphs."""
    for char in prose.replace(r"\$", "$"):
        if not char.isspace():
            is_drawn = char in f"_—{QED}" or unicodedata.combining(char)
            yield Atom("built", plain_sign(char), least=0 if is_drawn else 1, parts=f"∼{BAR}")


def _is_spaced_right(typed: str, glyphs: Sequence[Glyph], last: int, first: int) -> bool:
    """Whether the content has a space between two words only where the page may have one."""
    if " " not in typed or "_" in typed:
        return True
    before, after = glyphs[last], glyphs[first]
    if typed == " " and _UNSPACED.match(before.char) and _UNSPACED.match(after.char):
        return separator(before, after) == " " and after.start - before.end > 0.4 * after.size
    between = [glyph for glyph in glyphs[last : first + 1] if glyph.char not in ACCENTS]
    return any(map(separator, between, between[1:]))


def _is_one_word(glyphs: Sequence[Glyph], word: str) -> bool:
    """Whether glyphs that the content joins have no space among them."""
    if (
        glyphs[-1].baseline == glyphs[0].baseline
        and glyphs[-1].end - glyphs[0].start < sum(g.end - g.start for g in glyphs) + 2
    ):
        return True
    solid = [glyph for glyph in glyphs if letters(glyph.char)]
    return not word.isascii() or not any(
        abs(b.baseline - a.baseline) < 0.1 and b.start - a.end > 0.2 * max(a.size, b.size) for a, b in pairwise(solid)
    )


def _loses_a_hyphen(prose: str, glyphs: Sequence[Glyph]) -> bool:
    """Whether an address lacks a hyphen that is printed in it at a line's end."""
    addresses = re.findall(r"(?:://|www\.)\S+", prose)
    for index, glyph in enumerate(glyphs[:-1]) if addresses else ():
        if glyph.char == "-" and separator(glyph, glyphs[index + 1]) == "\n":
            left, right = (
                "".join(g.char for g in side)
                for side in (glyphs[max(index - 5, 0) : index], glyphs[index + 1 : index + 3])
            )
            if any(left + right in address and f"{left}-{right}" not in address for address in addresses):
                return True
    return False
