"""Parses a batch's files, several at once, with a model or through a server. It knows nothing of Ray."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AsyncExitStack, ExitStack, aclosing
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Any, NamedTuple

from pagefork.api.client import Client
from pagefork.api.document import Document
from pagefork.api.options import Options
from pagefork.errors import FullDiskError, PageforkError, UnfitModelError, naming_a_full_disk
from pagefork.events import Event, PageDone
from pagefork.serving.batch.inputs import InputFile
from pagefork.serving.batch.results import ResultFiles
from pagefork.serving.batch.settings import ParseSettings
from pagefork.serving.local_model import LocalModel
from pagefork.serving.page_parser import Models, PageParser
from pagefork.serving.parser import FileParser
from pagefork.serving.reader import Readers
from pagefork.storage import files

if TYPE_CHECKING:
    from pagefork.serving.batch.replicas import RemoteModel
    from pagefork.serving.batch.shards import Shards

FILES_AT_ONCE = 64  # This is enough to fill a GPU with files of one page.


@dataclass(frozen=True)
class ParseJob:
    output: str
    settings: ParseSettings
    engine: str | None = None
    client: Client | None = None
    shards: "Shards | None" = None  # Without shards, each document gets its own files.
    models: Models = field(default_factory=Models)


class FileOutcome(NamedTuple):
    source: str
    status: str  # `parsed`, `failed` or `already done`.
    reason: str | None = None
    problems: Sequence[str] = ()
    page_count: int = 0


class Worker:
    def __init__(
        self,
        job: ParseJob,
        model: "RemoteModel | None" = None,
        files_at_once: int = FILES_AT_ONCE,
        on_page: Callable[[], object] = lambda: None,
    ) -> None:
        """Without a `model` it loads its own, when a page first needs it."""
        self._job, self._on_page, weights = job, on_page, job.settings.weights
        self._room, self._readers = asyncio.Semaphore(files_at_once), Readers()
        self._model = model or LocalModel(weights.name, job.engine, weights.fingerprint)
        pages = PageParser(self._readers, self._model, job.models)
        self._parser = FileParser(pages, self._readers, self._model.pages_at_once)

    async def run(self, items: Sequence[InputFile]) -> list[FileOutcome]:
        return await self._save(items, await asyncio.gather(*map(self._attempt, items)))

    async def give_up(self, items: Sequence[InputFile], reason: str) -> list[FileOutcome]:
        return await self._save(items, [_failure(item, reason) for item in items])

    def close(self) -> None:
        self._readers.close()
        self._model.close()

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
        except (FullDiskError, UnfitModelError):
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
            await asyncio.to_thread(result.tidy)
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
        async with aclosing(self._parser.parse(path, name, self._job.settings.options)) as events:
            async for event in events:
                yield event


def _failure(item: InputFile, cause: str) -> tuple[FileOutcome, dict[str, Any]]:
    outcome = FileOutcome(item.shown, "failed", cause.encode(errors="backslashreplace").decode())
    return outcome, outcome._asdict()


def _row(outcome: FileOutcome, document: Document, options: Options, **columns: str | None) -> dict[str, Any]:
    markdown = document.to_markdown(furniture=options.furniture)
    return {**outcome._asdict(), **columns, "markdown": markdown, "result": document.to_json()}
