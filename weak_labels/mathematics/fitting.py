"""Decides whether printed glyphs have a formula's shape: the same atoms, at the same heights, under the same bars."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

from pagefork.formats.katex import letters
from pagefork.formats.symbols import ACCENTS
from pagefork.weak_labels.layout.ink import Glyph
from pagefork.weak_labels.layout.rules import BAR, UNDERLINE
from pagefork.weak_labels.mathematics.shape import Atom, Shape
from pagefork.weak_labels.mathematics.signs import MOST_PARTS, NOTE_SIGNS, TRUSTED, plain_sign
from pagefork.weak_labels.mathematics.transcribe import alphabet_of

_ACCENTS = {*ACCENTS, "\u20d7"}
_ORNATE = ("mathcal", "mathscr", "mathbb", "mathfrak")  # A letter in one of these is another variable.
_LEVEL = 0.11  # In ems. TeX lowers a subscript by at least 0.14, and some fonts shift a sign by less than this.

Fit = dict[int, Glyph]  # For each atom that is printed, its first glyph.


def fit(shape: Shape, glyphs: Sequence[Glyph]) -> Fit | None:
    """None if the glyphs have another shape. They come in the order drawn, with the formula's rules among them."""
    paired = _paired(shape.atoms, _with_level_slashes(glyphs))
    if paired is None or not _has_its_heights(shape, paired):
        return None
    # Words may be bold around a formula, but within one, only a command makes some letters bold and not others.
    plain = [glyph for index, glyph in paired.items() if _is_plain_variable(shape.atoms[index])]
    if len({glyph.is_bold for glyph in plain}) > 1 or any(alphabet_of(glyph) in _ORNATE for glyph in plain):
        return None
    covers = (index for index in paired if shape.atoms[index].covers)
    return paired if all(_covers(index, shape, paired) for index in covers) else None


def _is_plain_variable(atom: Atom) -> bool:
    return atom.kind == "letter" and not atom.alphabet and atom.char.isascii() and atom.char.isalpha()


def _with_level_slashes(glyphs: Sequence[Glyph]) -> Sequence[Glyph]:
    """Lowers the numerator of a small slanted fraction, which is written `1/2` like any other."""
    for index, slash in enumerate(glyphs[1:-1], 1):
        if slash.char in "/⁄" and glyphs[index + 1].size < 0.9 * slash.size:
            start = index
            while start and _is_raised(glyphs[start - 1], slash):
                start -= 1
            # An accent, a bar or a radical may come first, and none of them stands on the numerator's baseline.
            solid = (g for g in glyphs[start : index + 1] if not g.hangs and g.char not in (BAR, *_ACCENTS))
            drop = slash.baseline - next(solid).baseline
            lowered = [glyph._replace(baseline=glyph.baseline + drop) for glyph in glyphs[start:index]]
            glyphs = [*glyphs[:start], *lowered, *glyphs[index:]]
    return glyphs


def _is_raised(glyph: Glyph, base: Glyph) -> bool:
    """A numerator's own subscript may be as low as the main line."""
    return glyph.size < 0.9 * base.size and _rise(glyph, base) > -0.05


def _paired(atoms: list[Atom], glyphs: Sequence[Glyph]) -> Fit | None:
    """Letters pair one to one, so only the signs between two letters need a search."""
    paired: Fit = {}
    start, signs = 0, list[Glyph]()
    for glyph in glyphs:
        if not (own := letters(glyph.char)):
            signs.append(glyph)
        for letter in own:
            end = next((index for index in range(start, len(atoms)) if atoms[index].kind == "letter"), None)
            if end is None or not _is_letter(atoms[end], letter) or not _pair_signs(atoms, start, end, signs, paired):
                return None
            paired[end], start, signs = glyph, end + 1, []
    has_more_letters = any(atom.kind == "letter" for atom in atoms[start:])
    return None if has_more_letters or not _pair_signs(atoms, start, len(atoms), signs, paired) else paired


def _is_letter(atom: Atom, letter: str) -> bool:
    """Words may be set in small capitals, which read as either case."""
    return atom.char == letter or (atom.alphabet.startswith("text") and atom.char.casefold() == letter.casefold())


def _pair_signs(atoms: list[Atom], start: int, end: int, glyphs: list[Glyph], paired: Fit) -> bool:
    if start == end and not glyphs:
        return True
    # For each number of glyphs that the atoms so far can take, the glyph at which each of those atoms begins.
    ways: dict[int, tuple[int, ...]] = {0: ()}
    for atom in atoms[start:end]:
        longer: dict[int, tuple[int, ...]] = {}
        for taken, starts in _past_underlines(ways, glyphs):
            for count in range(min(atom.most, len(glyphs) - taken) + 1):
                if count and not _may_print(atom, glyphs[taken + count - 1].char, glyphs[taken + count - 1].big_sign):
                    break
                if count >= atom.least and not (count == 1 and _is_only_a_part(glyphs[taken], atom)):
                    longer.setdefault(taken + count, (*starts, taken if count else -1))
        ways = longer
    if (whole := dict(_past_underlines(ways, glyphs)).get(len(glyphs))) is None:
        return False
    paired |= {start + offset: glyphs[first] for offset, first in enumerate(whole) if first >= 0}
    return True


def _is_only_a_part(glyph: Glyph, atom: Atom) -> bool:
    """Whether the glyph is a common sign that needs others to make this one, as `=` does for `\\neq`."""
    printed = plain_sign(glyph.char)
    return 1 < atom.most <= MOST_PARTS and atom.char != printed and printed in TRUSTED


def _past_underlines(ways: dict[int, tuple[int, ...]], glyphs: list[Glyph]) -> Iterator[tuple[int, tuple[int, ...]]]:
    """An underline that no atom explains is passed over, since the sentence around the formula may be underlined."""
    for taken, starts in ways.items():
        yield taken, starts
        while taken < len(glyphs) and glyphs[taken].char == UNDERLINE:
            yield (taken := taken + 1), starts


@cache
def _may_be(kind: str, wanted: str, parts: str, char: str, big_sign: str) -> bool:
    printed = big_sign or plain_sign(char)
    if printed == wanted or printed in parts:
        return True
    if kind == "rule" or printed in (BAR, UNDERLINE):
        return False
    if kind == "accent":
        is_lookalike = (wanted, printed) in (("\u20d7", "→"), ("˜", "∼"), ("˚", "∘"))
        return is_lookalike or (printed not in TRUSTED and not (wanted and printed in _ACCENTS))
    if printed in _ACCENTS or printed == "√" or (printed in NOTE_SIGNS and wanted in TRUSTED | NOTE_SIGNS):
        return False
    return printed not in TRUSTED or (kind == "sign" and wanted not in TRUSTED and not printed.isascii())


def _may_print(atom: Atom, char: str, big_sign: str) -> bool:
    is_prose = atom.alphabet.startswith("text") and atom.kind == "sign" and not atom.char.isascii()
    return (is_prose and char not in (BAR, UNDERLINE)) or _may_be(atom.kind, atom.char, atom.parts, char, big_sign)


def _has_its_heights(shape: Shape, paired: Fit) -> bool:
    on_line: dict[int, list[int]] = defaultdict(list)
    for index in sorted(paired):
        if shape.atoms[index].kind in ("letter", "sign") and not paired[index].hangs:
            on_line[shape.atoms[index].line].append(index)
    for line, indexes in on_line.items():
        glyphs = [paired[index] for index in indexes]
        for before, after in pairwise(glyphs):
            is_level = abs(before.baseline - after.baseline) <= _LEVEL * max(before.size, after.size)
            if not is_level and not (line == 0 and _wraps(before, after)):
                return False
        of, side, over = shape.lines[line]
        if over in on_line and _rise(paired[on_line[over][0]], glyphs[0]) < 0.2:
            return False
        bases = [base for base in _around(indexes[0], on_line.get(of, []), paired, is_main=of == 0) if side]
        if bases and all(side * _rise(glyphs[0], base) < 0.08 or glyphs[0].size > 1.15 * base.size for base in bases):
            return False
    return True


def _around(index: int, others: list[int], paired: Fit, *, is_main: bool) -> Iterator[Glyph]:
    """The glyphs of another line that come just before and after this one, unless a line break lies between."""
    place, glyph = bisect_left(others, index), paired[index]
    for other in others[max(place - 1, 0) : place + 1]:
        base = paired[other]
        gap = (glyph.start - base.end if other < index else base.start - glyph.end) / base.size
        if not is_main or (-2 < gap < 8 and abs(_rise(glyph, base)) < 2):
            yield base


def _wraps(before: Glyph, after: Glyph) -> bool:
    """Whether the main line goes on in the next line of the paragraph, or in the next column."""
    return not -0.85 < _rise(after, before) < 2


def _rise(glyph: Glyph, base: Glyph) -> float:
    return (base.baseline - glyph.baseline) / max(base.size, glyph.size)


def _covers(index: int, shape: Shape, paired: Fit) -> bool:
    """Whether an accent is centred on its atoms, or a bar reaches over its atoms and not over their neighbours."""
    atom, cover = shape.atoms[index], paired[index]
    inside = [paired[other] for other in atom.covers if other in paired and shape.atoms[other].kind != "accent"]
    if not inside:
        return True
    if atom.kind == "accent":
        left, right = min(glyph.start for glyph in inside), max(glyph.end for glyph in inside)
        # An accent of no width is drawn at the right of its letter, or back from there.
        slack = (0.3 if cover.end - cover.start > 0.2 * cover.size else 1) * cover.size + 0.1 * (right - left)
        return abs(cover.start + cover.end - left - right) / 2 < slack

    def is_under(glyph: Glyph) -> bool:
        return cover.start <= (glyph.start + glyph.end) / 2 <= cover.end

    neighbours = (min(atom.covers.start, index) - 1, atom.covers.stop)
    beside = (
        paired[other] for other in neighbours if other in paired and shape.atoms[other].kind in ("letter", "sign")
    )
    near = (glyph for glyph in beside if any(abs(_rise(glyph, own)) < _LEVEL for own in inside))
    return all(map(is_under, inside)) and not any(map(is_under, near))
