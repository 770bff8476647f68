"""Writes text as HTML or CSS. This is the only way by which a document's text reaches Chromium, and it stays text."""

import base64
import html
import re

from pagefork.weak_labels.typesetting.text import Text, printable

_ELEMENTS = {
    "textbf": "<b>{}</b>", "textit": "<i>{}</i>", "sout": "<s>{}</s>", "textsuperscript": "<sup>{}</sup>",
    "textsubscript": "<sub>{}</sub>", "link": '<span class="link">{}</span>', "texttt": "<tt>{}</tt>",
    # Only the cells of invented tables have the rest.
    "line": "<div>{}</div>", "paragraph": '<div class="paragraph">{}</div>', "bullet": '<div class="bullet">{}</div>',
    "indent": '<div class="indent">{}</div>', "sign": '<span class="sign">{}</span>',
    "leader": '<div class="entry"><span>{}</span><span class="dots"></span></div>',
}  # fmt: skip


def inline(text: Text) -> str:
    pieces = []
    for span in text:
        piece = html.escape(printable(span.text))
        for command in span.commands:
            piece = _ELEMENTS[command].format(piece)
        pieces.append(piece)
    return "".join(pieces)


def block(category: str, content: str, style: str = "") -> str:
    """A paragraph of a category for which Chromium has no tag."""
    return f'<p class="{category}" lang="en-x-{category}" dir="auto" style="{style}">{content}</p>'


def item(marker: str, content: str) -> str:
    return f'<li><span class="marker">{marker} </span>{content}</li>'


def image(data: bytes, style: str) -> str:
    """Chromium finds the format in the bytes, and tags only a picture that has a description."""
    return f'<img alt="picture" style="{style}" src="data:image/png;base64,{base64.b64encode(data).decode()}">'


def css_string(text: str) -> str:
    return '"' + re.sub(r"[^\w ]", lambda found: f"\\{ord(found[0]):06x} ", printable(text)) + '"'


def without_tags(markup: str) -> str:
    """The text of HTML that was written here, in which every `<` begins a tag."""
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", markup, flags=re.DOTALL))
