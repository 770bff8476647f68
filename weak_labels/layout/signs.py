"""Makes glyphs of the signs that LaTeX draws with rules or dots: an underscore, the QED square and a blank."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from pagefork.formats.paragraphs import BLANK
from pagefork.page import Box, bounds
from pagefork.weak_labels.compiling.marks import Mark, Step
from pagefork.weak_labels.layout.ink import Glyph, Stroke
from pagefork.weak_labels.layout.owners import first

QED = "□"
END_OF_PROOF = (QED, "■", "∎")

_SAME_AUTHOR = "———"  # In a bibliography, a long rule stands for the authors of the entry before.
_LEADER_DOTS = 7


def with_drawn_glyphs(strokes: Sequence[Stroke], rules: Sequence[Stroke], hosts: dict[Step, Mark]) -> Iterator[Stroke]:
    """`hosts` has the paragraph or cell of each inline formula, since LaTeX underlines in math mode."""
    before: Glyph | None = None
    blanks, unframed = _blanks(strokes, rules, hosts), {rule.order for rule in rules}
    for mark, group in groupby(strokes, key=lambda stroke: stroke.mark):
        run = list(group)
        if mark[-1].kind == "qed" and all(stroke.kind == "path" for stroke in run):
            box = bounds(stroke.box for stroke in run)
            yield Stroke(mark, "text", box, [Glyph(QED, "", 1.3 * box.height, box.x0, box.x1, box.y1, box, 0)])
            continue
        for stroke in run:
            box = stroke.box
            if stroke.kind == "path" and stroke.order in blanks:
                stroke = stroke._replace(kind="text", glyphs=[blanks[stroke.order]])
            elif stroke.kind == "path" and stroke.order in unframed and before and not first(mark, "drawing"):
                is_level = abs(box.y1 - before.baseline) < 0.06 * before.size and box.height < 0.1 * before.size
                if is_level and 0.2 < box.width / before.size < 0.45 and -1 < box.x0 - before.end < before.size:
                    drawn = Box(box.x0, box.y0 - 0.5, box.x1, box.y1 + 0.5)
                    math = before.math if mark[-1].kind in ("math", "formula") else 0
                    glyph = before._replace(char="_", start=box.x0, end=box.x1, box=drawn, math=math)
                    stroke = Stroke(mark, "text", drawn, [glyph])
            before = stroke.glyphs[-1] if stroke.glyphs else before
            yield stroke


def without_leaders(glyphs: Sequence[Glyph]) -> Sequence[Glyph]:
    """Drops a row of dots that leads to a page's number or a price. Any other row of dots is a blank.

    A model that is taught to count out the dots learns to loop.
    """
    if sum(glyph.char == "." for glyph in glyphs) < _LEADER_DOTS:
        return glyphs
    runs = [list(run) for _, run in groupby(glyphs, key=lambda glyph: glyph.char == "." and round(glyph.baseline))]
    kept: list[Glyph] = []
    for run, following in zip(runs, [*runs[1:], []], strict=True):
        if run[0].char != "." or len(run) < _LEADER_DOTS:
            kept += run
            continue
        if kept and run[0].start - kept[-1].end < 0.02 * run[0].size < run[1].start - run[0].end:
            kept.append(run.pop(0))  # It is the sentence's own full stop.
        line = "".join(glyph.char for glyph in following[:8] if abs(glyph.baseline - run[0].baseline) < 1)
        if not (line and (any(map(str.isdigit, line[:3])) or set(line) <= set("ivxlcIVXLC"))):
            kept.append(run[0]._replace(char=BLANK, end=run[-1].end, math=0))
    return kept


def _blanks(strokes: Sequence[Stroke], rules: Sequence[Stroke], hosts: dict[Step, Mark]) -> dict[int, Glyph]:
    """The rules that lie on a line of words, with nothing written on them, by their place in the order drawn."""
    rules = [
        rule
        for rule in rules
        if rule.box.width > 12 and not first(rule.mark, "drawing", "image", "margin", "formula", "code")
    ]
    words: dict[Mark, list[Glyph]] = defaultdict(list)
    for stroke in strokes if rules else ():
        words[hosts.get(stroke.mark[-1], stroke.mark)] += stroke.glyphs
    formulas = {stroke.mark[-1] for stroke in strokes if stroke.glyphs and stroke.mark[-1] in hosts} if rules else ()
    blanks = {}
    for rule in rules:
        mark, box = hosts.get(rule.mark[-1], rule.mark), rule.box
        # A table's own rules lie below the baseline. A formula that has glyphs has its rule as a bar.
        lowest = 0.08 if first(mark, "tabular") and mark == rule.mark else 0.5
        y = (box.y0 + box.y1) / 2
        line = [
            g for g in words[mark] if g.direction == (1, 0) and not g.math and -0.3 < (y - g.baseline) / g.size < lowest
        ]
        is_written_on = any(box.x0 < (g.start + g.end) / 2 < box.x1 for g in line) or rule.mark[-1] in formulas
        line = [g for g in line if abs(g.order - rule.order) < 4]  # The other column may have words at this height.
        if lowest < 0.5:  # A rule that only passes a tall cell's baseline is far from that cell's words.
            line = [g for g in line if max(box.x0 - g.end, g.start - box.x1) < g.size]
        if line and not is_written_on and box.width > 1.4 * line[0].size:
            char = _SAME_AUTHOR if first(mark, "bibliography") else BLANK
            if char == _SAME_AUTHOR or y > line[0].baseline - 0.1 * line[0].size:
                blanks[rule.order] = Glyph(char, "", line[0].size, box.x0, box.x1, line[0].baseline, box, 0, rule.order)
    return blanks
