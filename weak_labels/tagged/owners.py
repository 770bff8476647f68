"""Decides which block, and which cell, each piece of marked content belongs to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pagefork.formats.grid import Slot
from pagefork.weak_labels.tagged.tables import cells_of, is_ragged, merge_covered
from pagefork.weak_labels.tagged.tree import Content, Element

_TAGS = {
    **dict.fromkeys(("H", "H1", "H2", "H3", "H4", "H5", "H6"), "heading"),
    **dict.fromkeys(("LI", "TOCI"), "item"),
    **dict.fromkeys(("Note", "FENote"), "footnote"),
    "Title": "title", "P": "text", "Table": "tabular", "Figure": "graphic", "Caption": "caption", "Code": "code",
    "BibEntry": "reference", "Formula": "formula",
}  # fmt: skip
# The names of Word's, LibreOffice's and pandoc's paragraph styles, without their numbers, and those of categories.
_STYLES = {
    **{name: name for name in ("title", "author", "affiliation", "date", "keywords", "item", "footnote", "code")},
    **{name: name for name in ("text", "reference", "header", "footer", "caption")},
    **dict.fromkeys(("preformatted text", "source code", "html preformatted"), "code"),
    **dict.fromkeys(("contents heading", "toc heading", "bibliography heading", "heading"), "heading"),
    **dict.fromkeys(("footnote text", "endnote", "endnote text"), "footnote"),
    **dict.fromkeys(("contents", "toc"), "item"),
    **dict.fromkeys(("figure caption", "image caption"), "figure_caption"),
    "table caption": "table_caption", "page number": "page_number", "subtitle": "title", "bibliography": "reference",
}  # fmt: skip
# Any other tag that has no category only groups blocks.
_INLINE = {"Span", "Link", "NonStruct", "Em", "Strong", "Sub", "Quote", "Reference", "Annot", "Lbl", "LBody", "Code"}
_INLINE |= {"Ruby", "RB", "RT", "RP", "Form", "BibEntry"}


@dataclass(eq=False)
class Owner:
    """A paragraph, a table or a figure of the document. It is one block in each column and on each page."""

    category: str
    element: Element
    has_content: bool = False
    lacks_blanks: bool = False  # Whether it is a table whose empty cells have no tags.
    doubts: list[str] = field(default_factory=list)
    head: list[tuple[str, "Place"]] = field(default_factory=list)  # The strokes of a table's header, once printed.


class Place(NamedTuple):
    owner: Owner
    slot: Slot | None = None
    is_label: bool = False  # Whether it is the bullet or the number of a list's item.


class Owners:
    def __init__(self, tree: Element, metadata: Mapping[str, str]) -> None:
        self._is_impress = metadata["creator"] in ("Impress", "Draw")
        self._is_chromium = metadata["producer"].startswith("Skia")
        self.all: list[Owner] = []
        self.places: dict[Content, Place] = {}
        self._visit(tree, None)

    def _visit(self, element: Element, place: Place | None) -> None:
        if element.tag == "Artifact":
            return
        place = self._place_of(element, place)
        cells = cells_of(element) if place and place.owner.element is element and element.tag == "Table" else {}
        for child in element.children:
            if isinstance(child, Element):
                if not cells or child.tag == "Caption":
                    self._visit(child, None if cells else place)
            elif place:
                self.places[child] = place
                place.owner.has_content |= not place.is_label
        if place and cells:
            lacks_cells = is_ragged(cells.values())
            place.owner.lacks_blanks = lacks_cells and self._is_chromium
            if (self._is_impress and not merge_covered(cells)) or (lacks_cells and not self._is_chromium):
                place.owner.doubts.append("the tags do not say which cells of a table are merged")
            for cell, slot in cells.items():
                self._visit(cell, Place(place.owner, slot))

    def _place_of(self, element: Element, outer: Place | None) -> Place | None:
        """The place of the element's own content, given that of its parent's."""
        category, held = _category(element), outer.owner.category if outer else None
        if outer and element.tag == "Lbl":
            return outer._replace(is_label=True)
        if outer and outer.slot:
            if category in ("tabular", "graphic", "formula"):
                outer.owner.doubts.append(f"a cell holds a {category}")
            return outer
        if category == "graphic" and any(_holds_a_float(child) for child in element.elements):
            return None  # It is HTML's `figure`, which groups a picture with its caption and its notes.
        if outer and held == "graphic":
            return self._new(category, element) if category and "caption" in category else outer
        if outer and element.tag in _INLINE:
            if held == "text" and category and element.tag == "NonStruct":
                return self._new(category, element)
            return outer
        if outer and held and category == "text":
            # An item's first paragraph goes with its label. Each paragraph of a note or a caption is one too.
            if not outer.owner.has_content and held in ("item", "footnote", "heading"):
                return outer
            return self._new("text" if held in ("item", "formula", "tabular") else held, element)
        if outer and category and category == held != "item" and not outer.owner.has_content:
            return outer
        if outer and held == "item" and category and not outer.owner.has_content and element.tag[0] in "PH":
            outer.owner.category, outer.owner.element = category, element  # A numbered heading is in a list.
            return outer
        if category or _holds_text(element, paints=self._is_chromium):
            return self._new(category or "text", element)
        return outer if held not in (None, "text") else None

    def _new(self, category: str, element: Element) -> Place:
        self.all.append(Owner(category, element))
        return Place(self.all[-1])


def _category(element: Element) -> str | None:
    by_tag = _TAGS.get(element.tag)
    if by_tag in ("tabular", "graphic") or element.style == element.tag.lower():
        return by_tag
    if element.tag == "Span":
        return None
    # LibreOffice adds `Caption` to the name of a caption's style.
    name = re.sub(r"\s*\d+$|(?<=caption)caption$", "", element.style.replace("-", " "))
    return _STYLES.get(name, by_tag)


def _holds_a_float(element: Element) -> bool:
    return element.tag in ("Figure", "Table", "Code") or any(map(_holds_a_float, element.elements))


def _holds_text(element: Element, *, paints: bool) -> bool:
    """Whether it has text of its own. Chromium wraps each run of text in a `NonStruct`, and tags a `div` so too.

    `paints` says that the content of an element with children is only its background and its border.
    """
    if element.tag in ("Document", ""):
        return False
    runs = [own for own in element.elements if own.tag in ("NonStruct", "Span") and not own.elements]
    runs += [] if paints and element.elements else [element]
    return any(isinstance(child, Content) for run in runs for child in run.children)
