"""Lists the files to parse, from the paths and manifests that the user names. The list is kept on disk."""

import hashlib
import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pagefork.errors import PageforkError
from pagefork.reading.folders import documents_in
from pagefork.reading.skipped import Skipped
from pagefork.storage import files
from pagefork.storage.disk_dict import DiskDict


class InputFile(NamedTuple):
    location: str  # An absolute path, or a URL.
    stem: str  # The path of its results within the output, without a suffix.
    shares_stem: bool = False

    @property
    def shown(self) -> str:
        """The location as text that can be printed and stored, since a file's name need not be valid Unicode."""
        return os.fsencode(self.location).decode(errors="backslashreplace")

    @property
    def tag(self) -> str:
        return hashlib.sha256(os.fsencode(self.location)).hexdigest()[:16]


class InputFiles:
    """The files of a batch. Each appears once, however often it is named."""

    def __init__(self, found: Iterable[InputFile]) -> None:
        self._inputs, self._stems = DiskDict(), DiskDict()
        for item in found:
            if item.shown not in self._inputs:
                self._inputs[item.shown] = item
                self._stems[_folded(item.stem)] = _folded(item.stem) in self._stems

    def location(self, shown: str) -> str | None:
        found = self._inputs.get(shown)
        return InputFile(*found).location if found else None

    def tag(self) -> str:
        """An identifier that is the same whenever the same command is run."""
        return f"{next(iter(self)).tag}-{len(self)}"

    def discard(self, shown: str) -> None:
        self._inputs.pop(shown, None)

    def __len__(self) -> int:
        return len(self._inputs)

    def __iter__(self) -> Iterator[InputFile]:
        return (InputFile(location, stem, self._stems[_folded(stem)]) for location, stem, _ in self._inputs.values())


def search(location: str, skipped: Skipped) -> Iterator[InputFile]:
    """Yields a file, or all the documents under a folder. Their results keep their subfolders."""
    if not files.is_folder(location):
        yield InputFile(location, _stem(PurePosixPath(files.locate(location)[1]).name))
        return
    for document, path in documents_in(location, skipped):
        yield InputFile(document, str(path.parent / _stem(path.name)))


def read_manifest(location: str) -> Iterator[InputFile]:
    """Reads a manifest, which has a path or a URL on each line. A relative path starts from the manifest's folder."""
    fs, path = files.locate(location)
    folder = location.rpartition("/")[0]
    try:
        with fs.open(path, "rt", encoding="utf-8-sig", compression="infer") as lines:
            for line in filter(None, map(_unquoted, lines)):
                if "://" not in line and files.is_local(location):
                    line = os.path.normpath(Path(path).parent / os.path.expanduser(line))  # noqa: PTH111
                elif "://" not in line:
                    line = f"{folder}/{line}"
                yield InputFile(line, _stem(PurePosixPath(line).name))
    except (OSError, UnicodeDecodeError) as error:
        raise PageforkError(f"the manifest {location} is not a readable list in UTF-8: {error}") from error


def _unquoted(line: str) -> str:
    """Removes the quotes that spreadsheets, shells and file managers put around a name."""
    line = line.strip()
    if len(line) > 1 and line[0] == line[-1] and line[0] in "\"'":
        return line[1:-1].replace('""', '"')
    return line


def _stem(name: str) -> str:
    """The name without its suffix, cut short enough for our own suffixes to fit."""
    return os.fsencode(PurePosixPath(name).stem)[:230].decode(errors="ignore") or "document"


def _folded(stem: str) -> str:
    """A key under which stems collide as they would on a file system that ignores case and Unicode normalisation."""
    return ascii(unicodedata.normalize("NFC", stem).casefold())
