"""A table's cells, from the rows, columns and spanning cells that a detector found, and from the words in it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pagefork.formats.grid import Slot, filled
from pagefork.page import Box, Region, Word

_SURE, _SURE_SPAN = 0.5, 0.8
_GAP_EMS = 0.45  # between two words of a cell, in heights of their line


class _Phrase(NamedTuple):
    text: str
    bbox: Box


Band = tuple[float, float]


def find_cells(found: Sequence[Region], words: Sequence[Word], aspect: float) -> list[Slot]:
    """`aspect` is the page's width over its height. Words in no row or column get one of their own, so none is lost."""
    phrases = list(_phrases(words, aspect))
    rows, columns = (_bands(found, phrases, name, axis) for axis, name in ((1, "table_row"), (0, "table_column")))
    if not (rows and columns):
        return []
    taken: dict[tuple[int, int], Slot] = {}

    def claim(down: range, across: range) -> Slot:
        """The slot at its start, which spreads over the rest if that is free."""
        places = [(row, column) for row in down for column in across]
        if known := next((taken[place] for place in places if place in taken), None):
            return taken.setdefault(places[0], Slot(down[:1], across[:1])) if places[0] not in taken else known
        taken.update(dict.fromkeys(places, Slot(down, across)))
        return taken[places[0]]

    for cell in sorted(found, key=lambda region: -(region.score or 1)):
        if cell.category == "table_cell" and (cell.score or 1) >= _SURE_SPAN:
            claim(_covered(cell.bbox, rows, 1), _covered(cell.bbox, columns, 0))
    for text, box in phrases:
        slot = claim(_covered(box, rows, 1, only_best=True), _covered(box, columns, 0))
        slot.text, slot.bbox = f"{slot.text} {text}".strip(), box | (slot.bbox or box)
    if phrases:
        return filled([slot for slot in dict.fromkeys(taken.values()) if slot.text])
    slots = dict.fromkeys(
        claim(range(r, r + 1), range(c, c + 1)) for r in range(len(rows)) for c in range(len(columns))
    )
    for slot in slots:
        (x0, _), (y0, _) = columns[slot.columns[0]], rows[slot.rows[0]]
        slot.bbox = Box(x0, y0, columns[slot.columns[-1]][1], rows[slot.rows[-1]][1])
    return filled(list(slots))


def _phrases(words: Sequence[Word], aspect: float) -> Iterator[_Phrase]:
    """Words that follow each other closely on a line."""
    text, box = "", None
    for word in words:
        gap = (word.bbox.x0 - box.x1) * aspect if box else 0
        is_level = box and abs(word.bbox.y1 - box.y1) < 0.5 * word.bbox.height
        if box and not (is_level and abs(gap) < _GAP_EMS * word.bbox.height):
            yield _Phrase(text, box)
            text, box = "", None
        text, box = f"{text} {word.text}".strip(), word.bbox | (box or word.bbox)
    if box:
        yield _Phrase(text, box)


def _bands(found: Sequence[Region], phrases: Sequence[_Phrase], category: str, axis: int) -> list[Band]:
    bands: list[Band] = []
    sure = (region for region in found if region.category == category and (region.score or 1) >= _SURE)
    for region in sorted(sure, key=lambda region: -(region.score or 1)):
        if all(_shared(_band(region.bbox, axis), band) < 0.5 for band in bands):
            bands.append(_band(region.bbox, axis))
    for own in sorted((_band(box, axis) for _, box in phrases), key=lambda band: band[1] - band[0]):
        if all(_shared(own, band) < 0.2 for band in bands):
            bands.append(own)
    return sorted(bands, key=sum)


def _covered(box: Box, bands: Sequence[Band], axis: int, *, only_best: bool = False) -> range:
    own = _band(box, axis)
    best = max(range(len(bands)), key=lambda index: min(own[1], bands[index][1]) - max(own[0], bands[index][0]))
    inside = [best, *(index for index, band in enumerate(bands) if not only_best and _shared(own, band) > 0.4)]
    # Two bands may overlap, and a short phrase that lies in both spans neither.
    inside = [index for index in inside if index == best or not bands[best][0] <= own[0] <= own[1] <= bands[best][1]]
    return range(min(inside), max(inside) + 1)


def _band(box: Box, axis: int) -> Band:
    return box[axis], box[axis + 2]


def _shared(a: Band, b: Band) -> float:
    """As a share of the narrower."""
    return max(min(a[1], b[1]) - max(a[0], b[0]), 0) / max(min(a[1] - a[0], b[1] - b[0]), 1e-9)
