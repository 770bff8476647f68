"""Reads a PDF's structure tree.

MuPDF's own reading of it has no attributes, such as a cell's spans, and gives no tag to a drawing.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pymupdf
from pymupdf import mupdf

from pagefork.errors import PageforkError

_MAX_DEPTH = 200
_MAX_SPAN = 1000


class Content(NamedTuple):
    """A piece of marked content, which is what a tag holds of a page."""

    stream: int  # The object number of its page, or of the form that draws it.
    mcid: int


@dataclass(eq=False)
class Element:
    tag: str  # The standard tag, after the role map.
    style: str  # The producer's own name for it, in lower case.
    page: int  # The object number of its page, or 0.
    rowspan: int = 1
    colspan: int = 1
    bbox: tuple[float, ...] = ()  # In the PDF's own coordinates.
    children: list["Element | Content"] = field(default_factory=list)

    @property
    def elements(self) -> list["Element"]:
        return [child for child in self.children if isinstance(child, Element)]


def read_tree(pdf: pymupdf.Document) -> Element:
    trailer = mupdf.pdf_trailer(mupdf.pdf_specifics(pdf.this))
    root, seen = mupdf.pdf_dict_getp(trailer, "Root/StructTreeRoot"), set[int]()
    roles = _get(root, "RoleMap")

    def read(node: mupdf.PdfObj, page: int, depth: int) -> Element:
        if depth > _MAX_DEPTH:
            raise PageforkError("the PDF's tags are nested too deeply")
        name, page = _get(node, "S").pdf_to_name(), _get(node, "Pg").pdf_to_num() or page
        # Chromium keeps no class or role of an HTML element, but it keeps a language such as `en-x-author`.
        private = f"-{_get(node, 'Lang').pdf_to_text_string()}".partition("-x-")[2]
        element = Element(_standard(name, roles), (private or name).lower(), page)
        for attributes in _each(_get(node, "A")):
            element.rowspan = min(max(_get(attributes, "RowSpan").pdf_to_int(), element.rowspan), _MAX_SPAN)
            element.colspan = min(max(_get(attributes, "ColSpan").pdf_to_int(), element.colspan), _MAX_SPAN)
            if len(edges := tuple(edge.pdf_to_real() for edge in _each(_get(attributes, "BBox")))) == 4:
                element.bbox = edges
        for child in _each(_get(node, "K")):
            if child.pdf_is_int():
                element.children.append(Content(page, child.pdf_to_int()))
            elif (mcid := _get(child, "MCID")).pdf_is_int():
                stream = _get(child, "Stm").pdf_to_num() or _get(child, "Pg").pdf_to_num() or page
                element.children.append(Content(stream, mcid.pdf_to_int()))
            elif _get(child, "S").pdf_is_name() and (number := child.pdf_to_num()) not in seen:
                seen.update([number] if number else [])
                element.children.append(read(child, page, depth + 1))
        return element

    tree = read(root, 0, 0)
    if not tree.elements:
        raise PageforkError("the PDF has no tags; export it as a tagged PDF, or give its labels with --labels")
    return tree


def _standard(name: str, roles: mupdf.PdfObj) -> str:
    seen = set()
    while name not in seen:
        seen.add(name)
        name = _get(roles, name).pdf_to_name() or name
    return name


def _get(node: mupdf.PdfObj, key: str) -> mupdf.PdfObj:
    return mupdf.pdf_dict_gets(node, key)


def _each(value: mupdf.PdfObj) -> Iterator[mupdf.PdfObj]:
    """A PDF may give one thing in place of an array of one."""
    if value.pdf_is_array():
        yield from (value.pdf_array_get(index) for index in range(value.pdf_array_len()))
    elif value.m_internal:
        yield value
