"""A run of `pagefork train layout`. It keeps its examples and each epoch's weights, so the same command resumes it."""

import hashlib
import io
import json
import random
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
from tqdm import tqdm, trange

from pagefork.dataset import Dataset
from pagefork.dataset.page_list import PageList
from pagefork.dataset.reader import Entry
from pagefork.dataset.split import lot_of
from pagefork.errors import PageforkError, TooLargeError
from pagefork.layout import network
from pagefork.layout.features import Features
from pagefork.page import Page
from pagefork.reading.render import open_pages
from pagefork.storage import files
from pagefork.storage.output import Output
from pagefork.training.config import VerifiedOnly
from pagefork.training.data.sides import HeldOut, is_taken, one_of_each
from pagefork.training.layout.examples import Example, example_of

MODEL, RECORD = network.FILE, "layout.json"
MAX_PAGES = 50_000  # All examples are held in memory, at about 150 kB a page.
_MARK = "pagefork layout"
_ARRAYS = len(Features._fields) + len(Example._fields) - 1
_PAPERS_AT_ONCE = 64


@dataclass(frozen=True)
class LayoutRun:
    datasets: Sequence[str]
    start: bytes | None  # The weights to begin with. With None the network is new.
    epochs: int
    learning_rate: float
    validation_share: float
    excluded: PageList
    verified_only: VerifiedOnly


class LayoutFolder(Output):
    def is_ours(self, name: str) -> bool:
        if name.endswith(".npz") and name != MODEL:
            return (
                zipfile.is_zipfile(path := self.location(name)) and f"{_MARK}.npy" in zipfile.ZipFile(path).namelist()
            )
        record = self.record()
        return _MARK in record and (
            name == RECORD or record["sha256"] == _digest(Path(self.location(name)).read_bytes())
        )

    def record(self) -> dict[str, Any]:
        return files.read_object(self.location(RECORD)) or {}


def train_layout(run: LayoutRun, output: str) -> dict[str, Any]:
    """Returns the run's record, which has its counts of pages and its scores."""
    folder = LayoutFolder(output)
    folder.check(MODEL, RECORD)
    with folder.held():
        counts, training, validation, names = _examples(run, folder)
        from pagefork.training.layout.fit import Fit, new_weights, scores

        settings = {"epochs": run.epochs, "learning_rate": run.learning_rate, "start": run.start and _digest(run.start)}
        job, earlier = _digest(repr((settings, names)).encode()), folder.record()
        start = network.load(run.start) if run.start else new_weights(training[0].features)
        record: dict[str, Any] = {_MARK: job, **settings, "pages": counts, "epochs_done": 0}
        record["before"] = scores(start, validation) if run.start and validation else {}
        if earlier.get(_MARK) == job and Path(output, MODEL).exists():
            record, start = earlier, network.load(Path(output, MODEL).read_bytes())
        fit, done = Fit(start), record["epochs_done"]
        for epoch in trange(done, run.epochs, initial=done, total=run.epochs, unit=" epochs"):
            loss = fit.epoch(training, epoch, run.epochs, run.learning_rate)
            data, is_last = network.to_bytes(fit.weights), epoch + 1 == run.epochs
            record |= {"epochs_done": epoch + 1, "loss": loss, "sha256": _digest(data)}
            record["after"] = scores(network.load(data), validation) if is_last and validation else {}
            folder.replace({MODEL: data, RECORD: json.dumps(record, indent=2).encode() + b"\n"})
    return record


def _examples(run: LayoutRun, folder: LayoutFolder) -> tuple[Counter[str], list[Example], list[Example], list[str]]:
    """The counts of pages, the examples that train, those that validate, and the names of the files that have them."""
    counts, names, sides = Counter[str](), list[str](), (list[Example](), list[Example]())
    datasets = list(map(Dataset, run.datasets))
    held_out = _held_out(run, datasets)
    for dataset in datasets:
        papers = _usable_pages(dataset, run, held_out, counts)
        if sum(map(len, papers.values())) + sum(map(len, sides)) > MAX_PAGES:
            raise TooLargeError(f"the layout model trains on at most {MAX_PAGES:,} pages")
        is_varied = {paper: lot_of(paper) not in held_out for paper in papers}
        keys = {
            paper: (network.FORMAT_VERSION, is_varied[paper], list(map(asdict, own))) for paper, own in papers.items()
        }
        own_names = {paper: f"examples/{_digest(repr(key).encode())[:24]}.npz" for paper, key in keys.items()}
        folder.check(*own_names.values())
        lacking = {paper for paper, name in own_names.items() if not files.exists(folder.location(name))}
        pdfs = dataset.pdfs(lacking.__contains__)
        with (
            ProcessPoolExecutor(mp_context=get_context("spawn")) as pool,
            tqdm(total=len(lacking), unit=" papers") as bar,
        ):
            while batch := list(islice(pdfs, _PAPERS_AT_ONCE)):
                work = {paper: pool.submit(_packed, pdf, papers[paper], is_varied[paper]) for paper, pdf in batch}
                for paper, packed in work.items():
                    folder.write(own_names[paper], packed.result())
                    bar.update()
        for paper, name in sorted(own_names.items()):
            found = list(_unpacked(folder.location(name))) if files.exists(folder.location(name)) else []
            sides[not is_varied[paper]].extend(found)
            counts["training" if is_varied[paper] else "validation"] += len(found)
            counts["with no text layer"] += len(papers[paper]) - len(found)
            names.append(name)
    if not sides[0]:
        left = ", ".join(f"{count:,} {reason}" for reason, count in (+counts).items())
        raise PageforkError(f"no page can train, since the layout model needs verified pages of PDFs; there are {left}")
    return +counts, *sides, names


def _held_out(run: LayoutRun, datasets: Sequence[Dataset]) -> HeldOut:
    taken = [
        [each for each in _entries(dataset) if is_taken(each, run.verified_only) and each.name not in run.excluded]
        for dataset in datasets
    ]

    def can_spare(held: HeldOut) -> bool:
        return all(any(lot_of(entry.paper_id) not in held for entry in own) for own in taken if own)

    lots = ((lot_of(entry.paper_id) for entry in own if entry.verified) for own in taken)
    return one_of_each(run.validation_share, lots, can_spare, is_mix=len(datasets) > 1)


def _entries(dataset: Dataset) -> Iterator[Entry]:
    return (entry for _, entries in dataset.index() for entry in entries)


def _usable_pages(dataset: Dataset, run: LayoutRun, held_out: HeldOut, counts: Counter[str]) -> dict[str, list[Page]]:
    papers = defaultdict[str, list[Page]](list)
    for entry, page in zip(_entries(dataset), dataset.labels(), strict=True):
        if not is_taken(entry, lot_of(entry.paper_id) in held_out or run.verified_only):
            counts["unverified"] += 1
        elif page.name in run.excluded:
            counts["excluded"] += 1
        else:
            papers[entry.paper_id].append(page)
            doubtful = (block.category for block in page.blocks if block.id in page.doubtful_blocks)
            counts["with a table whose cells are not taught"] += "tabular" in doubtful
    return papers


def _packed(pdf: bytes, pages: Sequence[Page], is_varied: bool) -> bytes:
    arrays = []
    with NamedTemporaryFile(prefix="pagefork-input-") as copy:
        Path(copy.name).write_bytes(pdf)
        opened = open_pages(Path(copy.name))
        for page in pages:
            if example := example_of(
                page, opened.draw(page.page_index), random.Random(page.name) if is_varied else None
            ):
                arrays += [*example.features, *example[1:]]
    np.savez(file := io.BytesIO(), *arrays, allow_pickle=False, **{_MARK: 1})
    return file.getvalue()


def _unpacked(location: str) -> Iterator[Example]:
    with np.load(location) as stored:
        for start in range(0, len(stored) - 1, _ARRAYS):
            nodes, edges, neighbours, *targets = (stored[f"arr_{start + offset}"] for offset in range(_ARRAYS))
            yield Example(Features(nodes, edges, neighbours), *targets)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
