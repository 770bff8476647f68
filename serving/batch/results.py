"""One document's result as files: STEM.json, STEM.md, STEM.html and STEM.figures/.

STEM.json is the record. Its `source` says which input and settings it is for, and has hashes of what was written.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any, Self
from urllib.parse import quote

from pagefork.api.document import Document
from pagefork.api.hashes import hash_of_page, hash_of_pages
from pagefork.api.options import Options, page_ranges
from pagefork.errors import OutputError
from pagefork.formats.html import to_html
from pagefork.formats.markdown import to_markdown
from pagefork.formats.passages import passages
from pagefork.page import BLOCKS
from pagefork.reading.folders import FIGURES
from pagefork.serving.batch.inputs import InputFile
from pagefork.serving.batch.settings import ParseSettings
from pagefork.storage import files
from pagefork.storage.output import Output

_TEXTS = (".md", ".html")
# A figure's name has its page, its region, and the start of its own hash.
_FIGURE = re.compile(r"(\d+)-(\d+)-([0-9a-f]{8})\.png")

Figures = Mapping[tuple[int, int], str]


class ResultFiles(Output):
    def __init__(self, root: str, stem: str, item: InputFile, sha256: str | None, settings: ParseSettings) -> None:
        super().__init__(root, stem)
        self._stem, self._item, self._sha256, self._settings = stem, item, sha256, settings
        self._figures: dict[tuple[int, int], str] = {}
        self._read_record()

    @classmethod
    def of(cls, root: str, item: InputFile, sha256: str | None, settings: ParseSettings) -> Self:
        """The result files of an input. They are named STEM, or STEM~HASH if that name belongs to another input."""
        plain = cls(root, item.stem, item, sha256, settings)
        if plain._is_of_this_input() or not (plain._source or item.shares_stem):
            return plain
        return cls(root, f"{item.stem}~{item.tag[:8]}", item, sha256, settings)

    def is_ours(self, name: str) -> bool:
        suffix = name.removeprefix(self._stem)
        if suffix.startswith(f"{FIGURES}/"):
            figure = _FIGURE.fullmatch(PurePosixPath(name).name)
            return bool(figure and files.sha256(self.location(name)).startswith(figure[3]))
        if not self._is_of_this_input():
            return False
        if (written := self._source.get("written")) is None:
            return suffix == ".json" or self._is_unedited(suffix)
        if suffix == ".json":
            return written.get("pages") == hash_of_pages(self._stored["pages"])
        return written.get(suffix) == files.sha256(self.location(name))

    def is_done(self) -> bool:
        source = self._source
        return (
            source.get("sha256") == self._sha256
            and source.get("complete") is True
            and not self._settings.differences(source["settings"])
            and all(files.exists(self.location(self._stem + suffix)) for suffix in _TEXTS)
            and not self.was_interrupted
        )

    def check_unclaimed(self) -> None:
        """The check that needs no hash of the input: without a record, any file under these names is someone else's."""
        if not self._source:
            self.check_replaceable()

    def check_replaceable(self) -> None:
        """Raises unless the result may be replaced. It rereads the record, which another job may have just written."""
        self._read_record()
        self.check_folders(self._stem + FIGURES)
        self.check(*(self._stem + suffix for suffix in (".json", *_TEXTS)), *self._figure_files())
        if self._source and (lost := self._what_would_be_lost()):
            raise OutputError(
                f"{self.location(self._stem)}.json holds {lost}, which this run leaves out; "
                "give another output, or delete that result"
            )

    def tidy(self) -> None:
        """For a finished result: clears what a job left that was killed just after it wrote it, and migrates it."""
        if "written" in self._source and not self.is_locked:
            return
        with self.held():
            if "written" in self._source:
                return
            # The first release recorded no hashes, without which edits and new weights do not show.
            unedited = (suffix for suffix in _TEXTS if self._is_unedited(suffix))
            written = {suffix: files.sha256(self.location(self._stem + suffix)) for suffix in unedited}
            written["pages"] = hash_of_pages(self._stored["pages"])
            source = self._source | {"settings": self._settings.record(), "written": written}
            self.write(f"{self._stem}.json", json.dumps(self._stored | {"source": source}, ensure_ascii=False).encode())

    def add_figure(self, page_index: int, number: int, png: bytes) -> None:
        """Writes a figure. Its name has its hash, so an earlier result's figures stay until that result is replaced."""
        name = f"{self._stem}{FIGURES}/{page_index}-{number}-{hashlib.sha256(png).hexdigest()[:8]}.png"
        self.write(name, png)
        self._figures[page_index, number] = name

    def save(self, document: Document, *, complete: bool) -> None:
        """Writes the result. One that lacks pages does not replace a complete result of the same file."""
        if not complete and self._source.get("complete") and self._source["sha256"] == self._sha256:
            return
        read = passages(document.pages, _links(self._figures), furniture=self._settings.options.furniture)
        texts = {".md": to_markdown(read).encode(), ".html": to_html(read).encode()}
        written = {suffix: hashlib.sha256(text).hexdigest() for suffix, text in texts.items()}
        pages = [page.to_dict() for page in document.pages]
        source = {
            "location": self._item.tag,
            "sha256": self._sha256,
            "settings": self._settings.record(),
            "complete": complete,
            "written": written | {"pages": hash_of_pages(pages), "each_page": list(map(hash_of_page, pages))},
        }
        texts[".json"] = document.to_json(source=source).encode()
        self.replace({self._stem + suffix: text for suffix, text in texts.items()})
        self.remove(set(self._figure_files()) - set(self._figures.values()))

    def _read_record(self) -> None:
        self._stored: dict[str, Any] = files.read_object(self.location(f"{self._stem}.json")) or {}
        self._source: dict[str, Any] = {}
        match self._stored:
            case {"format_version": _, "pages": list(), "source": {"location": _, "sha256": _, "settings": dict()}}:
                self._source = self._stored["source"]

    def _is_of_this_input(self) -> bool:
        """Whether the record is for this input. A file that has moved is recognised by its hash."""
        if self._source.get("location") == self._item.tag:
            return True
        return bool(self._source) and self._source["sha256"] == self._sha256 and not self._item.shares_stem

    def _is_unedited(self, suffix: str) -> bool:
        """For a record without hashes: the text is no newer than the record, or is what the record's pages give."""
        text, record = (self.location(self._stem + own) for own in (suffix, ".json"))
        if files.modified(text) <= files.modified(record):
            return True
        found = ((_FIGURE.fullmatch(PurePosixPath(name).name), name) for name in self._figure_files())
        figures = {(int(figure[1]), int(figure[2])): name for figure, name in found if figure}
        # Only the first release wrote such records, and it tied no footnotes and typeset no formulas.
        read = passages(Document.from_dict(self._stored).pages, _links(figures), ties_notes=False)
        return files.read(text) == (to_markdown(read) if suffix == ".md" else to_html(read, mathml=False)).encode()

    def _figure_files(self) -> list[str]:
        return [name for name in self.names_in(self._stem + FIGURES) if _FIGURE.fullmatch(PurePosixPath(name).name)]

    def _what_would_be_lost(self) -> str | None:
        new, recorded = self._settings.options, self._source["settings"]
        old = Options(layout_only=recorded["layout_only"], categories=tuple(recorded["categories"]))
        if categories := [category for category in BLOCKS if old.wants(category) and not new.wants(category)]:
            return f"the content of blocks such as {categories[0]}"
        if new.effort == "fast" and any(
            page.get("route") != "text_layer" and page["regions"] for page in self._stored["pages"]
        ):
            return "what the model read"
        if new.pages:
            wanted = page_ranges(new.pages)
            for page in self._stored["pages"]:
                if not any(page["page_index"] in indexes for indexes in wanted):
                    return f"page {page['page_index'] + 1}"
        return None


def _links(figures: Figures) -> Figures:
    return {place: quote("/".join(PurePosixPath(name).parts[-2:])) for place, name in figures.items()}
