#!/usr/bin/env python3
"""Compile LaTeX papers into a dataset of labelled pages."""

import argparse
import os
import sys
from pathlib import Path

from pagefork.errors import PageforkError
from pagefork.pipelines.cluster import check_nodes, check_shared, lasting_output, ray_cluster
from pagefork.weak_labels.inputs import find_papers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="*", metavar="INPUT", help="an archive, a .tex file or a folder (default: $PAGEFORK_INPUT)"
    )
    parser.add_argument("-o", "--output", metavar="DATASET", help="a folder or a URL (default: $PAGEFORK_OUTPUT)")
    parser.add_argument("--timeout", type=float, default=300, metavar="S", help="TeX's time for a paper (default: 300)")


def run(args: argparse.Namespace) -> None:
    names = args.inputs or list(filter(None, [os.environ.get("PAGEFORK_INPUT")]))
    output = args.output or os.environ.get("PAGEFORK_OUTPUT")
    if not names or not output:
        raise PageforkError("give INPUT... -o DATASET, or set PAGEFORK_INPUT and PAGEFORK_OUTPUT")
    if not 0 < args.timeout < 1e6:
        raise PageforkError("--timeout must be a positive number of seconds, under a million")
    output = lasting_output(output)
    inputs = [Path(name).expanduser() for name in names]
    if not any(path.exists() for path in inputs):
        raise PageforkError(f"no such file or folder: {', '.join(names)}")
    if not (papers := list(find_papers(inputs))):
        raise PageforkError(f"no archive and no .tex file is in {', '.join(names)}")

    with ray_cluster():
        from pagefork.tex import require_tex
        from pagefork.weak_labels.job import label_papers

        check_nodes(require_tex, "CPU")
        check_shared(output, "CPU")
        counts = label_papers(papers, output, args.timeout)
    print(
        f"Papers: {counts['labelled']} labelled, {counts['failed']} failed, {counts['skipped']} already in the dataset."
        f" New pages: {counts['pages']}, of which {counts['verified']} are verified."
    )
    if counts["failed"] == len(papers):
        raise PageforkError("no paper could be labelled")


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["label", *sys.argv[1:]])
