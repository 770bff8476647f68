"""Parses a batch's files, several at once, with a model of its own or through a server. It knows nothing of Ray."""

import asyncio
import hashlib
import os
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile
from typing import Any

from pagefork.client import Client
from pagefork.document import Document
from pagefork.errors import MachineError, PageforkError
from pagefork.events import Event, PageDone
from pagefork.hub import find_model
from pagefork.options import Options
from pagefork.serving.batch import storage
from pagefork.serving.batch.inputs import Input
from pagefork.serving.batch.outputs import Files, Outcome, Shards, shard_row
from pagefork.serving.parser import Parser
from pagefork.serving.reader import Readers

FILES_AT_ONCE = 64  # enough to fill a GPU with files of one page


@dataclass(frozen=True)
class Job:
    output: str
    options: Options
    fingerprint: str  # of the model
    model: str = ""
    engine: str | None = None
    client: Client | None = None
    shards: Shards | None = None  # without them, each document gets files

    @property
    def settings(self) -> dict[str, Any]:
        """All that a result depends on beside its input."""
        return {**asdict(self.options), "categories": list(self.options.categories), "model": self.fingerprint}


class UnfitModelError(Exception):
    """It is no fault of one file, so it ends the batch."""


class Worker:
    def __init__(self, job: Job, on_page: Callable[[], object] = lambda: None) -> None:
        self._job, self._on_page = job, on_page
        self._room = asyncio.Semaphore(FILES_AT_ONCE)
        self._readers = Readers(min(len(os.sched_getaffinity(0)), 4))
        self._parser: Parser | None = None  # loaded when a file needs it, which on a rerun may be never
        self._close_engine: Callable[[], None] = lambda: None

    async def run(self, items: Sequence[Input]) -> list[Outcome]:
        done = await asyncio.gather(*map(self._attempt, items))
        if self._job.shards:
            await asyncio.to_thread(self._job.shards.save, items, [row for _, row in done])
        return [outcome for outcome, _ in done]

    def close(self) -> None:
        self._readers.close()
        self._close_engine()

    async def _attempt(self, item: Input) -> tuple[Outcome, dict[str, Any]]:
        try:
            async with self._room, AsyncExitStack() as stack:
                return await self._parse(item, await self._local_copy(item, stack))
        except UnfitModelError as error:
            raise PageforkError(f"the model cannot be loaded: {error}") from error
        except Exception as error:  # each store has errors of its own
            cause = "no such file" if isinstance(error, FileNotFoundError) else str(error) or repr(error)
            outcome = Outcome(item.shown, "failed", cause.encode(errors="backslashreplace").decode())
            return outcome, shard_row(outcome, None, None)

    async def _local_copy(self, item: Input, stack: AsyncExitStack) -> Path:
        fs, path = storage.locate(item.location)
        if storage.is_local(item.location):
            if Path(path).exists() and not Path(path).is_file():
                raise PageforkError("it is not a file")
            return Path(path)
        copy = stack.enter_context(NamedTemporaryFile(prefix="pagefork-input-"))  # noqa: SIM115
        await asyncio.to_thread(fs.get_file, path, copy.name)
        return Path(copy.name)

    async def _parse(self, item: Input, path: Path) -> tuple[Outcome, dict[str, Any]]:
        job, sha256 = self._job, await asyncio.to_thread(_sha256, path)
        files = None if job.shards else await asyncio.to_thread(Files, job.output, item, sha256, job.settings)
        if files and files.is_done:
            return Outcome(item.shown, "already done"), {}
        pages, lost = [], 0
        async with aclosing(self._events(path, PurePosixPath(item.location).name)) as events:
            async for event in events:
                if isinstance(event, PageDone):
                    pages.append(event.page)
                    lost += event.failed
                    for number, png in event.figures.items():
                        assert files
                        await asyncio.to_thread(files.add_figure, event.page.page_index, number, png)
                    self._on_page()
        document = Document(tuple(pages))
        problems = [f"page {page.page_index + 1}: {'; '.join(page.problems)}" for page in pages if page.problems]
        reason = f"{lost} of its {len(pages)} pages failed" if lost else None
        outcome = Outcome(item.shown, "failed" if lost else "parsed", reason, problems, len(pages))
        if not files:
            return outcome, await asyncio.to_thread(shard_row, outcome, sha256, document)
        await asyncio.to_thread(files.save, document, complete=not lost)
        return outcome, {}

    async def _events(self, path: Path, name: str) -> AsyncGenerator[Event, None]:
        if self._job.client:
            stream = self._job.client.stream(path, self._job.options, name)
            while event := await asyncio.to_thread(next, stream, None):
                yield event
            return
        parser = self._parser = self._parser or self._load()
        try:
            async with aclosing(parser.parse(path, name, self._job.options)) as events:
                async for event in events:
                    yield event
        except PageforkError:
            raise
        except Exception as error:
            if self._parser is parser:  # the next file gets a new one
                self._parser = None
                with suppress(Exception):
                    self._close_engine()
            raise MachineError(f"the engine died: {error!r}") from error

    def _load(self) -> Parser:
        try:
            from pagefork.serving.page_parser import PageParser, load_engine

            engine = load_engine(self._job.engine, find_model(self._job.model))
        except Exception as error:
            raise UnfitModelError(error) from error
        self._close_engine = engine.close
        return Parser(PageParser(engine).parse, engine.pages_at_once, self._readers)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
