"""Writes passages as an HTML page. A document's text is escaped, and the page may run no script."""

from collections.abc import Sequence
from html import escape
from itertools import groupby

from pagefork.formats.latex import INLINE_MATH
from pagefork.formats.passages import BULLET, NUMBER, Passage

_HEAD = """<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="script-src 'none'">
<style>
body { max-width: 48rem; margin: 2rem auto; padding: 0 1rem; font-family: system-ui; line-height: 1.5 }
img { max-width: 100% } table { border-collapse: collapse } td { border: 1px solid #bbb; padding: 0 .5em }
</style>
"""


def to_html(passages: Sequence[Passage]) -> str:
    title = next((passage.content for passage in passages if passage.category in ("title", "heading")), "Document")
    lines = [f"<title>{escape(title)}</title>"]
    for tag, group in groupby(passages, _list_tag):
        rendered = list(map(_render, group))
        lines += [f"<{tag}>", *rendered, f"</{tag}>"] if tag else rendered
    return _HEAD + "\n".join(lines) + "\n"


def _list_tag(passage: Passage) -> str | None:
    return None if passage.category != "item" else "ol" if NUMBER.match(passage.content) else "ul"


def _render(passage: Passage) -> str:
    content = passage.content
    match passage.category:
        case "title" | "heading":
            return f"<h{passage.rank}>{_prose(content)}</h{passage.rank}>"
        case "graphic":
            return f'<figure><img src="{escape(content)}" alt=""></figure>'
        case "item":
            if number := NUMBER.match(content):
                return f'<li value="{int(number[1])}">{_prose(content[number.end() :])}</li>'
            return f"<li>{_prose(BULLET.sub('', content))}</li>"
        case "formula":
            return f'<div class="math display">\\[{escape(content)}\\]</div>'
        case "code":
            return f"<pre><code>{escape(content)}</code></pre>"
        case "tabular":
            return content
    return f'<p class="{escape(passage.category)}" dir="auto">{_prose(content)}</p>'


def _prose(content: str) -> str:
    return "".join(
        f'<span class="math inline">\\({escape(piece)}\\)</span>' if i % 2 else escape(piece.replace(r"\$", "$"))
        for i, piece in enumerate(INLINE_MATH.split(content))
    )
