"""The front page, and the stream that fills it in.

The stream is a line of JSON for each message. It is private to the front page, and no part of the API.

| `type`   | Sent                                                                  |
| `start`  | first, with the number of pages                                       |
| `image`  | for each page as it is drawn, without waiting for the model           |
| `region` | for each block as its branch ends                                     |
| `page`   | for each page in order, with what it adds to each format              |
| `alive`  | after a silence, so that the browser can tell a slow page from a loss |
| `done`   | last, unless `error` is                                               |
"""

import asyncio
import io
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any

from PIL import Image

from pagefork.api.document import FORMAT_VERSION
from pagefork.api.options import Options
from pagefork.errors import MachineError, PageforkError
from pagefork.events import Event, RegionDone
from pagefork.serving.reader import Readers
from pagefork.serving.service.admission import MAX_BYTES, SLOWEST_BYTES_PER_S
from pagefork.serving.service.exports import Exports
from pagefork.viewer.bundle import front_html
from pagefork.viewer.sheet import data_url, shown, side

MAX_PAGES = 100  # The front page parses only this many, since the browser keeps every page in memory.
HEARTBEAT_S = 10.0
SILENCE_S = 60.0  # After this long without a line, the browser takes the connection for lost.

Message = dict[str, Any]


def front_page(model: str, *, needs_key: bool) -> str:
    limits = {
        "max_pages": MAX_PAGES,
        "max_bytes": MAX_BYTES["/view"],
        "silence_s": SILENCE_S,
        "slowest_bytes_per_s": SLOWEST_BYTES_PER_S,
    }
    return front_html({"title": f"pagefork: {model}", "needs_key": needs_key, **limits})


def options() -> Options:
    return Options(f"1-{MAX_PAGES}", figures=True)


async def stream(
    events: AsyncGenerator[Event, None], readers: Readers, path: Path, page_count: int
) -> AsyncGenerator[str, None]:
    wanted = min(page_count, MAX_PAGES)
    yield _line({"type": "start", "page_count": page_count, "wanted": wanted, "format_version": FORMAT_VERSION})
    async with aclosing(_merged(_images(readers, path, wanted), _results(events, wanted))) as messages:
        try:
            async for message in messages:
                yield _line(message)
        except PageforkError as error:
            yield _line({"type": "error", "detail": str(error)})
        else:
            yield _line({"type": "done"})


async def _images(readers: Readers, path: Path, count: int) -> AsyncGenerator[Message, None]:
    """The parser draws a page only when the model has room for it, so the browser's images are drawn apart."""
    for index in range(count):
        try:
            png = await readers.picture(path, index)
        except MachineError:
            return  # More pages of such a file might each hang a reader.
        except PageforkError:
            continue  # The parser meets the same fault, and names it.
        image = Image.open(io.BytesIO(png))
        url = await asyncio.to_thread(data_url, image)
        yield {"type": "image", "index": index, "image": url, "aspect": image.width / image.height}


async def _results(events: AsyncGenerator[Event, None], count: int) -> AsyncGenerator[Message, None]:
    exports = Exports()
    async with aclosing(events):
        async for event in events:
            yield await asyncio.to_thread(_message, event, exports, count)


def _message(event: Event, exports: Exports, count: int) -> Message:
    if isinstance(event, RegionDone):
        return {"type": "region", "index": event.page_index, "region": shown(event.region)}
    page = event.page
    return {
        "type": "page",
        "index": page.page_index,
        "side": side("Parsed", page),
        "route": page.route,
        "is_lost": event.failed or not page.width,
        "json": page.to_dict(),
        **exports.add(event, is_last=page.page_index == count - 1),
    }


async def _merged(*sources: AsyncGenerator[Message, None]) -> AsyncGenerator[Message, None]:
    """Yields each source's messages as they come. A source is only one message ahead, so a slow browser slows it."""
    waiting = {asyncio.ensure_future(anext(source)): source for source in sources}
    try:
        while waiting:
            ready, _ = await asyncio.wait(waiting, timeout=HEARTBEAT_S, return_when=asyncio.FIRST_COMPLETED)
            if not ready:
                yield {"type": "alive"}
            for task in ready:
                with suppress(StopAsyncIteration):
                    source = waiting.pop(task)
                    message = task.result()
                    waiting[asyncio.ensure_future(anext(source))] = source
                    yield message
    finally:
        # The server cancels this again at every step once its client has gone, and the sources must close even so.
        await asyncio.shield(_close(waiting))


async def _close(waiting: dict[asyncio.Task[Message], AsyncGenerator[Message, None]]) -> None:
    for task in waiting:
        task.cancel()
    await asyncio.gather(*waiting, return_exceptions=True)
    for source in waiting.values():
        await source.aclose()


def _line(message: Message) -> str:
    return json.dumps(message, separators=(",", ":")) + "\n"
