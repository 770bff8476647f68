"""Finds a table's cells from its words, and from the rows, columns and spanning cells that a detector found."""

from collections.abc import Sequence
from itertools import product

from pagefork.formats.grid import Slot, filled
from pagefork.hierarchy.phrases import Phrase, lines, unwrapped
from pagefork.page import Box, Region, Word

_SURE, _SURE_SPAN = 0.5, 0.8
Band = tuple[float, float]


def find_cells(found: Sequence[Region], words: Sequence[Word], aspect: float) -> list[Slot]:
    """`aspect` is the page's width over its height. A word in no row or column gets a new one, so none is lost."""
    rows, columns = _found_bands(found, "table_row", 1), _found_bands(found, "table_column", 0)

    def are_apart(left: Box, right: Box) -> bool:
        return bool(columns) and _covered(left, columns, 0).stop <= _covered(right, columns, 0).start

    phrases = unwrapped(own_lines := lines(words, aspect, are_apart))
    rows, columns = _completed(rows, own_lines, 1), _completed(columns, own_lines, 0)
    if not (rows and columns):
        return []
    rows = _joined(rows, phrases, columns)
    taken: dict[tuple[int, int], Slot] = {}

    def claim(down: range, across: range) -> Slot:
        """The slot for these rows and columns. It spans them all only if none of their places is taken."""
        places = [(row, column) for row in down for column in across]
        if known := next((taken[place] for place in places if place in taken), None):
            return taken.setdefault(places[0], Slot(down[:1], across[:1])) if places[0] not in taken else known
        taken.update(dict.fromkeys(places, Slot(down, across)))
        return taken[places[0]]

    for cell in sorted(found, key=lambda region: -(region.score or 1)):
        if cell.category == "table_cell" and (cell.score or 1) >= _SURE_SPAN:
            claim(_covered(cell.bbox, rows, 1), _covered(cell.bbox, columns, 0))
    for phrase in phrases:
        slot = claim(_rows_of(phrase, rows), _covered(phrase.bbox, columns, 0))
        slot.text, slot.bbox = (
            " ".join([*slot.text.split(), *phrase.text.split()]),
            phrase.bbox | (slot.bbox or phrase.bbox),
        )
    if phrases:
        return filled([slot for slot in dict.fromkeys(taken.values()) if slot.text])
    slots = dict.fromkeys(
        claim(range(r, r + 1), range(c, c + 1)) for r in range(len(rows)) for c in range(len(columns))
    )
    for slot in slots:
        (x0, _), (y0, _) = columns[slot.columns[0]], rows[slot.rows[0]]
        slot.bbox = Box(x0, y0, columns[slot.columns[-1]][1], rows[slot.rows[-1]][1])
    return filled(list(slots))


def _found_bands(found: Sequence[Region], category: str, axis: int) -> list[Band]:
    bands: list[Band] = []
    sure = (region for region in found if region.category == category and (region.score or 1) >= _SURE)
    for region in sorted(sure, key=lambda region: -(region.score or 1)):
        if all(_shared(_band(region.bbox, axis), band) < 0.5 for band in bands):
            bands.append(_band(region.bbox, axis))
    return sorted(bands, key=sum)


def _completed(bands: Sequence[Band], phrases: Sequence[Phrase], axis: int) -> list[Band]:
    """Adds a band, which is a row's or a column's extent, for each phrase that lies in none."""
    bands = list(bands)
    for own in sorted((_band(phrase.bbox, axis) for phrase in phrases), key=lambda band: band[1] - band[0]):
        if all(_shared(own, band) < 0.2 for band in bands):
            bands.append(own)
    return sorted(bands, key=sum)


def _joined(rows: list[Band], phrases: Sequence[Phrase], columns: Sequence[Band]) -> list[Band]:
    """Merges two rows if a cell's lines run through both, and no column has a separate cell in each."""
    held: list[dict[int, set[int]]] = [{} for _ in rows]  # For each row, the phrases in each of its columns.
    for number, phrase in enumerate(phrases):
        for row, column in product(_rows_of(phrase, rows), _covered(phrase.bbox, columns, 0)):
            held[row].setdefault(column, set()).add(number)
    joined, above = list[Band](), dict[int, set[int]]()
    for band, own in zip(rows, held, strict=True):
        if (both := above.keys() & own.keys()) and all(above[column] & own[column] for column in both):
            joined[-1], above = (joined[-1][0], band[1]), above | own
        else:
            joined, above = [*joined, band], own
    return joined


def _rows_of(phrase: Phrase, rows: Sequence[Band]) -> range:
    return _covered(phrase.bbox, rows, 1, only_best="\n" not in phrase.text)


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
    """The overlap of two bands, as a share of the narrower one."""
    return max(min(a[1], b[1]) - max(a[0], b[0]), 0) / max(min(a[1] - a[0], b[1] - b[0]), 1e-9)
