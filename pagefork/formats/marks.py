"""Turns a block's marks, which may overlap, into the nested elements that Markdown and HTML need."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pagefork.page import Mark

_OUTERMOST_FIRST = ("link", "struck", "bold", "italic")


class Marked(NamedTuple):
    mark: Mark
    inside: "list[str | Marked]"


Inline = str | Marked


def nested(content: str, marks: Sequence[Mark], start: int = 0, end: int | None = None) -> list[Inline]:
    """The content between `start` and `end`. A mark that crosses the edge of an outer one is cut there."""
    end = len(content) if end is None else end
    own = [mark for mark in marks if mark.start < end and mark.end > start]
    kind = next((kind for kind in _OUTERMOST_FIRST if any(mark.kind == kind for mark in own)), None)
    inner, inlines = [mark for mark in own if mark.kind != kind], list[Inline]()
    if kind is None:
        return [content[start:end]] if start < end else []
    for mark in sorted((mark for mark in own if mark.kind == kind), key=lambda mark: mark.start):
        first, last = _trimmed(content, max(mark.start, start), min(mark.end, end))
        if first < last:
            inlines += [*nested(content, inner, start, first), Marked(mark, nested(content, inner, first, last))]
            start = last
    return inlines + nested(content, inner, start, end)


def shows_its_target(link: Marked) -> bool:
    """Whether a link's text is its own address, which a reader or a viewer can follow as it stands."""
    text = link.inside[0] if len(link.inside) == 1 else None
    return isinstance(text, str) and text.rstrip("/.,;") == (link.mark.url or "").rstrip("/")


def _trimmed(content: str, start: int, end: int) -> tuple[int, int]:
    """Markdown allows no space just inside a mark, and no punctuation there if a letter is just outside."""
    while start < end and (content[start].isspace() or _is_edge(content[start], content[start - 1 : start])):
        start += 1
    while start < end and (content[end - 1].isspace() or _is_edge(content[end - 1], content[end : end + 1])):
        end -= 1
    return start, end


def _is_edge(inside: str, outside: str) -> bool:
    return bool(re.match(r"[^\w$\\]", inside)) and outside.isalnum()
