"""What a page prints, and which region each glyph lies in, told from the regions' boxes alone."""

from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np

from pagefork.page import Box, Region
from pagefork.weak_labels.layout.ink import Glyph, Stroke
from pagefork.weak_labels.layout.raster import Raster
from pagefork.weak_labels.layout.rules import rules_of

_SLACK_PIXELS = 4  # A glyph's centre comes from its font's metrics and not from its ink, so it may be this far off.


class Print:
    """`strokes` are all that the page draws, in that order. Their marks are not read."""

    def __init__(self, raster: Raster, strokes: Sequence[Stroke]) -> None:
        self.raster = raster
        self.glyphs = [glyph for stroke in strokes for glyph in stroke.glyphs]
        self._paths = [stroke for stroke in strokes if stroke.kind == "path"]
        self._centres_N2 = self._centres([glyph.box for glyph in self.glyphs])
        self._path_centres_P2 = self._centres([path.box for path in self._paths])
        self._is_letter_N = np.array([glyph.char.isalnum() for glyph in self.glyphs], bool)
        self._scale = np.hypot(*raster.to_pixels[:2])  # In pixels to a point.
        self._em_N = np.array([glyph.size for glyph in self.glyphs]) * self._scale

    def pixels(self, bbox: Box, margin: int = 0) -> tuple[slice, slice]:
        x0, y0, x1, y1 = map(round, bbox.scaled(*self.raster.ink.shape[::-1]))
        return slice(max(y0 - margin, 0), y1 + margin), slice(max(x0 - margin, 0), x1 + margin)

    def letters_in(self, bbox: Box) -> int:
        return int((self._inside(self._centres_N2, [bbox], 0)[0] & self._is_letter_N).sum())

    def stray_letters(self, regions: Sequence[Region]) -> list[Glyph]:
        inside_RN = self._inside(self._centres_N2, [region.bbox for region in regions], _SLACK_PIXELS)
        return [self.glyphs[index] for index in np.flatnonzero(self._is_letter_N & ~inside_RN.any(axis=0))]

    def rules_in(self, bbox: Box) -> list[Stroke]:
        """The rules that begin and end within the box."""
        inside = np.flatnonzero(self._inside(self._path_centres_P2, [bbox], 1)[0])
        pixels = bbox.scaled(*self.raster.ink.shape[::-1])
        longest = max(pixels.width, pixels.height) / self._scale
        rules = rules_of(self._paths[index] for index in inside)
        return [rule for rule in rules if max(rule.box.width, rule.box.height) < longest + 3]

    def is_tight(self, bbox: Box) -> bool:
        ink = self.raster.ink[self.pixels(bbox)]
        return bool(ink.size) and all(edge.any() for edge in (ink[0], ink[-1], ink[:, 0], ink[:, -1]))

    def share(self, regions: Sequence[Region], among: Sequence[int] | None = None) -> list[list[int]]:
        """For each region, the indexes of its glyphs.

        A glyph that lies in two boxes, or just outside its own, goes with the glyphs that are drawn next to it.
        """
        indexes = np.arange(len(self.glyphs)) if among is None else np.array(among, int)
        boxes, centres = [region.bbox for region in regions], self._centres_N2[indexes]
        inside_RN = self._inside(centres, boxes, 0)
        for index in np.flatnonzero([region.category == "formula_number" for region in regions]):
            inside_RN[np.arange(len(regions)) != index] &= ~inside_RN[index]
        # The box of a sign's font says little of where its ink is, so only a letter is sure of its region.
        is_sure = (inside_RN.sum(axis=0) == 1) & self._is_letter_N[indexes]
        owners = np.where(is_sure, inside_RN.argmax(axis=0) if boxes else 0, -1).tolist()
        start = 0
        for owner, group in groupby(list(owners)):
            end = start + len(list(group))
            sides = (owners[start - 1] if start else -1, owners[end] if end < len(owners) else -1)
            if owner < 0 and sides[0] == sides[1] >= 0 and end - start < 3:
                owners[start:end] = [sides[0]] * (end - start)
            elif owner < 0:
                owners[start:end] = self._doubtful(indexes, range(start, end), sides, boxes)
            start = end
        shared: list[list[int]] = [[] for _ in regions]
        for index, owner in zip(indexes.tolist(), owners, strict=True):
            if owner >= 0:
                shared[owner].append(index)
        return shared

    def _doubtful(self, indexes: np.ndarray, run: range, sides: tuple[int, int], boxes: list[Box]) -> list[int]:
        """The owners of a run of doubtful glyphs. `sides` are the owners of the glyphs before and after it."""
        own = indexes[run.start : run.stop]
        gaps_RN = self._gaps(self._centres_N2[own], boxes) / self._em_N[own]
        # A glyph goes to the nearest box. Among boxes that are about as near, it goes with its neighbours.
        chain = indexes[max(run.start - 1, 0) : run.stop + 1]
        steps = [np.abs(a - b) @ (1, 3) for a, b in pairwise(self._centres_N2[chain])]
        cut = int(np.argmax(steps)) + (run.start == 0) if steps else 0
        owners = []
        for place, gaps in enumerate(gaps_RN.T):
            near = np.flatnonzero(gaps <= min(gaps.min(initial=1.5) + 0.35, 1.5)).tolist()
            liked = [side for side in (sides if place < cut else sides[::-1]) if side in near]
            is_in_other = bool(near) and gaps.min() == 0 and all(gaps[side] > 0.05 for side in liked)
            owners.append(liked[0] if liked and not is_in_other else int(gaps.argmin()) if near else -1)
        return owners

    def _centres(self, boxes: Sequence[tuple[float, float, float, float]]) -> np.ndarray:
        a, b, c, d, e, f = self.raster.to_pixels
        return np.array(boxes).reshape(-1, 2, 2).mean(axis=1) @ np.array([[a, b], [c, d]]) + (e, f)

    def _gaps(self, centres_N2: np.ndarray, boxes: Sequence[Box]) -> np.ndarray:
        """How many pixels each point lies outside each box."""
        edges_R4 = np.array(boxes).reshape(-1, 4) * np.tile(self.raster.ink.shape[::-1], 2)
        x0, y0, x1, y1 = edges_R4.round().T[:, :, None]
        x, y = centres_N2.T
        return np.maximum(np.maximum(x0 - x, x - x1), np.maximum(y0 - y, y - y1)).clip(0)

    def _inside(self, centres_N2: np.ndarray, boxes: Sequence[Box], slack: int) -> np.ndarray:
        return self._gaps(centres_N2, boxes) <= slack
