"""Reads the table structure of ICDAR 2013, from `NAME-str.xml`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import pymupdf

from pagefork.formats.grid import Slot, filled, table_parts
from pagefork.formats.table import Cell, from_places, to_html
from pagefork.page import Box, Page, Region, bounds

_A4 = (595.0, 842.0, 842.0)


def read_structure(file: Path) -> Iterator[Page]:
    """The file's pages. Its boxes are in points from the bottom left, so the page size must come from the PDF beside
    it.

    Without that PDF, pages are taken for A4.
    """
    name = re.sub(r"-str$", "", file.stem, flags=re.IGNORECASE)
    # A truth whose name ends in `b` is for the PDF whose name ends in `a`.
    pdfs = (file.with_name(f"{stem}.pdf") for stem in (name, re.sub("b$", "a", name)))
    pages = (page for pdf in [pdf for pdf in pdfs if pdf.exists()][:1] for page in pymupdf.open(pdf))
    # On a rotated page, boxes are still measured from the unrotated height.
    sizes = [(*page.rect.br, page.cropbox.height) for page in pages]
    tables: dict[int, dict[int, list[ElementTree.Element]]] = defaultdict(lambda: defaultdict(list))
    for number, table in enumerate(ElementTree.parse(file).getroot().iter("table")):
        for part in table.iter("region"):
            tables[int(part.attrib["page"]) - 1][number].append(part)
    for index in sorted({0, *range(len(sizes)), *tables}):
        width, height, top = sizes[index] if index < len(sizes) else _A4
        found = [_tabular(order, parts, width, height, top) for order, parts in enumerate(tables[index].values())]
        regions = [table for table, _ in found]
        for block, slots in found:
            regions += table_parts(filled(slots), block, len(regions)) if all(slot.bbox for slot in slots) else ()
        yield Page(f"{name}_{index}", index, width, height, tuple(regions))


def _tabular(
    order: int, parts: list[ElementTree.Element], width: float, height: float, top: float
) -> tuple[Region, list[Slot]]:
    places, boxes, slots = {}, [], []
    for part in parts:
        for cell in part.iter("cell"):
            row, column = (int(cell.attrib[f"start-{axis}"]) for axis in ("row", "col"))
            spans = int(cell.get("end-row", row)) - row + 1, int(cell.get("end-col", column)) - column + 1
            place = row + int(part.get("row-increment", 0)), column + int(part.get("col-increment", 0))
            text = " ".join(cell.findtext("content", "").split()).replace("$", r"\$")
            places[place] = Cell(text, max(spans[0], 1), max(spans[1], 1))
            for box in cell.iter("bounding-box"):
                # One published file has a stray letter in a number.
                x0, y0, x1, y1 = (float(re.sub(r"[^-\d.]", "", box.attrib[edge])) for edge in ("x1", "y1", "x2", "y2"))
                boxes.append(Box(x0 / width, (top - y1) / height, x1 / width, (top - y0) / height))
            if (own := places[place]).text:
                down, across = (
                    range(start, start + span) for start, span in zip(place, (own.rowspan, own.colspan), strict=True)
                )
                slots.append(Slot(down, across, own.text, boxes[-1] if cell.find("bounding-box") is not None else None))
    return Region(order, "tabular", bounds(boxes or [Box(0, 0, 0, 0)]), order, to_html(from_places(places))), slots
