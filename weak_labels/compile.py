"""Compiles a paper with marks and SyncTeX. latexmk is of no use: it runs a paper's Perl, and stops at any error."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

from pagefork.errors import PageforkError
from pagefork.tex import Sandbox

MAX_PASSES = 5  # as on arXiv
_JOB = "pagefork-job"  # our own names keep spaces and TeX's special characters off its command line


class Compiled(NamedTuple):
    pdf: bytes
    synctex: Path


def compile_paper(main: Path, sandbox: Sandbox) -> Compiled:
    """A paper with TeX errors passes, as long as TeX reaches its end."""
    folder = main.parent
    job = folder / _JOB
    for stale in folder.glob(f"{_JOB}.*"):
        stale.unlink()
    shutil.copy(Path(__file__).with_name("marks.sty"), folder / "pagefork-marks.sty")
    shutil.copy(main, job.with_suffix(".tex"))
    for suffix in (".bbl", ".ind", ".gls", ".nls", ".bib"):
        if main.with_suffix(suffix).is_file():
            shutil.copy(main.with_suffix(suffix), job.with_suffix(suffix))
    _convert_eps(folder, sandbox)

    def tex(*options: str) -> list[bytes]:
        """Returns what the next pass would read."""
        command = ["pdflatex", "-interaction=batchmode", "-no-shell-escape", f"-jobname={_JOB}", *options]
        source = rf"\RequirePackage{{pagefork-marks}}\input{{{_JOB}.tex}}"
        if sandbox.run([*command, source], folder, max_print_line="1000", TEXINPUTS=f".:{sandbox.folder}:") < 0:
            raise PageforkError("TeX crashed, or ran past its limit on memory or file size")
        log = job.with_suffix(".log").read_text(errors="replace")
        if "Fatal error occurred" in log or "Emergency stop" in log or "Here is how much of TeX" not in log:
            raise PageforkError(f"TeX stopped: {_fatal_error(log)}")
        return [file.read_bytes() for file in sorted(folder.rglob("*.aux"))]

    references = tex("-draftmode")
    if not job.with_suffix(".bbl").exists():
        # The exit status says little: bibtex fails on many papers whose bibliography is fine.
        if job.with_suffix(".bcf").exists():
            sandbox.run(["biber", _JOB], folder)
        elif any(rb"\bibdata" in aux for aux in references):
            sandbox.run(["bibtex", _JOB], folder)
    for _ in range(MAX_PASSES - 1):
        before, references = references, tex("-synctex=-1")
        if references == before:
            break
    if not job.with_suffix(".pdf").is_file() or not job.with_suffix(".synctex").is_file():
        raise PageforkError("TeX made no pages")
    return Compiled(job.with_suffix(".pdf").read_bytes(), job.with_suffix(".synctex"))


def source_name(file: Path, main: Path) -> Path:
    """The author's name for a file that TeX read."""
    return main.with_suffix(file.suffix.replace(".tex", main.suffix)) if file.stem == _JOB else file


def _convert_eps(folder: Path, sandbox: Sandbox) -> None:
    for figure in folder.rglob("*"):
        if figure.suffix.lower() == ".eps" and not figure.with_suffix(".pdf").exists():
            output = str(figure.with_suffix(".pdf")).replace("%", "%%")
            options = ["-q", "-dSAFER", "-dEPSCrop", "-dAutoRotatePages=/None", "-sDEVICE=pdfwrite"]
            sandbox.run(["gs", *options, "-o", output, str(figure)], folder)


def _fatal_error(log: str) -> str:
    errors = re.findall(r"^!(?! *(?:Emergency stop|==>))(.+)|^\*\*\* \((job aborted, no legal .+)\)", log, re.MULTILINE)
    return (
        "".join(errors[-1]).strip() if errors else "it gave no reason, as when it is refused a file outside the paper"
    )
