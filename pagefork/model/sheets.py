"""A sheet is pieces of a page at a fixed scale, with a map back to the page. Training and serving both make it here.

A model pays for every pixel, and most of a page's show blank paper or words that a PDF already holds. The pieces go
to the top left of a frame, whose size never changes, and the model is shown only that corner. Boxes are in fractions
of the whole frame, so a coordinate means the same place on every sheet.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from pagefork.model.codec import Fitted
from pagefork.model.families.family import Grid, Size
from pagefork.page import Box, bounds
from pagefork.reading.ink import Ink
from pagefork.reading.masks import Mask, runs

# These are shares of the page's longer side.
_AROUND_A_CROP = 0.002  # A box may cut through the soft edge of its strokes.
_BELOW_A_CROP, _BESIDE_A_CROP = 0.008, 0.03  # Crops must lie further apart than the rows and words of one crop do.
_AROUND_INK = 0.006  # A blank band is cut down to twice this, which still parts paragraphs and columns.
_COLUMNS = 3


class Piece(NamedTuple):
    """Both boxes are in whole pixels, and have the same size."""

    on_page: Box
    on_sheet: Box


class Sheet(NamedTuple):
    pieces: tuple[Piece, ...]
    page: Size  # The page's size at the sheet's scale.
    frame: Size
    size: Size  # The corner of the frame that holds the pieces, in whole tiles.

    def draw(self, page: Image.Image, hidden: Sequence[Sequence[Box]] = ()) -> Image.Image:
        """The whole frame. `page` may have any scale. `hidden` has, for each piece, boxes of the page to make white."""
        frame, scale = Image.new("RGB", self.frame, "white"), np.divide(page.size, self.page).tolist()
        for index, (source, (x0, y0, x1, y1)) in enumerate(self.pieces):
            window = source.scaled(*scale) & Box(0, 0, *page.size)
            piece = page.resize((int(x1 - x0), int(y1 - y0)), Image.Resampling.LANCZOS, window).convert("RGB")
            for box in hidden[index] if hidden else ():
                left, top, right, bottom = np.subtract(_grown(box.scaled(*self.page), 1), source[:2] * 2).tolist()
                piece.paste("white", (int(left), int(top), int(right), int(bottom)))
            frame.paste(piece, (int(x0), int(y0)))
        return frame

    def shown(self, frame: Image.Image) -> Fitted:
        """What the model gets of the frame."""
        return Fitted(frame.crop((0, 0, *self.size)))

    def to_sheet(self, box: Box) -> Box:
        """From fractions of the page to fractions of the frame."""
        return _moved(box, self.page, self.frame, self.pieces)

    def to_page(self, box: Box) -> Box:
        return _moved(box, self.frame, self.page, [(on_sheet, on_page) for on_page, on_sheet in self.pieces])


def cropped(page: Size, boxes: Sequence[Box], grid: Grid) -> Sheet | None:
    """A sheet of these boxes alone, on as few tiles as will hold them. None if that is no smaller than a page."""
    page = _scaled(page, grid)
    around, whole = _AROUND_A_CROP * max(page), Box(0, 0, *page)
    crops = [_grown(box.scaled(*page), around) & whole for box in boxes]
    if not crops or not all(crop.area for crop in crops):
        return None
    widths = range(_whole(max(crop.width for crop in crops), grid.tile), grid.frame[0] + 1, grid.tile)
    sheets = filter(None, (_sheet(_shelved(crops, width, grid), page, grid) for width in widths))
    return min(sheets, key=lambda sheet: sheet.size[0] * sheet.size[1], default=None)


def squeezed(page: Size, ink: Ink, grid: Grid) -> Sheet | None:
    """The page with its blank margins and bands cut down. None if it is blank, or would be no smaller."""
    page = _scaled(page, grid)
    around = _AROUND_INK * max(page)
    columns, rows = (_kept(ink.mask.max(axis), page[axis], around) for axis in (0, 1))
    pieces = [
        Piece(Box(x0, y0, x1, y1), Box(left, top, left + x1 - x0, top + y1 - y0))
        for y0, y1, top in rows
        for x0, x1, left in columns
    ]
    return _sheet(pieces, page, grid) if pieces else None


def _sheet(pieces: Sequence[Piece], page: Size, grid: Grid) -> Sheet | None:
    """A sheet's longer side is shorter than a page's. By that the model can tell which of the two it sees."""
    _, _, right, bottom = bounds(piece.on_sheet for piece in pieces)
    width, height = size = _whole(right, grid.tile), _whole(bottom, grid.tile)
    fits = width <= grid.frame[0] and height <= grid.frame[1] and max(size) < max(grid.frame)
    return Sheet(tuple(pieces), page, grid.frame, size) if fits else None


def _shelved(crops: Sequence[Box], width: int, grid: Grid) -> list[Piece]:
    """Puts each crop in the first row that has room.

    A crop begins at one of a few fixed places, which a short run can teach, and no image token sees two crops.
    """
    column = _whole(grid.frame[0] / _COLUMNS, grid.token)
    below, beside = (share * max(grid.frame) for share in (_BELOW_A_CROP, _BESIDE_A_CROP))
    shelves: list[Box] = []  # What is still free of each row.
    places = {}
    for index, crop in sorted(enumerate(crops), key=lambda each: -each[1].width):
        height = _whole(crop.height + below, grid.token)
        row = next((n for n, free in enumerate(shelves) if free.width >= crop.width and free.height >= height), None)
        if row is None:
            row, top = len(shelves), shelves[-1].y1 if shelves else 0
            shelves.append(Box(0, top, width, top + height))
        left, top, _, _ = shelves[row]
        places[index] = Box(left, top, left + crop.width, top + crop.height)
        shelves[row] = shelves[row]._replace(x0=_whole(left + crop.width + beside, column))
    return [Piece(crop, places[index]) for index, crop in enumerate(crops)]


def _kept(is_inked: Mask, length: int, around: float) -> list[tuple[int, int, int]]:
    """Along one side of the page, the start and the end of each stretch with ink, and where it starts on the sheet."""
    is_kept, scale = np.zeros(length, bool), length / len(is_inked)
    for start, end in runs(is_inked):
        is_kept[max(int(start * scale - around), 0) : _whole(end * scale + around, 1)] = True
    return [(int(start), int(end), int(is_kept[:start].sum())) for start, end in runs(is_kept)]


def _moved(box: Box, before: Size, after: Size, moves: Sequence[tuple[Box, Box]]) -> Box:
    """Each part of the box goes with the piece that it lies on. A box that is on no piece becomes empty."""
    box = box.scaled(*before)
    holders = [move for move in moves if move[0] | box == move[0]]
    parts = []
    # Crops may overlap on the page, and then a box goes with its own, which is the smallest that holds it.
    for source, target in [min(holders, key=lambda move: move[0].area)] if holders else moves:
        if (part := box & source).area:
            across, down = target.x0 - source.x0, target.y0 - source.y0
            parts.append(Box(part.x0 + across, part.y0 + down, part.x1 + across, part.y1 + down))
    return bounds(parts).scaled(1 / after[0], 1 / after[1]) if parts else Box(0, 0, 0, 0)


def _scaled(page: Size, grid: Grid) -> Size:
    width, height = (max(round(side * max(grid.frame) / max(page)), 1) for side in page)
    return width, height


def _grown(box: Box, by: float) -> Box:
    return Box(int(box.x0 - by), int(box.y0 - by), _whole(box.x1 + by, 1), _whole(box.y1 + by, 1))


def _whole(length: float, unit: int) -> int:
    """The length, rounded up to a multiple of the unit."""
    return int(-(-length // unit) * unit)
