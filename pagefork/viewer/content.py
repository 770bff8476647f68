"""Turns a region's content into a tree of elements.

The browser builds it node by node, so text is never run as HTML.
"""

from collections.abc import Iterator, Sequence

from pagefork.formats import table
from pagefork.formats.latex import INLINE_MATH
from pagefork.formats.marks import Inline, nested
from pagefork.formats.mathml import Node, typeset
from pagefork.page import Region

_EMPHASIS = {"bold": "b", "italic": "i", "struck": "s"}


def rendered(region: Region, cells: Sequence[Region] = ()) -> list[Node]:
    """A table's `cells` give it their marks."""
    content = region.content or ""
    match region.category:
        case "graphic" if region.alt_text:
            return [region.alt_text]
        case _ if not content:
            return []
        case "formula":
            return [formula(content, "block")]
        case "code":
            return [["pre", {}, [content]]]
        case "tabular":
            return [tabular(content, cells)]
    return list(_inlines(nested(content, region.marks)))


def formula(latex: str, display: str) -> Node:
    """The typeset form and the LaTeX. The style sheet decides where the LaTeX shows."""
    source: Node = ["code", {"class": "latex"}, [latex]]
    math = typeset(latex, display)
    return ["span", {"class": f"formula {display}"}, [math, source] if math else [source]]


def link(url: str, inside: list[Node]) -> Node:
    """A link shows its address, and cannot be followed, so that a document cannot make the viewer ask for anything."""
    return ["u", {"title": url}, inside]


def tabular(html: str, cells: Sequence[Region] = ()) -> Node:
    """Each cell has its row and its column, counted from 0, by which the script finds its region."""
    regions = {(cell.rows[0], cell.columns[0]): cell for cell in cells if cell.rows and cell.columns}
    rows = table.from_html(html)
    drawn: list[list[Node]] = [[] for _ in rows]
    for (row, column), cell in table.to_places(rows).items():
        region = regions.get((row, column))
        marks = region.marks if region and region.content == cell.text else ()
        spans = {name: span for name, span in (("rowspan", cell.rowspan), ("colspan", cell.colspan)) if span > 1}
        inside = list(_inlines(nested(cell.text, marks)))
        drawn[row].append(["th" if cell.is_header else "td", {"data-at": f"{row},{column}", **spans}, inside])
    return ["table", {}, [["tr", {}, own] for own in drawn]]


def _inlines(inlines: Sequence[Inline]) -> Iterator[Node]:
    for inline in inlines:
        if isinstance(inline, str):
            yield from _prose(inline)
        elif inline.mark.kind in _EMPHASIS:
            yield [_EMPHASIS[inline.mark.kind], {}, list(_inlines(inline.inside))]
        else:
            yield link(inline.mark.url or "", list(_inlines(inline.inside)))


def _prose(content: str) -> Iterator[Node]:
    for index, piece in enumerate(INLINE_MATH.split(content)):
        if piece:
            yield formula(piece, "inline") if index % 2 else piece.replace(r"\$", "$")
