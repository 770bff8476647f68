"""Reads back what `marks.sty` wrote while TeX ran, to learn which part of the paper each piece of ink belongs to.

A step is one element of the paper's structure, such as a float, a caption or a formula. TeX's log gives the tree of
steps. A mark is the path from the root of that tree to one step, and the PDF gives the mark of all that it draws.

A ghost is an invisible rectangle that `marks.sty` draws to show the space that TeX gave to something, such as a
graphic.
"""

import codecs
import re
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import pymupdf

_STEP = re.compile(r"^PF (\d+) (\d+) ([a-z]+) ?(.*)$", re.MULTILINE)
_SLIDE = re.compile(r"^PF-slide (\d+) (\d+) (-?\d+)$", re.MULTILINE)
_POINT = re.compile(
    rb"/(?:PF\.(?:(body|notes|aside)\.(set|push|pop|current)\.(\d+)|(ghost|solid))\s+MP|[^\s/]+\s+Do\b"
    rb"|Span\s*<<\s*/ActualText\s*(\((?:[^\\)]|\\.)*\)|<\w*>)\s*>>\s*BDC((?:[^/]|/F\d)*?)EMC)",
    re.DOTALL,
)
# Scripts whose glyphs do not follow the typed letters one for one: Hebrew, Arabic, and those of South Asia.
SHAPED_SCRIPT = re.compile("[\u0590-\u109f\u1780-\u17ff\ufb1d-\ufdff\ufe70-\ufefc]")


class Step(NamedTuple):
    """One element of the paper's structure. `serial` numbers the steps in the order in which TeX began them."""

    kind: str
    detail: str
    serial: int


Mark = tuple[Step, ...]  # The steps that enclose some ink, from the outermost to the innermost.

_MARGIN, _LOOSE, _NOTE = -1, -2, -3


def is_framed(step: Step) -> bool:
    """Whether the step is an included image that draws nothing outside the space that TeX gave it."""
    return step.kind == "image" and not step.detail


class Layer(NamedTuple):
    mark: Mark
    is_ghost: bool = False
    typed: str = ""  # For a word in a shaped script, what the PDF says was typed.


class _Slide(NamedTuple):
    page: int
    overlay: int
    frame: int


class _Grid(NamedTuple):
    rows: list[list[Step]]
    row_of: dict[Step, int]
    columns: int


class Marks:
    def __init__(self, log: str) -> None:
        self.children: dict[int, list[Step]] = defaultdict(list)
        self._steps = {n: (Step(kind, "", n), 0) for n, kind in enumerate(("footnote", "loose", "margin"), _NOTE)}
        for serial, parent, kind, detail in _STEP.findall(log):
            if int(parent) < int(serial):
                step = Step(kind, detail.strip(), int(serial))
                self._steps[step.serial] = step, int(parent)
                self.children[int(parent)].append(step)
        slides = [_Slide(*map(int, numbers)) for numbers in _SLIDE.findall(log)]
        self.has_slides = bool(slides)
        # The indexes of the pages that the next page repeats, with more of the same slide shown.
        self.overlays = {a.page - 1 for a, b in pairwise(slides) if a.frame == b.frame and a.overlay < b.overlay}
        self._typed = [""]
        self._grids: dict[Step, _Grid] = {}
        self._hosts: dict[int, int] = {}
        self._stacks = {b"body": [_LOOSE], b"notes": [_NOTE], b"aside": [_MARGIN]}

    def of_layer(self, name: str) -> Layer | None:
        """What a layer that `replay` made holds. Returns None for a layer that belongs to an included figure."""
        if not (found := re.fullmatch(r"PF([sg])(-?\d+) (\d+)", name)) or int(found[3]) >= len(self._typed):
            return None
        return Layer(self._path(int(found[2])), found[1] == "g", self._typed[int(found[3])])

    def host(self, inline: Step) -> Mark:
        """The mark that an inline formula or graphic sits in, most often its paragraph. Call `replay` first."""
        return self._path(self._hosts.get(inline.serial, _LOOSE))

    def rows(self, tabular: Step) -> list[list[Step]]:
        """The table's cells, row by row. They are cached, since every page of a long table asks for them."""
        return self._grid(tabular).rows

    def row_of(self, tabular: Step, cell: Step) -> int | None:
        """The index of the cell's row, or None for a step that is not a cell of this table."""
        return self._grid(tabular).row_of.get(cell)

    def columns(self, tabular: Step) -> int:
        """The most cells in any row of the table, or 0 if its cells are not marked."""
        return self._grid(tabular).columns

    def replay(self, page: pymupdf.Page) -> None:
        """Turns the page's marked points into PDF layers, since MuPDF reports the layer of all that it draws.

        Pages must come in order. Included images that keep to their space are removed from the page, because their
        ghosts already give their boxes and they are slow to read.
        """
        stack, current, is_ghost = [_MARGIN], _MARGIN, False

        def layer(point: re.Match[bytes]) -> bytes:
            nonlocal stack, current, is_ghost
            name, action, serial, ghost, actual_text, drawn = point.groups()
            if actual_text:
                if not SHAPED_SCRIPT.search(typed := _pdf_string(actual_text)):
                    return point[0]
                self._typed.append(typed)
                return b"EMC %s%s EMC %s" % (_opening(current, word=len(self._typed) - 1), drawn, _opening(current))
            if name:
                # A saved box pushes and pops on whichever stack is current where it is used, so only these change the
                # stack.
                if action in (b"set", b"current"):
                    stack = self._stacks[name]
                if action == b"set" or (action == b"pop" and len(stack) > 1):
                    stack.pop()
                if action == b"push":
                    self._hosts[int(serial)] = stack[-1]
                if action in (b"set", b"push"):
                    stack.append(int(serial))
                current = stack[-1]
            elif not ghost:
                return b"" if is_framed(self._path(current)[-1]) and not is_ghost else point[0]
            is_ghost = ghost == b"ghost"
            return b"EMC " + _opening(current, is_ghost=is_ghost)

        content = b"%s\n%s\nEMC" % (_opening(_MARGIN), _POINT.sub(layer, page.read_contents()))
        xref = page.parent.get_new_xref()
        page.parent.update_object(xref, "<<>>")
        page.parent.update_stream(xref, content, compress=False)
        page.set_contents(xref)

    def _grid(self, tabular: Step) -> _Grid:
        if tabular not in self._grids:
            rows: list[list[Step]] = []
            for cell in self.children[tabular.serial]:
                if cell.kind == "cell":
                    if cell.detail.startswith("1") or not rows:
                        rows.append([])
                    rows[-1].append(cell)
            row_of = {cell: number for number, row in enumerate(rows) for cell in row}
            self._grids[tabular] = _Grid(rows, row_of, max(map(len, rows), default=0))
        return self._grids[tabular]

    def _path(self, serial: int) -> Mark:
        steps = []
        while serial in self._steps:
            step, serial = self._steps[serial]
            steps.append(step)
        return tuple(reversed(steps)) or self._path(_LOOSE)


def _opening(serial: int, *, is_ghost: bool = False, word: int = 0) -> bytes:
    return b"/Layer <</Title(PF%s%d %d)>> BDC " % (b"g" if is_ghost else b"s", serial, word)


def _pdf_string(written: bytes) -> str:
    """The text of a PDF string, in hexadecimal or with escapes. Only UTF-16 can hold a shaped script."""
    inside = written[1:-1]
    if written.startswith(b"<"):
        data = bytes.fromhex(inside.decode())
    else:
        data = codecs.escape_decode(re.sub(rb"\\([()])|(\\.)", rb"\1\2", inside))[0]
    return data.decode("utf-16", "replace") if data.startswith(codecs.BOM_UTF16_BE) else ""
