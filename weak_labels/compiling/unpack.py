"""Unpacks a paper's archive into a folder."""

import gzip
import io
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from errno import EEXIST, EISDIR, ENAMETOOLONG, ENOTDIR
from pathlib import Path, PurePosixPath
from typing import IO

from pagefork.errors import PageforkError, TooLargeError

MAX_BYTES = 1 << 30  # The limit for a paper, whether packed or unpacked.
MAX_FILES = 20_000
MAX_DEPTH = 64  # How deeply folders may be nested.


def unpack(paper: bytes, folder: Path) -> None:
    """Writes plain files only, and only inside `folder`."""
    total = 0
    try:
        for count, (name, member) in enumerate(_members(paper), 1):
            data = member.read(MAX_BYTES - total + 1) if member else None
            total += len(data or b"")
            check_size(total, count)
            if data is not None:
                _write(folder, name, data)
    except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise PageforkError(f"the archive is damaged or cut off: {error}") from error
    except RuntimeError as error:  # zipfile raises this for a password, and for a compression method that it lacks.
        raise PageforkError(f"the archive cannot be opened: {error}") from error


def check_size(size: int, files: int = 1) -> None:
    if size > MAX_BYTES or files > MAX_FILES:
        raise TooLargeError(f"a paper may have at most {MAX_BYTES >> 20} MiB in {MAX_FILES:,} files")


def _write(folder: Path, name: str, data: bytes) -> None:
    path = PurePosixPath(name.replace("\\", "/"))  # Some tools on Windows write backslashes in archives.
    if path.is_absolute() or ".." in path.parts:
        raise PageforkError(f"the archive names a file outside its folder: {name}")
    if len(path.parts) > MAX_DEPTH:
        raise TooLargeError(f"a paper's folders may be at most {MAX_DEPTH} deep")
    if "__MACOSX" in path.parts or path.name.startswith("._"):
        return
    try:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    except OSError as error:
        if error.errno in (EEXIST, EISDIR, ENAMETOOLONG, ENOTDIR):
            raise PageforkError(f"the archive names a file that cannot exist: {name}: {error.strerror}") from error
        raise


def _members(paper: bytes) -> Iterator[tuple[str, IO[bytes] | None]]:
    """The archive's members. Its content decides its format, since arXiv's `.gz` may be an archive or one file.

    A member that is not a regular file has no data.
    """
    if paper.startswith(b"\x1f\x8b"):
        paper = gzip.GzipFile(fileobj=io.BytesIO(paper)).read(MAX_BYTES + 1)
        check_size(len(paper))
    if paper.startswith((b"%PDF", b"%!PS")):
        raise PageforkError("this is a PDF or PostScript file; labelling needs its LaTeX source")
    if paper.lstrip().startswith(b"%auto-ignore") and len(paper) < 500:
        raise PageforkError("the paper was withdrawn")
    if paper.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(paper)) as zipped:
            yield from ((item.filename, None if item.is_dir() else zipped.open(item)) for item in zipped.infolist())
    elif tarfile.is_tarfile(io.BytesIO(paper)):
        with tarfile.open(fileobj=io.BytesIO(paper), mode="r:") as tar:
            yield from ((item.name, tar.extractfile(item) if item.isfile() else None) for item in tar)
            # tarfile takes a missing header for the end of the archive.
            if len(paper) < tar.offset + tarfile.BLOCKSIZE:
                raise EOFError("it has no end mark")
    else:
        yield "main.tex", io.BytesIO(paper)
