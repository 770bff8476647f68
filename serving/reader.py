"""Runs the CPU tier in processes of its own, so that a file that crashes or hangs its reader costs only itself.

It also keeps MuPDF, which is not thread-safe, to one thread in each process. A `ProcessPoolExecutor` would not do: when
one of its processes dies, it fails the work of all the others, and it cannot end a task that hangs.
"""

import asyncio
import gc
import io
import os
import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from queue import LifoQueue
from typing import TYPE_CHECKING, Any

from pagefork.api.options import Options
from pagefork.errors import OfficeFileError, PageforkError, ReaderLostError, TooLargeError, UnreadableError
from pagefork.page import Page

if TYPE_CHECKING:
    from pagefork.reading.words import Categories
    from pagefork.serving.analysis.steps import Pending
    from pagefork.serving.handover import ModelAnswer
    from pagefork.serving.page_parser import Models, ParsedPage

TIMEOUT_S = 60  # The limit for opening a file, for analysing a page, and for its merge.
MEMORY_BYTES = 4 << 30
_MAX_READERS = 16
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
_FURNITURE_SHARE = 6  # The look at the pages nearby gets this many times less than the limit.


class Readers:
    def __init__(self, count: int | None = None, timeout_s: int = TIMEOUT_S) -> None:
        """By default there is one for each core. A process starts when it is first needed."""
        self.count = count or min(len(os.sched_getaffinity(0)), _MAX_READERS)
        self._threads, self._timeout_s = ThreadPoolExecutor(self.count, "reader"), timeout_s
        self._idle: LifoQueue[subprocess.Popen[bytes] | None] = LifoQueue()
        for _ in range(self.count):
            self._idle.put(None)

    async def describe(self, path: Path, password: str | None = None) -> tuple[int, bool]:
        """How many pages the file has, and whether it is one image."""
        return await self._ask(_describe, path, password)

    async def picture(self, path: Path, index: int) -> bytes:
        """The page as a PNG."""
        return await self._ask(_picture, path, index)

    async def furniture(self, path: Path, index: int, password: str | None = None) -> "Categories":
        return await self._ask(_furniture, path, index, password, timeout_s=-(-self._timeout_s // _FURNITURE_SHARE))

    async def analyse(
        self, path: Path, name: str, index: int, furniture: "Categories", options: Options, models: "Models"
    ) -> "ParsedPage | Pending":
        return await self._ask(_analyse, path, name, index, furniture, options, models)

    async def finish(
        self, pending: "Pending", answer: "ModelAnswer", options: Options, models: "Models"
    ) -> "ParsedPage":
        return await self._ask(_finish, pending, answer, options, models)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        while not self._idle.empty():
            if process := self._idle.get():
                process.communicate()

    async def _ask(self, work: Callable[..., object], *arguments: object, timeout_s: int = 0) -> Any:
        request = work, arguments, timeout_s or self._timeout_s
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._call, request)

    def _call(self, request: tuple[object, object, int]) -> Any:
        process = self._idle.get()
        try:
            if not process or process.poll() is not None:
                # The package may be importable only as this process found it, as under Ray's --working-dir.
                environment = os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)}
                command = [sys.executable, "-P", "-m", __name__]
                process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
            assert process.stdin and process.stdout
            try:
                pickle.dump(request, process.stdin, pickle.HIGHEST_PROTOCOL)
                process.stdin.flush()
                answer = pickle.load(process.stdout)
            except (EOFError, BrokenPipeError, pickle.UnpicklingError):
                process.communicate()
                is_late = process.returncode == -signal.SIGALRM
                raise ReaderLostError(
                    f"reading it took over {request[2]} s" if is_late else "it crashed its reader"
                ) from None
        finally:
            self._idle.put(process)
        if isinstance(answer, PageforkError):
            raise answer
        return answer


# The rest runs in a reader. Only a reader loads MuPDF and the analysis, and only when it first needs them.


def _opened(path: Path, password: str | None = None) -> Any:
    """The password is part of the key, so a file that one request unlocked is still locked for another."""
    stat = path.stat()
    return _open(path, password, stat.st_ino, stat.st_ctime_ns, stat.st_size)


@lru_cache(2)
def _open(path: Path, password: str | None, *version: int) -> Any:
    from pagefork.reading.render import open_pages

    return open_pages(path, password)


def _describe(path: Path, password: str | None) -> tuple[int, bool]:
    return (pages := _opened(path, password)).count, pages.is_one_image


def _picture(path: Path, index: int) -> bytes:
    _opened(path).draw(index).image.save(png := io.BytesIO(), "PNG", compress_level=1, icc_profile=None)
    return png.getvalue()


def _furniture(path: Path, index: int, password: str | None) -> "Categories":
    return _opened(path, password).furniture(index)


def _analyse(path: Path, name: str, index: int, furniture: "Categories", options: Options, models: "Models") -> object:
    from pagefork.serving.analysis.steps import analyse

    image, size, words = (pages := _opened(path, options.password)).draw(index, furniture)
    return analyse(Page(name, index, *size), image, words, options, models, pages.structure(index))


def _finish(*arguments: Any) -> object:
    from pagefork.serving.analysis.steps import finish

    return finish(*arguments)


def _serve() -> None:
    requests, answers = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Anything that a library prints goes to stderr, so that it cannot mix with the answers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The process ends when its input closes.
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.set_threshold(50_000)  # A page makes many small objects and few cycles.
    while requests.peek(1):
        work, arguments, timeout_s = pickle.load(requests)
        # SIGALRM has no handler, so it ends the process even inside C code, and even if the parent has died.
        signal.alarm(timeout_s)
        try:
            answer = work(*arguments)
        except (PageforkError, OSError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            answer = error if isinstance(error, TooLargeError | OfficeFileError) else UnreadableError(cause)
        except Exception as error:
            answer = ReaderLostError(f"the file could not be read: {error!r}")
        signal.alarm(0)
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
    os._exit(0)  # Nothing is left to save, and unloading the libraries would take a tenth of a second.


if __name__ == "__main__":
    _serve()
