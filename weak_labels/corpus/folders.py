"""Tells a folder that is one paper from a folder of papers, and accounts for every file in it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from pagefork.reading.skipped import Skipped
from pagefork.weak_labels.compiling.project import DOCUMENTS, USUAL_NAMES, has_class, is_supplement
from pagefork.weak_labels.compiling.readme import README_NAMES
from pagefork.weak_labels.corpus.inputs import PaperInput, as_unicode, matches, without_suffix

_PEEK_BYTES = 1 << 20  # How much of a `.tex` file is read to find its class and the files that it uses.
_MOST_IN_A_PAPER = 3  # A paper's folder may also hold a draft, a template or its own archive. More make a collection.
_ARCHIVE = re.compile(r"\.(tar\.gz|tgz|tar|gz|zip)$", re.IGNORECASE)
_OTHER_GZIP = re.compile(r"\.(synctex|csv|tsv|txt|dat|json|jsonl|eps|ps|pdf|log)\.gz$", re.IGNORECASE)


def find_inputs(locations: Iterable[str], skipped: Skipped | None = None) -> Iterator[PaperInput]:
    """Yields the papers at these locations. Files in a folder that belong to no paper are counted in `skipped`."""
    for location in locations:
        fs, paths = matches(location)
        for path in paths:
            if fs.isdir(path):
                yield from _Folder(fs, path.rstrip("/") or "/").papers(skipped or Skipped())
            else:
                yield PaperInput(without_suffix(PurePosixPath(path).name), fs.unstrip_protocol(path))


@dataclass
class _Folder:
    fs: Any
    path: str

    def papers(self, skipped: Skipped) -> Iterator[PaperInput]:
        if self._is_one_paper():
            if not self._has_readme:
                self._count_other_papers(skipped)
            yield PaperInput(as_unicode(PurePosixPath(self.path).name), self.fs.unstrip_protocol(self.path))
            return
        # A document that uses the files beside it gets all of them that are not papers themselves.
        needing = [main for main in self._mains if self._uses_other_files(main)]
        others = {*self._mains, *self._other_papers()} if needing else set()
        shared = tuple(name for name in self._entries if name not in others and name[0] != ".") if needing else ()
        is_shared, is_main, is_needing = set(shared), set(self._mains), set(needing)
        for name, is_folder in self._entries.items():
            if name.startswith("."):
                skipped.add("hidden files and folders", self._at(name))
            elif name in is_needing:
                yield PaperInput(self._paper_name(name), self.fs.unstrip_protocol(self.path), members=(name, *shared))
            elif name in is_shared:
                continue
            elif is_folder:
                yield from _Folder(self.fs, self._at(name)).papers(skipped)
            elif name in is_main or _is_archive(name):
                yield PaperInput(self._paper_name(name), self.fs.unstrip_protocol(self._at(name)))
            elif name in self._texts:
                skipped.add("TeX files with no \\documentclass of a paper", self._at(name))
            else:
                skipped.add("files that are neither an archive nor a .tex file", self._at(name))

    def _count_other_papers(self, skipped: Skipped) -> None:
        if len(self._mains) > 1:
            reason = "further documents in a paper's folder, of which only one is labelled"
            skipped.add(reason, self._at(" or ".join(self._mains)), len(self._mains) - 1)
        for name in self._other_papers():
            skipped.add("archives and folders in a paper's folder; name them to label them", self._at(name))

    def _is_one_paper(self) -> bool:
        if self._has_readme:
            return True
        documents = [main for main in self._mains if not is_supplement(main)] or self._mains
        if not documents:
            return False
        count = len(documents) + sum(1 for _ in zip(self._other_papers(), range(_MOST_IN_A_PAPER), strict=False))
        is_project = any(_stem(main) in USUAL_NAMES or self._uses_other_files(main) for main in documents)
        return count == 1 or (count <= _MOST_IN_A_PAPER and is_project)

    def _other_papers(self) -> Iterator[str]:
        """The archives, and the folders that hold a paper and that no document here reads from."""
        paths = (path for text in self._texts.values() for path in _arguments(text) if "/" in path)
        used = {"anc", *(path.removeprefix("./").partition("/")[0].lower() for path in paths)}  # `anc` is arXiv's data.
        for name, is_folder in self._entries.items():
            if name.startswith(".") or name.lower() in used:
                continue
            if any(_Folder(self.fs, self._at(name)).papers(Skipped())) if is_folder else _is_archive(name):
                yield name

    def _uses_other_files(self, main: str) -> bool:
        parts = (part for argument in _arguments(self._texts[main]) for part in argument.split("/") if part)
        own, words = _stem(main), {word for part in parts for word in (part.lower(), _stem(part))}
        has_bibliography = f"{PurePosixPath(main).stem}.bbl" in self._entries
        return has_bibliography or not (words - {own}).isdisjoint(self._stems)

    def _paper_name(self, name: str) -> str:
        is_usual = name in self._texts and _stem(name) in USUAL_NAMES
        return as_unicode(PurePosixPath(self.path).name) if is_usual else without_suffix(name)

    def _at(self, name: str) -> str:
        return f"{self.path.rstrip('/')}/{name}"

    @cached_property
    def _entries(self) -> dict[str, bool]:
        """The name of each entry, and whether it is a folder."""
        listed = sorted(self.fs.ls(self.path, detail=True), key=lambda info: info["name"].rstrip("/"))
        return {
            PurePosixPath(info["name"]).name: info["type"] == "directory"
            or bool(info.get("islink") and self.fs.isdir(info["name"]))
            for info in listed
            if info["name"].rstrip("/") != self.path
        }

    @cached_property
    def _stems(self) -> set[str]:
        """The stems of the entries that a document could use."""
        mains = set(self._mains)
        return {_stem(name) for name in self._entries if name not in mains and not _is_archive(name)}

    @cached_property
    def _texts(self) -> dict[str, str]:
        names = (name for name in self._entries if name.lower().endswith(DOCUMENTS) and not name.startswith("."))
        return {
            name: self.fs.cat_file(self._at(name), start=0, end=_PEEK_BYTES).decode("latin-1")
            for name in names
            if self.fs.isfile(self._at(name)) and self.fs.size(self._at(name))
        }

    @cached_property
    def _mains(self) -> list[str]:
        return [name for name, text in self._texts.items() if has_class(text)]

    @property
    def _has_readme(self) -> bool:
        return any(name.lower() in README_NAMES for name in self._entries)


def _is_archive(name: str) -> bool:
    return bool(_ARCHIVE.search(name)) and not _OTHER_GZIP.search(name)


def _stem(name: str) -> str:
    return PurePosixPath(name).stem.lower()


def _arguments(text: str) -> list[str]:
    """What may be names of files: each item of an argument in braces, and what follows `\\input`."""
    found = re.findall(r"\{([^{}\\\n]{1,200})\}|\\input +(\S+)", text)
    return [item.strip(' "') for groups in found for item in "".join(groups).split(",")]
