"""From what the user names to papers, and from a paper's bytes to a folder."""

import gzip
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from pagefork.errors import PageforkError, TooLargeError

MAX_BYTES = 1 << 30  # a paper, packed or unpacked
MAX_FILES = 20_000

_SUFFIX = re.compile(r"\.(tar\.gz|tgz|tar|gz|zip|tex)$", re.IGNORECASE)
_CLASS = re.compile(
    rb"(?:^|\r)[^%\r\n]*\\document(?:class|style)\s*(?:%[^\r\n]*\s*)*+(?:\[[^]]*\])?\s*\{([^}]*)", re.MULTILINE
)


def paper_id(path: Path) -> str:
    name = path.resolve().name if path.is_dir() else _SUFFIX.sub("", path.name)
    return name.encode(errors="replace").decode()  # a file's name need not be valid Unicode


def find_papers(inputs: Iterable[Path]) -> Iterator[Path]:
    """A folder with a main file is one paper. Any other folder is searched for papers."""
    for path in inputs:
        if not path.is_dir() or any(map(_is_main, path.iterdir())):
            yield path
        else:
            inside = (child for child in sorted(path.iterdir()) if not child.name.startswith("."))
            yield from find_papers(child for child in inside if child.is_dir() or _SUFFIX.search(child.name))


def read_paper(path: Path) -> bytes:
    """A file's bytes, or a folder as an archive that is the same whenever its files are."""
    if not path.is_dir():
        _check_size(path.stat().st_size, 1)
        return path.read_bytes()
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file()
        and ".git" not in file.relative_to(path).parts
        and file.resolve().is_relative_to(path.resolve())
    ]
    _check_size(sum(file.stat().st_size for file in files), len(files))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for file in files:
            archive.writestr(zipfile.ZipInfo(str(file.relative_to(path))), file.read_bytes())
    return packed.getvalue()


def unpack(paper: bytes, folder: Path) -> None:
    """Writes plain files only, and only inside `folder`."""
    total = 0
    try:
        for count, (name, member) in enumerate(_members(paper), 1):
            path = PurePosixPath(name)
            if path.is_absolute() or ".." in path.parts:
                raise PageforkError(f"the archive names a file outside its folder: {name}")
            data = member.read(MAX_BYTES - total + 1)
            total += len(data)
            _check_size(total, count)
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
    except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise PageforkError(f"the archive is damaged or cut off: {error}") from error


def find_main(folder: Path) -> Path:
    """Of several documents, the likeliest: near the top, no supplement, with a bibliography made for it, and long."""
    mains = [file for file in sorted(folder.rglob("*")) if _is_main(file) and not file.name.startswith("._")]
    if not mains:
        raise PageforkError("no .tex file has a \\documentclass")

    def rank(file: Path) -> tuple[int, bool, bool, bool, int]:
        supplement = bool(re.search("supp|appendix|response|letter", file.stem, re.IGNORECASE))
        usual_name = file.stem.lower() in ("main", "ms", "paper")
        return -len(file.parts), not supplement, file.with_suffix(".bbl").exists(), usual_name, file.stat().st_size

    return max(mains, key=rank)


def _is_main(file: Path) -> bool:
    found = file.suffix.lower() == ".tex" and file.is_file() and _CLASS.search(file.read_bytes())
    return bool(found and found[1].strip() not in (b"standalone", b"subfiles"))


def _members(paper: bytes) -> Iterator[tuple[str, IO[bytes]]]:
    """By content, because arXiv's `.gz` may be an archive or one file."""
    if paper.startswith(b"\x1f\x8b"):
        paper = gzip.GzipFile(fileobj=io.BytesIO(paper)).read(MAX_BYTES + 1)
        _check_size(len(paper), 1)
    if paper.startswith(b"%PDF"):
        raise PageforkError("this is a PDF; labelling needs its LaTeX source")
    if paper.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(paper)) as zipped:
            yield from ((item.filename, zipped.open(item)) for item in zipped.infolist() if not item.is_dir())
    elif tarfile.is_tarfile(io.BytesIO(paper)):
        with tarfile.open(fileobj=io.BytesIO(paper), mode="r:") as tar:
            yield from ((item.name, data) for item in tar if item.isfile() and (data := tar.extractfile(item)))
    else:
        yield "main.tex", io.BytesIO(paper)


def _check_size(size: int, files: int) -> None:
    if size > MAX_BYTES or files > MAX_FILES:
        raise TooLargeError(f"a paper may have at most {MAX_BYTES >> 20} MiB in {MAX_FILES:,} files")
