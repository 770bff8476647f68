"""Writes a user's document as HTML, which Chromium then breaks into pages."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from pagefork.weak_labels.printing.chance import Chance
from pagefork.weak_labels.printing.furniture import furniture
from pagefork.weak_labels.printing.look import Look
from pagefork.weak_labels.printing.markers import draw_bullet
from pagefork.weak_labels.printing.markup import block, image, inline, item
from pagefork.weak_labels.printing.stylesheet import stylesheet
from pagefork.weak_labels.printing.tables import table_html
from pagefork.weak_labels.typesetting.fonts import scripts_in
from pagefork.weak_labels.typesetting.invented import Inventor
from pagefork.weak_labels.typesetting.parts import Part
from pagefork.weak_labels.typesetting.text import Span, Text, plain

FORMULAS = "displayed formulas, for which Chromium has no tag"
# Kerning can narrow a space until the labeller no longer sees it.
_FIXED = "* { font-kerning: none !important } pre { direction: ltr }"


def document_html(title: Text, parts: Sequence[Part], pictures: Path, chance: Chance, look: Look) -> str:
    """`pictures` is the folder in which the parts' pictures were saved."""
    texts = [text for part in parts if part.kind != "code" for text in part.texts()]
    script = scripts_in([plain(title), *texts])[0]
    inventor, writer = Inventor(chance, texts, script), _Writer(pictures, chance, look)
    body = []
    for is_wide, run in groupby(parts, writer.is_wide):
        columns = f"columns: {1 if is_wide else look.columns}; gap: {look.gutter}pt"
        body.append(f'<div style="{columns}">{"".join(map(writer.part, run))}</div>')
    notes = f'<div class="notes">{"".join(writer.notes)}</div>' if writer.notes else ""
    return f"""<style>{stylesheet(chance, look)} {furniture(chance, look, lambda: inventor.phrase(3))}{_FIXED}</style>
<body dir="{"rtl" if script.is_right_to_left else "ltr"}">{block("title", inline(title))}{"".join(body)}{notes}"""


class _Writer:
    def __init__(self, pictures: Path, chance: Chance, look: Look) -> None:
        self._pictures, self._chance, self._look = pictures, chance, look
        self._bullet = draw_bullet(chance)
        self.notes: list[str] = []  # Chromium has no footnotes, so these end the document.

    def is_wide(self, part: Part) -> bool:
        """Whether it is a table that one column is too narrow for."""
        look = self._look
        return bool(part.table and part.table.narrowest * look.size / 2 > look.column_width(look.columns))

    def part(self, part: Part) -> str:
        look, text = self._look, self._text(part.text)
        if part.table:
            width = look.width if self.is_wide(part) else look.column_width(look.columns)
            table = table_html(part.table, text, self._chance, look, width)
            return f'<div class="table" style="break-inside: avoid">{table}</div>'
        if part.picture:
            size = f"max-width: {self._chance.randint(50, 100)}%; max-height: {look.height * 0.6}pt"
            picture = image((self._pictures / part.picture.file).read_bytes(), size)
            return f"<figure>{picture}{text and f'<figcaption>{text}</figcaption>'}</figure>"
        if part.kind == "list":
            items = (
                item(self._bullet(n) if part.first_number is None else f"{n}.", "".join(map(self.part, parts)))
                for n, parts in enumerate(part.items, part.first_number or 0)
            )
            return f"<ul>{''.join(items)}</ul>"
        level = min(max(part.level, 1), 4)
        return {
            "heading": f"<h{level}>{text}</h{level}>",
            "quote": f"<blockquote><p>{text}</p></blockquote>",
            "code": f"<pre><code>{text}</code></pre>",
            "formula": "",
        }.get(part.kind, f"<p>{text}</p>")

    def _text(self, text: Text) -> str:
        spans = []
        for span in text:
            if span.note:
                mark = Span(str(len(self.notes) + 1), ("textsuperscript",))
                self.notes.append(block("footnote", inline((mark, Span(" "), *span.note))))
            spans.append(mark if span.note else span)
        return inline(tuple(spans))
