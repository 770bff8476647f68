"""Finds and reads a paper or one of arXiv's bulk shards, locally or at an fsspec URL."""

import io
import os
import re
import tarfile
import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import fsspec

from pagefork.errors import PageforkError
from pagefork.weak_labels.compiling.project import DOCUMENTS
from pagefork.weak_labels.compiling.unpack import check_size

_SUFFIX = re.compile(r"\.(tar\.gz|tgz|tar|gz|zip|tex)$", re.IGNORECASE)


class PaperInput(NamedTuple):
    """A file or a folder that is one paper, a bulk shard, or a paper in one."""

    name: str
    url: str
    span: tuple[int, int] | None = None  # The paper's range of bytes within its shard.
    refusal: str | None = None  # The reason, if it is already known not to be a paper's source.
    members: Sequence[str] = ()  # If its folder holds other papers too, the entries that this paper may use.


def exists(location: str) -> bool:
    fs, paths = matches(location)
    return bool(fs.exists(paths[0]))


def papers_in(item: PaperInput) -> list[PaperInput]:
    """The papers in an input.

    A `.tar` that holds `.gz` files and no TeX is a bulk shard, and only its headers are read.
    """
    if not item.url.lower().endswith(".tar"):
        return [item]
    fs, path = fsspec.url_to_fs(item.url)
    papers: list[PaperInput] = []
    try:
        with fs.open(path, block_size=1 << 14) as stream, tarfile.open(fileobj=stream, mode="r:") as tar:
            for member in tar:
                name = PurePosixPath(member.name).name
                if name.lower().endswith(DOCUMENTS):
                    return [item]
                if member.isfile() and name.endswith(".pdf"):
                    papers.append(PaperInput(name.removesuffix(".pdf"), item.url, refusal="arXiv has only a PDF of it"))
                elif member.isfile() and _SUFFIX.search(name) and not name.startswith("."):
                    papers.append(
                        PaperInput(
                            without_suffix(name), item.url, (member.offset_data, member.offset_data + member.size)
                        )
                    )
            is_whole = fs.size(path) >= tar.offset + tarfile.BLOCKSIZE
    except (tarfile.TarError, FileNotFoundError, PermissionError):
        is_whole = False
    if not any(paper.span for paper in papers) and not (papers and item.name.lower().startswith("arxiv_src")):
        return [item]
    return papers + (
        [] if is_whole else [item._replace(refusal="the shard is cut off, and its later papers are missing")]
    )


def read_paper(paper: PaperInput) -> bytes:
    """A file's bytes, or a folder as an archive that is the same whenever its files are."""
    if paper.refusal:
        raise PageforkError(paper.refusal)
    fs, path = fsspec.url_to_fs(paper.url)
    if paper.span:
        check_size(paper.span[1] - paper.span[0])
        return fs.cat_file(path, start=paper.span[0], end=paper.span[1]) if paper.span[0] < paper.span[1] else b""
    if not fs.isdir(path):
        check_size(fs.size(path) or 0)
        return fs.cat_file(path)
    roots = [f"{path}/{member}" for member in paper.members] or [path]
    found = sorted(item for root in roots for item in fs.find(root, detail=True).items())
    files = {name: info for name, info in found if _belongs(name, info, path)}
    check_size(sum(info["size"] for info in files.values()), len(files))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in files:
            archive.writestr(zipfile.ZipInfo(as_unicode(name[len(path) + 1 :])), fs.cat_file(name))
    return packed.getvalue()


def matches(location: str) -> tuple[Any, list[str]]:
    """The file system and the paths that a location matches. No shell expands a `*` in a URL, so that is done here."""
    try:
        fs, path = fsspec.url_to_fs(location if "://" in location else os.path.abspath(Path(location).expanduser()))  # noqa: PTH100
    except ValueError as error:
        raise PageforkError(f"{location}: {error}") from error
    return fs, (sorted(fs.glob(path)) if "*" in path and not fs.exists(path) else []) or [path]


def _belongs(file: str, info: dict[str, Any], folder: str) -> bool:
    """Whether a file is part of the paper's folder. A link counts only if it leads to a file in that folder."""
    if ".git" in PurePosixPath(file[len(folder) :]).parts or file.endswith("/"):
        return False
    if info.get("islink"):
        return Path(file).is_file() and Path(file).resolve().is_relative_to(Path(folder).resolve())
    return bool(info["type"] == "file")


def without_suffix(file_name: str) -> str:
    return as_unicode(_SUFFIX.sub("", file_name))


def as_unicode(name: str) -> str:
    return name.encode(errors="replace").decode()  # A file's name need not be valid Unicode.
