"""A page's pixels. They decide where ink is, whatever the fonts and the PDF's operators claim."""

import cv2
import numpy as np
import pymupdf
from PIL import Image

from pagefork.page import Box
from pagefork.reading.render import render_page

_PAPER = 250  # A pixel that is at least this light is not ink.


class Raster:
    def __init__(self, page: pymupdf.Page) -> None:
        self._image = render_page(page)
        self.grey = np.asarray(self._image.convert("L"))
        self.ink = self.grey < _PAPER
        height, width = self.ink.shape
        # This matrix maps points on the unrotated page to pixels.
        self.to_pixels = page.rotation_matrix * pymupdf.Matrix(width / page.rect.width, height / page.rect.height)

    def png(self) -> bytes:
        """A page without colour is saved in grey, since one channel compresses three times as fast.

        PNG's filters do not make print smaller, and Pillow spends over half of its time choosing among them.
        """
        channels = self._image.split()  # OpenCV takes them with blue first.
        red, green, blue = (channel.tobytes() for channel in channels)
        pixels = self.grey if red == green == blue else np.asarray(Image.merge("RGB", channels[::-1]))
        settings = [cv2.IMWRITE_PNG_COMPRESSION, 2, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE]
        return cv2.imencode(".png", pixels, settings)[1].tobytes()

    def varies(self, box_pt: Box) -> bool:
        window = self.grey[self.window(box_pt)]
        return bool(window.size and window.min() < window.max())

    def tight(self, box_pt: Box, without: tuple[Box, ...] = (), *, is_text: bool = False) -> Box | None:
        """The tight box around the ink inside a box, as fractions of the page as displayed. None if it has no ink.

        For text, shading that fills the box is paper too.
        """
        rows, columns = self.window(box_pt)
        window = self.ink[rows, columns].copy()
        if is_text and window.size and window.all():
            grey = self.grey[rows, columns].astype(int)
            window = abs(grey - np.bincount(grey.ravel()).argmax()) > 255 - _PAPER
        for other in without:
            down, across = self.window(other & box_pt)
            window[
                down.start - rows.start : down.stop - rows.start,
                across.start - columns.start : across.stop - columns.start,
            ] = False
        if not box_pt.area or not window.any():
            return None
        xs, ys = columns.start + np.flatnonzero(window.any(axis=0)), rows.start + np.flatnonzero(window.any(axis=1))
        height, width = self.ink.shape
        edges = xs[0] / width, ys[0] / height, (xs[-1] + 1) / width, (ys[-1] + 1) / height
        return Box(*(round(float(edge), 5) for edge in edges))

    def window(self, box_pt: Box) -> tuple[slice, slice]:
        a, b, c, d, e, f = self.to_pixels
        xs = sorted((a * box_pt.x0 + c * box_pt.y0 + e, a * box_pt.x1 + c * box_pt.y1 + e))
        ys = sorted((b * box_pt.x0 + d * box_pt.y0 + f, b * box_pt.x1 + d * box_pt.y1 + f))
        return slice(max(int(ys[0]), 0), max(int(ys[1] + 0.999), 0)), slice(
            max(int(xs[0]), 0), max(int(xs[1] + 0.999), 0)
        )
