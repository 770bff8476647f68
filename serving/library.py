"""`pagefork.parse` and `pagefork.Parser`, which parse in the caller's program, with no server and no Ray."""

import asyncio
import atexit
import os
import threading
import weakref
from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, Self

from pagefork.api.document import Document
from pagefork.api.options import Options
from pagefork.errors import UnreadableError
from pagefork.events import PageDone
from pagefork.model.card import DEFAULT_MODEL
from pagefork.serving.local_model import LocalModel, checked_model, layout_weights, models_of
from pagefork.serving.page_parser import PageParser
from pagefork.serving.parser import FileParser
from pagefork.serving.reader import Readers

Source = str | os.PathLike[str] | bytes


def parse(
    source: Source,
    *,
    model: str | Path | None = None,
    engine: str | None = None,
    layout_model: str | Path | None = None,
    **options: Any,
) -> Document:
    """Parses a PDF or an image, from its path or its bytes. `options` are those of `pagefork.Options`.

    If a page needs the model, that is loaded for this call alone. A `Parser` keeps it for many files.
    """
    with Parser(model, engine, layout_model) as parser:
        return parser.parse(source, **options)


class Parser:
    """Keeps a model for many files, from when a page first needs it until `close`. Threads may share a parser."""

    def __init__(
        self, model: str | Path | None = None, engine: str | None = None, layout_model: str | Path | None = None
    ) -> None:
        name = checked_model(str(model), engine) if model else DEFAULT_MODEL
        models = models_of(name, layout_weights(layout_model))
        own, readers = LocalModel(name, engine), _readers(os.getpid())
        self._files = FileParser(PageParser(readers, own, models), readers, own.pages_at_once)
        # The loop has a thread of its own, since the caller's may already run one, as a notebook's does.
        self._loop, closed = asyncio.new_event_loop(), asyncio.Event()
        (thread := threading.Thread(target=_run, args=(self._loop, closed, own), name="pagefork", daemon=True)).start()
        self._close = weakref.finalize(self, _stop, self._loop, closed, thread)

    def parse(self, source: Source, **options: Any) -> Document:
        if not self._close.alive:
            raise ValueError("the parser is closed")
        if not isinstance(source, bytes | bytearray | memoryview):
            return self._parse(path := Path(source).expanduser().absolute(), path.name, Options(**options))
        with NamedTemporaryFile(prefix="pagefork-input-") as copy:
            Path(copy.name).write_bytes(source)
            return self._parse(Path(copy.name), "document", Options(**options))

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _parse(self, path: Path, name: str, options: Options) -> Document:
        async def pages() -> list[PageDone]:
            events = self._files.parse(path, name, options.with_own_password())
            return [event async for event in events if isinstance(event, PageDone)]

        work = asyncio.run_coroutine_threadsafe(pages(), self._loop)
        try:
            return Document.of(work.result(), furniture=options.furniture)
        except UnreadableError as error:
            raise type(error)(f"{name}: {error}") from None
        finally:
            work.cancel()


@cache
def _readers(process_id: int) -> Readers:
    """All parsers of a process share its readers, which take longer to start than a page takes."""
    atexit.register((readers := Readers()).close)
    return readers


def _run(loop: asyncio.AbstractEventLoop, closed: asyncio.Event, model: LocalModel) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner, closing(model):  # The runner cancels what is left.
        runner.run(closed.wait())


def _stop(loop: asyncio.AbstractEventLoop, closed: asyncio.Event, thread: threading.Thread) -> None:
    loop.call_soon_threadsafe(closed.set)
    if thread is not threading.current_thread():
        thread.join()
