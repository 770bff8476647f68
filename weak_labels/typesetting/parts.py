"""Makes a flat list of parts, such as paragraphs, lists, tables and pictures, of pandoc's tree."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pagefork.weak_labels.typesetting.inline_html import with_elements
from pagefork.weak_labels.typesetting.pandoc import Node
from pagefork.weak_labels.typesetting.pictures import Picture, Pictures
from pagefork.weak_labels.typesetting.tables import Cell, Table
from pagefork.weak_labels.typesetting.text import Span, Text, is_safe_math, plain

_COMMANDS = {
    "Strong": "textbf", "Emph": "textit", "Strikeout": "sout", "Superscript": "textsuperscript",
    "Subscript": "textsubscript", "Link": "link",
}  # fmt: skip
_QUOTES = {"SingleQuote": "‘’", "DoubleQuote": "“”"}
_CAPTION_NUMBER = re.compile(r"[^\W\d]{1,12}\.?\s?[A-Z]?\.?\d+([.-]\d+)*(?P<sign>[.:：]|\s[–—-])?\s")
_SECTION_NUMBER = re.compile(r"([A-Z]\.)?\d+(\.\d+)*\.?\s")
_LONGEST_CELL = 800  # In characters. A table with a longer cell only arranges a web page.
_MOST_COLUMNS = 30


@dataclass(frozen=True)
class Part:
    # One of heading, paragraph, quote, list, code, formula, table and picture.
    kind: str
    text: Text = ()  # For a table or a picture, its caption.
    level: int = 0
    items: Sequence[Sequence["Part"]] = ()
    first_number: int | None = None  # A list with bullets has none.
    table: Table | None = None
    picture: Picture | None = None

    @property
    def length(self) -> int:
        """How many characters it has."""
        return len(plain(self.text)) + sum(part.length for item in self.items for part in item)

    @property
    def has_number(self) -> bool:
        """Whether a heading or a caption begins with a number of its own."""
        if self.kind == "heading":
            return bool(_SECTION_NUMBER.match(plain(self.text)))
        found = _CAPTION_NUMBER.match(plain(self.text))
        # "Table 2 shows" begins a sentence, so a number needs a sign after it, or bold type.
        return bool(found and (found["sign"] or "textbf" in self.text[0].commands))

    def texts(self) -> Iterator[str]:
        yield plain(self.text)
        yield from (plain(span.note) for span in self.text if span.note)
        yield from (text for item in self.items for part in item for text in part.texts())
        yield from (plain(cell.text) for row in (self.table.rows if self.table else ()) for cell in row)


@dataclass
class PartReader:
    pictures: Pictures
    read_html: Callable[[str], Node]  # Markdown may hold HTML, which pandoc leaves as it is.
    left_out: list[str]
    _hoisted: list[Part] = field(default_factory=list)  # The pictures and displays in the text that is being read.

    def parts(self, blocks: Sequence[Node]) -> list[Part]:
        return _with_captions([part for block in blocks for part in self._block(block)])

    def text(self, inlines: Sequence[Node], commands: tuple[str, ...] = ()) -> Text:
        return tuple(span for inline in with_elements(inlines) for span in self._inline(inline, commands))

    def _block(self, block: Node) -> list[Part]:
        content: Any = block.get("c")
        match block["t"], content:
            case "Para" | "Plain", inlines:
                return self._paragraph(inlines)
            case "Header", [level, _, inlines]:
                parts = self._paragraph(inlines)
                return [
                    Part("heading", _without_notes(part.text), level) if part.kind == "paragraph" else part
                    for part in parts
                ]
            case "LineBlock", lines:
                return [part for line in lines for part in self._paragraph(line)]
            case "CodeBlock", [_, code] if code.strip():
                return [Part("code", (Span(code.strip("\n")),))]
            case "BlockQuote", blocks:
                return [
                    replace(part, kind="quote") if part.kind == "paragraph" else part for part in self.parts(blocks)
                ]
            case "BulletList", items:
                return self._list(items, None)
            case "OrderedList", [[first, _, _], items]:
                return self._list(items, min(max(first, 0), 10_000))
            case "DefinitionList", entries:
                return [
                    part
                    for term, definitions in entries
                    for part in self._paragraph([{"t": "Strong", "c": term}])
                    + self.parts([block for definition in definitions for block in definition])
                ]
            case "Div", [_, blocks]:
                return self.parts(blocks)
            case "Figure", [_, [_, caption], blocks]:
                return _captioned(self.parts(blocks), self._flat(caption))
            case "Table", [_, [_, caption], _, [_, head], bodies, [_, foot]]:
                rows = [*head, *(row for _, _, inner_head, body in bodies for row in inner_head + body), *foot]
                return _captioned(self._table(rows, len(head)), self._flat(caption))
            case "RawBlock", ["html", markup] if re.search(r"<img|>[^<>]*\w", markup, re.IGNORECASE):
                return self.parts(self.read_html(markup)["blocks"])
        return []

    def _paragraph(self, inlines: Sequence[Node]) -> list[Part]:
        """A paragraph is cut at each display and picture in it."""
        parts: list[Part] = []
        spans: list[Span] = []
        outer = self._hoisted
        for inline in [*with_elements(inlines), None]:
            hoisted: list[Part] = []
            self._hoisted = hoisted
            spans += self._inline(inline, ()) if inline else ()
            if hoisted or not inline:
                parts += [Part("paragraph", tuple(spans))] if plain(tuple(spans)) else []
                parts, spans = parts + hoisted, []
        self._hoisted = outer
        return parts

    def _inline(self, inline: Node, commands: tuple[str, ...]) -> Text:
        content: Any = inline.get("c")
        match inline["t"], content:
            case "Str", text:
                return (Span(text, commands),)
            case "Space" | "SoftBreak" | "LineBreak", _:
                return (Span(" ", commands),)
            case "RawInline", ["html", markup] if markup.lower().startswith("<img"):
                self._hoisted += self.parts(self.read_html(markup)["blocks"])
            case "Code", [_, code]:
                return (Span(code, _with("texttt", commands)),)
            case "Math", [{"t": mode}, latex] if is_safe_math(latex):
                if mode == "InlineMath":
                    return (Span(latex, is_math=True),)
                self._hoisted.append(Part("formula", (Span(latex.strip(), is_math=True),)))
            case "Math", [_, latex]:
                self.left_out.append("formulas with a command that KaTeX lacks, which are printed as text")
                return (Span(latex, commands),)
            case "Quoted", [{"t": kind}, inlines]:
                opening, closing = (Span(sign, commands) for sign in _QUOTES[kind])
                return (opening, *self.text(inlines, commands), closing)
            case "Note", blocks:
                return (Span("", note=note),) if (note := self._flat(blocks)) else ()
            case "Image", [_, description, [reference, title]]:
                if picture := self.pictures.take(reference):
                    caption = _without_notes(self.text(description)) if title.startswith("fig:") else ()
                    self._hoisted.append(Part("picture", caption, picture=picture))
            case ("Link", [_, inlines, _]) | ("Strong" | "Emph" | "Strikeout" | "Superscript" | "Subscript", inlines):
                return self.text(inlines, _with(_COMMANDS[inline["t"]], commands))
            case ("Span" | "Cite", [_, inlines]) | ("SmallCaps" | "Underline", inlines):
                return self.text(inlines, commands)
        return ()

    def _list(self, items: Sequence[Sequence[Node]], first_number: int | None) -> list[Part]:
        """A heading, a table or a picture in an item is set after that item, where the list is interrupted."""
        parts: list[Part] = []
        run: list[list[Part]] = []
        for index, blocks in enumerate(items, 1):
            own = self.parts(blocks)
            apart = [part for part in own if part.kind in ("heading", "table", "picture")]
            if inside := [part for part in own if part.kind not in ("heading", "table", "picture")]:
                run.append(inside)
            if run and (apart or index == len(items)):
                parts.append(Part("list", items=run, first_number=first_number))
                first_number, run = None if first_number is None else first_number + len(run), []
            parts += apart
        return parts

    def _table(self, rows: Sequence[Any], header_rows: int) -> list[Part]:
        """A table that only arranges other things, as on many web pages, gives those things."""
        grid = [[(self.parts(blocks), down, across) for _, _, down, across, blocks in cells] for _, cells in rows]
        inside = [part for row in grid for parts, _, _ in row for part in parts]
        table = Table(
            [[Cell(_joined(parts), down, across) for parts, down, across in row] for row in grid], header_rows
        ).without_blanks()
        is_plain = all(part.kind not in ("table", "picture", "heading") for part in inside)
        longest = max((len(plain(cell.text)) for row in table.rows for cell in row), default=0)
        if is_plain and len(table.rows) > 1 and 1 < table.columns <= _MOST_COLUMNS and longest <= _LONGEST_CELL:
            return [Part("table", table=table)]
        return inside

    def _flat(self, blocks: Sequence[Node]) -> Text:
        return _joined(self.parts(blocks))


def _with(command: str, commands: tuple[str, ...]) -> tuple[str, ...]:
    return commands if command in commands else (*commands, command)


def _without_notes(text: Text) -> Text:
    """Where LaTeX takes no footnote, as in a heading or a cell, the note stands in brackets."""
    return tuple(own for span in text for own in ((Span(" ("), *span.note, Span(")")) if span.note else (span,)))


def _joined(parts: Sequence[Part]) -> Text:
    texts = (_joined([own for item in part.items for own in item]) or part.text for part in parts)
    return _without_notes(tuple(span for text in texts if text for span in (Span(" "), *text))[1:])


def _captioned(parts: list[Part], caption: Text) -> list[Part]:
    if not plain(caption):
        return parts
    if parts and parts[-1].kind in ("table", "picture"):
        return [*parts[:-1], replace(parts[-1], text=caption)]
    return [*parts, Part("paragraph", caption)]


def _with_captions(parts: list[Part]) -> list[Part]:
    """Makes a caption of a paragraph such as "Figure 3. Tides", if it stands next to a table or a picture."""
    joined: list[Part] = []
    for part in parts:
        pair = sorted([*joined[-1:], part], key=lambda own: own.kind == "paragraph")
        if len(pair) == 2 and pair[0].kind in ("table", "picture") and not pair[0].text and _is_caption(pair[1]):
            joined[-1] = replace(pair[0], text=_without_notes(pair[1].text))
        else:
            joined.append(part)
    return joined


def _is_caption(part: Part) -> bool:
    return part.kind == "paragraph" and part.has_number and part.length < 400
