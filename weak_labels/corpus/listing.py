"""Lists a job's papers as a stream, so that labelling starts before the listing ends."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from pagefork.errors import PageforkError
from pagefork.reading.skipped import Skipped
from pagefork.storage.disk_dict import DiskDict
from pagefork.weak_labels.corpus.folders import find_inputs
from pagefork.weak_labels.corpus.inputs import PaperInput, exists, papers_in
from pagefork.weak_labels.corpus.selection import Selection

_AHEAD = 8  # The headers of this many shards are read at once, which hides an object store's latency.


class Listing:
    def __init__(
        self,
        locations: Sequence[str],
        selection: Selection,
        find: Callable[[Sequence[str], Skipped], Iterator[PaperInput]] = find_inputs,
    ) -> None:
        if locations and not any(map(exists, locations)):
            raise PageforkError(f"no such file or folder: {', '.join(locations)}")
        self.selection, self.skipped = selection, Skipped()
        self._inputs = DiskDict()
        self._inputs.update((f"{index:012}", item) for index, item in enumerate(find(locations, self.skipped)))
        self._count, self._opened, self._chosen = len(self._inputs), 0, 0
        if not self._count:
            raise PageforkError("\n".join([f"nothing to label is in {', '.join(locations)}", *self.skipped.lines()]))

    @property
    def expected(self) -> int:
        """How many papers there will be, if the shards that are not yet open are like those that are."""
        return round(self._chosen * self._count / self._opened) if self._opened else self._count

    def __iter__(self) -> Iterator[PaperInput]:
        for batch in self.selection.choose(self._batches()):
            self._chosen += len(batch)
            yield from batch
        for entry in self.selection.exclusions.unmatched():
            self.skipped.add("entries of --exclude, which match no paper", entry)

    def _batches(self) -> Iterator[list[PaperInput]]:
        inputs = (PaperInput(*fields) for fields in self._inputs.values())
        with ThreadPoolExecutor(_AHEAD) as threads:
            opening = deque(threads.submit(papers_in, item) for item in islice(inputs, _AHEAD))
            while opening:
                opening.extend(threads.submit(papers_in, item) for item in islice(inputs, 1))
                self._opened += 1
                yield opening.popleft().result()
