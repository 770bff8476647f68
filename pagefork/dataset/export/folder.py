"""An export's folder. A manifest of its files' hashes tells them from the user's own, and from those that were edited.

New files wait in the scratch folder until the export is whole, so one that fails leaves the earlier export as it was.
"""

import hashlib
import re
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import PurePosixPath
from typing import BinaryIO, Self

from pagefork.errors import OutputError, require_version
from pagefork.storage import files
from pagefork.storage.disk_dict import DiskDict
from pagefork.storage.output import Output

FORMAT_VERSION = 1
MANIFEST = "pagefork-export.sha256"  # It is in the format of `sha256sum`.
_HEADER = re.compile(rb"# pagefork export, format version (\d+): (.*)")
_LINE = re.compile(r"([0-9a-f]{64})  (.+)\n")


class ExportFolder(Output):
    def __init__(self, folder: str, job: str) -> None:
        """`job` has the flags that choose the layout and the side. An export replaces only one with the same."""
        super().__init__(folder)
        self._job = job
        self._earlier = DiskDict()  # For each name, its hashes. After a crash it may have more than one.
        self._earlier_lock = threading.Lock()  # Files are checked on many threads.
        self._new = DiskDict()  # For each name, its hash and the file in which it waits.
        self._streams: dict[str, tuple[BinaryIO, str]] = {}
        self._closing = ExitStack()

    def is_ours(self, name: str) -> bool:
        if name == MANIFEST:
            return bool(_HEADER.match(files.read(self.location(name), 64)))
        with self._earlier_lock:
            digests = self._earlier.get(name, ())
        return bool(digests) and files.sha256(self.location(name)) in digests

    @contextmanager
    def replacing(self) -> Iterator[Self]:
        """Holds the folder. The files that are added inside this take the earlier export's place when it ends."""
        with self.held():
            self._read_manifest()
            files.make_folder(self.scratch)
            with self._closing:
                yield self
            for name, (_, staged) in self._streams.items():
                self._new[name] = files.sha256(staged), staged
            self._commit()

    def add(self, name: str, data: bytes) -> None:
        self.check(name)
        files.write(staged := self._staged(), data)
        self._new[name] = hashlib.sha256(data).hexdigest(), staged

    def stream(self, name: str) -> BinaryIO:
        """The open file of this name, for an index that grows with each page."""
        if name not in self._streams:
            self.check(name)
            fs, path = files.locate(staged := self._staged())
            self._streams[name] = self._closing.enter_context(fs.open(path, "wb")), staged
        return self._streams[name][0]

    def _staged(self) -> str:
        return f"{self.scratch}/{uuid.uuid4().hex}"

    def _read_manifest(self) -> None:
        self.check(MANIFEST)
        if not files.exists(location := self.location(MANIFEST)):
            return
        fs, path = files.locate(location)
        with fs.open(path) as lines:
            for line in lines:
                if header := _HEADER.match(line):
                    require_version(location, int(header[1]), FORMAT_VERSION)
                    if (job := header[2].decode(errors="replace")) != self._job:
                        raise OutputError(
                            f"{self.folder} holds an export that was made with `{job}`; give another output"
                        )
                # An export may come from someone else, and its manifest must not claim a file outside it.
                elif (found := _LINE.fullmatch(line.decode(errors="replace"))) and ".." not in found[2].split("/"):
                    self._earlier[found[2]] = [*self._earlier.get(found[2], ()), found[1]]

    def _commit(self) -> None:
        """While files move, the manifest has both exports' hashes. So after a crash each is still known to be ours."""
        earlier = ((name, digest) for name, digests in self._earlier.items() for digest in digests)
        self._write_manifest(chain(earlier, self._new_digests()))
        moves = ((staged, name) for name, (_, staged) in self._new.items())
        files.for_each(lambda move: self.move_in(*move), moves)
        self._remove_outdated()
        self._write_manifest(self._new_digests())

    def _new_digests(self) -> Iterator[tuple[str, str]]:
        return ((name, digest) for name, (digest, _) in self._new.items())

    def _write_manifest(self, digests: Iterable[tuple[str, str]]) -> None:
        fs, path = files.locate(staged := self._staged())
        with fs.open(path, "wb") as file:
            file.write(f"# pagefork export, format version {FORMAT_VERSION}: {self._job}\n".encode())
            for name, digest in digests:
                file.write(f"{digest}  {name}\n".encode())
        self.move_in(staged, MANIFEST)

    def _remove_outdated(self) -> None:
        outdated, folders = DiskDict(), set[PurePosixPath]()
        for name in (name for name in self._earlier if name not in self._new):
            outdated[name] = None
            folders.update(PurePosixPath(name).parents[:-1])
        files.for_each(lambda name: self.remove([name]), outdated)
        for folder in sorted(folders, reverse=True):
            files.remove_if_empty(self.location(str(folder)))
