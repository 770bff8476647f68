"""A file's pages on their way to the model and back: order, memory, and readers that crash or hang."""

import asyncio
import io
import random
import signal
from contextlib import closing

import psutil
import pymupdf
import pytest

from pagefork import Options, PageforkError
from pagefork.events import PageDone
from pagefork.serving.parser import Parser
from pagefork.serving.reader import Readers
from tests.support.samples import noise, slow_pdf, strip_pdf


async def echo(drawn, _):
    await asyncio.sleep(random.Random(drawn.page.page_index).random() / 200)
    yield PageDone(drawn.page)


async def parse(parser, path, pages=None):
    return [event async for event in parser.parse(path, path.name, Options(pages))]


def readers_here():
    return [child for child in psutil.Process().children() if "pagefork.serving.reader" in child.cmdline()]


@pytest.fixture
def parser():
    with closing(Readers(1, timeout_s=3)) as readers:
        yield Parser(echo, 4, readers)


def test_pages_are_named_and_come_in_order(parser, tmp_path):
    (tmp_path / "Árvíz v1.2.PDF").write_bytes(strip_pdf(*["Ebb"] * 40))
    noise(9, 9).save(tmp_path / "scan.v2.png")

    async def both():
        return await parse(parser, tmp_path / "Árvíz v1.2.PDF", "2-99") + await parse(parser, tmp_path / "scan.v2.png")

    assert [done.page.name for done in asyncio.run(both())] == [*(f"Árvíz v1.2_{i}" for i in range(1, 40)), "scan.v2"]


@pytest.mark.parametrize(("crashes", "cause"), [(False, "reading it took over 3 s"), (True, "it crashed its reader")])
def test_a_page_that_hangs_or_crashes_its_reader_costs_only_itself(parser, tmp_path, crashes, cause):
    pdf = pymupdf.open(stream=slow_pdf())
    pdf.fullcopy_page(0)
    pdf.save(tmp_path / "a.pdf")

    async def pages():
        found = []
        async for done in parser.parse(tmp_path / "a.pdf", "a.pdf", Options()):
            if crashes and not found:
                await asyncio.sleep(0.3)
                readers_here()[0].send_signal(signal.SIGSEGV)
            found.append((done.failed, done.page.problems))
        return found

    assert asyncio.run(pages()) == [(False, ()), (True, (cause,)), (False, ())]


def test_a_long_scan_streams_in_constant_memory(tmp_path):
    pdf = pymupdf.open()
    for seed in range(1000):
        noise(12, 12, seed).resize((500, 500)).save(jpeg := io.BytesIO(), "JPEG", quality=20)
        pdf.new_page(width=40, height=40).insert_image((0, 0, 40, 40), stream=jpeg.getvalue())
    pdf.save(tmp_path / "scan.pdf")
    drawn, memory, ahead = [], [], []

    async def counted(page, options):
        drawn.append(page.page.page_index)
        yield PageDone(page.page)

    async def read(parser):
        async for done in parser.parse(tmp_path / "scan.pdf", "scan.pdf", Options()):
            if done.page.page_index in (100, 999):
                await asyncio.sleep(0.5)  # a client that reads slowly
                memory.append(readers_here()[0].memory_info().rss + psutil.Process().memory_info().rss)
            ahead.append(len(drawn) - done.page.page_index)

    with closing(Readers(1)) as readers:
        asyncio.run(read(Parser(counted, 4, readers)))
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
