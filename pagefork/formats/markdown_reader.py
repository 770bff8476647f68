"""Reads any parser's Markdown as a page with no boxes. It is cut into blocks where OmniDocBench's scorer cuts it."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

from pagefork.formats.table import Cell, to_html
from pagefork.page import Box, Page, Region

_BLOCKS_ONLY = MarkdownIt("zero").enable("table").disable("inline")
_WRAPPING = re.compile(
    r"!\[(?:[^]\\\n]|\\.)*\]\([^)\n]*\)|</?(?:html|body)>|^```(?:markdown|html|latex)\n?|```$", re.MULTILINE
)
_TABLE_TAG = re.compile(r"<(/?)table\b[^<>]*>", re.IGNORECASE)
# Inline mathematics is matched too, so that its dollar signs do not pair with those of a display.
_MATH = re.compile(r"\$\$(?P<a>.+?)\$\$|\\\[(?P<b>.{1,20000}?)\\\]|\\\$|\$[^$]*\$", re.DOTALL)
# Inline mathematics is matched too, so that a `\text` within it is kept.
_COMMAND = re.compile(r"\\(?:title|text|section\*?)\s*\{\s*(?P<words>[^{}]*?)\s*\}|\\\$|\$[^$\n]*\$")
# A footnote's mark or the start of its note. Both are read as they were printed, which is how a page's truth has them.
_FOOTNOTE = re.compile(r"^\[\^([^]\s-]+)(?:-\d+)?\]: |(?<!\\)((?:\[\^[^]\s]{1,12}\])+)", re.MULTILINE)

Piece = tuple[int, int, str, str]  # Where a block starts and ends in the text, its category, and its content.


def read_markdown(text: str, name: str) -> Page:
    text = re.sub(r"_{5,}", "____", re.sub(r"^```\w+$", "", _WRAPPING.sub("", text), flags=re.MULTILINE))
    text = _FOOTNOTE.sub(_as_printed, text)
    pieces: list[Piece] = []
    for find in (_html_tables, _displays, _pipe_tables, _paragraphs):
        found, kept, done = list(find(text)), [], 0
        for start, end, _, _ in found:  # What was found is replaced with spaces, so that later offsets stay right.
            kept += [text[done:start], " " * (end - start)]
            done = end
        text, pieces = "".join(kept) + text[done:], pieces + found
    regions = (
        Region(i, category, Box(0, 0, 0, 0), i, content) for i, (_, _, category, content) in enumerate(sorted(pieces))
    )
    return Page(name, 0, 1, 1, tuple(regions))


def _as_printed(note: re.Match[str]) -> str:
    names = note[1] or ",".join(re.findall(r"\[\^([^]-]+)", note[2]))
    return f"$^{{{names.replace('∗', '*')}}}$"


def _html_tables(text: str) -> Iterator[Piece]:
    start = depth = 0
    for tag in _TABLE_TAG.finditer(text):
        start = start if depth else tag.start()
        if tag[1] and depth == 1:
            yield start, tag.end(), "tabular", text[start : tag.end()]
        depth = max(depth - 1, 0) if tag[1] else depth + 1


def _displays(text: str) -> Iterator[Piece]:
    for math in _MATH.finditer(text):
        if latex := math["a"] or math["b"]:
            yield math.start(), math.end(), "formula", latex.strip()


def _pipe_tables(text: str) -> Iterator[Piece]:
    """A table ends with its last line that has a pipe, even where no blank line follows."""
    for lines in re.finditer(r"^(?:[^|\n]*\|.*(?:\n|\Z)){2,}", text, re.MULTILINE):
        rows: list[list[Cell]] = []
        tokens = _BLOCKS_ONLY.parse("\n".join(line.strip() for line in lines[0].split("\n")))
        for token in tokens:
            if token.type == "tr_open":
                rows.append([])
            elif token.type == "inline" and rows:
                rows[-1].append(Cell(token.content))
        if rows:
            above = next(token.map[0] for token in tokens if token.type == "table_open" and token.map)
            start = lines.start() + sum(len(line) + 1 for line in lines[0].split("\n")[:above])
            yield start, lines.start() + len(lines[0].rstrip("\n")), "tabular", to_html(rows)


def _paragraphs(text: str) -> Iterator[Piece]:
    """Splits the text at blank lines. Some parsers write none, and then each line is a block."""
    start = 0
    for part in text.split(gap := "\n\n" if "\n\n" in text else "\n"):
        plain = _COMMAND.sub(lambda found: found[0] if found["words"] is None else found["words"], part)
        content = "\n".join(filter(None, map(str.strip, plain.split("\n"))))
        is_formula = content.startswith("$") and content.endswith("$")
        if content.strip("$"):
            at = start + len(part) - len(part.lstrip())
            yield (
                at,
                start + len(part),
                "formula" if is_formula else "text",
                content.strip("$") if is_formula else content,
            )
        start += len(part) + len(gap)
