"""A file's pages on their way to the model and back: order, memory, and readers that crash or hang."""

import asyncio
import io
import random
import signal
from contextlib import closing, suppress

import psutil
import pymupdf
import pytest

from pagefork import Options, PageforkError
from pagefork.events import PageDone
from pagefork.page import WHOLE_PAGE, Region
from pagefork.serving.handover import DecodedBlock, ModelAnswer
from pagefork.serving.page_parser import PageParser
from pagefork.serving.parser import FileParser
from pagefork.serving.reader import Readers
from tests.support.samples import noise, slow_pdf, strip_pdf


def parser_with(readers, asked=None):
    async def model(task, options, on_region):
        (asked if asked is not None else []).append(True)
        await asyncio.sleep(chance.random() / 200)
        return ModelAnswer([DecodedBlock(Region(0, "graphic", WHOLE_PAGE))])

    chance = random.Random(0)
    return FileParser(PageParser(readers, model), readers, lambda: 2)


async def parse(parser, path, pages=None):
    return [event async for event in parser.parse(path, path.name, Options(pages)) if isinstance(event, PageDone)]


def readers_here():
    return [child for child in psutil.Process().children() if "pagefork.serving.reader" in child.cmdline()]


@pytest.fixture
def parser():
    with closing(Readers(1, timeout_s=6)) as readers:
        yield parser_with(readers)


def test_pages_are_named_and_come_in_order(parser, tmp_path):
    (tmp_path / "Árvíz v1.2.PDF").write_bytes(strip_pdf(*["Ebb"] * 40))
    noise(9, 9).save(tmp_path / "scan.v2.png")

    async def both():
        return await parse(parser, tmp_path / "Árvíz v1.2.PDF", "2-99") + await parse(parser, tmp_path / "scan.v2.png")

    assert [done.page.name for done in asyncio.run(both())] == [*(f"Árvíz v1.2_{i}" for i in range(1, 40)), "scan.v2"]


@pytest.mark.parametrize(("crashes", "cause"), [(False, "reading it took over 6 s"), (True, "it crashed its reader")])
def test_a_page_that_hangs_or_crashes_its_reader_costs_only_itself(parser, tmp_path, crashes, cause):
    pdf = pymupdf.open(stream=slow_pdf())
    pdf.fullcopy_page(0)
    pdf.save(tmp_path / "a.pdf")

    async def crash_the_slow_page():
        while crashes:  # Only a reader that is drawing the slow page gets this far.
            await asyncio.sleep(0.05)
            with suppress(psutil.Error):
                for reader in (each for each in readers_here() if each.cpu_times().user > 1.5):
                    return reader.send_signal(signal.SIGSEGV)

    async def pages():
        found = await parse(parser, tmp_path / "a.pdf", "1")
        found += (
            await asyncio.gather(parse(parser, tmp_path / "a.pdf", "2-3"), asyncio.wait_for(crash_the_slow_page(), 30))
        )[0]
        return [(done.failed, done.page.problems) for done in found]

    assert asyncio.run(pages()) == [(False, ()), (True, (cause,)), (False, ())]


def test_a_page_that_hangs_its_reader_does_not_cost_the_page_that_looks_at_it(parser, tmp_path):
    (pdf := pymupdf.open(stream=slow_pdf())).new_page(0).insert_text((60, 40), "Harbour rules")
    pdf.save(tmp_path / "a.pdf")
    (done,) = asyncio.run(parse(parser, tmp_path / "a.pdf", "1"))
    assert ([block.content for block in done.page.blocks], done.failed) == (["Harbour rules"], False)


def test_a_long_scan_streams_in_constant_memory(tmp_path):
    pdf = pymupdf.open()
    for seed in range(1000):
        noise(12, 12, seed).resize((500, 500)).save(jpeg := io.BytesIO(), "JPEG", quality=20)
        pdf.new_page(width=40, height=40).insert_image((0, 0, 40, 40), stream=jpeg.getvalue())
    pdf.save(tmp_path / "scan.pdf")
    drawn, memory, ahead = [], [], []

    async def read(parser):
        async for done in parser.parse(tmp_path / "scan.pdf", "scan.pdf", Options()):
            if not isinstance(done, PageDone):
                continue
            if done.page.page_index in (100, 999):
                await asyncio.sleep(0.5)  # a client that reads slowly
                memory.append(readers_here()[0].memory_info().rss + psutil.Process().memory_info().rss)
            ahead.append(len(drawn) - done.page.page_index)

    with closing(Readers(1)) as readers:
        asyncio.run(read(parser_with(readers, drawn)))
    assert len(ahead) == 1000 and max(ahead) <= 16
    assert memory[1] - memory[0] < 20 << 20


def test_a_long_file_does_not_shut_out_a_short_one(parser, tmp_path):
    (tmp_path / "long.pdf").write_bytes(strip_pdf(*["Ebb"] * 200))
    (tmp_path / "short.pdf").write_bytes(strip_pdf("Ebb"))

    async def first_done():
        long = asyncio.create_task(parse(parser, tmp_path / "long.pdf"))
        await parse(parser, tmp_path / "short.pdf")
        assert not long.done()
        await long

    asyncio.run(first_done())


def test_wrong_options_say_so():
    with pytest.raises(PageforkError, match="'tables' is not a category"):
        Options(categories=("text, tables",))
    with pytest.raises(PageforkError, match="cannot go with categories"):
        Options(layout_only=True, categories=("text",))
