"""Turns a region's content into a tree of elements.

The browser builds it node by node, so text is never run as HTML.
"""

import html
import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element

from pagefork.formats import table
from pagefork.formats.latex import INLINE_MATH
from pagefork.page import Region

Node = str | list[Any]  # Either text, or a list of a tag, its attributes and its children.

# The MathML attributes that are kept. They shape a formula, and none of them links, loads or styles anything.
_ATTRIBUTES = re.compile(
    r"display(style)?|math(variant|size)|stretchy|fence|form|accent(under)?|[lr]space|m(in|ax)size|width|linethickness"
    r"|movablelimits|scriptlevel|(column|row)(align|span|spacing)"
)
_MAX_FORMULA = 20_000  # A formula with more characters than this is shown as its source.


def rendered(region: Region) -> list[Node]:
    content = region.content or ""
    match region.category:
        case _ if not content:
            return []
        case "formula":
            return [_math(content, "block")]
        case "code":
            return [["pre", {}, [content]]]
        case "tabular":
            return [["table", {}, [["tr", {}, list(map(_cell, row))] for row in table.from_html(content)]]]
    return list(_prose(content))


def _cell(cell: table.Cell) -> Node:
    return [
        "th" if cell.is_header else "td",
        {"rowspan": cell.rowspan, "colspan": cell.colspan},
        list(_prose(cell.text)),
    ]


def _prose(content: str) -> Iterator[Node]:
    for index, piece in enumerate(INLINE_MATH.split(content)):
        yield _math(piece, "inline") if index % 2 else piece.replace(r"\$", "$")


def _math(latex: str, display: str) -> Node:
    # latex2mathml knows these environments only as `align*`, and would otherwise print their ampersands.
    known = re.sub(r"(?<=\\begin\{|..\\end\{)(aligned|split|gathered)\}", "align*}", latex)
    try:
        return (
            _node(convert_to_element(known, display=display)) if len(latex) <= _MAX_FORMULA else ["code", {}, [latex]]
        )
    except Exception:  # latex2mathml's errors have no common base class.
        return ["code", {}, [latex]]


def _node(element: Element) -> Node:
    attributes = {name: value for name, value in element.attrib.items() if _ATTRIBUTES.fullmatch(name)}
    text = [html.unescape(element.text)] if element.text else []  # latex2mathml writes symbols as entities.
    return [element.tag if re.fullmatch("m[a-z]+", element.tag) else "mrow", attributes, [*text, *map(_node, element)]]
