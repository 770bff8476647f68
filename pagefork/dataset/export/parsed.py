"""Chooses among parse results as among a dataset's pages. Only the pages that are chosen are drawn."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field

from pagefork.dataset.export.selection import Selection
from pagefork.dataset.originals import Originals
from pagefork.dataset.reader import Entry
from pagefork.dataset.results import Result, Results, as_uncorrected
from pagefork.errors import PageforkError
from pagefork.page import Page
from pagefork.reading.render import open_pages
from pagefork.reading.skipped import Skipped


@dataclass(frozen=True)
class ParsedSelection(Selection):
    """Its `dataset` gives only the location."""

    results: Results = field(kw_only=True)
    originals: Originals = field(kw_only=True)

    def entries(self) -> Iterator[Entry]:
        return (entry for result in self.results.read(Skipped()) for entry, _ in _labelled(result))

    def labels(self) -> Iterator[Page]:
        return (page for result in self.results.read(Skipped()) for _, page in _labelled(result))

    def pages(self, skipped: Skipped) -> Iterator[tuple[Entry, Page, bytes]]:
        for result in self.results.read(skipped):
            if chosen := [(entry, page) for entry, page in _labelled(result) if self.is_chosen(entry)]:
                yield from self._drawn(result, chosen, skipped)

    def has_only_tables(self) -> bool:
        return False

    def _drawn(
        self, result: Result, chosen: list[tuple[Entry, Page]], skipped: Skipped
    ) -> Iterator[tuple[Entry, Page, bytes]]:
        with self.originals.find(result.stem, result.sha256, result.source) as path:
            if not path:
                skipped.add("pages whose file was not found; name it with --files", result.stem, len(chosen))
                return
            opened = None
            for entry, page in chosen:
                try:
                    opened = opened or open_pages(path)
                    if page.page_index >= opened.count:
                        raise PageforkError("the file has no such page")
                    image = opened.draw(page.page_index).image
                except PageforkError as error:
                    skipped.add("pages that cannot be drawn", f"{page.name}: {error}")
                    continue
                image.save(png := io.BytesIO(), "PNG", compress_level=2)
                yield entry, page, png.getvalue()


def _labelled(result: Result) -> Iterator[tuple[Entry, Page]]:
    for page in result.pages:
        own = as_uncorrected(page) if page.name in result.uncorrected else page
        yield Entry(result.document, own.name, not own.problems, own.can_train), own
