"""Writes passages as Markdown. A document's text is escaped, so it never becomes a tag, a link or a heading."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from pagefork.formats.footnotes import EDGES, REFERENCE
from pagefork.formats.latex import INLINE_MATH
from pagefork.formats.marks import Inline, nested, shows_its_target
from pagefork.formats.passage import Passage
from pagefork.formats.passages import BULLET, NUMBER

_MARKUP = re.compile(r"\\(?!\$)|[*`]|<(?!\s)|(?<![^\W_])_|_(?![^\W_])|\](?=[(:])|&(?=#?\w+;)|~(?=~)|\[(?=\^)")
_MARKUP_IN_A_LINK = re.compile(rf"[][]|{_MARKUP.pattern}")
_OPENS_A_DISPLAY = re.compile(r"[-+*#] |[>`~]|#+ |\d+[.)] |[-=*_ ]+$")
_OPENS_A_BLOCK = re.compile(r"^(\d*)((?<=\d)[.)](?= |$)|(?<!\d)[#>+-])")
_AFTER_A_MARK = re.compile(f"(?<={EDGES[1]})[(]|^({REFERENCE.pattern}):")
_FENCES = {"bold": "**", "italic": "*", "struck": "~~"}


def to_markdown(passages: Iterable[Passage]) -> str:
    parts = []
    indents: list[int] = []  # The width of the marker of the last item at each depth.
    for passage in passages:
        text = _render(passage)
        text = REFERENCE.sub(r"[^\1]", text if passage.category == "tabular" else _unlike_links(text))
        if passage.category == "item":
            del indents[passage.depth :]
            text, indents = " " * sum(indents) + text, [*indents, text.index(" ") + 1]
        else:
            indents = []
        parts.append(text)
    return "\n\n".join(parts) + "\n" if parts else ""


def _unlike_links(text: str) -> str:
    """A bracket after a mark would make it a link, and a colon after one that begins a line would make it a note."""
    return _AFTER_A_MARK.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", text)


def _render(passage: Passage) -> str:
    content = passage.content
    if passage.label:
        return f"[^{passage.label}]: {_paragraph(nested(content, passage.marks))}"
    match passage.category:
        case "title" | "heading":
            return f"{'#' * passage.rank} {_marked(nested(content, passage.marks))}"
        case "graphic":
            alt_text = _MARKUP_IN_A_LINK.sub(r"\\\g<0>", " ".join(passage.alt_text.split())).replace("$", r"\$")
            return f"![{alt_text}]({content})"
        case "item":
            marker = NUMBER.match(content) or BULLET.match(content)
            rest = _paragraph(nested(content, passage.marks, marker.end() if marker else 0))
            return (marker[0] if marker and marker.re is NUMBER else "- ") + rest
        case "formula":
            latex = _math(content)
            # A viewer that knows no mathematics would take some first characters for a list, a quote or a heading.
            return f"$$\n{'{}' * bool(_OPENS_A_DISPLAY.match(latex))}{latex}\n$$"
        case "code":
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", content))])
            return f"{fence}\n{content}\n{fence}"
        case "tabular":
            return content.replace("[^", "[&#94;")
    return _paragraph(nested(content, passage.marks))


def _paragraph(inlines: Sequence[Inline]) -> str:
    return _OPENS_A_BLOCK.sub(r"\1\\\2", _marked(inlines))


def _marked(inlines: Sequence[Inline]) -> str:
    return " ".join(_inlines(inlines, is_in_link=False).split())


def _inlines(inlines: Sequence[Inline], *, is_in_link: bool) -> str:
    text = ""
    for inline in inlines:
        if isinstance(inline, str):
            text += _prose(inline, is_in_link=is_in_link)
        elif inline.mark.kind != "link":
            fence = _FENCES[inline.mark.kind]
            text += fence + _inlines(inline.inside, is_in_link=is_in_link) + fence
        elif inline.mark.url and shows_its_target(inline):
            text += _inlines(inline.inside, is_in_link=is_in_link)
        else:
            target = quote(inline.mark.url or "", safe="/:?#@!&=+,;%~*'")
            text = re.sub("!$", r"\\!", text) + f"[{_inlines(inline.inside, is_in_link=True)}]({target})"
    return text


def _prose(content: str, *, is_in_link: bool) -> str:
    def escaped(text: str) -> str:
        return (_MARKUP_IN_A_LINK if is_in_link else _MARKUP).sub(r"\\\g<0>", text)

    return "".join(
        _math(f"${piece}$") if i % 2 else escaped(piece) for i, piece in enumerate(INLINE_MATH.split(content))
    )


def _math(latex: str) -> str:
    """Adds spaces, which LaTeX ignores, wherever a viewer that knows no mathematics would see a tag or a link."""
    return re.sub(r"<(?=[A-Za-z/!?])|\](?=\()|\[(?=\^)", r"\g<0> ", " ".join(latex.split()))
