"""A passage: a paragraph, a heading, a table or another unit of the document as it is read."""

from dataclasses import replace
from typing import NamedTuple, Self

from pagefork.page import Box, Mark


class Place(NamedTuple):
    """Where a piece of a passage is printed."""

    page_index: int
    bbox: Box
    start: int = 0  # The character of the content at which the piece begins, or in a table its row.


class Passage(NamedTuple):
    category: str
    content: str  # For a graphic, this is its image's URL. It may hold `footnotes.REFERENCE`s.
    rank: int = 1  # The depth of a heading in the output: 1 for the title, 2 for a heading of level 1, and so on.
    marks: tuple[Mark, ...] = ()
    depth: int = 0  # For an item, how many lists its own list is nested in.
    alt_text: str = ""
    label: str = ""  # For a note that is tied to a mark. The content then lacks the note's number.
    places: tuple[Place, ...] = ()

    def spliced(self, start: int, end: int, text: str = "") -> Self:
        """The passage with this text in place of a stretch of its content. Emphasis and links leave the text out."""
        shift = len(text) - (end - start)
        marks = [replace(mark, end=min(mark.end, start)) for mark in self.marks]
        marks += [replace(mark, start=max(mark.start, end) + shift, end=mark.end + shift) for mark in self.marks]
        return self._replace(
            content=self.content[:start] + text + self.content[end:],
            marks=tuple(mark for mark in marks if mark.start < mark.end),
        )

    def between(self, start: int, end: int) -> Self:
        return self.spliced(end, len(self.content)).spliced(0, start)
