"""The one way in which a command changes files: it replaces or deletes only what pagefork wrote for the same job.

Each kind of output is a subclass that says how to recognise its own files by their content. A list of what was written
would not survive a copy of the files, and would not notice that a user has edited one.
"""

import hashlib
import json
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from pagefork.errors import OutputError, naming_a_full_disk
from pagefork.storage import files, lock


class Output(ABC):
    """A folder that a job writes to, with names that are relative to it.

    A copy that is sent to a worker may write for as long as the original is held.
    """

    def __init__(self, folder: str, part: str = "") -> None:
        """Jobs on different `part`s of one folder, such as the results of two documents, may run at once."""
        self.folder, self._part = folder.rstrip("/"), part
        self.token = uuid.uuid4().hex
        suffix = "-" + hashlib.sha256(ascii(part).encode()).hexdigest()[:16] if part else ""
        self._lock_file = self.location(f".pagefork{suffix}.lock")
        self._journal = self.location(f".pagefork{suffix}.journal")

    @abstractmethod
    def is_ours(self, name: str) -> bool:
        """Whether the file that exists under this name is one that this kind of job wrote."""

    def location(self, name: str) -> str:
        return f"{self.folder}/{name}"

    @property
    def scratch(self) -> str:
        """A folder for this job alone, which all its workers see. It is removed when the job ends."""
        return self.location(f".pagefork-{self.token}")

    @property
    def was_interrupted(self) -> bool:
        """Whether a job died in the middle of `replace`, so that its files do not belong together."""
        return files.exists(self._journal)

    @property
    def is_locked(self) -> bool:
        """Whether a job holds the output, or died holding it."""
        return files.exists(self._lock_file)

    @contextmanager
    def held(self) -> Iterator[Self]:
        """Keeps other jobs off the output. Every change happens inside this."""
        is_new = not self._part and files.is_local(self.folder) and not files.exists(self.folder)
        self.check_folders("")
        try:
            with naming_a_full_disk(self.folder), lock.locked(self._lock_file, self.token, self._shown) as previous:
                if previous:
                    files.remove_tree(self.location(f".pagefork-{previous}"))
                try:
                    # A full disk must be detected before the scratch folder is removed, which frees space.
                    with naming_a_full_disk(self.folder):
                        yield self
                finally:
                    files.remove_tree(self.scratch)
        finally:
            if is_new:
                files.remove_if_empty(self.folder)

    def confirm(self) -> None:
        """Raises unless this job still holds the output."""
        if lock.holder(self._lock_file) != self.token:
            raise OutputError(f"another job has taken over {self._shown}, so this one stops")

    def check(self, *names: str) -> None:
        """Raises unless each name is free, or has a file of ours. Commands call it before any work."""
        for name in names:
            location = self.location(name)
            if not files.exists(location):
                self.check_folders(name.rpartition("/")[0])
            elif files.is_folder(location):
                raise OutputError(
                    f"{location} is a folder, and pagefork needs that name for a file; give another output"
                )
            elif not self._owns(name):
                raise OutputError(
                    f"{location} exists, and is not as pagefork wrote it for this job; move it, or give another output"
                )

    def check_folders(self, *names: str) -> None:
        """Raises if a file stands where one of these folders must be."""
        if not files.is_local(self.folder):
            return
        for name in names:
            path = Path(files.locate(self.location(name))[1])
            nearest = next(parent for parent in (path, *path.parents) if files.exists(str(parent)))
            if not nearest.is_dir():
                raise OutputError(
                    f"{nearest} is a file, and pagefork needs that name for a folder; give another output"
                )

    def write(self, name: str, data: bytes) -> None:
        self.check(name)
        self.confirm()
        files.write(self.location(name), data)

    def move_in(self, source: str, name: str) -> None:
        """Gives its name to a file that the job has finished elsewhere in the output."""
        self.check(name)
        self.confirm()
        files.move(source, self.location(name))

    def replace(self, contents: Mapping[str, bytes | Path]) -> None:
        """Writes or moves in several files that belong together. The last is the record by which `is_ours` knows the
        rest.

        Until that record is in place, a journal holds their hashes. So after a crash every file is still known to be
        ours.
        """
        self.check(*contents)
        self.confirm()
        staged = dict(contents)
        if files.is_local(self.folder):  # A disk that fills up then does so before anything is replaced.
            for name, content in contents.items():
                if isinstance(content, bytes):
                    files.write(partial := f"{self.scratch}/{uuid.uuid4().hex}", content)
                    staged[name] = Path(files.locate(partial)[1])
        digests = self._journalled() + [_sha256(content) for content in staged.values()]
        files.write(self._journal, json.dumps({"sha256": digests}).encode())
        for name, content in staged.items():
            if isinstance(content, bytes):
                files.write(self.location(name), content)
            else:
                files.move(str(content), self.location(name))
        files.remove(self._journal)

    def remove(self, names: Iterable[str]) -> None:
        """Removes those of the files that are ours, and leaves any others."""

        def remove_one(name: str) -> None:
            if files.exists(self.location(name)) and not files.is_folder(self.location(name)) and self._owns(name):
                files.remove(self.location(name))

        if names := list(names):
            self.confirm()
            files.for_each(remove_one, names)

    def names_in(self, folder: str) -> list[str]:
        return [f"{folder}/{name}" for name in files.names_in(self.location(folder))]

    @property
    def _shown(self) -> str:
        return self.location(self._part) if self._part else self.folder

    def _owns(self, name: str) -> bool:
        try:
            if self.is_ours(name):
                return True
            digests = self._journalled()
            return bool(digests) and files.sha256(self.location(name)) in digests
        except FileNotFoundError:  # It is a link that leads nowhere.
            return False

    def _journalled(self) -> list[str]:
        return list((files.read_object(self._journal) or {}).get("sha256", ()))


class Scratch(Output):
    """For a job that needs only its scratch folder, since each of its results is an output of its own."""

    def is_ours(self, name: str) -> bool:
        return False

    @property
    def _shown(self) -> str:
        return self.folder


def _sha256(content: bytes | Path) -> str:
    return hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else files.sha256(str(content))
