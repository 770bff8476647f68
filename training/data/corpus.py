"""Splits a run's datasets into training and validation pages, by paper."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from heapq import nlargest
from itertools import chain, groupby, islice, zip_longest
from typing import NamedTuple

from pagefork.dataset.page_list import PageList
from pagefork.dataset.reader import Dataset, Entry, Group
from pagefork.dataset.split import lot_of
from pagefork.errors import PageforkError
from pagefork.page import Page
from pagefork.training.config import Config
from pagefork.training.data.sides import HeldOut, is_taken, one_of_each


class DataSource(NamedTuple):
    """One dataset, as a run uses it."""

    location: str
    files: list[str]  # A resumed run uses only these, even if the dataset has grown.
    weight: float
    training: list[Group]
    validation: list[Group]
    held_out: HeldOut
    excluded: PageList  # A resumed run keeps this list, even if its file has changed.


def read_sources(
    config: Config,
    files: Sequence[list[str]] | None = None,
    held_out: HeldOut | None = None,
    excluded: PageList | None = None,
) -> list[DataSource]:
    """A resumed run gives each dataset's `files`, and the `held_out` papers and `excluded` pages that it began with."""
    excluded = PageList.read(config.exclude_pages) if excluded is None else excluded
    read = cache(partial(_read_sources, config, files, excluded))
    if held_out:
        return read(held_out)

    def verified_lots(source: DataSource) -> Iterator[float]:
        groups = _usable(config, source.location, source.files, excluded)
        return (lot_of(entry.paper_id) for _, own in groups for entry in own.values() if entry.verified)

    def can_spare(held: HeldOut) -> bool:
        with suppress(PageforkError):  # A paper may be the only one in its dataset, or in another.
            return bool(read(held))
        return False

    lacking = (verified_lots(source) for source in read(HeldOut(config.validation_share)) if not source.validation)
    return read(one_of_each(config.validation_share, lacking, can_spare, is_mix=len(config.dataset) > 1))


def _read_sources(
    config: Config, files: Sequence[list[str]] | None, excluded: PageList, held_out: HeldOut
) -> list[DataSource]:
    sources = []
    for number, location in enumerate(config.dataset):
        present = Dataset(location).page_files()
        if Dataset(location).settings().get("has_only_tables") and getattr(config, "subject", None) != "tables":
            raise PageforkError(
                f"{location} has labels for its tables alone, so only a detector of tables can learn it"
            )
        if files and (lost := set(files[number]) - set(present)):
            raise PageforkError(f"{location} has lost pages/{min(lost)} since this run began; give another --output")
        own = files[number] if files else present
        training, validation = _split(config, location, own, held_out, excluded)
        training = _having(location, training, config.pages_with) if config.pages_with else training
        training = _balanced(Dataset(location), training, config.balance) if config.balance else training
        weight = config.weight[number] if config.weight else count(training)
        sources.append(DataSource(location, own, weight, training, validation, held_out, excluded))
    room = -(-config.validation_pages // max(sum(bool(source.validation) for source in sources), 1))
    return [source._replace(validation=_sample(source.validation, room)) for source in sources]


def count(groups: Sequence[Group]) -> int:
    return sum(len(group.rows) for group in groups)


def validation_pages(sources: Sequence[DataSource], rank: int, workers: int) -> Iterator[tuple[Page, bytes]]:
    """This worker's share of the validation pages."""
    groups = [(source.location, group) for source in sources for group in source.validation]
    for location, group in groups[rank::workers]:
        yield from Dataset(location).read(group)


def pages_to_read(sources: Sequence[DataSource], most: int) -> list[tuple[Page, bytes]]:
    """Some validation pages, taking those with a table, with a formula and with neither in turn.

    So even a few pages have every score.
    """
    kinds: dict[str, list[tuple[Dataset, Group]]] = {"tabular": [], "formula": [], "": []}
    for source in sources:
        dataset = Dataset(source.location)
        for group in source.validation:
            for row, categories in zip(group.rows, dataset.categories(group), strict=True):
                kind = next(kind for kind in kinds if kind in ("", *categories))
                kinds[kind].append((dataset, group._replace(rows=[row])))
    shuffled = (random.Random(0).sample(own, len(own)) for own in kinds.values())
    chosen = islice(filter(None, chain(*zip_longest(*shuffled))), most)
    return [page for dataset, group in chosen for page in dataset.read(group)]


def _usable(
    config: Config, location: str, files: list[str], excluded: PageList
) -> Iterator[tuple[Group, dict[int, Entry]]]:
    """Each row group, with its usable entries by their rows."""
    for group, entries in Dataset(location).index(files):
        listed = ((row, entry) for row, entry in enumerate(entries) if entry.name not in excluded)
        yield group, {row: entry for row, entry in listed if is_taken(entry, config.verified_only)}


def _split(
    config: Config, location: str, files: list[str], held_out: HeldOut, excluded: PageList
) -> tuple[list[Group], list[Group]]:
    training, validation, least = list[Group](), list[Group](), 0.0
    usable = partial(_usable, config, location, files)
    # Papers are taken in the order of their hashes, so a larger number includes those of a smaller one.
    if config.papers:
        every_lot = {lot_of(entry.paper_id) for _, entries in usable(excluded) for entry in entries.values()}
        least = min(nlargest(config.papers, (lot for lot in every_lot if lot not in held_out)), default=0)
    for group, entries in usable(excluded):
        lots = {row: lot_of(entry.paper_id) for row, entry in entries.items()}
        if rows := [row for row, lot in lots.items() if lot >= least and lot not in held_out]:
            training.append(group._replace(rows=rows))
        scored = (row for row, entry in entries.items() if entry.verified or held_out.validates_unverified)
        if rows := [row for row in scored if lots[row] in held_out]:
            validation.append(group._replace(rows=rows))
    if training:
        return training, validation
    if any(entries for _, entries in usable(excluded)):
        raise PageforkError(
            f"every paper of {location} is kept out for validation; `--validation-share 0` trains on them"
        )
    if any(entries for _, entries in usable(PageList())):
        raise PageforkError(f"--exclude-pages leaves no page of {location}")
    raise PageforkError(f"{location} has no verified page; `--verified-only false` takes the others")


def _having(location: str, groups: list[Group], categories: list[str]) -> list[Group]:
    """The pages that have a block of any of these categories."""
    dataset, wanted, kept = Dataset(location), set(categories), []
    for group in groups:
        pages = zip(group.rows, dataset.categories(group), strict=True)
        if rows := [row for row, own in pages if not wanted.isdisjoint(own)]:
            kept.append(group._replace(rows=rows))
    if not kept:
        raise PageforkError(f"{location} has no training page with {' or '.join(categories)}, as pages_with asks")
    return kept


def _balanced(dataset: Dataset, groups: list[Group], share: float) -> list[Group]:
    """Repeat-factor sampling, as in LVIS, with `share` as its threshold.

    A category that is on a fraction f of the pages has the factor sqrt(share / f), rounded. A page is repeated by the
    largest factor among its categories.
    """
    kinds = [[frozenset(own) for own in dataset.categories(group)] for group in groups]
    pages = Counter(category for own in kinds for page in own for category in page)
    times = {category: round((share * count(groups) / own) ** 0.5) for category, own in pages.items()}
    return [
        group._replace(
            rows=[
                row
                for row, page in zip(group.rows, own, strict=True)
                for _ in range(max([1, *map(times.__getitem__, page)]))
            ]
        )
        for group, own in zip(groups, kinds, strict=True)
    ]


def _sample(groups: list[Group], most: int) -> list[Group]:
    pages = [(index, row) for index, group in enumerate(groups) for row in group.rows]
    chosen = sorted(random.Random(0).sample(pages, min(most, len(pages))))
    return [
        groups[index]._replace(rows=[row for _, row in own]) for index, own in groupby(chosen, lambda page: page[0])
    ]
