"""Writes passages as an HTML page. A document's text is escaped, and the page may run no script."""

from collections.abc import Sequence
from html import escape

from pagefork.formats.latex import INLINE_MATH
from pagefork.formats.marks import Inline, Marked, nested
from pagefork.formats.passages import BULLET, NUMBER, Passage

_HEAD = """<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="script-src 'none'">
<style>
body { max-width: 48rem; margin: 2rem auto; padding: 0 1rem; font-family: system-ui; line-height: 1.5 }
img { max-width: 100% } table { border-collapse: collapse } td, th { border: 1px solid #bbb; padding: 0 .5em }
</style>
"""


def to_html(passages: Sequence[Passage]) -> str:
    title = next((passage.content for passage in passages if passage.category in ("title", "heading")), "Document")
    lines = [f"<title>{escape(title)}</title>"]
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
            lines.append(_render(passage))
    return _HEAD + "\n".join(lines) + "\n"


def _list_tag(passage: Passage) -> str | None:
    return None if passage.category != "item" else "ol" if NUMBER.match(passage.content) else "ul"


def _render(passage: Passage) -> str:
    content = passage.content
    match passage.category:
        case "title" | "heading":
            return f"<h{passage.rank}>{_inlines(nested(content, passage.marks))}</h{passage.rank}>"
        case "graphic":
            return f'<figure><img src="{escape(content)}" alt="{escape(passage.alt_text)}"></figure>'
        case "item":
            marker = NUMBER.match(content) or BULLET.match(content)
            value = f' value="{int(marker[1])}"' if marker and marker.re is NUMBER else ""
            return f"<li{value}>{_inlines(nested(content, passage.marks, marker.end() if marker else 0))}"
        case "formula":
            return f'<div class="math display">\\[{escape(content)}\\]</div>'
        case "code":
            return f"<pre><code>{escape(content)}</code></pre>"
        case "tabular":
            return content
    return f'<p class="{escape(passage.category)}" dir="auto">{_inlines(nested(content, passage.marks))}</p>'


def _inlines(inlines: Sequence[Inline]) -> str:
    return "".join(_prose(inline) if isinstance(inline, str) else _element(inline) for inline in inlines)


def _element(marked: Marked) -> str:
    tag = {"link": "a", "bold": "b", "italic": "i", "struck": "s"}[marked.mark.kind]
    target = f' href="{escape(marked.mark.url or "")}"' if tag == "a" else ""
    return f"<{tag}{target}>{_inlines(marked.inside)}</{tag}>"


def _prose(content: str) -> str:
    return "".join(
        f'<span class="math inline">\\({escape(piece)}\\)</span>' if i % 2 else escape(piece.replace(r"\$", "$"))
        for i, piece in enumerate(INLINE_MATH.split(content))
    )
