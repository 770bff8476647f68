"""The characters of a PDF's page as arrays, since a page has thousands. Points are of the page before its rotation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymupdf


class Characters:
    """The N characters of MuPDF's lines, in their order."""

    def __init__(self, lines: Sequence[dict[str, Any]]) -> None:
        self.lines, self.spans = lines, [span for line in lines for span in line["spans"]]
        listed = [each for span in self.spans for each in span["chars"]]
        self.letters: list[str] = [each["c"] for each in listed]
        self.span_N = np.repeat(np.arange(len(self.spans)), [len(span["chars"]) for span in self.spans])
        self.line_N = np.repeat(np.arange(len(lines)), [len(line["spans"]) for line in lines])[self.span_N]
        self.origins_N2 = np.array([each["origin"] for each in listed])
        self.boxes_N4 = np.array([each["bbox"] for each in listed])
        self.directions_N2 = np.array([line["dir"] for line in lines])[self.line_N]
        self.sizes_N = self.by_span([span["size"] for span in self.spans])
        self.is_painted_N = self.by_span([span["alpha"] > 0 for span in self.spans])
        extents_N2 = self.boxes_N4[:, 2:] - self.boxes_N4[:, :2]
        self.advances_N = (np.abs(self.directions_N2) * extents_N2).sum(axis=1)
        self.has_area_N = (extents_N2 > 0).all(axis=1)  # The later letters of a ligature, and accents, have none.

    def by_span(self, values: Sequence[Any]) -> np.ndarray:
        """For each character, its span's value."""
        return np.array(values)[self.span_N]

    @property
    def ups_N2(self) -> np.ndarray:
        """The step from each character's baseline to one em above it."""
        return self.directions_N2[:, ::-1] * (1, -1) * self.sizes_N[:, None]


def moved_points(points: np.ndarray, matrix: pymupdf.Matrix) -> np.ndarray:
    a, b, c, d, e, f = matrix
    return points @ np.array([[a, b], [c, d]]) + (e, f)


def moved_boxes(boxes_N4: np.ndarray, matrix: pymupdf.Matrix) -> np.ndarray:
    corners_N22 = moved_points(boxes_N4.reshape(-1, 2), matrix).reshape(-1, 2, 2)
    return np.hstack([corners_N22.min(axis=1), corners_N22.max(axis=1)])
