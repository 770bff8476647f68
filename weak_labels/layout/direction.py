"""Puts the glyphs of right-to-left text in the order in which they were typed.

Each line is turned over as a whole, so the glyphs' places then grow in reading order, and the gaps between them stay.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise

from pagefork.formats.direction import is_right_to_left, without_presentation_forms
from pagefork.weak_labels.layout.ink import Glyph

_STRETCH = "\u0640"  # An Arabic font adds this stroke to lengthen a joint.
_MIRRORED = str.maketrans("()[]{}<>«»", ")(][}{><»«")

Unit = list[Glyph]  # Glyphs that keep their order: one letter with its marks, a number, a formula, or Latin words.


def in_typed_order(glyphs: Sequence[Glyph]) -> Sequence[Glyph]:
    text = "".join(glyph.char for glyph in glyphs)
    if max(text, default="") < "\u0590" or not any(map(_is_rtl, glyphs)):
        return glyphs
    fonts = {glyph.font for glyph in glyphs if _is_rtl(glyph)}
    is_rtl = is_right_to_left("".join(glyph.char for glyph in glyphs if glyph.font in fonts or glyph.char.isascii()))
    typed: list[Glyph] = []
    lines = list(_lines(glyphs))
    # A sentence that ends at the right, in another font, is read from the left, however many words it quotes.
    rightmost = max(lines[-1], key=lambda glyph: glyph.end)
    is_rtl &= rightmost.char not in ".!?:" or rightmost.font in fonts
    for line in lines:
        units = list(_units(line, fonts))
        typed += _turned(units, 0) if is_rtl else _with_runs_turned(units)
    return _with_brackets_as_typed(typed, fonts)


def _with_brackets_as_typed(glyphs: list[Glyph], fonts: set[str]) -> list[Glyph]:
    """A bracket is drawn as its mirror image. Some engines name the glyph for what was typed, and some for its look."""
    turned = [
        g._replace(char=g.char.translate(_MIRRORED)) if g.font in fonts and len(g.char) == 1 else g for g in glyphs
    ]

    def unopened(way: list[Glyph]) -> int:
        text = "".join(glyph.char for glyph in way)
        return -min(accumulate(((char in "([{«") - (char in ")]}»") for char in text), initial=0))

    return min(turned, glyphs, key=unopened)


def _is_rtl(glyph: Glyph) -> bool:
    return glyph.char != "ℵ" and is_right_to_left(glyph.char)


def _lines(glyphs: Sequence[Glyph]) -> Iterator[list[Glyph]]:
    line = [glyphs[0]]
    for glyph in glyphs[1:]:
        base = max(line, key=lambda other: (_is_rtl(other), other.size))
        if abs(glyph.baseline - base.baseline) > 0.9 * max(base.size, glyph.size) and not _is_mark(glyph):
            yield line
            line = []
        line.append(glyph)
    yield line


def _is_mark(glyph: Glyph) -> bool:
    is_vowel = glyph.char < "\u2000" and all(unicodedata.bidirectional(char) == "NSM" for char in glyph.char)
    return is_vowel or glyph.char == _STRETCH


def _units(line: list[Glyph], fonts: set[str]) -> Iterator[Unit]:
    """The line's units, from the left. Engines differ in the order in which they draw them."""
    line = _with_marks_attached(line)
    by_place = sorted(range(len(line)), key=lambda index: line[index].start + line[index].end)
    for is_rtl, group in groupby(by_place, key=lambda index: _is_rtl(line[index])):
        run = list(group)
        # The punctuation of the right-to-left text is in that text's font, and that of a formula is not.
        firm = [
            place for place, i in enumerate(run) if not is_rtl and (line[i].char.isalnum() or line[i].font not in fonts)
        ]
        while len(firm) > 1 and not line[run[firm[-1]]].char.isalnum() and _gap(line, run, firm[-1]) > 0.3:
            firm.pop()  # It is an item's bullet.
        start, end = (firm[0], firm[-1] + 1) if firm else (0, 0)
        yield from ([line[index]] for index in run[:start])
        core = [line[index] for index in sorted(run[start:end])]
        if core and all(glyph.font in fonts and not glyph.char.isalpha() for glyph in core):
            core.sort(key=lambda glyph: glyph.start)  # Numbers that follow each other are read from the right.
            cuts = [i for i, (a, b) in enumerate(pairwise(core), 1) if b.start - a.end > 0.13 * b.size]
            yield from (core[left:right] for left, right in pairwise([0, *cuts, len(core)]))
        elif core:
            yield core
        yield from ([line[index]] for index in run[end:])


def _gap(line: list[Glyph], run: list[int], place: int) -> float:
    before, after = line[run[place - 1]], line[run[place]]
    return (after.start - before.end) / after.size


def _with_marks_attached(line: list[Glyph]) -> list[Glyph]:
    """Adds each vowel mark, and each stretch, to the nearest letter."""
    solid = [glyph for glyph in line if not _is_mark(glyph)]
    hosts = [index for index, glyph in enumerate(solid) if _is_rtl(glyph)]
    for mark in filter(_is_mark, line) if hosts else ():
        x = mark.start + 0.1 * mark.size
        index = min(hosts, key=lambda index: abs(solid[index].start + solid[index].end - 2 * x))
        host = solid[index]
        if mark.char == _STRETCH:
            solid[index] = host._replace(start=min(host.start, mark.start), end=max(host.end, mark.end))
        else:
            solid[index] = host._replace(char=host.char + mark.char)
    return solid if hosts else line


def _with_runs_turned(units: list[Unit]) -> list[Glyph]:
    """Turns each run of right-to-left words in a line that is read from the left."""
    glyphs: list[Glyph] = []
    start = 0
    while start < len(units):
        end = start + 1
        if _is_rtl(units[start][0]):
            for index in range(start + 1, len(units)):
                if _is_rtl(units[index][0]):
                    end = index + 1
                elif any(glyph.char.isalpha() for glyph in units[index]):
                    break
            glyphs += _turned(units[start:end], units[start][0].start + units[end - 1][0].end)
        else:
            glyphs += units[start]
        start = end
    return glyphs


def _turned(units: list[Unit], about: float) -> list[Glyph]:
    """The units from the right, with each place `x` moved to `about - x`."""
    glyphs = []
    for unit in reversed(units):
        shift = about - max(glyph.end for glyph in unit) - min(glyph.start for glyph in unit)
        for glyph in unit:
            char = without_presentation_forms(glyph.char)
            glyphs.append(glyph._replace(char=char, start=glyph.start + shift, end=glyph.end + shift))
    return glyphs
