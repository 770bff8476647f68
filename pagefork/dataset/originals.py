"""Finds the files that were parsed. People share what is made of them, so a file is never chosen by name alone."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile

from pagefork.dataset.labels import key
from pagefork.errors import PageforkError
from pagefork.reading.folders import SUFFIXES, documents_in
from pagefork.reading.skipped import Skipped
from pagefork.storage import files
from pagefork.storage.disk_dict import DiskDict


class Originals:
    """The files that the user `named`, or else those near the `results`."""

    def __init__(self, results: Sequence[str], named: Sequence[str]) -> None:
        self._results, self._named = results, [Path(location).expanduser() for location in named]
        if missing := [path for path in self._named if not path.exists()]:
            raise PageforkError(f"no such file or folder: {missing[0]}")

    @contextmanager
    def find(self, stem: str, sha256: str | None, source: str | None = None) -> Iterator[Path | None]:
        """The file that has this hash, which may still be at `source`. With no hash, only a named file will do."""
        if source and not self._named and not files.is_local(source):
            with NamedTemporaryFile(prefix="pagefork-input-") as copy:
                fs, path = files.locate(source)
                if fs.isfile(path):
                    fs.get_file(path, copy.name)
                if files.sha256(copy.name) == sha256:
                    yield Path(copy.name)
                    return
        recorded = [files.locate(source)[1]] if source and files.is_local(source) else []
        found = self._first(recorded, sha256)
        yield found or (self._first(self._by_stem.get(key(stem), ()), sha256) if sha256 or self._named else None)

    @staticmethod
    def _first(locations: Sequence[str], sha256: str | None) -> Path | None:
        existing = (path for path in map(Path, locations) if path.is_file())
        return next((path for path in existing if not sha256 or files.sha256(str(path)) == sha256), None)

    @cached_property
    def _by_stem(self) -> DiskDict:
        found = DiskDict()
        for path in self._in_named() if self._named else self._near():
            stem = key(path.stem).encode(errors="replace").decode()
            found[stem] = [*found.get(stem, ()), str(path)]
        return found

    def _in_named(self) -> Iterator[Path]:
        for path in self._named:
            if path.is_dir():
                yield from (Path(document) for document, _ in documents_in(str(path.absolute()), Skipped()))
            else:
                yield path

    def _near(self) -> Iterator[Path]:
        """The documents beside the results, one folder up and in the current folder, and then those one level below."""
        paths = [Path(location) for location in self._results if files.is_local(location)]
        folders = dict.fromkeys([*(folder for path in paths for folder in (path, path.parent)), Path.cwd()])
        for pattern in ("*", "*/*"):
            for folder in folders:
                yield from (path for path in folder.glob(pattern) if path.suffix.lower() in SUFFIXES)
