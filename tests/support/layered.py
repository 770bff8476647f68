"""Parses a real PDF with the text layer, and with a scripted reading in place of a model's."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import pymupdf

from pagefork import Document, Options
from pagefork.events import PageDone
from pagefork.model.card import Card
from pagefork.page import Box, Region
from pagefork.serving.batch.images import parser_of
from pagefork.serving.decoding.image import ImageDecoder
from pagefork.serving.decoding.model_text import tidied
from pagefork.serving.decoding.scheduler import DecodedPage, in_order
from pagefork.serving.handover import DecodedBlock
from pagefork.serving.reader import Readers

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


class InlineReaders(Readers):
    """It does the readers' work in this process, which is quicker to start and can be patched."""

    async def _ask(self, work, *arguments, timeout_s=0):
        return work(*arguments)


def parsed(source, folder, *readings, effort="full", is_published=True, sheets=(), **options):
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

    async def read_given(self, image, ink, layout, on_region):
        """Each box gets the content of the scripted block that it shares most with."""
        reading = waiting.pop(0) if waiting else []
        blocks, read = reading(image) if callable(reading) else reading, []
        for region in (hint.region for hint in layout if not hint.is_known):
            said = max(blocks, key=lambda each: each.region.bbox.iou(region.bbox), default=block("text", (0,) * 4, ""))
            read.append(said._replace(region=tidied(replace(region, content=said.region.content))))
        return read

    async def run():
        codec = SimpleNamespace(is_published=is_published, card=Card("compact", 1600, sheets))
        engine = SimpleNamespace(pages_at_once=1, check_health=lambda: asyncio.sleep(0), codec=codec)
        parser = parser_of(engine, InlineReaders(1))
        events = parser.parse(path, path.name, Options(effort=effort, **options))
        return [event async for event in events if isinstance(event, PageDone)]

    with patch.multiple(ImageDecoder, decode=decode, read_given=read_given):
        pages = asyncio.run(run())
    assert not any(done.failed for done in pages), [done.page.problems for done in pages]
    return Document.of(pages)


def contents(document):
    return [(each.category, each.content) for each in document.pages[0].blocks]


def parse_image(engine, image, folder):
    """The events of one image, through a real engine."""
    image.save(path := folder / "image.png")

    async def events():
        return [event async for event in parser_of(engine, InlineReaders(1)).parse(path, path.name, Options())]

    return asyncio.run(events())
