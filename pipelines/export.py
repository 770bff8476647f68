#!/usr/bin/env python3
"""Write a dataset or parse results for another trainer, or for correcting. A rerun replaces the earlier export."""

import argparse
import sys
from dataclasses import replace
from unicodedata import normalize

from pagefork.dataset import Dataset
from pagefork.dataset.export import WRITERS
from pagefork.dataset.export.job import export
from pagefork.dataset.export.parsed import ParsedSelection
from pagefork.dataset.export.selection import SPLITS, Selection
from pagefork.dataset.originals import Originals
from pagefork.dataset.page_list import PageList
from pagefork.dataset.results import UNCORRECTED, open_results
from pagefork.dataset.split import VALIDATION_SHARE
from pagefork.errors import PageforkError
from pagefork.pipelines.arguments import positive
from pagefork.pipelines.cluster import absolute, lasting_output
from pagefork.storage.parquet import shards_in


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dataset", metavar="DATASET|RESULTS", help="a dataset, or the output of `parse`; a folder or a URL")
    add(
        "--to",
        required=True,
        choices=WRITERS,
        help="sharegpt for LLaMA-Factory and ms-swift, markdown for Nougat, coco or yolo for detectors, "
        "crops for models of formulas and tables, label-studio for correcting",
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
    add("--doubtful", type=positive, metavar="N", help="only N pages: those with problems, then the least confident")
    add("--skip-corrected", metavar="DATASET", help="leave out the pages that have been corrected into this dataset")
    add("--files", nargs="+", default=[], metavar="FILE", help="the PDFs and images that were parsed, or their folders")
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
    selection = _selection(args, splits, excluded)
    if args.exclude_pages:
        print(*excluded.report(entry.name for entry in selection.entries()), sep="\n", file=sys.stderr)
    if args.skip_corrected:
        rows = Dataset(absolute(args.skip_corrected)).rows(["name", "problems"])
        done = frozenset(normalize("NFC", row["name"]) for row in rows if UNCORRECTED not in row["problems"])
        count = sum(entry.name in PageList(done) for entry in selection.entries())
        print(f"Pages left out by --skip-corrected: {count:,}", file=sys.stderr)
        selection = replace(selection, excluded=PageList(excluded.names | done))
    report = export(selection, args.to, lasting_output(args.output), args.categories, args.doubtful)
    for line in report.skipped.lines():
        print(line, file=sys.stderr)
    sides = ", ".join(f"{report.pages[split]:,} {split}" for split in splits)
    print(f"Pages exported as {args.to}:", f"{report.pages.total():,}" if WRITERS[args.to].is_for_correcting else sides)
    is_for_training = not (args.doubtful or WRITERS[args.to].is_for_correcting)
    if is_for_training and not args.split and args.validation_share and not report.pages["validation"]:
        print("The export has no validation side; raise --validation-share to get one.", file=sys.stderr)


def _selection(args: argparse.Namespace, splits: tuple[str, ...], excluded: PageList) -> Selection:
    location, takes_all = absolute(args.dataset), args.unverified or args.doubtful or WRITERS[args.to].is_for_correcting
    rules = Dataset(location), splits, args.validation_share, not takes_all, excluded, True
    if shards_in(f"{location}/pages"):
        if args.files:
            raise PageforkError("a dataset has its own images, so it takes no --files")
        return Selection(*rules)
    results = open_results(location, "is not a dataset, and has no parse results")
    for line in results.skipped.lines():
        print(line, file=sys.stderr)
    return ParsedSelection(*rules, results=results, originals=Originals([location], args.files))


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["export", *sys.argv[1:]])
