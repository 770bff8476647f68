"""Groups words into phrases, which no gutter crosses, and phrases into lines."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pagefork.formats.direction import is_right_to_left
from pagefork.page import ASCENT, Box, Span, Word, bounds

# Word processors take their bullets from symbol fonts, whose characters are in Unicode's private area.
BULLET = re.compile("[•◦▪▫■□●○◆◇♦❖➢➤►▶▸‣⁃·∙✓✔\uf000-\uf0ff]")
MARKER = re.compile(rf"{BULLET.pattern}|[–*-]|\(?(\d{{1,3}}|[a-zA-Z]|[ivx]{{1,5}})[.)]|\[\d{{1,3}}\]")
PHRASE_GAP = 0.55  # In ems. A gutter between columns is wider than this, and most spaces are narrower.
_NUMBER_GAP = 0.36  # Columns of numbers may be hardly more than a space apart.
_NUMBER = re.compile(r"[-−–+($€£¥.]*\d")


def baseline(span: Span) -> float:
    return span.bbox.y0 + ASCENT * span.bbox.height


def gap_across(a: Box, b: Box) -> float:
    """The horizontal distance between two boxes. It is negative where one lies over the other."""
    return max(a.x0 - b.x1, b.x0 - a.x1)


def in_points(word: Word, width: float, height: float) -> Word:
    """The word in points, with the em box of its spans as its own."""
    spans = tuple([Span(span.text, span.bbox.scaled(width, height), *span[2:]) for span in word.spans])
    box = bounds([span.bbox for span in spans]) if spans[1:] else spans[0].bbox
    return Word(word.text, box, word.height_pt, word.ends_line, spans, *word[5:])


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
        if len(set(places)) == 1:
            return self.spans[0]
        weights = Counter[tuple[int, int]]()
        for place, span in zip(places, self.spans, strict=True):
            weights[place] += 1 + 4 * sum(map(str.isalnum, span.text))
        usual = weights.most_common(1)[0][0]
        # In `x_{max}` the script has more letters than its base.
        larger = [place for place in weights if 1.15 * usual[0] < place[0] < 1.7 * usual[0] and place[1] != usual[1]]
        is_script = larger and weights[usual] < 40
        return self.spans[places.index(max(larger, key=weights.__getitem__) if is_script else usual)]

    @cached_property
    def size(self) -> float:
        return self.main.bbox.height

    @cached_property
    def baseline(self) -> float:
        return baseline(self.main)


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
    height, _, before = max([(each.bbox.height, -place, each.bbox) for place, each in enumerate(group[-3:])])
    short, tall = sorted((height, word.bbox.height))
    if tall > 2.2 * short or min(before.y1, word.bbox.y1) - max(before.y0, word.bbox.y0) < 0.3 * short:
        return False
    if word.bbox.x1 < group[-1].bbox.x0 - 3 * tall and not is_right_to_left(word.text):
        return False  # It is on the next line of closely set type.
    are_numbers = max_gap == PHRASE_GAP and _NUMBER.match(word.text) and _NUMBER.match(group[-1].text)
    return gap_across(box, word.bbox) < (_NUMBER_GAP if are_numbers else max_gap) * short


def as_lines(parts: Iterable[Line]) -> list[Line]:
    return [Line(tuple(word for part in row for word in part.words)) if row[1:] else row[0] for row in rows_of(parts)]


def rows_of(parts: Iterable[Line]) -> list[list[Line]]:
    """Groups the phrases that share a baseline. Rows go down the page, and each is sorted from the left."""
    rows: list[list[Line]] = []
    main = None  # The widest phrase of the last row.
    for part in sorted(parts, key=lambda each: each.baseline):
        small, large = sorted((part.size, (main or part).size))
        # A line in another column may lie halfway between two lines, which are no row for that.
        is_next_line = main and part.baseline - rows[-1][0].baseline > max(part.size, rows[-1][0].size)
        if main and abs(part.baseline - main.baseline) < 0.55 * min(large, 1.6 * small) and not is_next_line:
            rows[-1].append(part)
            main = part if part.bbox.width > main.bbox.width else main
        else:
            rows.append([main := part])
    return [sorted(row, key=lambda part: part.bbox.x0) for row in rows]
