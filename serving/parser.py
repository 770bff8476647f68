"""Parses a file into pages, in order.

Pages are drawn just ahead of the model, so memory does not grow with the file.
"""

import asyncio
import os
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from pathlib import Path, PurePath

from pagefork.api.options import Options
from pagefork.errors import MachineError, PageforkError
from pagefork.events import Event, PageDone
from pagefork.hierarchy.tree import Hierarchy
from pagefork.page import Page, Word
from pagefork.serving.captions import order_captions
from pagefork.serving.categories import refine_categories
from pagefork.serving.checks import with_block_numbers
from pagefork.serving.flow import Flow
from pagefork.serving.reader import Readers, RenderedPage

ParsePage = Callable[[RenderedPage, Options], AsyncGenerator[Event, None]]

_MAX_LOST_READERS = 3  # A file fails once it has crashed or hung this many readers.


class Parser:
    def __init__(self, parse_page: ParsePage, pages_at_once: int, readers: Readers) -> None:
        """`parse_page` may run here or on another node. All files share `pages_at_once`, in turn."""
        self._parse_page, self.readers = parse_page, readers
        self._room = asyncio.Semaphore(pages_at_once + 1)  # One more page is drawn while the others decode.
        self._window = 4 * pages_at_once  # At most this many pages are started after one that has not finished.

    async def parse(self, path: Path, file_name: str, options: Options) -> AsyncGenerator[Event, None]:
        indexes, is_one_image = await self.readers.select(path, options.pages)
        stem = PurePath(os.fsencode(file_name).decode(errors="replace")).stem
        news: asyncio.Queue[Event | None] = asyncio.Queue()
        turn, flow, hierarchy, lost_readers = asyncio.Lock(), Flow(), Hierarchy(), 0

        async def parse_page(index: int) -> tuple[PageDone, Sequence[Word]]:
            nonlocal lost_readers
            name = stem if is_one_image else f"{stem}_{index}"
            async with turn:  # A file queues with one page at a time, so that a long file does not starve the others.
                await self._room.acquire()
            try:
                try:
                    drawn = await self.readers.draw(path, name, index)
                except PageforkError as error:
                    lost_readers += (is_lost := isinstance(error, MachineError))
                    if is_one_image or lost_readers >= _MAX_LOST_READERS:
                        raise
                    return PageDone(Page(name, index, 0, 0, problems=(str(error),)), failed=is_lost), ()
                if options.no_text_layer:
                    drawn = drawn._replace(words=())
                async with aclosing(self._parse_page(drawn, options)) as events:
                    async for event in events:
                        if isinstance(event, PageDone):
                            done = event
                        else:
                            news.put_nowait(event)
                return done, drawn.words
            finally:
                self._room.release()

        waiting, tasks = deque(indexes), deque[asyncio.Task[tuple[PageDone, Sequence[Word]]]]()
        try:
            while waiting or tasks:
                while waiting and len(tasks) < self._window:
                    tasks.append(asyncio.create_task(parse_page(waiting.popleft())))
                    tasks[-1].add_done_callback(lambda _: news.put_nowait(None))
                if news.empty() and tasks[0].done():
                    done, words = tasks.popleft().result()
                    upright = order_captions(refine_categories(done.page.turned(done.turns)))
                    page = hierarchy.add(flow.add(upright, [word.turned(done.turns) for word in words]))
                    yield done._replace(page=with_block_numbers(page.turned(-done.turns)))
                elif event := await news.get():
                    yield event
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
