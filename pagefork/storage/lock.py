"""Keeps two jobs off one output, with a lock file that holds the token of the job that may write.

On a file system the holder also has an `flock` on that file. The kernel frees it when the holder dies, so a second job
is refused while the first lives, and starts at once after a crash. An object store cannot tell whether a job is alive.
There the newer job overwrites the token, and the older one stops at its next write, when it sees that.
"""

import errno
import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pagefork.errors import OutputError
from pagefork.storage import files

_TOKEN = re.compile(rb"pagefork ([0-9a-f]{32})\n")


def holder(lock_file: str) -> str | None:
    """The token of the job that holds the lock, or that died holding it."""
    try:
        content = files.read(lock_file, 64)
    except FileNotFoundError:
        return None
    found = _TOKEN.fullmatch(content)
    if content and not found:
        raise OutputError(f"{lock_file} exists, and pagefork did not write it; move it, or give another output")
    return found[1].decode() if found else None


@contextmanager
def locked(lock_file: str, token: str, output: str) -> Iterator[str | None]:
    """Yields the token of an earlier job that did not release the lock."""
    content = f"pagefork {token}\n".encode()
    if not files.is_local(lock_file):
        previous = holder(lock_file)
        try:
            files.write(lock_file, content)
        except FileNotFoundError as error:
            raise OutputError(f"{output} cannot be written: its bucket does not exist") from error
        try:
            yield previous
        finally:
            if holder(lock_file) == token:
                files.remove(lock_file)
        return
    path = Path(files.locate(lock_file)[1])
    with _flocked(path, output) as file:
        previous = holder(lock_file)
        try:
            file.write(content)
            os.fsync(file.fileno())  # Workers on other nodes read the token.
            yield previous
        finally:
            if holder(lock_file) in (token, None):
                path.unlink(missing_ok=True)


def _flocked(path: Path, output: str) -> BinaryIO:
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666), "r+b", buffering=0)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise OutputError(f"another job is writing {output}; wait for it, or give another output") from None
        except OSError as error:
            # Some shared file systems have no locks. The token alone then works as it does on an object store.
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                return file
        file.close()  # The last holder removed this file after we opened it, so a lock on it excludes nobody.
