"""Draws the pages of PDFs and image files. MuPDF is not thread-safe, so call this from one thread."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pymupdf
from PIL import Image

from pagefork.errors import PageforkError, TooLargeError
from pagefork.page import Word
from pagefork.reading.images import readable
from pagefork.reading.strips import sheet_px
from pagefork.reading.text_layer import shown_words

DPI = 144
# The limit for a page, or for each strip of a long one. A poster is drawn at a lower resolution.
MAX_RENDERED_SIDE = 4096
MAX_IMAGE_PIXELS = 150_000_000
MAX_PAGES = 10_000
_MAX_RENDERED_PIXELS = 64_000_000  # The limit for the whole of a long page.
SUFFIXES = (".pdf", ".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp", ".gif")
_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF")

pymupdf.TOOLS.mupdf_display_errors(False)


class Drawing(NamedTuple):
    image: Image.Image
    size: tuple[float, float]  # In points for a PDF, and in pixels for an image.
    words: tuple[Word, ...] = ()


def open_pages(path: Path) -> "PdfPages | ImagePages":
    """Opens a PDF or an image. The file's content decides which it is, and its name does not."""
    with path.open("rb") as file:
        head = file.read(1024)
        file.seek(max(path.stat().st_size - 4096, 0))
        has_end = b"%%EOF" in file.read()
    if not head:
        raise PageforkError("the file is empty")
    return PdfPages(path, has_end) if b"%PDF-" in head else ImagePages(path)


class PdfPages:
    is_one_image = False

    def __init__(self, path: Path, has_end: bool) -> None:
        with _reading("PDF"), path.open("rb") as file:
            # It is opened by its descriptor, since MuPDF takes only names that are valid Unicode.
            self._pdf = pymupdf.open(f"/dev/fd/{file.fileno()}", filetype="pdf")
            if self._pdf.needs_pass:
                raise PageforkError("the PDF is locked with a password")
            self.count = len(self._pdf)
        if (self._pdf.is_repaired and not has_end) or not self.count:
            raise PageforkError("the PDF is damaged or cut off")

    def draw(self, index: int) -> Drawing:
        try:
            with _reading("page"):
                page = self._pdf[index]
                scale = DPI / 72 * _shrinking(page.rect.width * DPI / 72, page.rect.height * DPI / 72)
                image = render_page(page, scale)
                return Drawing(image, tuple(page.rect.br), shown_words(page, image, scale))
        finally:
            pymupdf.TOOLS.store_shrink(100)  # MuPDF would otherwise keep every decoded image of a long scan.


class ImagePages:
    def __init__(self, path: Path) -> None:
        with _reading("image"):
            self._file = Image.open(path, formats=_FORMATS)
            self.count: int = getattr(self._file, "n_frames", 1) if self._file.format == "TIFF" else 1
        self.is_one_image = self.count == 1

    def draw(self, index: int) -> Drawing:
        with _reading("image"):
            self._file.seek(index)
            if self._file.width * self._file.height > MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
            image, size = readable(self._file)
        scale = _shrinking(*image.size)
        width, height = (max(round(side * scale), 1) for side in image.size)
        return Drawing(image.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=2), size)


def _shrinking(width_px: float, height_px: float) -> float:
    return min(
        1, MAX_RENDERED_SIDE / sheet_px(width_px, height_px), (_MAX_RENDERED_PIXELS / width_px / height_px) ** 0.5
    )


def render_page(page: pymupdf.Page, scale: float | None = None) -> Image.Image:
    scale = scale or min(DPI / 72, MAX_RENDERED_SIDE / max(page.rect.br))
    pixmap = page.get_pixmap(matrix=pymupdf.Matrix(scale, scale))
    return Image.frombytes("RGB", (pixmap.width, pixmap.height), pixmap.samples)


def page_ranges(pages: str) -> list[range]:
    """Indexes from 0, for a selection such as `1,5-10` that counts from 1."""
    ranges = []
    for part in pages.split(","):
        found = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:[-–]\s*([0-9]{1,9})\s*)?", part)
        if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]):
            raise PageforkError(f"{part.strip()!r} is not a page or a range; pages count from 1, as in 1,5-10")
        ranges.append(range(int(found[1]) - 1, int(found[2] or found[1])))
    return ranges


def select_pages(pages: str | None, count: int) -> list[int]:
    """The selected indexes of a file of `count` pages. A range may run past the last page."""
    chosen = {
        index for span in page_ranges(pages or f"1-{count}") for index in range(span.start, min(span.stop, count))
    }
    if not chosen:
        raise PageforkError(f"no page of {pages} is in the file, which has {count}")
    if len(chosen) > MAX_PAGES:
        raise TooLargeError(f"{len(chosen):,} pages are asked for; the limit is {MAX_PAGES:,}")
    return sorted(chosen)


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except Image.UnidentifiedImageError as error:
        raise PageforkError(f"the file is neither a PDF nor an image ({', '.join(_FORMATS)})") from error
    except Image.DecompressionBombError as error:
        raise TooLargeError(f"an image may have at most {MAX_IMAGE_PIXELS:,} pixels") from error
    except (OSError, RuntimeError, SyntaxError, ValueError, pymupdf.mupdf.FzErrorBase) as error:
        raise PageforkError(f"the {what} is damaged or cut off: {error}") from error
