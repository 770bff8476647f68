"""Reads the HTML within a line of Markdown, which pandoc leaves as separate tags among the words."""

import re
from collections.abc import Sequence

from pagefork.weak_labels.typesetting.pandoc import Node

_TAG = re.compile(r"<(/?)([a-z][a-z\d]*)", re.IGNORECASE)
_ELEMENTS = {
    tag: element
    for element, tags in {
        "Superscript": "sup", "Subscript": "sub", "Strong": "b strong", "Emph": "i em cite var",
        "Strikeout": "s del strike",
    }.items()
    for tag in tags.split()
}  # fmt: skip
# A browser begins a new line or a new cell at each of these, so the words on its two sides are apart.
_BREAKS = re.compile(r"br|hr|p|div|[uod]l|li|d[dt]|h\d|t[rdh]|table|pre|blockquote|center|details|summary")


def with_elements(inlines: Sequence[Node]) -> list[Node]:
    """Makes pandoc's own element of each pair of tags. One that is never closed reaches to the end, as in a browser."""
    whole: list[Node] = []
    opened = [("", whole)]
    for inline in inlines:
        found = _TAG.match(inline["c"][1]) if inline["t"] == "RawInline" else None
        tag, inside = found[2].lower() if found else "", opened[-1][1]
        if _BREAKS.fullmatch(tag):
            inside.append({"t": "Space"})
        elif not found or tag not in _ELEMENTS:
            inside.append(inline)
        elif not found[1]:
            opened.append((tag, []))
            inside.append({"t": _ELEMENTS[tag], "c": opened[-1][1]})
        elif depths := [depth for depth, (name, _) in enumerate(opened) if name == tag]:
            del opened[depths[-1] :]
    return whole
