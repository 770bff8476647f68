"""Gathers imported pages until they fill a shard, and then adds them to the dataset or replaces its own."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from pagefork.dataset.replacing import Fate, replace_pages
from pagefork.dataset.results import UNCORRECTED
from pagefork.dataset.writer import DatasetWriter, LabelledPaper, PaperOutcome, stage_shard
from pagefork.page import Page
from pagefork.reading.skipped import Skipped

OTHER_BYTES = "the dataset has a file of that name with other bytes; rename it, or give another output"
_SHARD_BYTES = 128 << 20


@dataclass
class ImportReport:
    counts: Counter[str] = field(default_factory=Counter)
    failures: dict[Path, str] = field(default_factory=dict)
    skipped: Skipped = field(default_factory=Skipped)


class Batch:
    def __init__(self, writer: DatasetWriter, report: ImportReport, *, keeps_digests: bool) -> None:
        """A dataset from tags `keeps_digests`, since a rerun on its PDFs knows them by those."""
        self.writer, self.report, self._keeps_digests = writer, report, keeps_digests
        self._papers: dict[str, PaperOutcome] = {}
        self._files: list[tuple[Path, str, list[Page]]] = []
        self._size = 0

    def add(self, file: Path, outcome: PaperOutcome) -> None:
        """A paper may come as several files, which are images of its pages."""
        assert outcome.paper
        (pdf, pages, _), paper_id, earlier = outcome.paper, outcome.paper_id, self._papers.get(outcome.paper_id)
        self._files.append((file, paper_id, [page for page, _ in pages]))
        self._size += len(pdf or b"") + sum(len(image) for _, image in pages)
        by_name = {pair[0].name: pair for pair in (*(earlier.paper.pages if earlier and earlier.paper else ()), *pages)}
        paper = LabelledPaper(pdf, sorted(by_name.values(), key=lambda pair: pair[0].page_index))
        digest = self.writer.labelled.get(paper_id, outcome.sha256) if self._keeps_digests else outcome.sha256
        self._papers[paper_id] = replace(outcome, paper=paper, sha256=digest)
        if self._size > _SHARD_BYTES:
            self.commit()

    def commit(self) -> None:
        known = {
            paper_id: self._papers.pop(paper_id) for paper_id in list(self._papers) if paper_id in self.writer.labelled
        }
        fates = replace_pages(self.writer, known)
        if self._papers:
            name = stage_shard(self.writer.folder, self._papers.values(), self.writer.page_schema())
            self.writer.commit(name, {paper_id: outcome.sha256 for paper_id, outcome in self._papers.items()})
        for file, paper_id, pages in self._files:
            self._count(
                file, [(page, fates[paper_id, page.name] if paper_id in known else Fate.ADDED) for page in pages]
            )
        self._papers, self._files, self._size = {}, [], 0

    def _count(self, file: Path, pages: list[tuple[Page, Fate]]) -> None:
        if any(fate is Fate.FOREIGN for _, fate in pages):
            self.report.failures[file] = OTHER_BYTES
            return
        written = [page for page, fate in pages if fate in (Fate.ADDED, Fate.REPLACED)]
        self.report.counts["imported" if written or not pages else "already"] += 1
        self.report.counts.update(pages=len(written), doubtful=sum(not page.can_train for page in written))
        self.report.counts.update("uncorrected" for page in written if UNCORRECTED in page.problems)
        self.report.counts.update("replaced" for _, fate in pages if fate is Fate.REPLACED)
        for page in (page for page, fate in pages if fate is Fate.OUTRANKED):
            self.report.skipped.add("predictions of pages that the dataset has other labels for", page.name)
