"""The CPU time that `pagefork parse` takes for a page of DP-Bench, beside its score."""

import argparse
import json
import os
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
from parts.corpus import DATA

from pagefork.evaluation.markdown import score_texts

_ROOT = Path(__file__).resolve().parents[1]
_RELEASED = "8527e0c"
_SYSTEMS = {"default": (), "full": ("--effort", "full"), "released": ()}


def cpu_seconds(command: Sequence[object], source: Path) -> float:
    """The CPU time of the command and of all its descendants, such as Ray's. It imports pagefork from `source`."""
    process = psutil.Popen(list(map(str, command)), cwd=source, env=os.environ | {"PYTHONPATH": str(source)}, stdout=2)
    seconds: dict[psutil.Process, float] = {}
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for each in (process, *process.children(recursive=True)):
                seconds[each] = sum(each.cpu_times()[:2])
        time.sleep(0.5)
    if process.returncode:
        raise SystemExit(f"the parse ended with status {process.returncode}")
    return sum(seconds.values())


def measure(system: str, pdfs: Sequence[Path], truth: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        source, output = _ROOT, Path(scratch, "parsed")
        if system == "released":
            archive = subprocess.check_output(["git", "archive", _RELEASED], cwd=_ROOT)
            subprocess.run(["tar", "x"], input=archive, cwd=(source := Path(scratch)), check=True)
        command = [sys.executable, "-c", "from pagefork.pipelines.cli import main; main()", "parse"]
        cpu_s = cpu_seconds([*command, *pdfs, "-o", output, *_SYSTEMS[system]], source)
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
    parser.add_argument("--json", action="store_true")
    args, result = parser.parse_args(), {}
    pdfs = sorted((args.dpbench.resolve() / "pdfs").glob("*.pdf"))[:: args.every]
    for system in args.systems:
        result[system] = measure(system, pdfs, args.dpbench / "markdown")
        print(system, {name: value for name, value in result[system].items() if name != "by_page"}, flush=True)
    if args.json:
        print(json.dumps(result))


if __name__ == "__main__":
    main()
