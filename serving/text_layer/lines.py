"""Groups words into phrases, which no gutter crosses, and phrases into lines."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

from pagefork.formats.direction import is_right_to_left
from pagefork.page import ASCENT, Box, Span, Word

# Word processors take their bullets from symbol fonts, whose characters are in Unicode's private area.
BULLET = re.compile("[•◦▪▫■□●○◆◇♦❖➢➤►▶▸‣⁃·∙✓✔\uf000-\uf0ff]")
MARKER = re.compile(rf"{BULLET.pattern}|[–*-]|\(?(\d{{1,3}}|[a-zA-Z]|[ivx]{{1,5}})[.)]|\[\d{{1,3}}\]")
PHRASE_GAP = 0.9  # In ems. A gutter between columns is wider than this.
_MARKER_GAP = 4  # The widest gap after a list's marker, in ems.


def bounds(boxes: Iterable[Box]) -> Box:
    return reduce(or_, boxes)


def baseline(span: Span) -> float:
    return span.bbox.y0 + ASCENT * span.bbox.height


def gap_across(a: Box, b: Box) -> float:
    """The horizontal distance between two boxes. It is negative where one lies over the other."""
    return max(a.x0 - b.x1, b.x0 - a.x1)


def in_points(word: Word, width: float, height: float) -> Word:
    """The word in points, with the em box of its spans as its own."""
    spans = tuple(span._replace(bbox=span.bbox.scaled(width, height)) for span in word.spans)
    return word._replace(bbox=bounds(span.bbox for span in spans), spans=spans)


@dataclass(frozen=True, eq=False)
class Line:
    """Words that share a baseline. A phrase is a line that stops at any wide gap."""

    words: tuple[Word, ...]

    @cached_property
    def bbox(self) -> Box:
        return bounds(word.bbox for word in self.words)

    @cached_property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @cached_property
    def spans(self) -> list[Span]:
        return [span for word in self.words for span in word.spans]

    @cached_property
    def main(self) -> Span:
        """A span with the size and the baseline of the line itself, as opposed to those of a script or a drop cap."""
        places = [(round(span.bbox.height), round(baseline(span))) for span in self.spans]
        weights = Counter[tuple[int, int]]()
        for place, span in zip(places, self.spans, strict=True):
            weights[place] += 1 + 4 * sum(map(str.isalnum, span.text))
        usual = weights.most_common(1)[0][0]
        # In `x_{max}` the script has more letters than its base.
        larger = [place for place in weights if 1.15 * usual[0] < place[0] < 1.7 * usual[0] and place[1] != usual[1]]
        is_script = larger and weights[usual] < 40
        return self.spans[places.index(max(larger, key=weights.__getitem__) if is_script else usual)]

    @property
    def size(self) -> float:
        return self.main.bbox.height

    @property
    def baseline(self) -> float:
        return baseline(self.main)

    @property
    def is_bold(self) -> bool:
        return self.share(lambda span: span.is_bold) > 0.9

    @property
    def has_marker(self) -> bool:
        """Whether the line begins as an item of a list does."""
        first = self.words[0].text
        return bool(BULLET.match(first) or (MARKER.fullmatch(first) and len(self.words) > 1))

    def share(self, is_counted: Callable[[Span], bool]) -> float:
        """The share of the line's letters that are in such spans."""
        letters = [(sum(map(str.isalpha, span.text)), is_counted(span)) for span in self.spans]
        return sum(count for count, counted in letters if counted) / max(sum(count for count, _ in letters), 1)


def phrases(words: Sequence[Word], max_gap: float, is_ruled: Callable[[Box, Box], bool]) -> list[Line]:
    """Joins words that follow each other in the PDF and on the page, up to a gap of `max_gap` ems or a rule."""
    groups: list[list[Word]] = []
    box = Box(0, 0, 0, 0)
    for word in words:
        if groups and _goes_on(groups[-1], box, word, max_gap) and not is_ruled(groups[-1][-1].bbox, word.bbox):
            groups[-1].append(word)
            box |= word.bbox
        else:
            groups.append([word])
            box = word.bbox
    return [Line(tuple(group)) for group in groups]


def _goes_on(group: Sequence[Word], box: Box, word: Word, max_gap: float) -> bool:
    before = max((each.bbox for each in group[-3:]), key=lambda each: each.height)
    short, tall = sorted((before.height, word.bbox.height))
    if tall > 2.2 * short or (before & word.bbox._replace(x0=before.x0, x1=before.x1)).height < 0.3 * short:
        return False
    if word.bbox.x1 < group[-1].bbox.x0 - 3 * tall and not is_right_to_left(word.text):
        return False  # It is on the next line of closely set type.
    follows_marker = len(group) == 1 and BULLET.fullmatch(group[0].text)
    return gap_across(box, word.bbox) < (_MARKER_GAP if follows_marker else max_gap) * short


def as_lines(parts: Iterable[Line]) -> list[Line]:
    return [Line(tuple(word for part in row for word in part.words)) for row in rows_of(parts)]


def rows_of(parts: Iterable[Line]) -> list[list[Line]]:
    """Groups the phrases that share a baseline. Rows go down the page, and each is sorted from the left."""
    rows: list[list[Line]] = []
    for part in sorted(parts, key=lambda each: each.baseline):
        main = max(rows[-1], key=lambda each: each.bbox.width) if rows else part
        if rows and abs(part.baseline - main.baseline) < 0.55 * min(
            max(part.size, main.size), 1.6 * min(part.size, main.size)
        ):
            rows[-1].append(part)
        else:
            rows.append([part])
    return [sorted(row, key=lambda part: part.bbox.x0) for row in rows]
