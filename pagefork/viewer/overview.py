"""Summarises a dataset or a result for the viewer: its counts, and a sample of its pages."""

import io
import random
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from PIL import Image

from pagefork.dataset import Dataset
from pagefork.errors import kind_of
from pagefork.viewer.sample import ROWS_SHOWN, Traits, choose, count_kinds
from pagefork.viewer.sheet import sheet

_FILES_READ = 16  # The sample and its counts come from this many files, since a million pages are thousands of files.


def overview(dataset: Dataset, count: int) -> dict[str, Any]:
    """The viewer's data. For the whole dataset it reads only the papers' outcomes and the Parquet footers."""
    outcomes = Counter(kind_of(reason or "") for reason in dataset.failures())
    files = dataset.page_files()
    read = some_files(files)
    places, traits, categories = [], [], Counter[str]()
    for group, entries in dataset.index(read):
        places += [(group, row, entry) for row, entry in enumerate(entries)]
        for problems, own in zip(dataset.problems(group), dataset.categories(group), strict=True):
            traits.append(Traits.of(problems, own))
            categories.update(own)

    chosen, sheets = choose(traits, count), []
    for group, same in groupby((places[index] for index in chosen), key=lambda place: place[0]):
        by_row = {row: entry for _, row, entry in same}
        for (page, file), entry in zip(dataset.read(group._replace(rows=list(by_row))), by_row.values(), strict=True):
            note = "verified" if entry.verified else "not verified"
            sheets.append(sheet({"Labels": page}, Image.open(io.BytesIO(file)), entry.paper_id, note))

    labelled, failed = outcomes.pop("", 0), outcomes.total()
    verified = sum(entry.verified for _, _, entry in places)
    where = f", in {len(read)} of {len(files):,} files" if len(read) < len(files) else ""
    papers = f"{labelled:,} {_noun('paper', labelled)} labelled, {failed:,} failed"
    page_count = dataset.page_count()
    facts = [
        [f"{labelled / max(labelled + failed, 1):.1%}", f"yield: {papers}"],
        [f"{page_count:,}", _noun("page", page_count)],
        [f"{verified / max(len(places), 1):.1%}", f"verified: {verified:,} of {len(places):,}{where}"],
        _shown(traits, chosen),
    ]
    tables = [
        _table("Failed papers", outcomes),
        _table(f"Pages with problems{where}", count_kinds(traits), "problem"),
        _table(f"Regions{where}", categories, "category"),
    ]
    summary = {"facts": facts, "tables": [table for table in tables if table["rows"]]}
    return {"summary": summary, "sheets": sorted(sheets, key=lambda each: (each["paper"], each["index"]))}


def some_files(files: Sequence[str]) -> list[str]:
    return sorted(random.Random(0).sample(files, min(len(files), _FILES_READ)))


def summary_of_results(traits: Sequence[Traits], chosen: Sequence[int]) -> dict[str, Any] | None:
    """A result has a summary only if some page has a problem."""
    if not (kinds := count_kinds(traits)):
        return None
    facts = [[f"{len(traits):,}", _noun("page", len(traits))], _shown(traits, chosen)]
    return {"facts": facts, "tables": [_table("Pages with problems", kinds, "problem")]}


def _shown(traits: Sequence[Traits], chosen: Sequence[int]) -> list[str]:
    return [f"{len(chosen):,}", f"shown, {sum(bool(traits[index].kinds) for index in chosen):,} with problems"]


def _table(title: str, counts: Counter[str], filter: str | None = None) -> dict[str, Any]:
    if len(counts) > ROWS_SHOWN:
        title += f": the commonest {ROWS_SHOWN} of {len(counts):,} kinds"
    return {"title": title, "filter": filter, "rows": counts.most_common(ROWS_SHOWN)}


def _noun(singular: str, count: int) -> str:
    return singular if count == 1 else f"{singular}s"
