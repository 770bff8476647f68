"""A node of a whole document's tree: a region, or the several that a column or a page has split it into."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from pagefork.formats.paragraphs import join
from pagefork.page import Region


class Piece(NamedTuple):
    page_index: int
    region: Region


@dataclass(eq=False)
class Entity:
    category: str
    pieces: list[Piece] = field(default_factory=list, repr=False)
    children: list["Entity"] = field(default_factory=list, repr=False)

    @property
    def content(self) -> str | None:
        texts = [region.content for _, region in self.pieces if region.content]
        return reduce(join, texts) if texts else None

    def walk(self) -> Iterator["Entity"]:
        """This entity and all its descendants, in reading order."""
        yield self
        for child in self.children:
            yield from child.walk()
