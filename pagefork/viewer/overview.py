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
    read = sorted(random.Random(0).sample(files, min(len(files), _FILES_READ)))
    places, traits, categories = [], [], Counter[str]()
    for group, entries in dataset.index(read):
        places += [(group, row, entry) for row, entry in enumerate(entries)]
        for problems, own in zip(dataset.problems(group), dataset.categories(group), strict=True):
            traits.append(Traits.of(problems, own))
            categories.update(own)

    chosen, sheets = choose(traits, count), []
    for group, same in groupby((places[index] for index in chosen), key=lambda place: place[0]):
        papers = {row: entry.paper_id for _, row, entry in same}
        for (page, file), paper in zip(dataset.read(group._replace(rows=list(papers))), papers.values(), strict=True):
            sheets.append(sheet({"Labels": page}, Image.open(io.BytesIO(file)), paper))

    labelled, failed = outcomes.pop("", 0), outcomes.total()
    verified = sum(entry.verified for _, _, entry in places)
    where = f", in {len(read)} of {len(files):,} files" if len(read) < len(files) else ""
    facts = [
        [f"{labelled / max(labelled + failed, 1):.1%}", f"yield: {labelled:,} papers labelled, {failed:,} failed"],
        [f"{dataset.page_count():,}", "pages"],
        [f"{verified / max(len(places), 1):.1%}", f"verified{where}"],
        _shown(traits, chosen),
    ]
    tables = [
        {"title": "Failed papers", "rows": outcomes.most_common(ROWS_SHOWN)},
        {"title": f"Pages with problems{where}", "filter": "problem", "rows": count_kinds(traits)},
        {"title": f"Regions{where}", "filter": "category", "rows": categories.most_common(ROWS_SHOWN)},
    ]
    summary = {"facts": facts, "tables": [table for table in tables if table["rows"]]}
    return {"summary": summary, "sheets": sorted(sheets, key=lambda each: (each["paper"], each["index"]))}


def summary_of_results(traits: Sequence[Traits], chosen: Sequence[int]) -> dict[str, Any] | None:
    """A result has a summary only if some page has a problem."""
    if not (kinds := count_kinds(traits)):
        return None
    facts = [[f"{len(traits):,}", "pages"], _shown(traits, chosen)]
    return {"facts": facts, "tables": [{"title": "Pages with problems", "filter": "problem", "rows": kinds}]}


def _shown(traits: Sequence[Traits], chosen: Sequence[int]) -> list[str]:
    return [f"{len(chosen):,}", f"shown, of which {sum(bool(traits[index].kinds) for index in chosen)} have problems"]
