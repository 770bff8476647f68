"""What typesetting Debian's manuals yields, and what a page costs against a page of a paper.

It needs the packages debian-handbook and debian-reference-en. With --output, the two datasets are kept there, and
`detector.py mixed` can learn from them.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from parts.corpus import DATA, manuals, pagefork


def cpu_s(*words: object) -> float:
    """Runs the command, and returns the CPU time of all its processes, Ray's among them.

    A process that ends gives its time to its parent, so the largest sum over those that live is the whole.
    """
    command = psutil.Popen([Path(sys.executable).with_name("pagefork"), *map(str, words)], stdout=sys.stderr)
    most = 0.0
    while command.poll() is None:
        with suppress(psutil.NoSuchProcess):
            most = max(most, sum(sum(own.cpu_times()[:4]) for own in (command, *command.children(recursive=True))))
        time.sleep(0.5)
    if command.returncode:
        raise SystemExit(f"pagefork {words[0]} failed")
    return most


def run(papers: Path, output: Path, workers: int) -> dict[str, Any]:
    sides = {}
    for name, command in {"manuals": ("typeset", *manuals()), "papers": ("label", papers)}.items():
        if (output / name).exists():
            raise SystemExit(f"{output / name} exists, and a job that resumes would cost less; give another --output")
        seconds = cpu_s(*command, "-o", output / name, "--workers", workers)
        stats = json.loads(pagefork("stats", output / name, "--json"))
        sides[name] = stats | {"cpu_s": seconds, "cpu_s_a_page": seconds / stats["pages"]}
    typeset = sides["manuals"]
    return {
        "pages": typeset["pages"],
        "pages_verified": typeset["verified"] / typeset["pages"],
        "cpu_ratio": typeset["cpu_s_a_page"] / sides["papers"]["cpu_s_a_page"],
        **sides,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--papers", type=Path, default=DATA / "papers", help="a folder of LaTeX sources to label")
    parser.add_argument("--output", type=Path, help="a folder in which to keep the datasets `manuals` and `papers`")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    args = parser.parse_args()
    if not args.papers.is_dir():
        parser.error(f"{args.papers} is not a folder; name a folder of papers with --papers")
    with tempfile.TemporaryDirectory() as scratch:
        result = run(args.papers, args.output or Path(scratch), args.workers)
    summary = "{pages:,} pages, {pages_verified:.1%} verified, at {cpu_ratio:.2f} times the CPU time of a paper's page."
    print(json.dumps(result) if args.json else summary.format(**result))


if __name__ == "__main__":
    main()
