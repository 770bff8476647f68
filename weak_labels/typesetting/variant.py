"""Sets one document in one style, and labels its pages."""

import io
import random
import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pagefork.dataset.variants import variant_id
from pagefork.dataset.writer import LabelledPaper
from pagefork.errors import PageforkError, TooLargeError
from pagefork.page import Page
from pagefork.sandbox.tex import Sandbox
from pagefork.weak_labels.compiling.compile import compile_in_few_passes
from pagefork.weak_labels.compiling.project import Project
from pagefork.weak_labels.pages import label_pages
from pagefork.weak_labels.paper import Labeller, check_length, confined
from pagefork.weak_labels.printing.chance import Chance
from pagefork.weak_labels.printing.variant import print_parts
from pagefork.weak_labels.problems import with_findings
from pagefork.weak_labels.typesetting.check import TextCheck
from pagefork.weak_labels.typesetting.documents import ARCHIVES
from pagefork.weak_labels.typesetting.pandoc import read_tree, require_pandoc
from pagefork.weak_labels.typesetting.parts import Part, PartReader
from pagefork.weak_labels.typesetting.pictures import Pictures
from pagefork.weak_labels.typesetting.style import BROWSER, Style, set_in
from pagefork.weak_labels.typesetting.text import Text, plain


def in_styles(styles: Sequence[Style], count: int, seed: int, source_id: str) -> dict[str, Labeller]:
    """A document's variants. They take each style once before any is taken again, and none depends on `count`."""
    order = random.Random(f"{seed} {source_id}").sample(styles, len(styles))
    chosen = (order[number % len(order)] for number in range(count))
    return {
        variant_id(source_id, style.name, number): partial(label_document, style=style, seed=seed)
        for number, style in enumerate(chosen)
    }


def label_document(paper_id: str, source: bytes, timeout_s: float, *, style: Style, seed: int) -> LabelledPaper:
    """`source` is what `read_document` gives."""
    require_pandoc()
    return confined(partial(_label, source, style, Chance(f"{seed} {paper_id}")), paper_id, timeout_s)


def _label(source: bytes, style: Style, chance: Chance, sandbox: Sandbox) -> LabelledPaper:
    left_out: list[str] = []
    try:
        title, parts, pictures = _read(zipfile.ZipFile(io.BytesIO(source)), sandbox, left_out)
        if style == BROWSER:
            paper = print_parts(title, parts, chance, sandbox)
            return paper._replace(left_out=(*left_out, *paper.left_out))
        typeset = set_in(style, title, parts, pictures, chance)
    except RecursionError:
        raise TooLargeError("the document's elements are nested more than about a hundred deep") from None
    project = Project(sandbox.work / "main.tex", sandbox.work, sandbox.work, ("xelatex",))
    project.main.write_text(typeset.latex)
    compiled = compile_in_few_passes(project, sandbox)
    if font := re.search(r'fontspec Error: The font "(.*)" cannot be', compiled.log):
        raise PageforkError(f"the font {font[1]} is not installed; infra/apt-packages.txt has those of our styles")
    check_length(compiled.pdf)
    pdf, pages = label_pages(project, compiled, typeset.text)
    check = TextCheck(f"{typeset.text}\n{typeset.latex}")  # A style may print words of its own.
    return LabelledPaper(pdf, [(_finished(page, check), png) for page, png in pages], tuple(left_out))


def _read(package: zipfile.ZipFile, sandbox: Sandbox, left_out: list[str]) -> tuple[Text, list[Part], Pictures]:
    """The document's title and parts. Without a title of its own, a heading that opens it is the title."""
    name = package.namelist()[0]
    document, kind = package.read(name), name.removeprefix("document.")
    tree = read_tree(document, kind, sandbox)
    pictures = Pictures(zipfile.ZipFile(io.BytesIO(document)) if kind in ARCHIVES else package, sandbox.work, left_out)
    reader = PartReader(pictures, lambda markup: read_tree(markup.encode(), "html", sandbox), left_out)
    parts, declared = reader.parts(tree["blocks"]), tree["meta"].get("title", {})
    if not parts:
        raise PageforkError("the document has no text")
    title = reader.text(declared["c"]) if declared.get("t") == "MetaInlines" else ()
    title = title or next((part.text for part in parts[:3] if part.kind == "heading"), ())
    return title, _without_title(parts, title), pictures


def _without_title(parts: list[Part], title: Text) -> list[Part]:
    """The style prints the title, so it leaves the document's opening. A later heading may have the same words."""
    end = next((index + 1 for index, part in enumerate(parts) if part.kind == "heading"), len(parts))
    opening = (p for p in parts[:end] if p.kind not in ("heading", "paragraph") or plain(p.text) != plain(title))
    return [*opening, *parts[end:]]


def _finished(page: Page, check: TextCheck) -> Page:
    """Adds the check against the document, and drops the places in the LaTeX, which the user never sees."""
    regions = tuple(replace(region, source=None) for region in page.regions)
    return with_findings(replace(page, regions=regions), check.findings(page))
