#!/usr/bin/env python3
"""Write a dataset's pages in the layout that another trainer reads. A rerun replaces the earlier export."""

import argparse
import sys

from pagefork.dataset import Dataset
from pagefork.dataset.export import WRITERS
from pagefork.dataset.export.job import export
from pagefork.dataset.export.selection import SPLITS, Selection
from pagefork.dataset.page_list import PageList
from pagefork.dataset.split import VALIDATION_SHARE
from pagefork.errors import PageforkError
from pagefork.pipelines.cluster import absolute, lasting_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dataset", metavar="DATASET", help="a folder or a URL")
    add(
        "--to",
        required=True,
        choices=WRITERS,
        help="sharegpt for LLaMA-Factory and ms-swift, markdown for Nougat, coco or yolo for detectors, "
        "crops for models of formulas and tables",
    )
    add("-o", "--output", required=True, metavar="DIR", help="a folder or a URL")
    add("--split", choices=SPLITS, help="write only this side (default: both, each in files of its own)")
    add(
        "--validation-share",
        type=float,
        default=VALIDATION_SHARE,
        metavar="SHARE",
        help="the share of papers that are held out, as in `train` (default: %(default)s)",
    )
    add("--unverified", action="store_true", help="also take the pages that have problems")
    add("--exclude-pages", metavar="FILE", help="names of pages to leave out, one a line, as the viewer saves them")
    add(
        "--categories",
        action="extend",
        type=lambda text: text.replace(",", " ").split(),
        default=[],
        metavar="NAMES",
        help="for coco and yolo (default: every block), and for crops (default: formula,tabular)",
    )


def run(args: argparse.Namespace) -> None:
    if not 0 <= args.validation_share < 1:
        raise PageforkError("--validation-share must be at least 0, and less than 1")
    excluded = PageList.read(args.exclude_pages and absolute(args.exclude_pages))
    splits = (args.split,) if args.split else SPLITS
    selection = Selection(Dataset(absolute(args.dataset)), splits, args.validation_share, not args.unverified, excluded)
    if args.exclude_pages:
        print(*excluded.report(entry.name for entry in selection.entries()), sep="\n", file=sys.stderr)
    report = export(selection, args.to, lasting_output(args.output), args.categories)
    for line in report.skipped.lines():
        print(line, file=sys.stderr)
    print(f"Pages exported as {args.to}: " + ", ".join(f"{report.pages[split]:,} {split}" for split in splits))
    if not args.split and args.validation_share and not report.pages["validation"]:
        print("The export has no validation side; raise --validation-share to get one.", file=sys.stderr)


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["export", *sys.argv[1:]])
