"""Parses a real PDF with the text layer, and with a scripted reading in place of a model's."""

import asyncio
import io
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import pymupdf

from pagefork import Document, Options
from pagefork.events import PageDone
from pagefork.page import Box, Page, Region
from pagefork.reading.render import open_pages
from pagefork.serving.decoding.branch import DecodedBlock
from pagefork.serving.decoding.image import ImageDecoder
from pagefork.serving.decoding.scheduler import DecodedPage, in_order
from pagefork.serving.model_text import tidied
from pagefork.serving.page_parser import PageParser
from pagefork.serving.parser import Parser
from pagefork.serving.reader import RenderedPage

SIZE = 600, 800
CREWS = "Crews may draw water at the north quay, provided that the hose is rinsed and hung up again before they leave."
CRANE = "The crane is inspected each spring, and nobody may work under its jib while a hull is hanging from the straps."


def page_of(html="", rect=(60, 80, 540, 740)):
    """A new PDF's page, with this HTML on it."""
    pdf = pymupdf.open()
    page = pdf.new_page(width=SIZE[0], height=SIZE[1])
    page.insert_htmlbox(rect, html, css="* { font-family: sans-serif; font-size: 10px }")
    page.pdf = pdf  # A page does not keep its document open.
    return page


def remap(page, font, names):
    """Gives the font a map to Unicode in which these characters have other names."""
    pdf, codes = page.parent, {chr(code): chr(code) for code in range(32, 127)} | names
    pairs = "\n".join(f"<{ord(old):02x}> <{ord(new):04x}>" for old, new in codes.items())
    cmap = "begincmap 1 begincodespacerange <00> <ff> endcodespacerange "
    cmap += f"{len(codes)} beginbfchar {pairs} endbfchar endcmap"
    pdf.update_object(xref := pdf.get_new_xref(), "<<>>")
    pdf.update_stream(xref, cmap.encode())
    pdf.xref_set_key(next(each[0] for each in page.get_fonts() if each[4] == font), "ToUnicode", f"{xref} 0 R")


def scan(printed, layer):
    source, page = page_of(), page_of()
    source.insert_textbox((60, 80, 540, 130), printed)
    page.insert_image(page.rect, pixmap=source.get_pixmap(dpi=144))
    page.insert_textbox((60, 80, 540, 130), layer, render_mode=3)
    return page


def block(category, box_pt, content=None, **state):
    """What the model says of a block. The box is in points, on the upright page."""
    return DecodedBlock(Region(0, category, Box(*box_pt).scaled(1 / SIZE[0], 1 / SIZE[1]), content=content), **state)


class _Readers:
    async def select(self, path, pages):
        return [0], False

    async def draw(self, path, name, index):
        image, size, words = open_pages(path).draw(index)
        image.save(png := io.BytesIO(), "PNG", compress_level=0)
        return RenderedPage(Page(name, index, *size), png.getvalue(), words)


def parsed(source, folder, *readings, effort="full", **options):
    """Each of `readings` is the blocks for one image that the model is shown, or a function of that image."""
    path, waiting = source, list(readings)
    if isinstance(source, pymupdf.Page):
        source.parent.save(path := folder / "page.pdf")

    async def decode(self, image, ink, on_region=None):
        reading = waiting.pop(0) if waiting else []
        blocks = reading(image) if callable(reading) else reading
        return DecodedPage(
            in_order([each._replace(region=tidied(replace(each.region, id=next(self._ids)))) for each in blocks])
        )

    async def run():
        parser = Parser(
            PageParser(SimpleNamespace(pages_at_once=1, check_health=lambda: asyncio.sleep(0))).parse, 1, _Readers()
        )
        return [
            event
            async for event in parser.parse(path, path.name, Options(effort=effort, **options))
            if isinstance(event, PageDone)
        ]

    with patch.object(ImageDecoder, "decode", decode):
        (done,) = asyncio.run(run())
    assert not done.failed, done.page.problems
    return Document((done.page,))


def contents(document):
    return [(each.category, each.content) for each in document.pages[0].blocks]
