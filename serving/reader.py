"""Reads users' files in processes of their own, so that one that crashes or hangs its reader costs only itself.

It also keeps MuPDF, which is not thread-safe, to one thread in each process. A `ProcessPoolExecutor` would not do: when
one of its processes dies, it fails the work of all the others, and it cannot end a task that hangs.
"""

import asyncio
import io
import os
import pickle
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from queue import LifoQueue
from typing import Any, NamedTuple

from pagefork.errors import MachineError, PageforkError
from pagefork.page import Page, Word

TIMEOUT_S = 60  # The limit for opening a file, and for drawing a page.
MEMORY_BYTES = 4 << 30


class RenderedPage(NamedTuple):
    page: Page  # It has no regions yet.
    png: bytes
    words: tuple[Word, ...] = ()


class Readers:
    def __init__(self, count: int, timeout_s: int = TIMEOUT_S) -> None:
        """A process starts when it is first needed."""
        self._threads, self._timeout_s = ThreadPoolExecutor(count, "reader"), timeout_s
        self._idle: LifoQueue[subprocess.Popen[bytes] | None] = LifoQueue()
        for _ in range(count):
            self._idle.put(None)

    async def select(self, path: Path, pages: str | None) -> tuple[list[int], bool]:
        """The indexes of the wanted pages, and whether the file is one image."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._call, "select", path, pages)

    async def count(self, path: Path) -> int:
        """How many pages the file has."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._call, "count", path, None)

    async def draw(self, path: Path, name: str, index: int) -> RenderedPage:
        size, png, words = await asyncio.get_running_loop().run_in_executor(
            self._threads, self._call, "draw", path, index
        )
        return RenderedPage(Page(name, index, *size), png, words)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        while not self._idle.empty():
            if process := self._idle.get():
                process.communicate()

    def _call(self, *request: object) -> Any:
        process = self._idle.get()
        try:
            if not process or process.poll() is not None:
                command = [sys.executable, "-P", "-m", __name__, str(self._timeout_s)]
                # The package may be importable only as this process found it, as under Ray's --working-dir.
                environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
                process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
            assert process.stdin and process.stdout
            try:
                process.stdin.write(pickle.dumps(request))
                process.stdin.flush()
                answer = pickle.load(process.stdout)
            except (EOFError, BrokenPipeError, pickle.UnpicklingError):
                process.communicate()
                is_late = process.returncode == -signal.SIGALRM
                raise MachineError(
                    f"reading it took over {self._timeout_s} s" if is_late else "it crashed its reader"
                ) from None
        finally:
            self._idle.put(process)
        if isinstance(answer, PageforkError):
            raise answer
        return answer


def _serve(timeout_s: int) -> None:
    from pagefork.reading.render import open_pages, select_pages

    requests, answers = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Anything that a library prints goes to stderr, so that it cannot mix with the answers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The process ends when its input closes.
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    opened = lru_cache(1)(lambda path, *_: open_pages(path))
    while requests.peek(1):
        verb, path, argument = pickle.load(requests)
        # SIGALRM has no handler, so it ends the process even inside C code, and even if the parent has died.
        signal.alarm(timeout_s)
        answer: object
        try:
            stat = path.stat()
            file = opened(path, stat.st_ino, stat.st_ctime_ns, stat.st_size)
            if verb == "select":
                answer = select_pages(argument, file.count), file.is_one_image
            elif verb == "count":
                answer = file.count
            else:
                image, size, words = file.draw(argument)
                image.save(png := io.BytesIO(), "PNG", compress_level=1, icc_profile=None)
                answer = size, png.getvalue(), words
        except PageforkError as error:
            answer = error
        except OSError as error:
            answer = PageforkError(error.strerror)
        except Exception as error:
            answer = PageforkError(f"the file could not be read: {error!r}")
        signal.alarm(0)
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
