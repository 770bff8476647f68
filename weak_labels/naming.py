"""Gives each source its id, so that other bytes never share one and the same bytes never have two."""

from collections.abc import Mapping

from pagefork.dataset.variants import source_of
from pagefork.storage.disk_dict import DiskDict


class SourceIds:
    def __init__(self, labelled: Mapping[str, str]) -> None:
        """`labelled` has the sha256 of each paper that the dataset already has."""
        self._taken, self._known, self._met = DiskDict(), DiskDict(), DiskDict()
        for paper_id, sha256 in labelled.items():
            self._taken[source_of(paper_id)] = True
            self._known[sha256] = source_of(paper_id)

    def give(self, name: str, sha256: str) -> str | None:
        """The id of an input, or None if this job has already met the same bytes."""
        if sha256 in self._met:
            return None
        source_id = self._known.get(sha256) or (f"{name}~{sha256[:8]}" if name in self._taken else name)
        self._met[sha256] = self._taken[source_id] = True
        return source_id
