"""Makes glyphs of two signs that LaTeX draws with rules: the underscore of its oldest fonts, and the QED square."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby
from operator import or_

from pagefork.page import Box
from pagefork.weak_labels.layout.ink import Glyph, Stroke
from pagefork.weak_labels.layout.owners import first

QED = "□"


def with_drawn_glyphs(strokes: Sequence[Stroke]) -> Iterator[Stroke]:
    before: Glyph | None = None
    for mark, group in groupby(strokes, key=lambda stroke: stroke.mark):
        run = list(group)
        if mark[-1].kind == "qed" and all(stroke.kind == "path" for stroke in run):
            box = reduce(or_, (stroke.box for stroke in run))
            yield Stroke(mark, "text", box, [Glyph(QED, "", 1.3 * box.height, box.x0, box.x1, box.y1, box, 0)])
            continue
        for stroke in run:
            box = stroke.box
            if stroke.kind == "path" and before and not first(mark, "drawing"):
                is_level = abs(box.y1 - before.baseline) < 0.06 * before.size and box.height < 0.1 * before.size
                if is_level and 0.2 < box.width / before.size < 0.45 and -1 < box.x0 - before.end < before.size:
                    drawn = Box(box.x0, box.y0 - 0.5, box.x1, box.y1 + 0.5)
                    math = before.math if mark[-1].kind in ("math", "formula") else 0
                    glyph = before._replace(char="_", start=box.x0, end=box.x1, box=drawn, math=math)
                    stroke = Stroke(mark, "text", drawn, [glyph])
            before = stroke.glyphs[-1] if stroke.glyphs else before
            yield stroke
