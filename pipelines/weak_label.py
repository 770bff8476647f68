#!/usr/bin/env python3
"""Compile LaTeX papers into a dataset of labelled pages."""

import argparse
import calendar
import os
import re
import sys
from collections import Counter
from datetime import date
from functools import partial

from pagefork.errors import PageforkError
from pagefork.pipelines.cluster import ask_nodes, check_shared, lasting_output, ray_cluster

# Increase this whenever the same paper would get other labels, so that no dataset mixes the two.
LABELLER_VERSION = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="a shard, an archive, a .tex file or a folder, here or at a URL (default: $PAGEFORK_INPUT)",
    )
    add("-o", "--output", metavar="DATASET", help="a folder or a URL (default: $PAGEFORK_OUTPUT)")
    add("--timeout", type=float, default=300, metavar="S", help="the time for one paper (default: 300)")
    add("--workers", type=int, metavar="N", help="papers at once (default: one for each CPU of the cluster)")
    add("--metadata", metavar="FILE", help="arXiv's metadata, a JSON object a line; gives each paper's licence")
    add(
        "--licence",
        "--license",
        action="extend",
        type=_names,
        default=[],
        metavar="NAMES",
        help="keep only these, such as cc-by,cc0",
    )
    add(
        "--subject",
        action="extend",
        type=_names,
        default=[],
        metavar="NAMES",
        help="keep only these, such as cs.CL,math",
    )
    add(
        "--since",
        type=partial(_day, last=False),
        metavar="DATE",
        help="keep papers first submitted from YYYY[-MM[-DD]]",
    )
    add("--until", type=partial(_day, last=True), metavar="DATE", help="and up to the end of this one")
    add("--exclude", metavar="FILE", help="ids to leave out in all their versions, one a line")
    add("--limit", type=int, metavar="N", help="label a sample of N papers")


def run(args: argparse.Namespace) -> None:
    from pagefork.dataset.writer import DatasetWriter
    from pagefork.weak_labels.corpus.listing import Listing
    from pagefork.weak_labels.corpus.selection import Filters, Selection

    names = args.inputs or list(filter(None, [os.environ.get("PAGEFORK_INPUT")]))
    output = args.output or os.environ.get("PAGEFORK_OUTPUT")
    if not names or not output:
        raise PageforkError("give INPUT... -o DATASET, or set PAGEFORK_INPUT and PAGEFORK_OUTPUT")
    if not 0 < args.timeout < 1e6:
        raise PageforkError("--timeout must be a positive number of seconds, under a million")
    if args.workers is not None and args.workers < 1:
        raise PageforkError("--workers must be at least 1")
    output = lasting_output(output)
    filters = Filters(
        args.metadata, tuple(args.licence), tuple(args.subject), args.since, args.until, args.exclude, args.limit
    )
    writer, listing = DatasetWriter(output), Listing(names, Selection(filters))

    with writer.held(), ray_cluster():
        from pagefork.weak_labels.job import LabelJob

        tex = _usual_tex()
        check_shared(writer, "CPU")
        writer.begin({"labeller": LABELLER_VERSION, "tex": tex, **listing.selection.settings()})
        for paper_id in filter(listing.selection.exclusions.excludes, writer.labelled if args.exclude else ()):
            raise PageforkError(f"{output} already has {paper_id}, which {args.exclude} excludes; give another output")
        report = LabelJob(listing, writer, tex, args.timeout, args.workers).run()
    print(report, *listing.skipped.lines(), sep="\n")
    if report.unfinished:
        raise PageforkError("some papers are not finished; run the same command again")
    if not report.labelled + report.skipped:
        raise PageforkError("no paper could be labelled" if report.failed else "the filters leave no paper")


def _usual_tex() -> str:
    """The TeX version that most nodes have. Only nodes with that version will label."""
    from pagefork.sandbox.tex import tex_version

    answers = ask_nodes(tex_version, "CPU")
    versions = Counter(answer for answer in answers if isinstance(answer, str))
    if not versions:
        raise PageforkError(f"no node can label: {answers[0] if answers else 'none has a CPU'}")
    return max(sorted(versions), key=versions.__getitem__)


def _names(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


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
