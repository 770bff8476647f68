"""Lists the files to parse, from the paths, datasets and manifests that the user names. The list is kept on disk."""

import hashlib
import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pagefork.dataset.export.selection import Selection
from pagefork.dataset.reader import PAGES, Dataset, Group
from pagefork.errors import PageforkError
from pagefork.reading.folders import documents_in
from pagefork.reading.skipped import Skipped
from pagefork.storage import files
from pagefork.storage.disk_dict import DiskDict
from pagefork.storage.parquet import is_our_shard, shards_in


class InputFile(NamedTuple):
    location: str  # An absolute path, or a URL.
    stem: str  # The path of its results within the output, without a suffix.
    shares_stem: bool = False
    # For a dataset's page: the dataset, the Parquet file, the row group and the row. `location` then only names it.
    row: tuple[str, str, int, int] | None = None

    @property
    def shown(self) -> str:
        """The location as text that can be printed and stored, since a file's name need not be valid Unicode."""
        return os.fsencode(self.location).decode(errors="backslashreplace")

    @property
    def tag(self) -> str:
        return hashlib.sha256(os.fsencode(self.location)).hexdigest()[:16]

    def stamp(self) -> str | None:
        """A short text that changes whenever the input does."""
        return files.stamp(f"{self.row[0]}/pages/{self.row[1]}" if self.row else self.location)

    def sha256(self) -> str:
        return hashlib.sha256(self.page_image()).hexdigest() if self.row else files.sha256(self.location)

    def page_image(self) -> bytes:
        """The image file of a dataset's page."""
        assert self.row
        dataset, file, group, row = self.row
        ((_, image),) = Dataset(dataset).read(Group(file, group, [row]))
        return image


class InputFiles:
    """The files of a batch. Each appears once, however often it is named."""

    def __init__(self, found: Iterable[InputFile]) -> None:
        self._inputs, self._stems = DiskDict(), DiskDict()
        for item in found:
            if item.shown not in self._inputs:
                self._inputs[item.shown] = item
                self._stems[_folded(item.stem)] = _folded(item.stem) in self._stems

    def find(self, shown: str) -> InputFile | None:
        found = self._inputs.get(shown)
        return InputFile(*found) if found else None

    def tag(self) -> str:
        """An identifier that is the same whenever the same command is run."""
        return f"{next(iter(self)).tag}-{len(self)}"

    def discard(self, shown: str) -> None:
        self._inputs.pop(shown, None)

    def __len__(self) -> int:
        return len(self._inputs)

    def __iter__(self) -> Iterator[InputFile]:
        for location, stem, _, row in self._inputs.values():
            yield InputFile(location, stem, self._stems[_folded(stem)], row)


def search(location: str, skipped: Skipped) -> Iterator[InputFile]:
    """Yields a file, or all the documents under a folder. Their results keep their subfolders.

    A dataset's folder that holds no documents yields its pages.
    """
    if not files.is_folder(location):
        yield InputFile(location, _stem(PurePosixPath(files.locate(location)[1]).name))
    elif _is_only_a_dataset(location):
        yield from pages_of(Selection(Dataset(location), verified_only=False))
    else:
        for document, path in documents_in(location, skipped):
            yield InputFile(document, str(path.parent / _stem(path.name)))


def pages_of(selection: Selection) -> Iterator[InputFile]:
    """The chosen pages of a dataset, each as an image that has the page's name."""
    dataset = selection.dataset.location
    for group, entries in selection.dataset.index():
        for row, entry in enumerate(entries):
            if selection.is_chosen(entry):
                name = f"{entry.name.replace('/', '_')}.png"
                yield InputFile(f"{dataset}/{name}", _stem(name), row=(dataset, group.file, group.number, row))


def _is_only_a_dataset(folder: str) -> bool:
    shards = shards_in(f"{folder.rstrip('/')}/pages")
    if not shards or next(documents_in(folder, Skipped()), None):
        return False
    return any(is_our_shard(f"{folder.rstrip('/')}/pages/{name}", PAGES) for name in shards)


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
