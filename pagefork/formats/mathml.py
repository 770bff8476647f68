"""Typesets LaTeX as MathML Core, which is all of MathML that Chromium draws."""

import html
import re
import unicodedata
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from latex2mathml.symbols_parser import convert_symbol

from pagefork.formats.alphabets import Font, styled
from pagefork.formats.mathml_input import respelled

Node = str | list[Any]  # Either text, or a list of a tag, its attributes and its children.

# The attributes that are kept. They shape a formula, and none of them links, loads or styles anything.
_ATTRIBUTES = re.compile(
    r"display(style)?|mathsize|stretchy|fence|form|accent(under)?|[lr]space|m(in|ax)size|width|linethickness"
    r"|movablelimits|scriptlevel|(column|row)(align|span)|notation"
)
_MAX_FORMULA = 20_000  # A formula with more characters than this is not typeset.
_TOKENS = ("mi", "mn", "mo", "mtext")
_UNSPACED = set("/|‖∞∂∇.′")  # TeX takes these for ordinary symbols, and MathML for operators.
_ACCENTS = {"^": "ˆ", "~": "˜", "¯": "¯", "→": "→", "˙": "˙", "¨": "¨", "ˇ": "ˇ", "˘": "˘"}
_WITH_LIMITS = re.compile(r"lim|max|min|sup|inf|arg|det|[∑∏∐⋀⋁⋂⋃⨀⨁⨂⨄⨆]")
_LIMITS = {"msub": "munder", "msup": "mover", "msubsup": "munderover"}


def typeset(latex: str, display: str) -> Node | None:
    """`display` is `block` or `inline`. Returns None for LaTeX that cannot be read."""
    if len(latex) > _MAX_FORMULA:
        return None
    try:
        return _node(convert_to_element(respelled(latex), display=display), Font())
    except Exception:  # latex2mathml's errors have no common base class.
        return None


def _node(element: Element, font: Font) -> Node:
    font = font.within(element.get("class")).within(element.get("mathvariant"))
    attributes = {name: value for name, value in element.attrib.items() if _ATTRIBUTES.fullmatch(name)}
    if element.tag in _TOKENS and not len(element):
        return _token(element.tag, attributes, _text(element), font)
    tag = element.tag if re.fullmatch("m[a-z]+", element.tag) and element.tag not in _TOKENS else "mrow"
    children: list[Any] = list(_children(element, font))
    if tag == "mrow" and len(children) == 1 and not attributes:
        return children[0]
    if tag in ("mover", "munder") and len(element) == 2 and element[1].tag == "mo":
        sign = _text(element[1])
        if sign == "―":  # Few fonts can stretch this bar, so the style sheet draws it.
            return ["menclose", {"notation": "top" if tag == "mover" else "bottom"}, children[:1]]
        if sign in _ACCENTS:
            size = {"mathsize": "65%"} if sign == "→" else {}
            return [tag, {"accent": "true"}, [children[0], ["mo", size, [_ACCENTS[sign]]]]]
    if tag in _LIMITS and len(element) and element[0].tag == "mo" and _WITH_LIMITS.match(_text(element[0])):
        tag = _LIMITS[tag]
        children[0][1]["movablelimits"] = "true"
    return [tag, attributes, children]


def _children(parent: Element, font: Font) -> Iterator[Node]:
    """The stroke of a `\\not` comes as a glyph of no width, which Chromium loses. It is joined to the sign after it."""
    children = iter(parent)
    for child in children:
        if child.tag == "mpadded" and [_text(inner) for inner in child] == ["⧸"]:
            sign = "".join(map(_text, next(children, Element("mo")).iter()))
            yield ["mo", {}, [unicodedata.normalize("NFC", sign + "\N{COMBINING LONG SOLIDUS OVERLAY}")]]
        else:
            yield _node(child, font)


def _text(element: Element) -> str:
    text = html.unescape(element.text or "")  # latex2mathml writes symbols as entities.
    code = convert_symbol(text) if text.startswith("\\") else None  # It leaves a delimiter after `\big` as a command.
    return chr(int(code, 16)) if code else text


def _token(tag: str, attributes: dict[str, str], text: str, font: Font) -> Node:
    if len(text) > 1 and tag in ("mi", "mo") and text[0].isalpha():  # It is the name of a function, such as sin.
        return ["mo", {**attributes, "lspace": "0.1em", "rspace": "0.17em"}, [text]]
    if text in (":", ";"):
        tag = "mo"
    if tag == "mo" and text in _UNSPACED:
        attributes |= {"lspace": "0", "rspace": "0"}
    if tag == "mtext" and font.alphabet is None:
        font = font.within("upright")
    if font != Font():
        text = "".join(styled(character, font) for character in text)
    # The browser sets a lone plain letter in italic, and TeX does not for Greek capitals or in another alphabet.
    if tag == "mi" and (font != Font() or "Α" <= text <= "Ω"):
        attributes["mathvariant"] = "normal"
    return [tag, attributes, [text]]
