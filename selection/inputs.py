"""A selection's inputs: the shards of its datasets, the parse results that rank their pages, and its record of both."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any

from tqdm import tqdm

from pagefork.dataset.labels import key
from pagefork.dataset.reader import Dataset
from pagefork.errors import PageforkError
from pagefork.page import Page
from pagefork.selection.criteria import Criteria
from pagefork.selection.shard import Shard
from pagefork.storage import files
from pagefork.storage.disk_dict import DiskDict


class Inputs:
    def __init__(self, locations: Sequence[str], criteria: Criteria, results: Iterable[Page], work: str) -> None:
        self._datasets, self._criteria = [Dataset(location) for location in dict.fromkeys(locations)], criteria
        self._predicted, digest = DiskDict(), hashlib.sha256()
        for page in tqdm(results, "Reading the results", unit=" pages", delay=2):
            self._predicted[key(page.name)] = data = page.to_dict()
            digest.update(json.dumps(data).encode())
        self._results = f"{len(self._predicted)} pages, sha256 {digest.hexdigest()[:16]}" if criteria.error else None
        self.shards: list[Shard] = []
        self._records = [self._add(place, dataset, work) for place, dataset in enumerate(self._datasets)]

    def settings(self) -> dict[str, Any]:
        """Training reads `credit` and `has_only_tables`, as it does of an imported dataset."""
        made = [record["settings"] for record in self._records]
        credits = ("made from LaTeX by pagefork" if "labeller" in own else own.get("credit") for own in made)
        has_only_tables = {bool(own.get("has_only_tables")) for own in made}
        if len(has_only_tables) > 1:
            raise PageforkError("a dataset with labels for its tables alone cannot be mixed with the others")
        return {
            "labels": "selected from other datasets",
            "credit": "; ".join(dict.fromkeys(filter(None, credits))) or None,
            "has_only_tables": has_only_tables.pop(),
            **self._criteria.settings(),
            "results": self._results,
            "datasets": self._records,
        }

    def page_count(self) -> int:
        return sum(files.in_threads(lambda shard: shard.source.page_count(), self.shards))

    def hand_out_results(self) -> None:
        """Writes the results of each shard's pages where its task finds them."""
        has_any = False
        for shard in tqdm(self.shards, "Pairing the results", unit=" shards", delay=2):
            names = (key(entry.name) for _, entries in shard.source.index() for entry in entries)
            if own := {name: self._predicted[name] for name in names if name in self._predicted}:
                files.write(shard.predictions, json.dumps(own).encode())
                has_any = True
        if not has_any:
            raise PageforkError("the results have no page of the datasets; `pagefork parse DATASET` makes such results")

    def _add(self, place: int, dataset: Dataset, work: str) -> dict[str, Any]:
        """Adds the dataset's shards, and returns the output's record of it. People share that, so it has no path."""
        # A shard's work files are named by all that its survey depends on, so that no stale one is ever used.
        asked, digest = [dataset.location, self._criteria.settings(), self._results], hashlib.sha256()
        sizes = [files.sizes_in(f"{dataset.location}/{table}") for table in ("pages", "papers")]
        whole = [file for file in dataset.page_files() if file in sizes[1]]  # A shard counts once it has both files.
        stamps = files.in_threads(files.stamp, (f"{dataset.location}/pages/{file}" for file in whole))
        for file, stamp in zip(whole, stamps, strict=True):
            name = hashlib.sha256(json.dumps([asked, file, stamp]).encode()).hexdigest()[:24]
            own = sizes[0][file], sizes[1][file]
            self.shards.append(Shard(len(self.shards), place, dataset.shard(file), f"{work}/{name}", own))
            digest.update(json.dumps([file, stamp]).encode())
        if not whole:
            raise PageforkError(f"{dataset.location} has no papers/*.parquet for its pages; copy that folder too")
        settings = {name: value for name, value in dataset.settings().items() if name != "labels"}
        return {"name": PurePosixPath(dataset.location).name, "shards": digest.hexdigest()[:16], "settings": settings}
