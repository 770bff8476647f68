"""Prints one document, a user's or an invented one, and labels its pages."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from pagefork.dataset.variants import variant_id
from pagefork.dataset.writer import LabelledPaper
from pagefork.page import FURNITURE, Page
from pagefork.sandbox.tex import Sandbox
from pagefork.weak_labels.corpus.inputs import PaperInput
from pagefork.weak_labels.paper import Labeller, check_length, confined
from pagefork.weak_labels.printing.chance import Chance
from pagefork.weak_labels.printing.chromium import print_pdf
from pagefork.weak_labels.printing.document import FORMULAS, document_html
from pagefork.weak_labels.printing.invented.sheets import invented_html
from pagefork.weak_labels.printing.look import Look, draw_look
from pagefork.weak_labels.printing.markup import without_tags
from pagefork.weak_labels.problems import with_findings
from pagefork.weak_labels.tagged.pages import label_tagged
from pagefork.weak_labels.typesetting.check import TextCheck
from pagefork.weak_labels.typesetting.parts import Part
from pagefork.weak_labels.typesetting.style import BROWSER
from pagefork.weak_labels.typesetting.text import Text


def print_parts(title: Text, parts: Sequence[Part], chance: Chance, sandbox: Sandbox) -> LabelledPaper:
    look = draw_look(chance)
    html = document_html(title, parts, sandbox.work, chance, look)
    paper, check = _printed(html, look, sandbox), TextCheck(without_tags(html).upper())
    pages = [(_checked(page, check), png) for page, png in paper.pages]
    return LabelledPaper(paper.pdf, pages, tuple(FORMULAS for part in parts if part.kind == "formula"))


def invented_inputs(count: int, seed: int) -> Iterator[PaperInput]:
    """The seed is in each name, so that datasets of two seeds can be trained on together."""
    return (PaperInput(f"invented-{seed}-{number}", "") for number in range(count))


def read_invented(document: PaperInput) -> bytes:
    """An invented document's source is its name, which decides all of it."""
    return document.name.encode()


def as_invented(source_id: str) -> dict[str, Labeller]:
    return {variant_id(source_id, BROWSER.name, 0): label_invented}


def label_invented(paper_id: str, source: bytes, timeout_s: float) -> LabelledPaper:
    return confined(partial(_invent, Chance(source)), paper_id, timeout_s)


def _invent(chance: Chance, sandbox: Sandbox) -> LabelledPaper:
    look = draw_look(chance)
    return _printed(invented_html(chance, look), look, sandbox)


def _printed(html: str, look: Look, sandbox: Sandbox) -> LabelledPaper:
    pdf = print_pdf(html, look.faces, sandbox)
    check_length(pdf)
    return LabelledPaper(pdf, label_tagged(pdf, has_its_text=True))


def _checked(page: Page, check: TextCheck) -> Page:
    """Compares in capitals, in which a style may print any text. The running heads are not the document's words."""
    own = (replace(r, content=(r.content or "").upper()) for r in page.regions if r.category not in FURNITURE)
    return with_findings(page, check.findings(replace(page, regions=tuple(own))))
