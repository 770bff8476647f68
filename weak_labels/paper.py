"""Labels one paper: unpacks it, compiles it, and labels its pages."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pymupdf

from pagefork.dataset.writer import LabelledPaper
from pagefork.errors import PageforkError, TooLargeError
from pagefork.page import Page
from pagefork.sandbox.tex import Sandbox
from pagefork.weak_labels.bounded import bounded
from pagefork.weak_labels.compiling.compile import compile_paper
from pagefork.weak_labels.compiling.project import prepare
from pagefork.weak_labels.compiling.unpack import unpack
from pagefork.weak_labels.pages import label_pages

MAX_PAGES = 2000


def label_paper(paper_id: str, source: bytes, timeout_s: float) -> LabelledPaper:
    """Raises PageforkError for a paper that cannot be labelled, and MachineError if the fault is the machine's."""
    with tempfile.TemporaryDirectory(prefix="pagefork-") as scratch:
        sandbox = Sandbox(Path(scratch).resolve(), time.monotonic() + timeout_s)
        try:
            return bounded(lambda: _label(paper_id, source, sandbox), sandbox.deadline)
        except TimeoutError:
            raise PageforkError(f"the paper ran past the time limit of {timeout_s:g} s") from None


def _label(paper_id: str, source: bytes, sandbox: Sandbox) -> LabelledPaper:
    sandbox.work.mkdir()
    unpack(source, sandbox.work)
    pdfs: list[bytes] = []
    pages: list[tuple[Page, bytes]] = []
    for project in prepare(sandbox.work):
        compiled = compile_paper(project, sandbox)
        if (count := len(pages) + len(pymupdf.open(stream=compiled.pdf))) > MAX_PAGES:
            raise TooLargeError(f"the paper has {count:,} pages; the limit is {MAX_PAGES:,}")
        pdf, own = label_pages(project, compiled)
        pdfs.append(pdf)
        pages += own
    named = [(replace(page, name=f"{paper_id}_{i}", page_index=i), png) for i, (page, png) in enumerate(pages)]
    return LabelledPaper(pdfs[0] if len(pdfs) == 1 else _joined(pdfs), named)


def _joined(pdfs: list[bytes]) -> bytes:
    with pymupdf.open() as whole:
        for pdf in pdfs:
            whole.insert_pdf(pymupdf.open(stream=pdf))
        return whole.tobytes()
