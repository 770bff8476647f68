"""Writes passages as an HTML page. A document's text is escaped, and the page may run no script."""

import re
from collections.abc import Sequence
from html import escape, unescape
from typing import Any

from pagefork.formats.footnotes import REFERENCE, printed
from pagefork.formats.latex import INLINE_MATH
from pagefork.formats.marks import Inline, Marked, nested
from pagefork.formats.passage import Passage
from pagefork.formats.passages import BULLET, NUMBER

_HEAD = """<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="script-src 'none'">
<style>
body { max-width: 48rem; margin: 2rem auto; padding: 0 1rem; font-family: system-ui; line-height: 1.5 }
img { max-width: 100% } table { border-collapse: collapse } td { border: 1px solid #bbb; padding: 0 .5em }
"""
_LATER_STYLE = """\
th { border: 1px solid #bbb; padding: 0 .5em }
math[display=block] { margin: 1em 0 } menclose[notation=box] { border: .06em solid; padding: .2em }
menclose[notation=top] { border-top: .06em solid } menclose[notation=bottom] { border-bottom: .06em solid }
"""
_CELL = re.compile(r"(?<=>)[^<]+")


def to_html(passages: Sequence[Passage], *, mathml: bool = True) -> str:
    """Without `mathml`, it is the first release's page, with formulas as LaTeX. A rerun knows its files by that."""
    title = next((passage.content for passage in passages if passage.category in ("title", "heading")), "Document")
    lines = [f"<title>{escape(REFERENCE.sub('', title))}</title>"]
    lists: list[str] = []  # The tags of the lists that are open. Each has an open item.
    for passage in (*passages, None):
        tag = _list_tag(passage) if passage else None
        depth = min(passage.depth, len(lists)) if passage and tag else -1
        while len(lists) > depth + 1 or (tag and lists[depth:] not in ([], [tag])):
            lines[-1] += "</li>"
            lines.append(f"</{lists.pop()}>")
        if tag and len(lists) == depth:
            lists.append(tag)
            lines.append(f"<{tag}>")
        elif tag:
            lines[-1] += "</li>"
        if passage:
            lines.append(REFERENCE.sub(_note_mark, _render(passage, mathml)))
    return _HEAD + _LATER_STYLE * mathml + "</style>\n" + "\n".join(lines) + "\n"


def _list_tag(passage: Passage) -> str | None:
    return None if passage.category != "item" else "ol" if NUMBER.match(passage.content) else "ul"


def _render(passage: Passage, mathml: bool) -> str:
    def prose(start: int = 0) -> str:
        return _inlines(nested(content, passage.marks, start), mathml)

    content = passage.content
    if label := escape(passage.label):
        return f'<p class="footnote" id="note-{label}" dir="auto"><sup>{printed(label)}</sup> {prose()}</p>'
    match passage.category:
        case "title" | "heading":
            return f"<h{passage.rank}>{prose()}</h{passage.rank}>"
        case "graphic":
            return f'<figure><img src="{escape(content)}" alt="{escape(passage.alt_text)}"></figure>'
        case "item":
            marker = NUMBER.match(content) or BULLET.match(content)
            value = f' value="{int(marker[1])}"' if marker and marker.re is NUMBER else ""
            return f"<li{value}>{prose(marker.end() if marker else 0)}"
        case "formula":
            return f'<div class="math display">{_formula(content, "block", mathml)}</div>'
        case "code":
            return f"<pre><code>{escape(content)}</code></pre>"
        case "tabular":
            return _CELL.sub(lambda text: _prose(unescape(text[0]), mathml), content) if mathml else content
    return f'<p class="{escape(passage.category)}" dir="auto">{prose()}</p>'


def _note_mark(label: re.Match[str]) -> str:
    """The marks of several notes in a row are parted by commas."""
    comma = "," * bool(REFERENCE.match(label.string, label.end()))
    return f'<sup><a href="#note-{label[1]}">{printed(label[1])}</a>{comma}</sup>'


def _inlines(inlines: Sequence[Inline], mathml: bool) -> str:
    return "".join(_prose(each, mathml) if isinstance(each, str) else _element(each, mathml) for each in inlines)


def _element(marked: Marked, mathml: bool) -> str:
    tag = {"link": "a", "bold": "b", "italic": "i", "struck": "s"}[marked.mark.kind]
    target = f' href="{escape(marked.mark.url or "")}"' if tag == "a" else ""
    return f"<{tag}{target}>{_inlines(marked.inside, mathml)}</{tag}>"


def _prose(content: str, mathml: bool) -> str:
    return "".join(
        f'<span class="math inline">{_formula(piece, "inline", mathml)}</span>'
        if i % 2
        else escape(piece.replace(r"\$", "$"))
        for i, piece in enumerate(INLINE_MATH.split(content))
    )


def _formula(latex: str, display: str, mathml: bool) -> str:
    """MathML, which keeps the LaTeX as its `alttext`. LaTeX that cannot be typeset is shown as it is."""
    from pagefork.formats.mathml import typeset  # `import pagefork` must work with only torch and transformers.

    if mathml and isinstance(node := typeset(latex, display), list):
        return _markup([node[0], {**node[1], "alttext": latex}, node[2]])
    return f"\\[{escape(latex)}\\]" if display == "block" else f"\\({escape(latex)}\\)"


def _markup(node: str | list[Any]) -> str:
    if isinstance(node, str):
        return escape(node)
    tag, attributes, children = node
    written = "".join(f' {name}="{escape(value)}"' for name, value in attributes.items())
    return f"<{tag}{written}>{''.join(map(_markup, children))}</{tag}>"
