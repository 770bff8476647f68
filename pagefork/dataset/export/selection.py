"""Chooses the pages of an export, and puts each on the side of the split that training would."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from pagefork.dataset.page_list import PageList
from pagefork.dataset.reader import Dataset, Entry, Group
from pagefork.dataset.split import SPLITS, VALIDATION_SHARE, is_held_out, lot_of, share_that_holds_out_one
from pagefork.page import Page
from pagefork.reading.skipped import Skipped


@dataclass(frozen=True)
class Selection:
    dataset: Dataset
    splits: tuple[str, ...] = SPLITS
    validation_share: float = VALIDATION_SHARE
    verified_only: bool = True
    excluded: PageList = field(default_factory=PageList)
    with_trainable: bool = False  # Whether the training side also takes pages that can train, though not verified.
    only: frozenset[Entry] | None = None

    def entries(self) -> Iterator[Entry]:
        """Every page, chosen or not."""
        return (entry for _, entries in self._index() for entry in entries)

    def labels(self) -> Iterator[Page]:
        """The page of each of the `entries`."""
        return self.dataset.labels()

    def is_trusted(self, entry: Entry) -> bool:
        """The validation side is the truth of a trainer's scores, so it takes only verified pages."""
        if entry.verified or not self.verified_only:
            return True
        return self.with_trainable and entry.can_train and self.split_of(entry) == "train"

    def is_usable(self, entry: Entry) -> bool:
        return self.is_trusted(entry) and entry.name not in self.excluded

    def is_chosen(self, entry: Entry) -> bool:
        return self.is_usable(entry) and self.split_of(entry) in self.splits and (not self.only or entry in self.only)

    def split_of(self, entry: Entry) -> str:
        return "validation" if is_held_out(entry.paper_id, self._share) else "train"

    def pages(self, skipped: Skipped) -> Iterator[tuple[Entry, Page, bytes]]:
        """Each chosen page, with its image file. One row group is in memory at a time."""
        for group, entries in self._index():
            if rows := [row for row, entry in enumerate(entries) if self.is_chosen(entry)]:
                for row, (page, image) in zip(rows, self.dataset.read(group._replace(rows=rows)), strict=True):
                    yield entries[row], page, image

    def has_only_tables(self) -> bool:
        return bool(self.dataset.settings().get("has_only_tables"))

    @cached_property
    def _share(self) -> float:
        counted = (e for e in self.entries() if (e.verified or not self.verified_only) and e.name not in self.excluded)
        return share_that_holds_out_one((lot_of(entry.paper_id) for entry in counted), self.validation_share)

    def _index(self) -> Iterator[tuple[Group, list[Entry]]]:
        # Asked for all files at once, the index would run ahead of a slow reader and pile up in memory.
        for file in self.dataset.page_files():
            yield from self.dataset.index([file])
