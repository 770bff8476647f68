"""What the source knows and the page does not: the LaTeX of each formula, each table's grid, and the front matter."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pylatexenc import latexwalker as lw
from pylatexenc.latex2text import LatexNodes2Text
from pylatexenc.macrospec import EnvironmentSpec, MacroSpec

from pagefork.formats.table import Cell
from pagefork.page import Source
from pagefork.weak_labels.macros import Expanded

REFERENCE = "\u01c2"  # a letter that stands for a citation or a reference, whose text only the page knows
CONTEXT = 16  # letters on each side of a formula that tell it from others like it

_DISPLAY = re.compile(
    r"(equation|displaymath|dmath|(?:x?|fl)align(?:at)?|gather|multline|(?:sub|IEEE)?eqnarray)\*?"
)  # fmt: skip
_TABLES = {
    "tabular": "[{", "tabular*": "{[{", "tabularx": "{[{", "tabulary": "{[{", "NiceTabular": "[{", "longtable": "[{",
    "longtable*": "[{", "supertabular": "{", "xltabular": "[{{",
}  # fmt: skip
_FRONT = {
    "title": "title", "icmltitle": "title", "aistatstitle": "title", "author": "author", "name": "author",
    "icmlauthor": "author", "aistatsauthor": "author", "affiliation": "affiliation", "affil": "affiliation",
    "address": "affiliation", "institute": "affiliation", "aistatsaddress": "affiliation", "date": "date",
    "keywords": "keywords",
}  # fmt: skip
_PRINTED_OPTIONS = ("sqrt", "item", "xrightarrow", "xleftarrow")
_REFERENCE = re.compile(r"\w*[cC]ite\w*|(eq|auto|page|c|C)?ref")

_SYNTAX = lw.get_default_latex_context_db()
_SYNTAX.add_context_category(
    "pagefork",
    prepend=True,
    macros=[
        MacroSpec("multicolumn", "{{{"),
        MacroSpec("multirow", "[{[{[{"),
        *(MacroSpec(name, "[{") for name in _FRONT),
        *(MacroSpec(name, "{") for name in ("thanks", "intertext", "shortintertext", "ensuremath")),
    ],
    environments=[
        *(EnvironmentSpec(name, arguments) for name, arguments in _TABLES.items()),
        *(EnvironmentSpec(name + star, "{") for name in ("alignat", "IEEEeqnarray") for star in ("", "*")),
    ],
)
_TO_TEXT = LatexNodes2Text(math_mode="text")
_OPERATORS = re.compile(
    r"arg|b?mod|det|deg|dim|exp|gcd|inf|ker|lg|lim(inf|sup)?|ln|log|max|min|Pr|sup|(arc)?(sin|cos|tan|cot|sec|csc)h?"
)


def letters(text: str) -> str:
    """The letters and digits of a text, in a form that the source and the page agree on."""
    plain = unicodedata.normalize("NFKD", text.replace("∆", "Δ").replace("ı", "i"))
    return "".join(char for char in plain if char.isalnum() and unicodedata.category(char) != "Lm")


class Formula(NamedTuple):
    latex: str
    environment: str  # empty for mathematics in a line
    printed: str
    span: tuple[int, int]  # of its letters in `Paper.letters`
    origin: Source


class Table(NamedTuple):
    rows: list[list[Cell]]  # as typed: the slots under a \multirow are still there, and a rowspan may be negative
    end: Source


@dataclass
class Paper:
    letters: str = ""  # all that we expect to be printed, in the order of the source
    formulas: list[Formula] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    front: list[tuple[str, str]] = field(default_factory=list)  # a category and its letters
    hyphenated: set[str] = field(default_factory=set)  # pairs of words that the author joined by a hyphen


def read_source(source: Expanded) -> Paper:
    paper = Paper(hyphenated=set(re.findall(r"(?=\b(\w+-\w+))", source.text.lower())))
    parts: list[str] = []
    length = 0

    def add(text: str) -> tuple[int, int]:
        nonlocal length
        parts.append(letters(text))
        length += len(parts[-1])
        return length - len(parts[-1]), length

    def visit(nodes: Sequence[lw.LatexNode], offset: int) -> None:
        for node in nodes:
            name = _name(node)
            if name in _TABLES and node.isNodeType(lw.LatexEnvironmentNode):
                paper.tables.append(Table(list(_rows(node.nodelist)), source.origin(offset + node.pos + node.len - 1)))
            elif name in _FRONT:
                paper.front.append((_FRONT[name], letters(_printed(_children(node)[-1:]))))
            if (environment := _math_environment(node)) is not None:
                body = _children(node)
                for piece in _split(body, ("intertext", "shortintertext", "eqno", "leqno")):
                    latex, printed = "".join(part.latex_verbatim() for part in piece), _printed(piece)
                    origin = source.origin(offset + (piece[0] if piece else node).pos)
                    paper.formulas.append(Formula(latex, environment, printed, add(printed), origin))
                visit([part for part in body if _name(part).endswith("intertext")], offset)
            elif children := _children(node):
                visit(children, offset)
            else:
                add(_printed([node]))

    for offset, chunk in _chunks(source.text):
        try:
            visit(lw.LatexWalker(chunk, _SYNTAX, tolerant_parsing=True).get_latex_nodes()[0], offset)
        except (lw.LatexWalkerError, RecursionError):
            continue  # what it prints will find no source, and its page will say so
    paper.letters = "".join(parts)
    return paper


def _chunks(text: str) -> Iterator[tuple[int, str]]:
    """Paragraphs, with each table kept whole, so that a stray `$` or brace spoils only its own."""
    start = depth = 0
    tables = "|".join(map(re.escape, _TABLES))
    for match in re.finditer(rf"\\(begin|end)\{{(?:{tables})\}}|\n\s*\n|\Z", text):
        depth = max(depth + (match[1] == "begin") - (match[1] == "end"), 0)
        if not match[1] and not (depth and match[0]):
            yield start, text[start : match.start()]
            start = match.end()


def _name(node: lw.LatexNode) -> str:
    return getattr(node, "macroname", None) or getattr(node, "environmentname", getattr(node, "specials_chars", ""))


def _children(node: lw.LatexNode) -> list[lw.LatexNode]:
    if _REFERENCE.fullmatch(_name(node)):
        return []
    if _name(node) == "ensuremath":
        return [part for group in _arguments(node) for part in getattr(group, "nodelist", [group])]
    return [child for child in getattr(node, "nodelist", None) or [] if child] or _arguments(node)


def _arguments(node: lw.LatexNode) -> list[lw.LatexNode]:
    """Those that may print: an environment's and `\\\\`'s do not, nor do options."""
    name = _name(node)
    if not node.isNodeType(lw.LatexMacroNode) or name == "\\":
        return []
    given = [argument for argument in getattr(node.nodeargd, "argnlist", None) or [] if argument]
    given = [
        argument for argument in given if name in _PRINTED_OPTIONS or not argument.latex_verbatim().startswith("[")
    ]
    return given[-1:] if name in ("multicolumn", "multirow") else given


def _math_environment(node: lw.LatexNode) -> str | None:
    if node.isNodeType(lw.LatexMathNode):
        return "displaymath" if node.displaytype == "display" else ""
    if _name(node) in ("ensuremath", "math"):
        return ""
    display = node.isNodeType(lw.LatexEnvironmentNode) and _DISPLAY.fullmatch(_name(node))
    return display[1] if display else None


def _printed(nodes: Sequence[lw.LatexNode]) -> str:
    """Roughly what the nodes print."""
    text = ""
    for node in nodes:
        name = _name(node)
        if node.isNodeType(lw.LatexCharsNode):
            text += node.chars
        elif _REFERENCE.fullmatch(name):
            text += REFERENCE
        elif _OPERATORS.fullmatch(name):
            text += name
        elif name == "pmod":
            text += "mod" + _printed(_children(node))
        elif name != "thanks" and (children := _children(node)):
            text += _printed(children)
        elif node.isNodeType(lw.LatexMacroNode) and name != "thanks":
            symbol = getattr(_TO_TEXT.latex_context.get_macro_spec(name), "simplify_repl", None)
            text += symbol if isinstance(symbol, str) and "%" not in symbol else ""
    return text


def _split(nodes: Sequence[lw.LatexNode], separators: tuple[str, ...]) -> list[list[lw.LatexNode]]:
    pieces: list[list[lw.LatexNode]] = [[]]
    for node in filter(None, nodes):
        if _name(node) in separators:
            pieces.append([])
        else:
            pieces[-1].append(node)
    return pieces


def _rows(nodes: Sequence[lw.LatexNode]) -> Iterator[list[Cell]]:
    for row in _split(nodes, ("\\", "cr")):
        cells = [
            Cell(letters(_printed(c)).lower(), _span(c, "multirow"), _span(c, "multicolumn"))
            for c in _split(row, ("&",))
        ]
        yield cells


def _span(nodes: Sequence[lw.LatexNode], command: str) -> int:
    source = "".join(node.latex_verbatim() for node in nodes if not node.isNodeType(lw.LatexEnvironmentNode))
    found = re.search(rf"\\{command}\s*(?:\[\w\])?\s*\{{?\s*(-?[1-9]\d?)", source)
    return int(found[1]) if found else 1
