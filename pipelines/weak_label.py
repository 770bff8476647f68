#!/usr/bin/env python3
"""Compile LaTeX papers into a dataset of labelled pages."""

import argparse
import calendar
import os
import re
import sys
from datetime import date
from functools import partial

from pagefork.errors import PageforkError
from pagefork.pipelines.arguments import add_filter_arguments, add_licence_argument, add_names_argument, page_filters
from pagefork.pipelines.cluster import lasting_output
from pagefork.pipelines.labelling import MAX_VARIANTS, add_job_arguments, check_job_arguments, run_job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="a shard, an archive, a .tex file or a folder, here or at a URL (default: $PAGEFORK_INPUT)",
    )
    add("-o", "--output", metavar="DATASET", help="a folder or a URL (default: $PAGEFORK_OUTPUT)")
    add_job_arguments(parser)
    add("--restyle", type=int, default=0, metavar="N", help="also set each paper in N other fonts, sizes and columns")
    add("--metadata", metavar="FILE", help="arXiv's metadata, a JSON object a line; gives each paper's licence")
    add_licence_argument(parser)
    add_names_argument(parser, "--subject", help="keep only these, such as cs.CL,math")
    add(
        "--since",
        type=partial(_day, last=False),
        metavar="DATE",
        help="keep papers first submitted from YYYY[-MM[-DD]]",
    )
    add("--until", type=partial(_day, last=True), metavar="DATE", help="and up to the end of this one")
    add("--exclude", metavar="FILE", help="ids to leave out in all their versions, one a line")
    add("--limit", type=int, metavar="N", help="label a sample of N papers")
    add_filter_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from pagefork.dataset.writer import DatasetWriter
    from pagefork.weak_labels.corpus.inputs import read_paper
    from pagefork.weak_labels.corpus.listing import Listing
    from pagefork.weak_labels.corpus.selection import Filters, Selection
    from pagefork.weak_labels.paper import with_restyled

    names = args.inputs or list(filter(None, [os.environ.get("PAGEFORK_INPUT")]))
    output = args.output or os.environ.get("PAGEFORK_OUTPUT")
    if not names or not output:
        raise PageforkError("give INPUT... -o DATASET, or set PAGEFORK_INPUT and PAGEFORK_OUTPUT")
    if not 0 <= args.restyle <= MAX_VARIANTS:
        raise PageforkError(f"--restyle must be from 0 to {MAX_VARIANTS}")
    check_job_arguments(args)
    filters = Filters(
        args.metadata, tuple(args.licence), tuple(args.subject), args.since, args.until, args.exclude, args.limit
    )
    writer, listing = DatasetWriter(lasting_output(output)), Listing(names, Selection(filters))
    kept = page_filters(args)
    settings = listing.selection.settings() | kept.settings()
    run_job(args, writer, listing, read_paper, partial(with_restyled, args.restyle), settings, kept)


def _day(text: str, *, last: bool) -> date:
    try:
        year, month, day = [*map(int, re.split("[-/]", text, maxsplit=2)), 0, 0][:3]
        month = month or (12 if last else 1)
        if year >= 1900:
            return date(year, month, day or (calendar.monthrange(year, month)[1] if last else 1))
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2020, 2020-06 or 2020-06-30")


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["label", *sys.argv[1:]])
