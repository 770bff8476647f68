"""Writes passages as Markdown. A document's text is escaped, so it never becomes a tag, a link or a heading."""

import re
from collections.abc import Iterable

from pagefork.formats.latex import INLINE_MATH
from pagefork.formats.passages import BULLET, NUMBER, Passage

_MARKUP = re.compile(r"\\(?!\$)|[*`]|<(?=\S)|(?<![^\W_])_|_(?![^\W_])|\](?=[(:])|&(?=#?\w+;)|~(?=~)")
_OPENS_A_BLOCK = re.compile(r"^(\d*)((?<=\d)[.)](?= |$)|(?<!\d)[#>+-])")


def to_markdown(passages: Iterable[Passage]) -> str:
    parts = list(map(_render, passages))
    return "\n\n".join(parts) + "\n" if parts else ""


def _render(passage: Passage) -> str:
    content = passage.content
    match passage.category:
        case "title" | "heading":
            return f"{'#' * passage.rank} {_prose(content)}"
        case "graphic":
            return f"![]({content})"
        case "item":
            if number := NUMBER.match(content):
                return number[0] + _paragraph(content[number.end() :])
            return "- " + _paragraph(BULLET.sub("", content))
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
    pieces = INLINE_MATH.split(" ".join(content.split()))
    return "".join(_math(f"${piece}$") if i % 2 else _MARKUP.sub(r"\\\g<0>", piece) for i, piece in enumerate(pieces))


def _math(latex: str) -> str:
    """Adds spaces, which LaTeX ignores, wherever a viewer that knows no mathematics would see a tag or a link."""
    return re.sub(r"<(?=[A-Za-z/!?])|\](?=\()", r"\g<0> ", " ".join(latex.split()))
