"""Finds what the thin rules among a line's glyphs are: bars, underlines, or strokes through words."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence

from pagefork.weak_labels.layout.ink import STRUCK, Glyph, Stroke

BAR = "\u23ba"  # A rule over the glyphs that follow it: a fraction's bar, a radical's, or an overline.
UNDERLINE = "\u23bd"

_THICKEST_PT = 2.5
_NEAR_IN_ORDER = 6  # A rule that is drawn longer before or after some glyphs is part of something else.


def rules_of(strokes: Iterable[Stroke]) -> list[Stroke]:
    """The thin, straight strokes that are not the sides of a frame or of a table's grid."""
    thin = [stroke for stroke in strokes if stroke.kind == "path" and min(_sides(stroke)) < _THICKEST_PT]
    return [
        rule
        for index, rule in enumerate(thin)
        if not any(_meet_at_a_corner(rule, other) for other in thin[max(index - 1, 0) : index + 2])
    ]


def as_glyph(rule: Stroke, beside: Glyph, char: str) -> Glyph | None:
    """The rule, measured along the direction of writing like the glyph beside it. None if it runs across that."""
    (dx, dy), box = beside.direction, rule.box
    start, end = sorted((box.x0 * dx + box.y0 * dy, box.x1 * dx + box.y1 * dy))
    top, bottom = sorted((box.y0 * dx - box.x0 * dy, box.y1 * dx - box.x1 * dy))
    if end - start <= bottom - top:
        return None
    return beside._replace(char=char, start=start, end=end, baseline=(top + bottom) / 2, box=box, big_sign="")


def with_bars(glyphs: Sequence[Glyph], rules: Sequence[Stroke]) -> Sequence[Glyph]:
    """The glyphs, with each rule that is drawn just over or just under some of them as a glyph in its place."""
    if not rules:
        return glyphs
    orders = sorted((glyph.order, index) for index, glyph in enumerate(glyphs))
    before: dict[int, list[Glyph]] = {}
    for rule in rules:
        if not orders or not orders[0][0] - _NEAR_IN_ORDER < rule.order < orders[-1][0] + _NEAR_IN_ORDER:
            continue
        place = bisect_left(orders, (rule.order, 0))
        for _, index in orders[place : place + 1]:
            if (bar := as_glyph(rule, glyphs[index], BAR)) and _height_over(bar, glyphs[index]) > 0:
                before.setdefault(index, []).append(bar)
                break
        else:
            for _, index in orders[max(place - 1, 0) : place]:
                if (bar := as_glyph(rule, glyphs[index], UNDERLINE)) and _height_over(bar, glyphs[index]) < 0:
                    before.setdefault(index + 1, []).append(bar)
    merged = [each for index, glyph in enumerate(glyphs) for each in (*before.get(index, ()), glyph)]
    return merged + before.get(len(glyphs), [])


def with_struck_glyphs(strokes: Sequence[Stroke], rules: Sequence[Stroke]) -> Iterator[Stroke]:
    """Flags the glyphs that a rule of their own paragraph or cell passes through."""
    through: dict[object, list[Stroke]] = {}
    for rule in rules:
        if rule.mark[-1].kind not in ("math", "formula", "drawing"):
            through.setdefault(rule.mark[-1], []).append(rule)
    for stroke in strokes:
        own = through.get(stroke.mark[-1], ()) if stroke.glyphs else ()
        if near := [rule for rule in own if (rule.box & stroke.box).area]:
            glyphs = [
                g._replace(emphasis=g.emphasis | STRUCK * any(_strikes(r, g) for r in near)) for g in stroke.glyphs
            ]
            stroke = stroke._replace(glyphs=glyphs)
        yield stroke


def _strikes(rule: Stroke, glyph: Glyph) -> bool:
    line = as_glyph(rule, glyph, BAR)
    return bool(line and spans(line, glyph) and 0.12 < (glyph.baseline - line.baseline) / glyph.size < 0.4)


def _height_over(bar: Glyph, glyph: Glyph) -> int:
    """1 if the bar is over the glyph, -1 if it is under it, and otherwise 0. A large sign hangs from its baseline."""
    height = (glyph.baseline - bar.baseline) / glyph.size
    least = -0.2 if glyph.hangs else 0.3
    return 0 if not spans(bar, glyph) else 1 if least < height < 6 else -1 if -4 < height < 0 else 0


def spans(rule: Glyph, glyph: Glyph) -> bool:
    return rule.start - 0.1 * glyph.size <= (glyph.start + glyph.end) / 2 <= rule.end + 0.1 * glyph.size


def _sides(stroke: Stroke) -> tuple[float, float]:
    return stroke.box.width, stroke.box.height


def _meet_at_a_corner(a: Stroke, b: Stroke) -> bool:
    if (a.box.width > a.box.height) == (b.box.width > b.box.height):
        return False
    shared = a.box & b.box
    return shared.x1 - shared.x0 > -0.5 and shared.y1 - shared.y0 > -0.5
