"""Decides which of the steps in a mark is the block that owns the ink, and gives that block its category."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from pagefork.page import Box
from pagefork.weak_labels.compiling.marks import Mark, Marks, Step
from pagefork.weak_labels.layout.ink import Stroke

GRAPHICS = ("image", "drawing")
_INLINE = ("math", "qed")
_PARAGRAPHS = ("par", "item", "heading", "loose", "resumed")
_ICON_PT = 20  # A graphic that is no taller than this is an icon, which belongs to its line or cell.


class Owner(NamedTuple):
    category: str
    mark: Mark  # It ends with the step that is the block.


def first(mark: Mark, *kinds: str) -> Step | None:
    return next((step for step in mark if step.kind in kinds), None)


class Owners:
    """Decides what each step on a page is by what it holds.

    The LaTeX alone would mislead: authors use tables to arrange figures, drawings to frame text, and displays to centre
    anything.
    """

    def __init__(self, strokes: Sequence[Stroke], marks: Marks) -> None:
        self._marks = marks
        held: dict[Step, list[Stroke]] = defaultdict(list)
        for stroke in strokes:
            for step in stroke.mark:
                if step.kind in ("image", "drawing", "tabular", "formula"):
                    held[step].append(stroke)
        self.frames = {step: _frame(step, inside) for step, inside in held.items() if step.kind in GRAPHICS}
        self.icons = {step for step, frame in self.frames.items() if frame.height <= _ICON_PT}
        self._passed = {step for step in self.frames if step not in self.icons and self._frames_text(step, held[step])}
        self._figures = self.frames.keys() - self.icons - self._passed
        self._passed |= {
            step for step, inside in held.items() if step.kind == "tabular" and self._arranges(step, inside)
        }
        displays = {step: inside for step, inside in held.items() if step.kind == "formula"}
        self._diagrams = {step for step, inside in displays.items() if self._is_diagram(inside)}
        self._passed |= {step for step, inside in displays.items() if _centres_a_table(step, inside)}
        # What a slide's theme draws in the margins is there to be clicked, or only to decorate.
        navigation = {
            step
            for step, inside in held.items()
            if step.kind == "drawing" and marks.has_slides and first(inside[0].mark, "margin")
            if not any(first(stroke.mark, "image") for stroke in inside)
        }
        self._passed |= navigation
        self._figures -= navigation
        self._known: dict[Step, Owner] = {}

    def of(self, mark: Mark) -> Owner:
        if mark[-1] not in self._known:
            # This entry ends the recursion, since a box that TeX copies can be its own host.
            self._known[mark[-1]] = Owner("text", mark)
            self._known[mark[-1]] = self._find(mark)
        return self._known[mark[-1]]

    def _find(self, mark: Mark) -> Owner:
        for index, step in enumerate(mark):
            outer, inner = mark[: index + 1], mark[index + 1 :]
            if step in self._passed:
                continue
            if step in self.icons and not first(mark, "margin"):
                return self.of(self._marks.host(step))
            if step in self.frames:
                return Owner("graphic", outer)
            match step.kind:
                case "margin" | "footnote" | "code" | "caption" | "heading" if not self._figures.isdisjoint(inner):
                    continue
                case "margin" if not first(inner, *GRAPHICS) or not self._passed.isdisjoint(inner):
                    return Owner("margin", outer)
                case "caption":
                    return Owner("table_caption" if "table" in step.detail else "figure_caption", outer)
                case "footnote" | "heading":
                    return Owner(step.kind, outer)
                case "code" if not first(inner, "caption", "footnote"):
                    return Owner("code", outer)
                case "tabular" if not first(inner, "caption", "notes"):
                    is_table = not first(mark, "front") and (self._marks.columns(step) != 1 or _in_table_float(mark))
                    return Owner("tabular" if is_table else "text", outer)
                case "formula" if square := first(inner, "qed"):
                    return Owner("text", (*outer[:-1], square))
                case "formula" if number := first(inner, "number"):
                    return Owner("formula_number", (*outer, number))
                case "formula" if not inner or inner[0].kind not in _PARAGRAPHS:
                    return Owner("graphic" if step in self._diagrams else "formula", outer)
        if mark[-1].kind in _INLINE:
            return self.of(self._marks.host(mark[-1]))
        if first(mark, "bibliography"):
            return Owner("reference", mark)
        if first(mark, "contents"):
            return Owner("item", mark)
        if first(mark, "notes"):
            return Owner("footnote", mark)
        return Owner("item" if mark[-1].kind == "item" else "text", mark)

    def _frames_text(self, drawing: Step, strokes: list[Stroke]) -> bool:
        if any(first(stroke.mark, "image") for stroke in strokes):
            return False
        glyphs = [glyph for stroke in strokes for glyph in stroke.glyphs]
        if all(stroke.kind in ("text", "ghost") for stroke in strokes):
            return bool(glyphs) and not first(strokes[0].mark, "formula")
        per_paragraph = Counter(stroke.mark[-1] for stroke in strokes for _ in stroke.glyphs)
        inked = sum(Box(*glyph.box).area for glyph in glyphs) / (self.frames[drawing].area or 1)
        is_prose = any(count > 60 for step, count in per_paragraph.items() if step.kind in _PARAGRAPHS)
        return is_prose and inked > 0.2 and (len(per_paragraph) < 4 or not first(strokes[0].mark, "float"))

    def _arranges(self, tabular: Step, strokes: list[Stroke]) -> bool:
        inner = {step for stroke in strokes for step in stroke.mark[stroke.mark.index(tabular) + 1 :]}
        tables = [
            step
            for step in inner
            if step.kind == "tabular" and self._marks.columns(step) > 1 and sum(map(len, self._marks.rows(step))) >= 6
        ]
        holds = len(tables) + len(inner & self._figures) + sum(step.kind == "code" for step in inner)
        worded = {first(stroke.mark, "cell") for stroke in strokes if stroke.glyphs}
        return holds > 0 and not (_in_table_float(strokes[0].mark) and len(worded) > 2 * holds + 1)

    def _is_diagram(self, strokes: list[Stroke]) -> bool:
        frames = (self.frames[step] for stroke in strokes for step in stroke.mark if step in self.frames)
        return any(stroke.kind == "arrow" for stroke in strokes) or any(frame.width > _ICON_PT for frame in frames)


def _frame(graphic: Step, strokes: list[Stroke]) -> Box:
    """The space that TeX gave the graphic, which also bounds any part that is clipped.

    An overlay takes no space and the `picture` environment has no ghost, so for those it is the bounds of the ink.
    """
    own = strokes[0]
    if own.kind == "ghost" and own.mark[-1] == graphic and (own.box.area > 25 or graphic.kind == "image"):
        return reduce(or_, (stroke.box for stroke in strokes if stroke.kind == "ghost" and stroke.mark[-1] == graphic))
    return reduce(or_, (stroke.box for stroke in strokes))


def _centres_a_table(display: Step, strokes: list[Stroke]) -> bool:
    loose = sum(
        len(stroke.glyphs)
        for stroke in strokes
        if not first(stroke.mark[stroke.mark.index(display) :], "tabular", "number")
    )
    return (
        loose
        <= 1
        < sum(len(stroke.glyphs) for stroke in strokes if first(stroke.mark[stroke.mark.index(display) :], "tabular"))
    )


def _in_table_float(mark: Mark) -> bool:
    return any(step.kind == "float" and "table" in step.detail for step in mark)
