"""Compares printed glyphs with the characters that they are named as: by their heights, and digits by their shapes."""

import string
from functools import cache

import numpy as np
import pymupdf

from pagefork.reading.characters import Characters, moved_points
from pagefork.reading.masks import Mask

_LATIN_END = "\u0250"  # A garbled font seldom comes out in another script, and only Latin shapes are known here.
_CONTRAST = 40  # Of 255.
# A glyph is sampled at these heights above its baseline, in ems, and at these shares of its width.
_HEIGHTS, _PLACES = np.linspace(0.8, -0.25, 36), np.linspace(0.025, 0.975, 20)
_REFERENCES = ("tiro", "helv", "tibo", "hebo", "tiit", "heit", "cour", "cobo")  # MuPDF's own fonts.
_NAMES = string.digits + string.ascii_letters
_LOOK_ALIKES = ("0oOQD", "1lIiJjtfr", "2zZ", "5sS", "6bG", "8B", "9gq")
# A glyph is another digit if it correlates with that one this well, and is nearer to it than to its own by this factor.
_ALIKE, _NEARER = 0.65, 0.6


def sampled(characters: Characters, chosen: np.ndarray, grey: np.ndarray, to_pixels: pymupdf.Matrix) -> np.ndarray:
    """For each chosen glyph, upright on a grid of `_HEIGHTS` by `_PLACES`, how far its shades are from its paper's."""
    origins = characters.origins_N2[chosen]
    steps = characters.ups_N2[chosen], characters.directions_N2[chosen] * characters.advances_N[chosen, None]
    origin = moved_points(origins, to_pixels)
    up, along = (moved_points(origins + step, to_pixels) - origin for step in steps)
    shades = _on_grids(grey, origin - 0.5, up, along, _HEIGHTS, _PLACES).astype(np.float32)
    paper = np.median(shades[:, ::3, ::3], axis=(1, 2), keepdims=True)  # Print may be lighter than its ground.
    return np.abs(shades - paper)


def _on_grids(
    image: np.ndarray, origins_N2: np.ndarray, downs_N2: np.ndarray, alongs_N2: np.ndarray, *grid: np.ndarray
) -> np.ndarray:
    """The image's values on N slanted grids. `grid` has the multiples of the first step, and those of the second."""
    rows, columns = np.meshgrid(*grid, indexing="ij")
    weights = np.stack([np.ones(rows.size), rows.ravel(), columns.ravel()]).astype(np.float32)
    xs, ys = np.stack([origins_N2.T, downs_N2.T, alongs_N2.T], axis=2).astype(np.float32) @ weights
    # OpenCV takes no image that is 32,767 pixels long, so the values are picked here.
    xs, ys, flat, width = (
        xs.clip(0, image.shape[1] - 1.01),
        ys.clip(0, image.shape[0] - 1.01),
        image.ravel(),
        image.shape[1],
    )
    (across, left), (down, top) = ((own - np.floor(own), own) for own in (xs, ys))
    first = top.astype(np.intp) * width + left.astype(np.intp)
    upper, lower = (flat[at:].take(first) * (1 - across) + flat[at + 1 :].take(first) * across for at in (0, width))
    return (upper * (1 - down) + lower * down).reshape(-1, *rows.shape)


def has_its_heights(ink: np.ndarray, names: list[str]) -> Mask:
    """Whether each glyph has ink at the heights at which its name needs some, and none where that has none."""
    is_ink, bands = ink > _CONTRAST, np.array([_bands(name) for name in names])
    # A neighbour may overhang the glyph's sides, and an underline crosses all of it.
    in_middle = is_ink[:, :, len(_PLACES) // 4 : -len(_PLACES) // 4].any(axis=2) & ~is_ink.all(axis=2)
    needed, forbidden = bands[:, :3], bands[:, 3]
    has_needed = np.sum(needed & np.any(is_ink, axis=2, keepdims=True).swapaxes(1, 2), axis=2) >= np.any(needed, axis=2)
    return np.asarray(np.all(has_needed, axis=1) & ~np.any(forbidden & in_middle, axis=1))


@cache
def is_known(name: str) -> bool:
    return bool(_bands(name).any())


@cache
def _bands(name: str) -> Mask:
    """Three bands of `_HEIGHTS` in which the character must have ink, and then the heights at which it must have none.

    They are what Times and Helvetica agree on, with room for other designs.
    """
    is_known = " " < name < _LATIN_END and name.isprintable() and name not in "*/@·^~`´¨¯_"
    boxes = [font.glyph_bbox(ord(name)) for font in _fonts()[:2] if is_known and font.has_glyph(ord(name))]
    bottoms, tops = [box.y0 for box in boxes] or [-0.1], [box.y1 for box in boxes] or [0.6]

    def band(low: float, high: float, applies: bool) -> Mask:
        return applies & (low <= _HEIGHTS) & (high >= _HEIGHTS)

    return np.array(
        [
            band(0.56, 0.78, min(tops) > 0.65 and name not in "ij"),
            band(-0.25, -0.09, max(bottoms) < -0.18),
            band(0, 0.12, name.isalnum() and name.isascii()),
            band(0.67, 0.72, max(tops) < 0.56) | band(-0.2, -0.14, min(bottoms) > -0.03 and name not in "fJ"),
        ]
    )


def is_another_digit(ink: np.ndarray, names: list[str]) -> Mask:
    likeness_NC = (_shapes(ink) @ _reference_shapes().T).reshape(len(ink), len(_REFERENCES), -1).max(axis=1)
    best_N, own_N = (
        likeness_NC[:, :10].max(axis=1),
        (likeness_NC + np.array([_penalties(name) for name in names])).max(axis=1),
    )
    # A line under a glyph or through it spoils its shape. Unlike the bar of a 4, it is as dark at its ends.
    is_clear = ~np.any(ink.min(axis=2) > np.maximum(0.8 * ink[:, :, len(_PLACES) // 2], _CONTRAST), axis=1)
    return is_clear & (best_N > _ALIKE) & (1 - best_N < _NEARER * (1 - own_N))


@cache
def _penalties(name: str) -> np.ndarray:
    """Zero for those of `_NAMES` whose shapes a character of this name may have. Another sign may have any."""
    alike = name + name.swapcase() + next((group for group in _LOOK_ALIKES if name in group), "")
    return np.array([0 if each in alike or name not in _NAMES else -2 for each in _NAMES])


def _shapes(ink: np.ndarray) -> np.ndarray:
    """Each glyph as a unit vector, without its place, its size and its slant."""
    count, height, width = ink.shape
    ink = np.pad(ink, ((0, 0), (1, 1), (1, 1)))
    ys, xs = np.indices(ink.shape[1:], np.float32).reshape(2, -1)
    sums = ink.reshape(count, -1) @ np.stack([np.ones_like(xs), xs, ys, xs * xs, ys * ys, xs * ys], axis=1)
    x, y, xx, yy, xy = (sums[:, 1:] / (sums[:, :1] + 1e-3)).T
    tall = np.sqrt(np.maximum(yy - y * y, 1))
    slant = (xy - x * y) / tall
    wide = np.sqrt(np.maximum(xx - x * x - slant * slant, 9))
    # All glyphs lie in one image, side by side, so that a grid may run over a glyph's top and bottom.
    sheet = np.pad(ink, ((0, 0), (0, 0), (width // 2, width // 2))).transpose(1, 0, 2).reshape(height + 2, -1)
    origins = np.stack([x + width // 2 + np.arange(count) * (sheet.shape[1] // count), y], axis=1)
    steps = np.stack([slant, tall], axis=1), np.stack([wide, 0 * wide], axis=1)
    grids = _on_grids(sheet, origins, *steps, np.linspace(-1.8, 1.8, 14), np.linspace(-1.8, 1.8, 10)).reshape(count, -1)
    grids -= grids.mean(axis=1, keepdims=True)
    return grids / (np.linalg.norm(grids, axis=1, keepdims=True) + 1e-3)


@cache
def _fonts() -> list[pymupdf.Font]:
    return list(map(pymupdf.Font, _REFERENCES))


@cache
def _reference_shapes() -> np.ndarray:
    """Those of `_NAMES` in each of the reference fonts, printed at a usual size and read as a page's are."""
    page = pymupdf.open().new_page(width=1000, height=20 * len(_REFERENCES) + 10)
    for row, font in enumerate(_REFERENCES, 1):
        page.insert_text((10, 20 * row), " ".join(_NAMES), fontname=font, fontsize=10)
    characters = Characters([line for block in page.get_text("rawdict")["blocks"] for line in block["lines"]])
    pixmap = page.get_pixmap(matrix=(zoom := pymupdf.Matrix(2, 2)), colorspace=pymupdf.csGRAY)
    grey = np.frombuffer(pixmap.samples, np.uint8).reshape(pixmap.height, -1)
    return _shapes(sampled(characters, np.flatnonzero(np.array(characters.letters) != " "), grey, zoom))
