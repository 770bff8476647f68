"""The pages on which a trained model is chosen and tested. They follow from the papers' names alone."""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path

import pymupdf

from pagefork import Document, Page
from pagefork.dataset import Dataset
from pagefork.dataset.split import lot_of
from parts.corpus import paper_of


def test_pages(pages: Sequence[Page]) -> list[Page]:
    """Those of the third of the papers whose hashes are highest. Training validates on the lowest."""
    papers = sorted(set(map(paper_of, pages)), key=lot_of, reverse=True)
    return [page for page in pages if paper_of(page) in papers[: len(papers) // 3]]


def sample(pages: Iterable[Page], count: int) -> list[Page]:
    """Verified pages, of which three in four have a formula and the others a table."""
    usable = sorted((page for page in pages if page.blocks and not page.problems), key=lambda page: page.name)
    kinds: dict[str, list[Page]] = {"formula": [], "tabular": [], "": []}
    for page in random.Random(0).sample(usable, len(usable)):
        kinds[next(kind for kind in kinds if kind in {"", *(block.category for block in page.blocks)})].append(page)
    formulas, tables, _ = map(_paper_by_paper, kinds.values())
    return list(islice(filter(None, chain(*zip_longest(formulas, formulas, formulas, tables))), count))


def _paper_by_paper(pages: Sequence[Page]) -> Iterator[Page]:
    """A page of each paper, and then a second of each, so that no long paper fills the sample."""
    by_paper: dict[str, list[Page]] = {}
    for page in pages:
        by_paper.setdefault(paper_of(page), []).append(page)
    return filter(None, chain(*zip_longest(*by_paper.values())))


def save(dataset: Dataset, pages: Sequence[Page], folder: Path) -> list[Path]:
    """Writes each page as a PDF, and their labels as `truth.json`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "truth.json").write_text(Document(tuple(pages)).to_json())
    pdfs = dict(dataset.pdfs(set(map(paper_of, pages)).__contains__))
    for page in pages:
        if not (file := folder / f"{page.name}.pdf").exists():  # Another run with `--only` may be reading it.
            save_page(pdfs[paper_of(page)], page.page_index, file)
    return [folder / f"{page.name}.pdf" for page in pages]


def save_page(pdf: bytes, index: int, file: Path) -> None:
    with pymupdf.open(stream=pdf) as opened:
        opened.select([index])
        opened.save(file, garbage=3)
