"""Resumes a batch of shards: finds the rows that are still valid, and removes the others as they are replaced."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain

from tqdm import tqdm

from pagefork.serving.batch.inputs import InputFile, InputFiles
from pagefork.serving.batch.shards import Row, Shards
from pagefork.storage import files
from pagefork.storage.disk_dict import DiskDict


class Rerun:
    """A stale row stays until its document has been parsed again, so a run that fails or is killed loses nothing."""

    def __init__(self, shards: Shards, inputs: InputFiles) -> None:
        """Takes the inputs that are already done out of `inputs`."""
        self._shards = shards
        self._stale = DiskDict()  # For each source, the shards that have a stale row of it.
        # For each shard, how many of its stale rows have not been replaced yet.
        self._awaited: Counter[str] = Counter()
        self._replaced: dict[str, set[str]] = defaultdict(set)
        self.gone = self.of_other_weights = 0
        done = DiskDict()
        verdicts = files.in_threads(self._judge, self._rows_of(inputs))
        for row, verdict in tqdm(verdicts, "Comparing earlier results", unit=" files", delay=2):
            if verdict == "stale" or row.source in done:
                self._stale[row.source] = [*self._stale.get(row.source, ()), row.shard]
                self._awaited[row.shard] += 1
            else:
                done[row.source] = None
                self.gone += verdict == "gone"
        for source in done:
            inputs.discard(source)
            self.succeed(source)  # A run that was killed may have left a stale row beside its successor.
        self.done = len(done)

    def succeed(self, source: str) -> None:
        """Call it once the document's new row is written. A shard is rewritten once for all its stale rows."""
        for shard in self._stale.pop(source, ()):
            self._replaced[shard].add(source)
            self._awaited[shard] -= 1
            if not self._awaited[shard]:
                self._shards.drop(shard, self._replaced.pop(shard))

    def close(self) -> None:
        while self._replaced:
            self._shards.drop(*self._replaced.popitem())

    def _rows_of(self, inputs: InputFiles) -> Iterator[tuple[Row, InputFile]]:
        """The stored rows of these inputs, each with its input."""
        for row in chain.from_iterable(files.in_threads(self._shards.rows, self._shards.names())):
            if item := inputs.find(row.source):
                yield row, item
            elif row.fingerprint != self._shards.settings.weights.fingerprint:
                self.of_other_weights += 1

    def _judge(self, stored: tuple[Row, InputFile]) -> tuple[Row, str]:
        """Whether the row is fresh or stale, or its file is gone. The file is read only if its stamp has changed."""
        row, item = stored
        if row.fingerprint != self._shards.settings.weights.fingerprint:
            return row, "stale"
        try:
            is_same = (row.stamp and row.stamp == item.stamp()) or row.sha256 == item.sha256()
        except FileNotFoundError:
            return row, "gone"
        except Exception:  # Each store has errors of its own. The worker tries again, and reports them.
            return row, "stale"
        return row, "fresh" if is_same else "stale"
