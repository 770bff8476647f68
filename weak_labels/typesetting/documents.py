"""Finds Markdown, HTML, DOCX and EPUB files, and packs each with the pictures that it uses from its own folder."""

import html
import io
import posixpath
import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import fsspec
from w3lib.encoding import html_to_unicode

from pagefork.errors import PageforkError, TooLargeError
from pagefork.reading.skipped import Skipped
from pagefork.weak_labels.compiling.unpack import check_size
from pagefork.weak_labels.corpus.inputs import PaperInput, as_unicode, matches

FORMATS = {
    ".md": "markdown", ".markdown": "markdown", ".html": "html", ".htm": "html", ".xhtml": "html", ".docx": "docx",
    ".epub": "epub",
}  # fmt: skip
ARCHIVES = ("docx", "epub")  # These hold their own pictures.
MAX_TEXT_BYTES = 64 << 20

_PICTURE_SUFFIX = r"\.(?:png|jpe?g|gif|webp|bmp|tiff?)"
_PICTURE = re.compile(
    rf"""(?:src\s*=\s*["']?|\]\(<?|\]: *<?)([^"<>\n\]]{{1,500}}?{_PICTURE_SUFFIX})\b""", re.IGNORECASE
)
_NOT_A_DOCUMENT = "pagefork sets only Markdown, HTML, DOCX and EPUB, which it knows by their suffixes"


def find_documents(locations: Iterable[str], skipped: Skipped) -> Iterator[PaperInput]:
    for location in locations:
        fs, paths = matches(location)
        for path in paths:
            if fs.isdir(path):
                yield from _in_folder(fs, path, skipped)
            else:
                yield _input(fs, path)


def read_document(document: PaperInput) -> bytes:
    """A zip of `document.FORMAT`, and of each picture under `pictures/` by its `picture_key`.

    It is the same whenever those files are. Nothing else of the user's reaches pandoc or TeX.
    """
    if document.refusal:
        raise PageforkError(document.refusal)
    fs, path = fsspec.url_to_fs(document.url)
    kind = FORMATS[PurePosixPath(path).suffix.lower()]
    check_size(size := fs.size(path) or 0)
    if kind in ARCHIVES:
        return _zipped({f"document.{kind}": fs.cat_file(path)})
    if size > MAX_TEXT_BYTES:
        raise TooLargeError(f"a Markdown or HTML file may have at most {MAX_TEXT_BYTES >> 20} MiB")
    text = _decoded(fs.cat_file(path), kind)
    keys = sorted({picture_key(html.unescape(found)) for found in _PICTURE.findall(text)})
    folder = _Folder(fs, posixpath.dirname(path))
    pictures = {key: file for key in keys if (file := folder.find(key))}
    check_size(size + sum(map(fs.size, pictures.values())), len(pictures))
    files = {f"pictures/{key}": fs.cat_file(file) for key, file in pictures.items()}
    return _zipped({f"document.{kind}": text.encode(), **files})


def picture_key(reference: str) -> str:
    """One spelling for a picture's path, however it is quoted and whatever its letter case."""
    return posixpath.normpath(unquote(reference).replace("\\", "/").strip("' ")).casefold()


def _in_folder(fs: Any, folder: str, skipped: Skipped) -> Iterator[PaperInput]:
    for root, folders, names in fs.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(filter(None, names)):
            if name.startswith((".", "~$")):  # Word keeps a `~$` file beside a document that is open.
                skipped.add("hidden files", f"{root}/{name}")
            elif PurePosixPath(name).suffix.lower() in FORMATS:
                yield _input(fs, f"{root}/{name}")
            elif not re.search(f"{_PICTURE_SUFFIX}$", name, re.IGNORECASE):
                skipped.add("files that are not Markdown, HTML, DOCX or EPUB", f"{root}/{name}")


def _input(fs: Any, path: str) -> PaperInput:
    file = PurePosixPath(path)
    refusal = None if file.suffix.lower() in FORMATS else _NOT_A_DOCUMENT
    return PaperInput(as_unicode(file.stem), fs.unstrip_protocol(path), refusal=refusal)


def _decoded(data: bytes, kind: str) -> str:
    """A byte order mark decides the encoding, and else the one that an HTML file declares. The default is UTF-8."""
    encoding, text = html_to_unicode("charset=utf-8" if kind == "markdown" else None, data)
    if "\0" in text or text.count("\ufffd") > data.count("\ufffd".encode()):
        raise PageforkError(f"the file is not {encoding} text; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


class _Folder:
    """Finds files by walking down from one folder, so that no path, link or address leads out of it."""

    def __init__(self, fs: Any, path: str) -> None:
        self._fs, self._path = fs, path
        self._listed: dict[str, dict[str, dict[str, Any]]] = {}

    def find(self, key: str) -> str | None:
        path = self._path
        for part in key.split("/"):
            if path not in self._listed:
                entries = sorted(self._fs.ls(path, detail=True), key=lambda entry: entry["name"])
                self._listed[path] = {PurePosixPath(entry["name"]).name.casefold(): entry for entry in entries}
            if not (entry := self._listed[path].get(part)):
                return None
            path = entry["name"].rstrip("/")
            if entry.get("islink") and not Path(path).resolve().is_relative_to(Path(self._path).resolve()):
                return None
        return path if self._fs.isfile(path) else None


def _zipped(files: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(as_unicode(name)), data)
    return packed.getvalue()
