"""From what the user names to the files to parse. The list is kept on disk."""

import hashlib
import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pagefork.errors import PageforkError
from pagefork.render import SUFFIXES
from pagefork.serving.batch import storage
from pagefork.spool import Spool

FIGURES = ".figures"  # the end of the name of a folder that we wrote


class Input(NamedTuple):
    location: str  # an absolute path, or a URL
    stem: str  # of its results, below the output
    shares_stem: bool = False

    @property
    def shown(self) -> str:
        """A file's name need not be valid Unicode."""
        return os.fsencode(self.location).decode(errors="backslashreplace")

    @property
    def tag(self) -> str:
        return hashlib.sha256(os.fsencode(self.location)).hexdigest()[:16]


class Inputs:
    """Each once, however often it is named."""

    def __init__(self, found: Iterable[Input]) -> None:
        self._inputs, self._stems = Spool(), Spool()
        for item in found:
            if item.shown not in self._inputs:
                self._inputs[item.shown] = item
                self._stems[_folded(item.stem)] = _folded(item.stem) in self._stems

    def discard(self, shown: str) -> bool:
        return self._inputs.pop(shown, None) is not None

    def __len__(self) -> int:
        return len(self._inputs)

    def __iter__(self) -> Iterator[Input]:
        return (Input(location, stem, self._stems[_folded(stem)]) for location, stem, _ in self._inputs.values())


def search(location: str) -> Iterator[Input]:
    """A file, or the documents in and below a folder, whose results keep their subfolders."""
    fs, root = storage.locate(location)
    if not fs.isdir(root):
        yield Input(location, _stem(PurePosixPath(root).name))
        return
    is_local = storage.is_local(location)
    for folder, subfolders, names in os.walk(root, onerror=_refuse) if is_local else fs.walk(root, on_error="raise"):
        subfolders[:] = [name for name in subfolders if not name.startswith(".") and not name.endswith(FIGURES)]
        for name in names:
            if name.lower().endswith(SUFFIXES) and not name.startswith("."):
                path = PurePosixPath(folder, name)
                stem = PurePosixPath(folder).relative_to(root) / _stem(name)
                if ".." not in stem.parts:  # an object's key may have that
                    yield Input(str(path) if is_local else fs.unstrip_protocol(str(path)), str(stem))


def read_manifest(location: str) -> Iterator[Input]:
    """A path or a URL a line. A relative path starts from the manifest's folder."""
    fs, path = storage.locate(location)
    folder = location.rpartition("/")[0]
    try:
        with fs.open(path, "rt", encoding="utf-8-sig", compression="infer") as lines:
            for line in filter(None, map(str.strip, lines)):
                if "://" not in line:
                    is_here = storage.is_local(location)
                    line = os.path.normpath(Path(path).parent / line) if is_here else f"{folder}/{line}"
                yield Input(line, _stem(PurePosixPath(line).name))
    except (OSError, UnicodeDecodeError) as error:
        raise PageforkError(f"the manifest {location} is not a readable list in UTF-8: {error}") from error


def _refuse(error: OSError) -> None:
    raise PageforkError(f"{error.filename} cannot be listed: {error.strerror}")


def _stem(name: str) -> str:
    """Short enough to take our suffixes."""
    return os.fsencode(PurePosixPath(name).stem)[:230].decode(errors="ignore") or "document"


def _folded(stem: str) -> str:
    """Some file systems tell neither case nor the forms of an accent apart."""
    return ascii(unicodedata.normalize("NFC", stem).casefold())
