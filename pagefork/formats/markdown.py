"""Blocks as Markdown. What a document says stays text: it never becomes a tag, a link or a heading."""

import re
from collections.abc import Iterable

from pagefork.page import MAX_LEVEL, Region

_LEFT_OUT = {"header", "footer", "page_number"}
_ASIDES = {"footnote", "graphic", "tabular", "figure_caption", "table_caption"}
_MATH = re.compile(r"((?<!\\)\$.+?(?<!\\)\$)", re.DOTALL)
_MARKUP = re.compile(r"\\(?!\$)|[*`]|<(?=\S)|(?<![^\W_])_|_(?![^\W_])|\](?=[(:])|&(?=#?\w+;)|~(?=~)")
_OPENS_A_BLOCK = re.compile(r"^(\d*)((?<=\d)[.)](?= |$)|(?<!\d)[#>+-])")
_BULLET = re.compile(r"^[•◦▪·∙–*-]\s+")


def to_markdown(blocks: Iterable[Region]) -> str:
    parts: list[str] = []
    open_paragraph = None  # the part that a block which `continues` joins, past any floats between them
    for block in blocks:
        if block.category in _LEFT_OUT or not block.content:
            continue
        if block.continues and open_paragraph is not None and block.category not in _ASIDES:
            parts[open_paragraph] += " " + _prose(block.content)
            continue
        parts.append(_render(block, block.content))
        if block.category not in _ASIDES:
            open_paragraph = len(parts) - 1 if block.category in ("text", "item", "reference") else None
    return "\n\n".join(parts) + "\n" * bool(parts)


def _render(block: Region, content: str) -> str:
    match block.category:
        case "title":
            return f"# {_prose(content)}"
        case "heading":
            return f"{'#' * min((block.level or 1) + 1, MAX_LEVEL)} {_prose(content)}"
        case "item":
            if number := re.match(r"\d+[.)] ", content):
                return number[0] + _paragraph(content[number.end() :])
            return "- " + _paragraph(_BULLET.sub("", content))
        case "formula":
            return f"$$\n{_math(content)}\n$$"
        case "code":
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", content))])
            return f"{fence}\n{content}\n{fence}"
        case "tabular":
            return content
    return _paragraph(content)


def _paragraph(content: str) -> str:
    return _OPENS_A_BLOCK.sub(r"\1\\\2", _prose(content))


def _prose(content: str) -> str:
    pieces = _MATH.split(" ".join(content.split()))
    return "".join(_math(piece) if i % 2 else _MARKUP.sub(r"\\\g<0>", piece) for i, piece in enumerate(pieces))


def _math(latex: str) -> str:
    """A space means nothing to LaTeX, and keeps a viewer that knows no mathematics from seeing a tag or a link."""
    return re.sub(r"<(?=[A-Za-z/!?])|\](?=\()", r"\g<0> ", " ".join(latex.split()))
