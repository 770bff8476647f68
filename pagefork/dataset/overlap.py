"""Finds the papers that share text with a benchmark, so that no model trains on what it is tested on.

The benchmark is cut into passages. A paper shares one if two pages in a row hold enough of its shingles, so it is found
in another layout or version too. A licence's wording or a few common references are too little of a passage to count.
"""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm
from w3lib.encoding import html_to_unicode

from pagefork.dataset.labels import MARKDOWN_SUFFIXES, is_dataset, read_files
from pagefork.dataset.reader import Dataset
from pagefork.dataset.shingles import MIN_SHINGLES, shingles, text_of
from pagefork.errors import PageforkError, TooLargeError
from pagefork.reading.render import PdfPages, open_pages
from pagefork.reading.skipped import Skipped

MAX_SHINGLES = 50_000_000  # About 100,000 pages. Each node holds 12 bytes for a shingle.
_PASSAGE = 250  # The fewest shingles in a passage, unless its whole page or file has fewer.
_SHARE_OF_PASSAGE = 0.4
_SHARE_OF_PAGE = 0.5  # A PDF's passage may be mostly the words of a chart, which labels do not have.


class Benchmarks:
    def __init__(self, locations: Sequence[str]) -> None:
        self.skipped = Skipped()
        passages, total = list[np.ndarray](), 0
        for location in locations:
            before = total
            for name, text in tqdm(self._texts(location), "Reading the benchmark", unit=" texts", delay=2, leave=False):
                if len(np.unique(own := shingles(text))) < MIN_SHINGLES:
                    self.skipped.add("pages or files of a benchmark with too little text to compare", name)
                    continue
                passages += map(np.unique, np.array_split(own, max(len(own) // _PASSAGE, 1)))
                if (total := total + len(own)) > MAX_SHINGLES:
                    raise TooLargeError(f"the benchmarks have more than the limit of {MAX_SHINGLES:,} words")
            if total == before:
                raise PageforkError(
                    f"{location} has no text to compare; give PDFs with a text layer, Markdown, labels or a dataset"
                )
        self._sizes, every = np.array(list(map(len, passages))), np.concatenate(passages)
        order, numbers = np.argsort(every), np.arange(len(passages), dtype=np.int32)
        self._shingles, self._passages = every[order], np.repeat(numbers, self._sizes)[order]

    def summary(self) -> str:
        """What a dataset records of the benchmarks. It depends on their text alone."""
        return f"{len(self._sizes)} passages, sha256 {hashlib.sha256(self._shingles.data).hexdigest()[:16]}"

    def overlap(self, pages: Iterable[np.ndarray]) -> bool:
        """Whether a paper shares a passage. It takes the shingles of each of the paper's pages, in order."""
        before = np.zeros(0, np.uint64)
        for own in map(np.unique, pages):
            known = own[self._shingles.take(self._shingles.searchsorted(own), mode="clip") == own]
            if self._holds(np.union1d(before, known)) or self._holds(known, enough=_SHARE_OF_PAGE * len(own)):
                return True
            before = known
        return False

    def _holds(self, known: np.ndarray, enough: float = math.inf) -> bool:
        """Whether these shingles are enough of one passage, or `enough` of them are in one."""
        if len(known) < MIN_SHINGLES:
            return False
        spans = zip(self._shingles.searchsorted(known), self._shingles.searchsorted(known, "right"), strict=True)
        hits = np.concatenate([self._passages[start:stop] for start, stop in spans])
        passages, counts = np.unique(hits, return_counts=True)
        needed = np.minimum(_SHARE_OF_PASSAGE * self._sizes[passages], enough)
        return bool((counts >= np.maximum(needed, MIN_SHINGLES)).any())

    def _texts(self, location: str) -> Iterator[tuple[object, str]]:
        """The name and the text of each page, or of each file that has no pages."""
        if is_dataset(location):
            yield from ((page.name, text_of(page)) for page in Dataset(location).labels())
            return
        if not (path := Path(location).expanduser()).exists():
            raise PageforkError(f"no such file or folder: {location}")
        for file in sorted(path.rglob("[!.]*")) if path.is_dir() else [path]:
            if file.is_file():
                yield from self._texts_in(file)

    def _texts_in(self, file: Path) -> Iterator[tuple[object, str]]:
        """A PDF that cannot be read is an error, since its pages would get into training unnoticed."""
        suffix = file.suffix.lower()
        if suffix == ".pdf":
            try:
                pdf = open_pages(file)
                texts = [pdf.text(index) for index in range(pdf.count)] if isinstance(pdf, PdfPages) else [""]
            except PageforkError as error:
                raise PageforkError(f"{file} cannot be read: {error}") from error
            yield from ((f"page {number} of {file.name}", text) for number, text in enumerate(texts, 1))
        elif suffix in (*MARKDOWN_SUFFIXES, ".txt"):
            yield file.name, html_to_unicode("charset=utf-8", file.read_bytes())[1]
        elif suffix == ".json":
            try:
                pages = read_files(str(file), is_truth=False, keeps_namesakes=True).by_key.values()
            except PageforkError:
                self.skipped.add("files of a benchmark with no labels of a kind that pagefork reads", file.name)
            else:
                yield from ((page.name, text_of(page)) for page in pages)
        else:
            self.skipped.add("files of a benchmark that are no PDF, Markdown or labels", file.name)
