"""Labels one paper: unpacks it, compiles it, and labels its pages."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import pymupdf

from pagefork.dataset.variants import variant_id
from pagefork.dataset.writer import LabelledPaper
from pagefork.errors import PageforkError, TooLargeError
from pagefork.formats.spelling import spelled_page
from pagefork.page import Page
from pagefork.sandbox.tex import Sandbox
from pagefork.weak_labels.bounded import bounded
from pagefork.weak_labels.compiling.compile import compile_paper
from pagefork.weak_labels.compiling.project import prepare
from pagefork.weak_labels.compiling.restyle import restyling
from pagefork.weak_labels.compiling.unpack import unpack
from pagefork.weak_labels.pages import label_pages

MAX_PAGES = 2000

Labeller = Callable[[str, bytes, float], LabelledPaper]  # It takes the paper's id, its source and a time limit.


def with_restyled(count: int, source_id: str) -> dict[str, Labeller]:
    """The paper as its authors set it, and `count` variants in other fonts, sizes and columns."""
    return {source_id: label_paper} | {
        variant_id(source_id, "restyled", number): partial(label_paper, package=restyling(source_id, number))
        for number in range(count)
    }


def label_paper(paper_id: str, source: bytes, timeout_s: float, package: str = "") -> LabelledPaper:
    """Raises PageforkError for a paper that cannot be labelled, and MachineError if the fault is the machine's.

    `package` is LaTeX that runs ahead of the source.
    """
    return confined(partial(_label, source, package), paper_id, timeout_s)


def confined(label: Callable[[Sandbox], LabelledPaper], paper_id: str, timeout_s: float) -> LabelledPaper:
    """Runs `label` within one paper's limits, in a new sandbox, and names the pages that it gives.

    Their prose gets its one spelling only here, since a document's own text must first be checked as it was typed.
    """
    with tempfile.TemporaryDirectory(prefix="pagefork-") as scratch:
        sandbox = Sandbox(Path(scratch).resolve(), time.monotonic() + timeout_s)
        sandbox.work.mkdir()
        try:
            paper = bounded(partial(label, sandbox), sandbox.deadline)
        except TimeoutError:
            raise PageforkError(f"the paper ran past the time limit of {timeout_s:g} s") from None
    named = [
        (replace(spelled_page(page), name=f"{paper_id}_{index}", page_index=index), png)
        for index, (page, png) in enumerate(paper.pages)
    ]
    return paper._replace(pages=named)


def check_length(pdf: bytes, earlier_pages: int = 0) -> None:
    if (count := earlier_pages + len(pymupdf.open(stream=pdf))) > MAX_PAGES:
        raise TooLargeError(f"the paper has {count:,} pages; the limit is {MAX_PAGES:,}")


def _label(source: bytes, package: str, sandbox: Sandbox) -> LabelledPaper:
    unpack(source, sandbox.work)
    pdfs: list[bytes] = []
    pages: list[tuple[Page, bytes]] = []
    for project in prepare(sandbox.work):
        compiled = compile_paper(project, sandbox, package)
        check_length(compiled.pdf, len(pages))
        pdf, own = label_pages(project, compiled)
        pdfs.append(pdf)
        pages += own
    return LabelledPaper(pdfs[0] if len(pdfs) == 1 else _joined(pdfs), pages)


def _joined(pdfs: list[bytes]) -> bytes:
    with pymupdf.open() as whole:
        for pdf in pdfs:
            whole.insert_pdf(pymupdf.open(stream=pdf))
        return whole.tobytes()
