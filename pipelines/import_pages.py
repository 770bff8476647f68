#!/usr/bin/env python3
"""Make a dataset of tagged PDFs, or of files with their labels. A corrected page replaces the earlier one."""

import argparse
import sys

from pagefork.errors import PageforkError
from pagefork.pipelines.cluster import absolute, lasting_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="PDFs, images, or folders of them")
    parser.add_argument(
        "--labels",
        help="a file or a folder: pagefork's results, OmniDocBench's JSON, DP-Bench's reference.json, "
        "DoclingDocument, COCO, Label Studio's JSON, DocParser's annotations or ICDAR's XML. "
        "Without it, each PDF's own tags label it",
    )
    parser.add_argument(
        "--checked", action="store_true", help="a person has checked every page, so take unchanged predictions as right"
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
        if args.checked:
            labels.vouch()
    elif args.checked:
        raise PageforkError("--checked goes with --labels")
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
    if counts["replaced"]:
        print(f"Pages that replace earlier ones: {counts['replaced']:,}")
    if counts["uncorrected"]:
        print(
            f"Predictions that nobody corrected, which are not verified: {counts['uncorrected']:,} pages. "
            "If a person has checked them, give --checked"
        )
    if report.failures or (labels is not None and labels.unreadable):
        sys.exit(1)
    if not counts:
        raise PageforkError("no PDF or image was found")


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["import", *sys.argv[1:]])
