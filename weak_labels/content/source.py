"""Reads from the source what the page cannot show: each formula's LaTeX, and the words around it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from pylatexenc import latexwalker as lw
from pylatexenc.macrospec import EnvironmentSpec, MacroSpec

from pagefork.formats.katex import cut, letters, renders, spell
from pagefork.formats.symbols import SYMBOLS
from pagefork.page import Source
from pagefork.weak_labels.content.macros import Expanded
from pagefork.weak_labels.mathematics.tidy import tidy

CONTEXT = 16  # How many letters on each side of a formula are used to tell it from similar ones.

_DISPLAY = re.compile(
    r"(equation|displaymath|dmath|empheq|(?:x?|fl)align(?:at)?|gather|multline|(?:sub|IEEE)?eqnarray)\*?"
)

_WANTED = re.compile(rf"\$|\\[(\[]|\\ensuremath|\\begin\{{(math|tabular|longtable|\w*tblr|{_DISPLAY.pattern})")

_SYNTAX = lw.get_default_latex_context_db().filter_context(exclude_categories=["nonascii-specials"])
_SYNTAX.add_context_category(
    "pagefork",
    prepend=True,
    macros=[
        *(MacroSpec(name, "{") for name in ("thanks", "intertext", "shortintertext", "ensuremath")),
    ],
    environments=[
        *(EnvironmentSpec(name + star, "{") for name in ("alignat", "IEEEeqnarray") for star in ("", "*")),
        EnvironmentSpec("empheq", "[{"),
    ],
)


class Formula(NamedTuple):
    typed: str  # As the author typed it, with their macros expanded.
    environment: str  # Empty for an inline formula.
    span: tuple[int, int]  # Where its letters are in `Paper.letters`.
    origin: Source
    latex: str
    number: int  # Its place among the paper's formulas.


@dataclass
class Paper:
    letters: str = ""  # All the letters that we expect to be printed, in the order of the source.
    formulas: list[Formula] = field(default_factory=list)


def read_source(source: Expanded) -> Paper:
    paper = Paper()
    parts: list[str] = []
    length = 0

    def add(text: str) -> tuple[int, int]:
        nonlocal length
        parts.append(letters(text))
        length += len(parts[-1])
        return length - len(parts[-1]), length

    def add_formula(typed: str, environment: str, offset: int) -> None:
        if latex := tidy(typed, environment):
            paper.formulas.append(
                Formula(typed, environment, add(spell(latex)), source.origin(offset), latex, len(paper.formulas))
            )

    def visit(nodes: Sequence[lw.LatexNode], offset: int) -> None:
        for node in nodes:
            if (environment := _math_environment(node)) is not None:
                body = _children(node)
                for piece in _split(body, ("intertext", "shortintertext")):
                    add_formula(cut(_verbatim(piece), (r"\eqno", r"\leqno"))[0], environment, offset + piece[0].pos)
                visit([part for part in body if _name(part).endswith("intertext")], offset)
            elif _name(node).startswith(("tabular", "longtable")) or _name(node).endswith("tblr"):
                for cell in _split(_children(node), ("&", "\\", "hline")):
                    if _is_bare_math(_verbatim(cell)):  # The column's template supplies the dollar signs.
                        add_formula(_verbatim(cell), "", offset + cell[0].pos)
                    else:
                        visit(cell, offset)
            elif children := _children(node):
                visit(children, offset)
            else:
                add(_printed(node))

    for offset, chunk in _chunks(source.text):
        if not _WANTED.search(chunk):  # Most paragraphs have nothing that we look for, and parsing is slow.
            add(re.sub(r"\\\w*cite\w*\{[^}]*\}|\\[a-zA-Z]+", "", chunk))
            continue
        try:
            visit(lw.LatexWalker(chunk, _SYNTAX, tolerant_parsing=True).get_latex_nodes()[0], offset)
        except (lw.LatexWalkerError, RecursionError):
            continue  # Its formulas will not be found, and their page will then report a problem.
    paper.letters = "".join(parts)
    return paper


def _chunks(text: str) -> Iterator[tuple[int, str]]:
    """Splits the text into paragraphs, so that a stray `$` or brace spoils only one.

    Displays stay whole.
    """
    start, whole = 0, _DISPLAY.pattern
    for match in re.finditer(rf"\\begin\{{({whole})\}}.{{0,20000}}?\\end\{{\1\}}|(?P<end>\n\s*\n|\Z)", text, re.DOTALL):
        if match["end"] is not None:
            yield start, text[start : match.start()]
            start = match.end()


def _name(node: lw.LatexNode) -> str:
    return getattr(node, "macroname", None) or getattr(node, "environmentname", getattr(node, "specials_chars", ""))


def _children(node: lw.LatexNode) -> list[lw.LatexNode]:
    if _name(node) == "ensuremath":
        return [part for group in _arguments(node) for part in getattr(group, "nodelist", [group])]
    return [child for child in getattr(node, "nodelist", None) or [] if child] or _arguments(node)


def _arguments(node: lw.LatexNode) -> list[lw.LatexNode]:
    """The node's arguments that may print. Those of an environment and of `\\\\` never do."""
    if not node.isNodeType(lw.LatexMacroNode) or _name(node) == "\\":
        return []
    return [argument for argument in getattr(node.nodeargd, "argnlist", None) or [] if argument]


def _math_environment(node: lw.LatexNode) -> str | None:
    if node.isNodeType(lw.LatexMathNode):
        return "displaymath" if node.displaytype == "display" else ""
    if _name(node) in ("ensuremath", "math"):
        return ""
    display = node.isNodeType(lw.LatexEnvironmentNode) and _DISPLAY.fullmatch(_name(node))
    return display[1] if display else None


def _printed(node: lw.LatexNode) -> str:
    """Approximates the words that a node with no children prints."""
    return node.chars if node.isNodeType(lw.LatexCharsNode) else SYMBOLS.get("\\" + _name(node), "")


def _split(nodes: Sequence[lw.LatexNode], separators: tuple[str, ...]) -> list[list[lw.LatexNode]]:
    return [list(piece) for is_cut, piece in groupby(nodes, key=lambda node: _name(node) in separators) if not is_cut]


def _verbatim(nodes: Sequence[lw.LatexNode]) -> str:
    return "".join(node.latex_verbatim() for node in nodes)


def _is_bare_math(typed: str) -> bool:
    return (
        not re.search(r"\$|\\ensuremath|\\\(", typed)
        and renders(tidy(typed))
        and not renders(rf"\text{{{tidy(typed)}}}")
    )
