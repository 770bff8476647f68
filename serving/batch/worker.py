"""Parses a batch's files, several at once, with a model of its own or through a server. It knows nothing of Ray."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AsyncExitStack, ExitStack, aclosing, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

from pagefork.api.client import Client
from pagefork.api.document import Document
from pagefork.api.options import Options
from pagefork.errors import FullDiskError, MachineError, PageforkError, naming_a_full_disk
from pagefork.events import Event, PageDone
from pagefork.serving.batch.inputs import InputFile
from pagefork.serving.batch.results import ResultFiles
from pagefork.serving.batch.settings import ParseSettings
from pagefork.serving.batch.shards import Shards
from pagefork.serving.parser import Parser
from pagefork.serving.reader import Readers
from pagefork.storage import files
from pagefork.storage.hub import Weights, find_model

FILES_AT_ONCE = 64  # This is enough to fill a GPU with files of one page.


@dataclass(frozen=True)
class ParseJob:
    output: str
    settings: ParseSettings
    engine: str | None = None
    client: Client | None = None
    shards: Shards | None = None  # Without shards, each document gets its own files.


class FileOutcome(NamedTuple):
    source: str
    status: str  # `parsed`, `failed` or `already done`.
    reason: str | None = None
    problems: Sequence[str] = ()
    page_count: int = 0


class UnfitModelError(Exception):
    """The model cannot be loaded. That is not the fault of one file, so it ends the batch."""


class Worker:
    def __init__(self, job: ParseJob, on_page: Callable[[], object] = lambda: None) -> None:
        self._job, self._on_page = job, on_page
        self._room = asyncio.Semaphore(FILES_AT_ONCE)
        self._readers = Readers(min(len(os.sched_getaffinity(0)), 4))
        # The model is loaded when a file first needs it, which on a rerun may be never.
        self._parser: Parser | None = None
        self._close_engine: Callable[[], None] = lambda: None

    async def run(self, items: Sequence[InputFile]) -> list[FileOutcome]:
        return await self._save(items, await asyncio.gather(*map(self._attempt, items)))

    async def give_up(self, items: Sequence[InputFile], reason: str) -> list[FileOutcome]:
        return await self._save(items, [_failure(item, reason) for item in items])

    def close(self) -> None:
        self._readers.close()
        self._close_engine()

    async def _save(
        self, items: Sequence[InputFile], done: Sequence[tuple[FileOutcome, dict[str, Any]]]
    ) -> list[FileOutcome]:
        if self._job.shards:
            with naming_a_full_disk(self._job.output):
                await asyncio.to_thread(self._job.shards.save, items, [row for _, row in done])
        return [outcome for outcome, _ in done]

    async def _attempt(self, item: InputFile) -> tuple[FileOutcome, dict[str, Any]]:
        """The outcome, and the file's row if the batch writes shards."""
        try:
            async with self._room, AsyncExitStack() as stack:
                # The stamp must be no newer than the bytes that are read.
                stamp = await asyncio.to_thread(item.stamp) if self._job.shards else None
                path = await self._local_copy(item, stack)
                sha256 = await asyncio.to_thread(files.sha256, str(path))
                if not self._job.shards:
                    with naming_a_full_disk(self._job.output):
                        return await self._parse_into_files(item, path, sha256, stack), {}
                outcome, document = await self._parse(item, path, None)
                return outcome, await asyncio.to_thread(
                    _row, outcome, document, self._job.settings.options, sha256=sha256, stamp=stamp
                )
        except UnfitModelError as error:
            raise PageforkError(f"the model cannot be loaded: {error}") from error
        except FullDiskError:
            raise
        except Exception as error:  # Each store has errors of its own.
            return _failure(item, "no such file" if isinstance(error, FileNotFoundError) else str(error) or repr(error))

    async def _local_copy(self, item: InputFile, stack: AsyncExitStack) -> Path:
        fs, path = files.locate(item.location)
        if files.is_local(item.location) and not item.row:
            if Path(path).exists() and not Path(path).is_file():
                raise PageforkError("it is not a file")
            return Path(path)
        copy = stack.enter_context(NamedTemporaryFile(prefix="pagefork-input-"))  # noqa: SIM115
        if item.row:
            Path(copy.name).write_bytes(await asyncio.to_thread(item.page_image))
        else:
            await asyncio.to_thread(fs.get_file, path, copy.name)
        return Path(copy.name)

    async def _parse_into_files(self, item: InputFile, path: Path, sha256: str, stack: AsyncExitStack) -> FileOutcome:
        result = await asyncio.to_thread(ResultFiles.of, self._job.output, item, sha256, self._job.settings)
        if await asyncio.to_thread(result.is_done):
            await asyncio.to_thread(result.migrate)
            return FileOutcome(item.shown, "already done")
        # On an object store, taking the lock and releasing it are requests, which must not hold up the other files.
        stack.push_async_callback(asyncio.to_thread, (holding := ExitStack()).close)
        await asyncio.to_thread(holding.enter_context, result.held())
        await asyncio.to_thread(result.check_replaceable)
        outcome, document = await self._parse(item, path, result)
        await asyncio.to_thread(result.save, document, complete=outcome.status == "parsed")
        return outcome

    async def _parse(self, item: InputFile, path: Path, result: ResultFiles | None) -> tuple[FileOutcome, Document]:
        pages, lost = [], 0
        async with aclosing(self._events(path, PurePosixPath(item.location).name)) as events:
            async for event in events:
                if isinstance(event, PageDone):
                    pages.append(event.page)
                    lost += event.failed
                    for number, png in event.figures.items():
                        assert result
                        await asyncio.to_thread(result.add_figure, event.page.page_index, number, png)
                    self._on_page()
        problems = [f"page {page.page_index + 1}: {'; '.join(page.problems)}" for page in pages if page.problems]
        reason = f"{lost} of its {len(pages)} pages failed" if lost else None
        return FileOutcome(item.shown, "failed" if lost else "parsed", reason, problems, len(pages)), Document(
            tuple(pages)
        )

    async def _events(self, path: Path, name: str) -> AsyncGenerator[Event, None]:
        if self._job.client:
            stream = self._job.client.stream(path, self._job.settings.options, name)
            while event := await asyncio.to_thread(next, stream, None):
                yield event
            return
        parser = self._parser = self._parser or self._load()
        try:
            async with aclosing(parser.parse(path, name, self._job.settings.options)) as events:
                async for event in events:
                    yield event
        except PageforkError:
            raise
        except Exception as error:
            if self._parser is parser:  # The next file will load a new engine.
                self._parser = None
                with suppress(Exception):
                    self._close_engine()
            raise MachineError(f"the engine died: {error!r}") from error

    def _load(self) -> Parser:
        try:
            from pagefork.serving.page_parser import PageParser, load_engine

            weights = self._job.settings.weights
            if Weights.of(weights.name).fingerprint != weights.fingerprint:
                raise PageforkError(
                    f"this node has other weights under the name {weights.name} than the job began with"
                )
            engine = load_engine(self._job.engine, find_model(weights.name))
        except Exception as error:
            raise UnfitModelError(error) from error
        self._close_engine = engine.close
        return Parser(PageParser(engine).parse, engine.pages_at_once, self._readers)


def _failure(item: InputFile, cause: str) -> tuple[FileOutcome, dict[str, Any]]:
    outcome = FileOutcome(item.shown, "failed", cause.encode(errors="backslashreplace").decode())
    return outcome, outcome._asdict()


def _row(outcome: FileOutcome, document: Document, options: Options, **columns: str | None) -> dict[str, Any]:
    markdown = document.to_markdown(furniture=options.furniture)
    return {**outcome._asdict(), **columns, "markdown": markdown, "result": document.to_json()}
