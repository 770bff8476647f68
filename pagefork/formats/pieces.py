"""Blocks on their way to being passages. Their notes are tied page by page, and they are joined once all have come."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

from pagefork.formats import long_tables, table
from pagefork.formats.footnotes import Footnotes, NoteMark, Opening, Sign, openings
from pagefork.formats.paragraphs import join
from pagefork.formats.passage import Passage


class Piece(NamedTuple):
    passage: Passage
    continues: bool = False
    signs: Sequence[Sign] = ()

    @property
    def note_marks(self) -> list[NoteMark]:
        return [mark for sign in self.signs for mark in sign.marks]

    def tied(self) -> Passage:
        tied = [sign for sign in reversed(self.signs) if any(mark.label for mark in sign.marks)]
        return reduce(lambda passage, sign: passage.spliced(sign.start, sign.end, sign.written()), tied, self.passage)

    def between(self, start: int, end: int, label: str) -> "Piece":
        signs = [Sign(a - start, b - start, marks) for a, b, marks in self.signs if start <= a < end]
        return Piece(self.passage.between(start, end)._replace(label=label), False, signs)


def with_notes(pieces: Sequence[Piece], footnotes: Footnotes) -> Iterator[Piece]:
    """A page's pieces, in which each note that has a mark is a piece of its own, with its label."""
    marks, found = [mark for piece in pieces for mark in piece.note_marks], list(map(_openings, pieces))
    notes = Counter(each.name for own in found for each in own if not each.start)
    for piece, own in zip(pieces, found, strict=True):
        cuts, is_note = [(0, 0, "")], piece.passage.category == "footnote"
        for opening in (each for each in own if not (each.start and notes[each.name])):
            # Two tables on a page may each have a note `a`.
            nearby = _marks_above(piece, pieces) if notes[opening.name] > 1 else marks
            if label := footnotes.tie(opening, nearby, is_note=is_note):
                cuts.append((opening.start, opening.end, label))
        for (_, start, label), (end, _, _) in pairwise([*cuts, (len(piece.passage.content), 0, "")]):
            if start < end:
                yield piece.between(start, end, label) if cuts[1:] else piece
    footnotes.end_page(marks)


def whole(pieces: Sequence[Piece]) -> Passage:
    first, *others = passages = [piece.tied() for piece in pieces]
    if first.category != "tabular" or not others:
        return reduce(_joined, others, first)
    rows, starts = long_tables.joined([table.from_html(passage.content) for passage in passages])
    places = (passage.places[0]._replace(start=start) for passage, start in zip(passages, starts, strict=True))
    return first._replace(content=table.to_html(rows), places=tuple(places))


def _openings(piece: Piece) -> list[Opening]:
    """A table's notes are often set as a paragraph. That counts only if it begins with a raised sign or a symbol."""
    category = piece.passage.category
    found = openings(piece.passage.content) if category in ("footnote", "text") else []
    is_note = found and not found[0].start and found[0].is_raised and not piece.continues
    return found if is_note or category == "footnote" else []


def _marks_above(note: Piece, pieces: Sequence[Piece]) -> list[NoteMark]:
    box = note.passage.places[0].bbox
    above = [each for each in pieces if each.passage.places[0].bbox.y0 < box.y0]
    in_its_column = (each for each in above if (each.passage.places[0].bbox & box).width)
    return [mark for piece in in_its_column for mark in piece.note_marks]


def _joined(first: Passage, second: Passage) -> Passage:
    content = join(first.content, second.content)
    start = len(content) - len(second.content)
    kept = (replace(mark, end=min(mark.end, start)) for mark in first.marks)
    moved = (replace(mark, start=mark.start + start, end=mark.end + start) for mark in second.marks)
    places = (*first.places, second.places[0]._replace(start=start))
    return first._replace(content=content, marks=(*kept, *moved), places=places)
