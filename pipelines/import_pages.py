#!/usr/bin/env python3
"""Make a dataset from your own tagged PDFs, or from PDFs and images with their labels. A rerun adds new files."""

import argparse
import sys

from pagefork.errors import PageforkError
from pagefork.pipelines.cluster import absolute, lasting_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="PDFs, images, or folders of them")
    parser.add_argument(
        "--labels",
        help="a file or a folder: pagefork's results, OmniDocBench's JSON, DP-Bench's reference.json, "
        "DoclingDocument, COCO, DocParser's annotations or ICDAR's XML. Without it, each PDF's own tags label it",
    )
    parser.add_argument("--credit", metavar="TEXT", help="who or what made the labels, for the dataset's card")
    parser.add_argument("-o", "--output", required=True, metavar="DATASET", help="a folder or a URL")


def run(args: argparse.Namespace) -> None:
    from pagefork.dataset.labels import read, read_files
    from pagefork.weak_labels.importing.job import import_files

    output, labels = lasting_output(args.output), None
    if args.labels is not None:
        location = absolute(args.labels)
        # In the folder that the dataset goes to, the labels are the files beside it.
        labels = (read_files if location == output else read)(location, is_truth=False)
        for line in labels.complaints():
            print(line, file=sys.stderr)
    report = import_files(args.files, labels, output, args.credit)
    for line in report.skipped.lines():
        print(line, file=sys.stderr)
    for file, reason in report.failures.items():
        print(f"{file}: {reason}", file=sys.stderr)
    counts = report.counts
    print(
        f"{counts['imported']:,} files imported, {len(report.failures):,} failed, {counts['already']:,} already there; "
        f"{counts['pages']:,} pages, of which {counts['doubtful']:,} have problems and will not train by default"
    )
    if report.failures or (labels is not None and labels.unreadable):
        sys.exit(1)
    if not counts:
        raise PageforkError("no PDF or image was found")


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["import", *sys.argv[1:]])
