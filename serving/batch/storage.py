"""Files by path or by fsspec URL. A name is never taken for a pattern, and a file appears whole or not at all."""

import uuid
from pathlib import Path
from typing import Any

import fsspec

from pagefork.errors import PageforkError


def is_local(location: str) -> bool:
    return "://" not in location or location.startswith("file://")


def locate(location: str) -> tuple[Any, str]:
    if is_local(location):
        return fsspec.filesystem("file"), location.removeprefix("file://")
    try:
        return fsspec.url_to_fs(location, use_listings_cache=False)
    except ValueError as error:
        raise PageforkError(f"{location}: {error}") from error


def exists(location: str) -> bool:
    fs, path = locate(location)
    return bool(fs.exists(path))


def read(location: str) -> bytes:
    fs, path = locate(location)
    return bytes(fs.cat_file(path))


def write(location: str, data: bytes) -> None:
    fs, path = locate(location)
    if not is_local(location):
        fs.pipe_file(path, data)  # an object store shows nothing until the upload ends
        return
    partial = Path(path).with_name(f".{uuid.uuid4().hex}.partial")
    partial.parent.mkdir(parents=True, exist_ok=True)
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def files_in(location: str) -> list[str]:
    """Their names."""
    fs, path = locate(location)
    found = fs.ls(path, detail=True) if fs.isdir(path) else []
    return sorted(Path(info["name"]).name for info in found if info["type"] == "file")


def clear(location: str) -> None:
    """Removes a folder that holds only files."""
    fs, path = locate(location)
    for name in files_in(location):
        fs.rm_file(f"{path}/{name}")
    if is_local(location) and fs.isdir(path):
        fs.rmdir(path)
