"""Files by path or by fsspec URL. A name is never taken for a pattern, and a file appears whole or not at all."""

import hashlib
import json
import os
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import fsspec

from pagefork.errors import PageforkError

T = TypeVar("T")
R = TypeVar("R")

_REQUESTS_AT_ONCE = 32
# These have no folders. Asked to make one, s3fs tries to create the bucket.
_OBJECT_STORES = {"s3", "s3a", "gs", "gcs", "abfs", "az", "oss"}
_VERSION_KEYS = ("ETag", "etag", "mtime", "LastModified", "last_modified", "created")


def is_local(location: str) -> bool:
    return "://" not in location or location.startswith("file://")


def locate(location: str) -> tuple[Any, str]:
    """The file system, and the path in it. No listing is cached, since other machines write there too."""
    if is_local(location):
        return fsspec.filesystem("file"), location.removeprefix("file://")
    try:
        return fsspec.url_to_fs(location, use_listings_cache=False)
    except ValueError as error:
        raise PageforkError(f"{location}: {error}") from error


def exists(location: str) -> bool:
    """Whether anything has this name. A broken link counts."""
    fs, path = locate(location)
    return os.path.lexists(path) if is_local(location) else bool(fs.exists(path))


def is_folder(location: str) -> bool:
    fs, path = locate(location)
    return bool(fs.isdir(path))


def names_in(folder: str) -> list[str]:
    """The names of its files and folders, sorted. A folder that does not exist has none."""
    fs, path = locate(folder)
    if not fs.isdir(path):
        return []
    listed = (name.rstrip("/") for name in fs.ls(path, detail=False))
    return sorted(name.rpartition("/")[2] for name in listed if name != path.rstrip("/"))


def sizes_in(folder: str) -> dict[str, int]:
    """The bytes of each of its files, by name, from one listing."""
    fs, path = locate(folder)
    listed = fs.ls(path, detail=True) if fs.isdir(path) else ()
    return {entry["name"].rpartition("/")[2]: entry["size"] for entry in listed}


def read(location: str, limit: int | None = None) -> bytes:
    """The whole file, or its first `limit` bytes."""
    fs, path = locate(location)
    if limit is None:
        return bytes(fs.cat_file(path))
    with fs.open(path, cache_type="none") as file:
        return bytes(file.read(limit))


def read_object(location: str) -> dict[str, Any] | None:
    """The JSON object in a file. None if the file is missing or holds anything else."""
    try:
        found = json.loads(read(location))
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError):
        return None
    return found if isinstance(found, dict) else None


def sha256(location: str) -> str:
    fs, path = locate(location)
    digest = hashlib.sha256()
    with fs.open(path) as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def stamp(location: str) -> str | None:
    """A short text that changes whenever the file does, and costs no download. None where the store gives none."""
    fs, path = locate(location)
    if is_local(location):
        status = Path(path).stat()
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    info = fs.info(path)
    return next((f"{info.get('size')} {info[key]}" for key in _VERSION_KEYS if info.get(key)), None)


def modified(location: str) -> datetime:
    fs, path = locate(location)
    return fs.modified(path)


def make_folder(location: str) -> None:
    fs, path = locate(location)
    if location.partition("://")[0] not in _OBJECT_STORES:
        fs.makedirs(path, exist_ok=True)


def partial_name(location: str) -> str:
    """A new hidden name beside a file, under which to write it."""
    return f"{location.rpartition('/')[0]}/.pagefork-{uuid.uuid4().hex}.partial"


def write(location: str, data: bytes) -> None:
    fs, path = locate(location)
    make_folder(location.rpartition("/")[0])
    if not is_local(location):
        fs.pipe_file(path, data)  # An object store shows nothing until the upload ends.
        return
    partial = Path(partial_name(path))
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def move(source: str, target: str) -> None:
    """Moves a file within one file system. fsspec's own `mv` would take brackets in a name for a pattern."""
    (fs, source_path), (_, target_path) = locate(source), locate(target)
    make_folder(target.rpartition("/")[0])
    if is_local(source):
        Path(source_path).replace(target_path)
    else:
        fs.cp_file(source_path, target_path)
        fs.rm_file(source_path)


def remove(location: str) -> None:
    fs, path = locate(location)
    with suppress(FileNotFoundError):
        fs.rm_file(path)


def remove_if_empty(folder: str) -> None:
    if is_local(folder):
        with suppress(OSError):
            Path(locate(folder)[1]).rmdir()


def remove_tree(folder: str) -> None:
    fs, path = locate(folder)
    if not fs.isdir(path):
        return
    if is_local(folder):
        fs.rm(path, recursive=True)
    else:
        for_each(fs.rm_file, fs.find(path))


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, but with enough calls at once to hide an object store's latency.

    It reads `items` only that far ahead.
    """
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(threads.submit(function, item))
            if len(running) > _REQUESTS_AT_ONCE:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def for_each(function: Callable[[T], object], items: Iterable[T]) -> None:
    for _ in in_threads(function, items):
        pass
