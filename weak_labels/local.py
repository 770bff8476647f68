"""Labels one paper from Python, on this machine and without Ray. It is `pagefork.label`."""

import os
from itertools import islice

from pagefork.dataset.writer import LabelledPaper
from pagefork.errors import PageforkError
from pagefork.sandbox.tex import tex_version
from pagefork.weak_labels.corpus.folders import find_inputs
from pagefork.weak_labels.corpus.inputs import exists, papers_in, read_paper
from pagefork.weak_labels.paper import label_paper


def label(source: str | os.PathLike[str], *, name: str | None = None, timeout_s: float = 300) -> LabelledPaper:
    """Compiles and labels the paper in an archive, a `.tex` file or a folder, given by its path or its URL.

    Its pages are named `NAME_0` and so on, where `name` is by default that of the source. The limits and the
    confinement are those of `pagefork label`. Raises PageforkError, with the cause, if the paper cannot be labelled.
    """
    if not 0 < timeout_s < 1e6:
        raise PageforkError("timeout_s must be a positive number of seconds, under a million")
    if not exists(location := os.fspath(source)):
        raise PageforkError(f"no such file or folder: {location}")
    papers = list(islice((paper for item in find_inputs([location]) for paper in papers_in(item)), 2))
    if not papers:
        raise PageforkError(f"no paper is in {location}")
    if len(papers) > 1:
        raise PageforkError(
            f"{location} holds several papers, such as {papers[0].name} and {papers[1].name}; "
            "name one, or run `pagefork label` for all of them"
        )
    tex_version()  # It names the program that this machine lacks, or why TeX cannot be confined.
    return label_paper(name or papers[0].name, read_paper(papers[0]), timeout_s)
