"""Parses a file into pages, in order.

Pages are analysed just ahead of the model, so memory does not grow with the file.
"""

import asyncio
import os
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from pathlib import Path, PurePath

from pagefork.api.options import Options, select_pages
from pagefork.errors import OfficeFileError, ReaderLostError, TooLargeError, UnreadableError
from pagefork.events import Event, OnRegion, PageDone, RegionDone
from pagefork.hierarchy.tree import Hierarchy
from pagefork.page import Page
from pagefork.reading.office import CONVERT, conversion
from pagefork.serving.flow import Flow
from pagefork.serving.page_parser import PageSource, ParsedPage
from pagefork.serving.reader import Readers

ParsePage = Callable[[PageSource, Options, OnRegion], Awaitable[ParsedPage]]

_MAX_LOST_READERS = 3  # A file fails once it has crashed or hung this many readers.


class FileParser:
    def __init__(self, parse_page: ParsePage, readers: Readers, model_pages: Callable[[], int]) -> None:
        """`parse_page` may run here or on other nodes. `model_pages` gives how many the model takes at once by now."""
        self._parse_page, self.readers, self._model_pages = parse_page, readers, model_pages
        self._room, self._pages_at_once = asyncio.Semaphore(0), 0  # All files share these, in turn.

    async def parse(self, path: Path, file_name: str, options: Options) -> AsyncGenerator[Event, None]:
        try:
            count, is_one_image = await self.readers.describe(path, options.password)
        except OfficeFileError as error:  # The reader may have had only a copy, with another name.
            raise OfficeFileError(str(error).partition(CONVERT)[0] + conversion(file_name)) from None
        waiting, tasks = deque(select_pages(options.pages, count)), deque[asyncio.Task[ParsedPage]]()
        stem = PurePath(os.fsencode(file_name).decode(errors="replace")).stem
        news: asyncio.Queue[RegionDone | None] = asyncio.Queue()
        turn, flow, hierarchy, lost_readers, announced = asyncio.Lock(), Flow(), Hierarchy(), 0, set[int]()

        async def parse_page(index: int) -> ParsedPage:
            nonlocal lost_readers
            source = PageSource(path, stem if is_one_image else f"{stem}_{index}", index)
            async with turn:  # A file queues with one page at a time, so that a long file does not starve the others.
                await self._room.acquire()
            try:
                return await self._parse_page(source, options, lambda each: news.put_nowait(RegionDone(index, each)))
            except (UnreadableError, TooLargeError, ReaderLostError) as error:
                lost_readers += (is_lost := isinstance(error, ReaderLostError))
                if is_one_image or lost_readers >= _MAX_LOST_READERS:
                    raise
                return ParsedPage(PageDone(Page(source.name, index, 0, 0, problems=(str(error),)), failed=is_lost))
            finally:
                self._room.release()

        try:
            while waiting or tasks:
                window = 4 * self._make_room()  # At most this many pages are started after one that has not finished.
                while waiting and len(tasks) < window:
                    tasks.append(asyncio.create_task(parse_page(waiting.popleft())))
                    tasks[-1].add_done_callback(lambda _: news.put_nowait(None))
                if news.empty() and tasks[0].done():
                    done, words, clues = tasks.popleft().result()
                    page = hierarchy.add(flow.add(done.page.turned(done.turns), words, clues)).turned(-done.turns)
                    for block in page.blocks if page.page_index not in announced else ():
                        yield RegionDone(page.page_index, block)
                    yield done._replace(page=page)
                elif event := await news.get():
                    announced.add(event.page_index)
                    yield event
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _make_room(self) -> int:
        """Lets in enough pages to keep the readers and the model busy, and returns how many that is."""
        while self._pages_at_once < self._model_pages() + self.readers.count + 1:
            self._pages_at_once += 1
            self._room.release()
        return self._pages_at_once
