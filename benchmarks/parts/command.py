"""Runs a parser as a command, with all its processes, and measures it."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

_ROOT = Path(__file__).resolve().parents[2]
_RELEASED = "23af42b"
SYSTEMS = {"default": (), "fast": ("--effort", "fast"), "full": ("--effort", "full"), "released": ()}
# Each defines `markdown` of a path. The peers have an environment of their own, since one pins its own PyMuPDF.
PEERS = {
    "liteparse": "import liteparse; parser = liteparse.LiteParse(ocr_enabled=False, output_format='markdown', "
    "quiet=True); markdown = lambda pdf: parser.parse(pdf).text",
    "pdf-inspector": "import pdf_inspector; markdown = lambda pdf: pdf_inspector.process_pdf(pdf).markdown or ''",
    "pymupdf4llm": "import pymupdf.layout, pymupdf4llm; markdown = pymupdf4llm.to_markdown",
}
_WRITE_ALL = """
import pathlib, sys
pathlib.Path(sys.argv[1]).mkdir(exist_ok=True)
for pdf in sys.argv[2:]:
    pathlib.Path(sys.argv[1], pathlib.Path(pdf).stem + ".md").write_text(markdown(pdf))
"""


def run_pagefork(system: str, pdfs: Sequence[Path], output: Path) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of `pagefork parse`. The release is unpacked beside the output."""
    source = _ROOT
    if system == "released" and not (source := output.parent / _RELEASED).exists():
        source.mkdir()
        archive = subprocess.check_output(["git", "archive", _RELEASED], cwd=_ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=source, check=True)
    main = [sys.executable, "-c", "from pagefork.pipelines.cli import main; main()"]
    return _measured([*main, "parse", *pdfs, "-o", output, *SYSTEMS[system]], source)


def run_peer(peer: str, python: Path, pdfs: Sequence[Path], output: Path) -> tuple[float, float]:
    return _measured([python, "-c", PEERS[peer] + _WRITE_ALL, output, *pdfs], output.parent)


def _measured(command: Sequence[object], folder: Path) -> tuple[float, float]:
    before, peak = os.times(), 0
    environment = os.environ | {"PYTHONPATH": str(folder)}
    process = psutil.Popen(list(map(str, command)), cwd=folder, env=environment, stdout=2)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"the parse ended with status {process.returncode}")
    return sum(os.times()[2:4]) - sum(before[2:4]), peak / 1e6
