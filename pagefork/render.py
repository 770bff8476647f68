"""Pages as images, from PDFs and image files. MuPDF is not safe under threads: call this from one."""

import io
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import pymupdf
from PIL import Image, ImageOps

from pagefork.errors import PageforkError, TooLargeError
from pagefork.page import Page

DPI = 144
MAX_RENDERED_SIDE = 4096  # a poster is rendered at fewer dots an inch
MAX_IMAGE_PIXELS = 150_000_000
MAX_PAGES = 10_000
_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF")

pymupdf.TOOLS.mupdf_display_errors(False)


class PageImage(NamedTuple):
    page: Page  # with no regions yet
    image: Image.Image | None  # None where the page says why it could not be drawn


def render_page(page: pymupdf.Page) -> Image.Image:
    scale = min(DPI / 72, MAX_RENDERED_SIDE / max(page.rect.br))
    pixmap = page.get_pixmap(matrix=pymupdf.Matrix(scale, scale))
    return Image.frombytes("RGB", (pixmap.width, pixmap.height), pixmap.samples)


def read_pages(data: bytes, file_name: str, pages: str | None = None) -> Generator[PageImage, None, None]:
    """Draws each page when it is asked for. The file's content, not its name, says what it is."""
    stem = PurePath(file_name).stem
    if not data:
        raise PageforkError("the file is empty")
    yield from (_pdf_pages if b"%PDF-" in data[:1024] else _image_pages)(data, stem, pages)


def select_pages(pages: str | None, count: int) -> list[int]:
    """Indexes from 0, for a selection such as `1,5-10` that counts from 1. A range may run past the last page."""
    chosen: set[int] = set()
    for part in (pages or f"1-{count}").split(","):
        found = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:[-–]\s*([0-9]{1,9})\s*)?", part)
        if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]):
            raise PageforkError(f"{part.strip()!r} is not a page or a range; pages count from 1, as in 1,5-10")
        chosen.update(range(int(found[1]) - 1, min(int(found[2] or found[1]), count)))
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


def _pdf_pages(data: bytes, stem: str, pages: str | None) -> Iterator[PageImage]:
    with _reading("PDF"):
        pdf = pymupdf.open(stream=data, filetype="pdf")
    with pdf:
        if pdf.needs_pass:
            raise PageforkError("the PDF is locked with a password")
        if (b"%%EOF" not in data[-4096:] and pdf.is_repaired) or not len(pdf):
            raise PageforkError("the PDF is damaged or cut off")
        for index in select_pages(pages, len(pdf)):
            try:
                with _reading("page"):
                    drawn = PageImage(Page(f"{stem}_{index}", index, *pdf[index].rect.br), render_page(pdf[index]))
            except PageforkError as error:
                drawn = PageImage(Page(f"{stem}_{index}", index, 0, 0, problems=(str(error),)), None)
            yield drawn


def _image_pages(data: bytes, stem: str, pages: str | None) -> Iterator[PageImage]:
    with _reading("image"):
        file = Image.open(io.BytesIO(data), formats=_FORMATS)
        count = getattr(file, "n_frames", 1) if file.format == "TIFF" else 1
    for index in select_pages(pages, count):
        with _reading("image"):
            file.seek(index)
            if file.width * file.height > MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
            image = _on_paper(ImageOps.exif_transpose(file))
        yield PageImage(Page(stem if count == 1 else f"{stem}_{index}", index, *image.size), image)


def _on_paper(image: Image.Image) -> Image.Image:
    """RGB as a viewer shows it. A plain conversion would clip 16-bit grey to white, and make transparency black."""
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
