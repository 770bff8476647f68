"""The CPU time that `pagefork parse` takes for a page of DP-Bench, beside its score."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any

import psutil
import pymupdf
from parts.corpus import DATA

from pagefork.evaluation.markdown import score_texts

_ROOT = Path(__file__).resolve().parents[1]
_RELEASED = "23af42b"
_PROSE = "crews may draw water at the north quay provided that hose is rinsed and hung up again before they leave"
_SYSTEMS = {"default": (), "fast": ("--effort", "fast"), "full": ("--effort", "full"), "released": ()}


def cost_of(arguments: Sequence[object], source: Path) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of `pagefork parse` with all its processes, imported from `source`."""
    command = [sys.executable, "-c", "from pagefork.pipelines.cli import main; main()", "parse", *map(str, arguments)]
    before, peak = os.times(), 0
    process = psutil.Popen(command, cwd=source, env=os.environ | {"PYTHONPATH": str(source)}, stdout=2)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"the parse ended with status {process.returncode}")
    return sum(os.times()[2:4]) - sum(before[2:4]), peak / 1e6


def source_of(system: str, scratch: Path) -> Path:
    if system != "released":
        return _ROOT
    subprocess.run(
        ["tar", "x"], input=subprocess.check_output(["git", "archive", _RELEASED], cwd=_ROOT), cwd=scratch, check=True
    )
    return scratch


def plain_pages(system: str) -> dict[str, float]:
    """The cost of one page of prose, of each further page, and of ten times the words or the rows on a page."""
    with tempfile.TemporaryDirectory() as name:
        source = source_of(system, scratch := Path(name))

        def cost(pages: int, lines: int, *, is_table: bool = False) -> tuple[float, float]:
            path = scratch / f"{pages}-{lines}-{is_table}.pdf"
            write_plain_pdf(path, pages, lines, is_table=is_table)
            return cost_of([path, "-o", scratch / "parsed", *_SYSTEMS[system]], source)

        cost(2, 45)  # This compiles the bytecode.
        (first_s, first_mb), (many_s, _) = cost(1, 45), cost(41, 45)
        growth = {
            f"ten_times_the_{what}": (cost(5, 300, is_table=is_table)[0] - cost(1, 300, is_table=is_table)[0])
            / (cost(41, 30, is_table=is_table)[0] - cost(1, 30, is_table=is_table)[0])
            * 10
            for what, is_table in (("words", False), ("rows", True))
        }
    return {"first_page_s": first_s, "first_page_mb": first_mb, "further_page_s": (many_s - first_s) / 40, **growth}


def write_plain_pdf(path: Path, pages: int, lines: int, *, is_table: bool) -> None:
    """Each page has a number, and is as long as its lines need. A line has a dozen words, or six ruled cells."""
    chance, pdf, words = random.Random(0), pymupdf.open(), _PROSE.split()
    for number in range(1, pages + 1):
        shape = (page := pdf.new_page(width=595, height=150 + 15 * lines)).new_shape()
        shape.insert_text((290, page.rect.height - 30), str(number))
        for top in range(60, 60 + 15 * lines, 15):
            for left in range(60, 540, 80) if is_table else ():
                shape.draw_rect((left, top, left + 80, top + 15))
                shape.insert_text((left + 4, top + 11), str(chance.randrange(10**5)), fontsize=9)
            if not is_table:
                shape.insert_text((60, top + 11), " ".join(chance.choices(words, k=12)))
        shape.finish(width=0.5)
        shape.commit()
    pdf.save(path)


def measure(system: str, pdfs: Sequence[Path], truth: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "parsed")
        cpu_s, _ = cost_of([*pdfs, "-o", output, *_SYSTEMS[system]], source_of(system, Path(scratch)))
        texts = {pdf.stem: [(each / f"{pdf.stem}.md").read_text() for each in (truth, output)] for pdf in pdfs}
        pages = [json.loads((output / f"{pdf.stem}.json").read_bytes())["pages"][0] for pdf in pdfs]
    scores = {name: round(score_texts(*pair)["overall"], 4) for name, pair in texts.items()}
    return {
        "pages": len(pdfs),
        "cpu_s_a_page": cpu_s / len(pdfs),
        "overall": fmean(scores.values()),
        "routes": Counter(page.get("route", "model") for page in pages),
        "by_page": scores,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dpbench", type=Path, default=DATA / "dpbench", help="has pdfs/ and markdown/")
    parser.add_argument("--systems", nargs="+", choices=_SYSTEMS, default=list(_SYSTEMS))
    parser.add_argument("--every", type=int, default=12, metavar="N", help="take every Nth page (default: 12)")
    parser.add_argument("--full", action="store_const", const=1, dest="every", help="every page, which takes hours")
    parser.add_argument("--plain", action="store_true", help="generated pages that need no model, and no score")
    parser.add_argument("--json", action="store_true")
    args, result = parser.parse_args(), {}
    pdfs = sorted((args.dpbench.resolve() / "pdfs").glob("*.pdf"))[:: args.every]
    for system in args.systems:
        result[system] = plain_pages(system) if args.plain else measure(system, pdfs, args.dpbench / "markdown")
        print(system, {name: value for name, value in result[system].items() if name != "by_page"}, flush=True)
    if args.json:
        print(json.dumps(result))


if __name__ == "__main__":
    main()
