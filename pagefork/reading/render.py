"""Draws the pages of PDFs and image files. MuPDF is not thread-safe, so call this from one thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pymupdf
from PIL import Image

from pagefork.errors import OfficeFileError, PageforkError, TooLargeError
from pagefork.page import DPI, Word
from pagefork.reading.furniture import Furniture
from pagefork.reading.images import readable
from pagefork.reading.office import conversion, office_kind
from pagefork.reading.strips import read_side_px
from pagefork.reading.structure import Structure, StructureReader
from pagefork.reading.text_layer import shown_words
from pagefork.reading.words import Categories

# The limit for a page, or for each strip of a long one. A poster is drawn at a lower resolution.
MAX_RENDERED_SIDE = 4096
MAX_IMAGE_PIXELS = 150_000_000
_MAX_RENDERED_PIXELS = 64_000_000  # The limit for the whole of a long page.
_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF")
# A viewer draws these as icons, which are not part of the page and may lie on its words.
_ICONS = (pymupdf.PDF_ANNOT_TEXT, pymupdf.PDF_ANNOT_FILE_ATTACHMENT, pymupdf.PDF_ANNOT_SOUND)
_GIVING_A_PASSWORD = "give it with --password, password= or PAGEFORK_PASSWORD"
_PAGES_KEPT = 8
_DRAWN = count(1)  # MuPDF has one store for all files.

pymupdf.TOOLS.mupdf_display_errors(False)


class Drawing(NamedTuple):
    image: Image.Image
    size: tuple[float, float]  # In points for a PDF, and in pixels for an image.
    words: tuple[Word, ...] = ()


def open_pages(path: Path, password: str | None = None) -> "PdfPages | ImagePages":
    """Opens a PDF or an image. The file's content decides which it is, and its name does not."""
    with path.open("rb") as file:
        head = file.read(1024)
        file.seek(max(path.stat().st_size - 4096, 0))
        has_end = b"%%EOF" in file.read()
    if not head:
        raise PageforkError("the file is empty")
    if kind := office_kind(path):
        raise OfficeFileError(f"the file is {kind}; make a PDF of it first, with: {conversion(path.name)}")
    return PdfPages(path, has_end, password) if b"%PDF-" in head else ImagePages(path)


class PdfPages:
    is_one_image = False

    def __init__(self, path: Path, has_end: bool, password: str | None) -> None:
        with _reading("PDF"), path.open("rb") as file:
            # It is opened by its descriptor, since MuPDF takes only names that are valid Unicode.
            self._pdf, copy = (pymupdf.open(f"/dev/fd/{file.fileno()}", filetype="pdf") for _ in range(2))
            if self._pdf.needs_pass:
                if not password:
                    raise PageforkError(f"the PDF is locked with a password; {_GIVING_A_PASSWORD}")
                if not (self._pdf.authenticate(password) and copy.authenticate(password)):
                    raise PageforkError("the PDF is locked, and the password is wrong")
            self.count, self._furniture = len(self._pdf), Furniture(copy)
            self.structure = StructureReader(self._pdf).of
        if (self._pdf.is_repaired and not has_end) or not self.count:
            raise PageforkError("the PDF is damaged or cut off")

    def furniture(self, index: int) -> Categories:
        with _reading("page"):
            return self._furniture.of(index)

    def text(self, index: int) -> str:
        """The text layer as the file has it, unchecked."""
        with _reading("page"):
            return str(self._pdf[index].get_text())

    def draw(self, index: int, furniture: Categories | None = None) -> Drawing:
        try:
            with _reading("page"):
                page = self._pdf[index]
                for xref, kind, _ in page.annot_xrefs():
                    if kind in _ICONS:
                        page.delete_annot(page.load_annot(xref))
                scale = DPI / 72 * _shrinking(page.rect.width * DPI / 72, page.rect.height * DPI / 72)
                pixmap = page.get_pixmap(matrix=pymupdf.Matrix(scale, scale))
                pixels = np.frombuffer(pixmap.samples_mv, np.uint8).reshape(pixmap.height, pixmap.width, 3)
                words = shown_words(page, pixels, scale, furniture or {})
                return Drawing(Image.fromarray(pixels), tuple(page.rect.br), words)
        finally:
            # MuPDF would keep every decoded image of a long scan. It drops the fonts too, which are slow to load.
            if not next(_DRAWN) % _PAGES_KEPT:
                pymupdf.TOOLS.store_shrink(100)


class ImagePages:
    def __init__(self, path: Path) -> None:
        with _reading("image"):
            self._file = Image.open(path, formats=_FORMATS)
            self.count: int = getattr(self._file, "n_frames", 1) if self._file.format == "TIFF" else 1
        self.is_one_image = self.count == 1

    def furniture(self, index: int) -> Categories:
        return {}

    def structure(self, index: int) -> Structure:
        return Structure()

    def draw(self, index: int, furniture: Categories | None = None) -> Drawing:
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
        1, MAX_RENDERED_SIDE / read_side_px(width_px, height_px), (_MAX_RENDERED_PIXELS / width_px / height_px) ** 0.5
    )


def render_page(page: pymupdf.Page, scale: float | None = None) -> Image.Image:
    scale = scale or min(DPI / 72, MAX_RENDERED_SIDE / max(page.rect.br))
    pixmap = page.get_pixmap(matrix=pymupdf.Matrix(scale, scale))
    return Image.frombytes("RGB", (pixmap.width, pixmap.height), pixmap.samples)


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
