"""Summarises a dataset for the viewer: its yield, its failures, and a sample of its pages."""

import io
import random
from collections import Counter
from typing import Any

from PIL import Image

from pagefork.dataset import Dataset
from pagefork.errors import kind_of
from pagefork.viewer.sheet import sheet

_FILES_READ = 16  # The sample and its counts come from this many files, since a million pages are thousands of files.
_KINDS_SHOWN = 30


def overview(dataset: Dataset, count: int) -> dict[str, Any]:
    """The viewer's data. For the whole dataset it reads only the papers' outcomes and the Parquet footers."""
    outcomes = Counter(kind_of(reason or "") for reason in dataset.failures())
    chance, files = random.Random(0), dataset.page_files()
    read = sorted(chance.sample(files, min(len(files), _FILES_READ)))
    groups = list(dataset.index(read))
    categories = Counter(name for group, _ in groups for page in dataset.categories(group) for name in page)
    problems = Counter(
        kind for group, _ in groups for page in dataset.problems(group) for kind in {*map(kind_of, page)}
    )
    places = [(group, row, entry) for group, entries in groups for row, entry in enumerate(entries)]
    seen, verified = len(places), sum(entry.verified for _, _, entry in places)
    shuffled = chance.sample(places, len(places))
    doubtful = [place for place in shuffled if not place[2].verified][: count // 3]
    chosen = doubtful + [place for place in shuffled if place not in doubtful][: count - len(doubtful)]
    sheets = [
        sheet({"Labels": page}, Image.open(io.BytesIO(file)), entry.paper_id)
        for group, row, entry in chosen
        for page, file in dataset.read(group._replace(rows=[row]))
    ]

    labelled, papers = outcomes.pop("", 0), outcomes.total()
    where = f", in {len(read)} of {len(files):,} files" if len(read) < len(files) else ""
    facts = [
        [f"{labelled / max(labelled + papers, 1):.1%}", f"yield: {labelled:,} papers labelled, {papers:,} failed"],
        [f"{dataset.page_count():,}", "pages"],
        [f"{verified / max(seen, 1):.1%}", f"verified{where}"],
        [f"{len(sheets):,}", f"shown, of which {sum(bool(each['problems']) for each in sheets)} have problems"],
    ]
    tables = {"Failed papers": outcomes, f"Pages with problems{where}": problems, f"Regions{where}": categories}
    summary = {"facts": facts, "tables": {title: own.most_common(_KINDS_SHOWN) for title, own in tables.items() if own}}
    return {"summary": summary, "sheets": sorted(sheets, key=lambda each: (each["paper"], each["index"]))}
