"""What labelling costs against plain latexmk, how it scales, and whether its marks move a paper's words."""

import argparse
import io
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import psutil
import pymupdf

from pagefork.dataset.reader import Dataset
from pagefork.errors import PageforkError
from pagefork.sandbox.tex import Sandbox
from pagefork.weak_labels.compiling import compile as compiling
from pagefork.weak_labels.compiling.compile import compile_paper
from pagefork.weak_labels.compiling.project import Project, prepare
from pagefork.weak_labels.compiling.unpack import unpack
from pagefork.weak_labels.corpus.folders import find_inputs
from pagefork.weak_labels.corpus.inputs import read_paper
from pagefork.weak_labels.paper import label_paper

ROUTES = {"pdflatex": "-pdf", "latex": "-pdfps", "xelatex": "-xelatex", "lualatex": "-lualatex"}
MOVED_PT = 0.5
LONGTABLE = r"""\documentclass{article}\usepackage{longtable}\begin{document}
\begin{longtable}{rlrl} No & Name & Value & Symbol \\ \hline \endhead
ROWS
\end{longtable}\end{document}"""


class TimedRun(NamedTuple):
    cpu_s: float  # The CPU time of the whole command, with the start and the end of its Ray cluster.
    seconds: float  # From the first paper to the last shard.
    driver_mib: float
    labelled: int
    pages: int
    verified: int
    can_train: int
    displays: int
    displays_can_train: int


@contextmanager
def unpacked(source: bytes) -> Iterator[tuple[Project, Sandbox]]:
    with tempfile.TemporaryDirectory() as scratch:
        sandbox = Sandbox(Path(scratch).resolve(), time.monotonic() + 300)
        sandbox.work.mkdir()
        unpack(source, sandbox.work)
        yield prepare(sandbox.work)[0], sandbox


def own_cpu_s() -> float:
    """The CPU time of this process and of the children that have ended. Other work on the machine does not count."""
    return sum(os.times()[:4])


def workers_cpu_s(driver: int) -> dict[int, float]:
    """The CPU time so far of each process that Ray's raylet started, with that of its children that have ended.

    The raylet does not wait for them, so their time never reaches ours, and has to be read while they run.
    """
    found = {}
    with suppress(psutil.NoSuchProcess):
        for raylet in (child for child in psutil.Process(driver).children() if child.name() == "raylet"):
            for worker in raylet.children():
                found[worker.pid] = sum(worker.cpu_times()[:4])
    return found


def latexmk_succeeds(source: bytes) -> bool:
    with suppress(PageforkError, TimeoutError), unpacked(source) as (project, sandbox):
        command = ["latexmk", "-norc", ROUTES[project.engines[0]], "-interaction=batchmode", f"./{project.main.name}"]
        return sandbox.run(command, project.main.parent) == 0
    return False


@contextmanager
def without_marks() -> Iterator[None]:
    """Cuts the LaTeX package off before its first mark. The part that is left lets minted and EPS figures compile."""
    setup, first_mark, _ = compiling.MARKS_PACKAGE.read_text().partition(r"\newcount\PF@serial")
    assert first_mark, "marks.sty no longer begins its marks with this counter"
    with tempfile.TemporaryDirectory() as folder:
        (package := Path(folder, "marks.sty")).write_text(setup)
        with patch.object(compiling, "MARKS_PACKAGE", package):
            yield


def moved_pages(source: bytes) -> int | None:
    """On how many pages a glyph is not where a compile without marks puts it. None for a paper that fails."""
    layouts = []
    try:
        for marks in (without_marks, nullcontext):
            with marks(), unpacked(source) as (project, sandbox):
                pdf = pymupdf.open(stream=compile_paper(project, sandbox).pdf)
            layouts.append(
                [[c[2] for span in page.get_texttrace() for c in span["chars"] if c[0] != 32] for page in pdf]
            )
    except (PageforkError, TimeoutError):
        return None
    plain, ours = layouts
    return abs(len(plain) - len(ours)) + sum(
        len(a) != len(b) or any(abs(complex(*p) - complex(*q)) > MOVED_PT for p, q in zip(a, b, strict=True))
        for a, b in zip(plain, ours, strict=False)
    )


def counts(dataset: Path) -> Counter[str]:
    found = Counter[str]()
    for page in Dataset(dataset).labels():
        displays = [block for block in page.blocks if block.category == "formula"]
        sure = sum(page.can_train and block.id not in page.doubtful_blocks for block in displays)
        found.update(pages=1, verified=int(not page.problems), can_train=int(page.can_train))
        found.update(displays=len(displays), displays_can_train=sure)
    return found


def label(papers: dict[str, bytes], *, workers: int, copies: int = 1) -> TimedRun:
    """Runs `pagefork label` on bulk shards, each a copy of the papers under other names."""
    with tempfile.TemporaryDirectory() as scratch:
        shards, log = Path(scratch, "shards"), Path(scratch, "log")
        shards.mkdir()
        for copy in range(copies):
            with tarfile.open(shards / f"{copy}.tar", "w") as shard:
                for name, source in papers.items():
                    # The same bytes would be labelled only once. Archives and TeX both ignore zeros at the end.
                    padded = source + bytes(copy)
                    member = tarfile.TarInfo(f"{name}-{copy}.gz")
                    member.size = len(padded)
                    shard.addfile(member, io.BytesIO(padded))
        command = [Path(sys.executable).with_name("pagefork"), "label", shards, "-o", Path(scratch, "dataset")]
        began, peak_kib, workers_s = sum(os.times()[2:4]), 0, dict[int, float]()
        with log.open("w") as output:
            driver = subprocess.Popen([*map(str, command), f"--workers={workers}"], stdout=output, stderr=output)
        while driver.poll() is None:
            if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{driver.pid}/status").read_text()):
                peak_kib = int(found[1])
            workers_s |= workers_cpu_s(driver.pid)
            time.sleep(0.2)
        cpu_s = sum(os.times()[2:4]) - began + sum(workers_s.values())
        text = log.read_text().replace(",", "")
        summary = re.search(r"Papers: (\d+) labelled.*\n.*\nLabelling took (\S+) s", text)
        if driver.returncode or not summary:
            raise SystemExit(f"labelling failed:\n{text[-2000:]}")
        job = TimedRun(cpu_s, float(summary[2]), peak_kib / 1024, int(summary[1]), **counts(Path(scratch, "dataset")))
    print(f"{len(papers) * copies} papers, workers={workers}: {job}", flush=True)
    return job


def longtable_cpu_s(rows: int) -> float:
    """The least CPU time of three runs. It counts TeX and the paper's process, and does not use Ray."""
    body = "\n".join(rf"{row} & Item {row} & {row * 37 % 1000}.5 & $x_{{{row}}}$ \\" for row in range(rows))
    source = LONGTABLE.replace("ROWS", body).encode()
    seconds = []
    for _ in range(3):
        began = own_cpu_s()
        paper = label_paper("longtable", source, timeout_s=600)
        seconds.append(own_cpu_s() - began)
    cells = sum(region.category == "table_cell" for page, _ in paper.pages for region in page.regions)
    if cells != 4 * (rows + len(paper.pages)):
        raise SystemExit(f"the table of {rows} rows was labelled with {cells} cells")
    return min(seconds)


def longtable_growth() -> dict[str, float]:
    small, large = longtable_cpu_s(200), longtable_cpu_s(2000)
    print(
        f"A longtable takes {small:.1f} CPU seconds at 200 rows, and {large:.1f} at 2,000: {large / small:.1f} times."
    )
    return {"longtable_ratio": large / small, "longtable_200_cpu_s": small, "longtable_2000_cpu_s": large}


def cpu_against_latexmk(papers: dict[str, bytes], *, workers: int) -> dict[str, Any]:
    """Compares them on the papers that latexmk compiles without error, since it stops early on the others."""
    clean, latexmk_cpu_s = {}, 0.0
    for name, source in papers.items():
        began = own_cpu_s()
        if latexmk_succeeds(source):
            clean[name] = source
            latexmk_cpu_s += own_cpu_s() - began
    if not clean:
        raise SystemExit("latexmk compiles none of the papers without error")
    ours = label(clean, workers=workers)
    ratio = ours.cpu_s / latexmk_cpu_s
    print(f"latexmk takes {latexmk_cpu_s:.1f} CPU seconds for those papers, and labelling {ratio:.2f} times that.")
    return {"cpu_ratio": ratio, "latexmk": {"papers": len(clean), "cpu_s": latexmk_cpu_s, "job": ours._asdict()}}


def run(papers: dict[str, bytes], copies: int) -> dict[str, Any]:
    with ProcessPoolExecutor(2) as pool:
        moved = dict(zip(papers, pool.map(moved_pages, papers.values()), strict=True))
        differing = {name: pages for name, pages in moved.items() if pages}
        print(f"Pages whose layout differs from a plain compile: {differing}", flush=True)
    against_latexmk = cpu_against_latexmk(papers, workers=2)
    one, two = label(papers, workers=1), label(papers, workers=2)
    large = label(papers, workers=2, copies=copies)
    return against_latexmk | {
        "two_worker_speedup": one.seconds / two.seconds,
        "driver_memory_ratio": large.driver_mib / two.driver_mib,
        "layout_differs": len(differing),
        "papers": len(papers),
        "papers_labelled": two.labelled,
        "pages_verified": two.verified / two.pages,
        "pages_can_train": two.can_train / two.pages,
        "displays_can_train": two.displays_can_train / max(two.displays, 1),
        "copies": copies,
        "moved_pages": differing,
        "jobs": {"one": one._asdict(), "two": two._asdict(), "large": large._asdict()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--papers", type=Path, default=Path(__file__).resolve().parents[2] / "shared/data/papers")
    parser.add_argument("--full", action="store_true", help="thirty times the corpus, not ten")
    parser.add_argument("--longtable", action="store_true", help="only the growth with a table's rows; needs no papers")
    parser.add_argument("--cpu", action="store_true", help="only the CPU time against latexmk's, with one worker")
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    args = parser.parse_args()
    if args.longtable:
        growth = longtable_growth()
        if args.json:
            print(json.dumps(growth))
        return
    if not args.papers.is_dir():
        parser.error(f"{args.papers} is not a folder; name a folder of papers with --papers")
    papers = {item.name: read_paper(item) for item in find_inputs([str(args.papers)])}
    if args.cpu:
        against_latexmk = cpu_against_latexmk(papers, workers=1)
        if args.json:
            print(json.dumps(against_latexmk))
        return
    result = run(papers, 30 if args.full else 10) | longtable_growth()
    summary = (
        "Labelling takes {cpu_ratio:.2f} times latexmk's CPU time. Two workers are {two_worker_speedup:.2f} times as "
        "fast as one. At {copies} times the corpus the driver takes {driver_memory_ratio:.2f} times the memory. "
        "The layout differs in {layout_differs} of {papers} papers. "
        "{pages_can_train:.1%} of pages can train, and {displays_can_train:.1%} of displays."
    )
    print(json.dumps(result) if args.json else summary.format(**result))


if __name__ == "__main__":
    main()
