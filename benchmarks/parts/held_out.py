"""The pages on which a trained model is chosen and tested. They follow from the papers' names alone."""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path

from pagefork import Document, Page
from pagefork.dataset import Dataset
from pagefork.dataset.split import lot_of
from parts.corpus import paper_of


def test_papers(pages: Iterable[Page]) -> set[str]:
    """The third of the papers whose hashes are highest. Training validates on those whose hashes are lowest."""
    papers = sorted(set(map(paper_of, pages)), key=lot_of, reverse=True)
    return set(papers[: len(papers) // 3])


def sample(pages: Iterable[Page], count: int) -> list[Page]:
    """Verified pages, of which two in five have a table and two a formula, since each is a third of Overall."""
    usable = sorted((page for page in pages if page.blocks and not page.problems), key=lambda page: page.name)
    kinds: dict[str, list[Page]] = {"tabular": [], "formula": [], "": []}
    for page in random.Random(0).sample(usable, len(usable)):
        kinds[next(kind for kind in kinds if kind in {"", *(block.category for block in page.blocks)})].append(page)
    tables, formulas, others = map(_paper_by_paper, kinds.values())
    return list(islice(filter(None, chain(*zip_longest(tables, formulas, tables, formulas, others))), count))


def _paper_by_paper(pages: Sequence[Page]) -> Iterator[Page]:
    """A page of each paper, and then a second of each, so that no long paper fills the sample."""
    by_paper: dict[str, list[Page]] = {}
    for page in pages:
        by_paper.setdefault(paper_of(page), []).append(page)
    return filter(None, chain(*zip_longest(*by_paper.values())))


def save(dataset: Dataset, pages: Sequence[Page], folder: Path) -> list[Path]:
    """Writes the pages' images, and their labels as `truth.json`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "truth.json").write_text(Document(tuple(pages)).to_json())
    for page, png in dataset.named({page.name for page in pages}.__contains__):
        if not (file := folder / f"{page.name}.png").exists():  # Another run with `--only` may be reading it.
            file.write_bytes(png)
    return [folder / f"{page.name}.png" for page in pages]
