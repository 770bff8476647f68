"""Excerpts of Debian's manuals as pandoc's trees, and their prints by TeX, LibreOffice and Chromium."""

import json
import re
import subprocess
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

PACKAGES = "debian-policy maint-guide debian-reference-en debian-handbook pandoc libreoffice-writer chromium"
# The first two have footnotes, and the third has long tables.
_CHAPTERS = {
    "policy": (
        "/usr/share/doc/debian-policy/policy.html/ch-{}.html",
        "archive binary source controlfields maintainerscripts relationships sharedlibs files docs",
    ),
    "guide": ("/usr/share/doc/maint-guide/html/{}.en.html", "first dreq dother build advanced modify"),
    "reference": ("/usr/share/debian-reference/ch{}.en.html", "01 02 03 04 05 06 07 08 09 10 11 12"),
    "handbook": ("/usr/share/doc/debian-handbook/html/en-US/sect.{}.html", "apt-get user-group-databases apparmor"),
}
_PROGRAMS = ("tex", "libreoffice", "chromium")
_CHARACTERS = 11_000  # An excerpt ends at the first heading after this many, or else after a third more.
_NUMBER = re.compile(r"^(?:Chapter )?[\d.]+\s+")
_LEFT_OUT = {"navheader", "navfooter", "toc", "footnotes", "sphinxsidebar", "related", "footer", "headerlink"}
_STYLE = """<style>@page { margin: 2cm; @bottom-center { content: counter(page) } }
html body { max-width: none; padding: 0; font-size: 11pt } html pre, html pre code { white-space: pre-wrap }
html table { display: table } td, th { border: 1px solid gray; overflow-wrap: anywhere }</style>"""

Node = dict[str, Any]  # An element of pandoc's tree: its type is under "t", and its content under "c".


class Excerpt(NamedTuple):
    name: str
    program: str
    title: str
    blocks: list[Node]
    version: list[int]  # That of pandoc's tree.


def excerpts(part: int) -> Iterator[Excerpt]:
    """That part of each chapter which has one, counted from 0. Every second excerpt's headings lose their numbers."""
    files = [
        (f"{manual}-{name}", path.format(name)) for manual, (path, own) in _CHAPTERS.items() for name in own.split()
    ]
    for (name, path), program, is_numbered in zip(files, cycle(_PROGRAMS), cycle((True, False))):
        if not Path(path).exists():
            raise SystemExit(f"{path} is missing; install {PACKAGES}")
        tree = json.loads(subprocess.check_output(["pandoc", "--from", "html-smart", "--to", "json", path]))
        blocks = _cleaned(tree["blocks"], _notes(tree["blocks"]))
        title, *blocks = blocks[next(index for index, block in enumerate(blocks) if block["t"] == "Header") :]
        for heading in (block for block in blocks if block["t"] == "Header"):
            level, _, words = heading["c"]
            words = words if is_numbered else _words(_NUMBER.sub("", text_of(words)))
            heading["c"] = [max(level - title["c"][0], 1), ["", [], []], words]
        if own := list(_parts(blocks))[part : part + 1]:
            words = _NUMBER.sub("", text_of(title["c"][2]))
            yield Excerpt(f"{name}-{part}-{program}", program, words, own[0], tree["pandoc-api-version"])


def printed(excerpt: Excerpt, folder: Path) -> Path:
    """Each program has its defaults: TeX and LibreOffice write bookmarks, and Chromium writes tags and endnotes."""

    def run(*command: object, given: str = "") -> None:
        subprocess.run(list(map(str, command)), input=given.encode(), cwd=folder, check=True, capture_output=True)

    if (pdf := folder / f"{excerpt.name}.pdf").exists():
        return pdf
    meta = {"title": {"t": "MetaInlines", "c": _words(excerpt.title)}}
    tree = json.dumps({"pandoc-api-version": excerpt.version, "meta": meta, "blocks": excerpt.blocks})
    pandoc, profile = ("pandoc", "--from", "json", "--standalone", "--no-highlight"), folder / "profile"
    if excerpt.program == "tex":
        run(*pandoc, "--pdf-engine", "xelatex", "-V", "geometry:margin=2.5cm", "-o", pdf, given=tree)
    elif excerpt.program == "libreoffice":
        run(*pandoc, "-o", source := pdf.with_suffix(".docx"), given=tree)
        run("soffice", f"-env:UserInstallation={profile.as_uri()}", "--headless", "--convert-to", "pdf", source)
    else:
        run(*pandoc, "-V", f"header-includes={_STYLE}", "-o", source := pdf.with_suffix(".html"), given=tree)
        flags = "--headless", "--no-sandbox", "--disable-background-networking", "--no-pdf-header-footer"
        run("chromium", *flags, f"--user-data-dir={profile}", f"--print-to-pdf={pdf}", source)
    return pdf


def walk(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
        yield from walk(tree.get("c"))
    elif isinstance(tree, list):
        for each in tree:
            yield from walk(each)


def text_of(tree: Any) -> str:
    """What is printed in place, in which a note is its `number` if it has been given one."""

    def pieces(node: Any) -> str:
        match node:
            case list():
                return "".join(map(pieces, node))
            case {"t": "Str", "c": text} | {"t": "Code", "c": [_, text]}:
                return str(text)
            case {"t": "CodeBlock", "c": [_, text]}:
                return f" {text} "
            case {"t": "Note"}:
                return f" {node.get('number', '')} "
            case {"t": "OrderedList", "c": [[first, *_], items]}:
                return "".join(f" {number} {pieces(item)}" for number, item in enumerate(items, first))
            case {"t": "Para" | "Plain" | "Header" | "Space" | "SoftBreak" | "LineBreak"}:
                return f" {pieces(node.get('c'))} "
        return pieces(node.get("c")) if isinstance(node, dict) else ""

    return " ".join(pieces(tree).split())


def rows_of(table: Node) -> list[list[Any]]:
    """The blocks of each cell, row by row."""
    _, _, _, (_, head), bodies, _ = table["c"]
    return [[cell[4] for cell in cells] for _, cells in (*head, *(row for body in bodies for row in body[3]))]


def _words(text: str) -> list[Node]:
    return [node for word in text.split() for node in ({"t": "Space"}, {"t": "Str", "c": word})][1:]


def _notes(blocks: list[Node]) -> dict[str, list[Node]]:
    """Each note by its number. Sphinx writes notes as a list of definitions, and DocBook as divisions."""
    notes: dict[str, list[Node]] = {}
    for node in walk(blocks):
        if _is_of_notes(node):
            notes |= {text_of(term): own[0] for term, own in node["c"]}
        elif node["t"] == "Div" and node["c"][0][0].startswith("ftn."):
            notes[text_of(node).partition("]")[0].lstrip("[")] = node["c"][1]
    return notes


def _is_of_notes(node: Node) -> bool:
    return node["t"] == "DefinitionList" and any(
        each["t"] == "Link" and "fn-backref" in each["c"][0][1] for each in walk([term for term, _ in node["c"]])
    )


def _cleaned(tree: Any, notes: dict[str, list[Node]]) -> Any:
    """The tree with real footnotes, and without the web page's navigation, links, pictures and tables for layout."""
    if not isinstance(tree, list):
        return tree
    return [new for old in tree for new in (_clean(old, notes) if isinstance(old, dict) else [_cleaned(old, notes)])]


def _clean(node: Node, notes: dict[str, list[Node]]) -> list[Node]:
    match node["t"], node.get("c"):
        case "Link", [[_, classes, _], inside, _] if {"footnote", "footnote-reference"} & set(classes):
            note = notes.get(text_of(inside).strip("[]"))
            return [{"t": "Note", "c": _cleaned(note, {})}] if note else []
        case (("Div" | "Span" | "Link"), [[name, classes, _], inside, *_]):
            is_number = node["t"] == "Link" and re.fullmatch(r"\[\d+\]", text_of(inside))
            return [] if _LEFT_OUT & set(classes) or name.startswith("ftn.") or is_number else _cleaned(inside, notes)
        case (("Image" | "RawBlock" | "RawInline" | "HorizontalRule"), _):
            return []
        case "Table", [_, _, _, [_, []], *_]:
            return _cleaned([block for row in rows_of(node) for cell in row for block in cell], notes)
        case "Table", _:
            table = {"t": "Table", "c": _cleaned(node["c"], notes)}
            rows = rows_of(table)
            needs = [
                max(len(text_of(row[column])) + 4 for row in rows if column < len(row)) ** 0.6
                for column in range(len(table["c"][2]))
            ]
            table["c"][2] = [[{"t": "AlignLeft"}, {"t": "ColWidth", "c": need / sum(needs)}] for need in needs]
            return [table]
    return [] if _is_of_notes(node) else [node | {"c": _cleaned(node["c"], notes)} if "c" in node else node]


def _parts(blocks: list[Node]) -> Iterator[list[Node]]:
    part, size = list[Node](), 0
    for block in blocks:
        if size > _CHARACTERS * (1 if block["t"] == "Header" else 4 / 3):
            yield part
            part, size = [], 0
        part.append(block)
        size += len(text_of([block, *(node["c"] for node in walk(block) if node["t"] == "Note")]))
    if size > _CHARACTERS / 3:
        yield part
