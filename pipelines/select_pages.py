#!/usr/bin/env python3
"""Choose a training mix from datasets: drop near-copies and benchmarks' papers, and keep the pages that teach."""

import argparse
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagefork.errors import PageforkError
from pagefork.pipelines.arguments import add_filter_arguments, add_licence_argument, page_filters, positive
from pagefork.pipelines.cluster import absolute, check_shared, lasting_output, ray_cluster

if TYPE_CHECKING:
    from pagefork.page import Page

_ABOUT = """\
Pages that `pagefork select` chose from the datasets below. Each paper keeps its own licence, which is in the `licence`
column of `papers/` where it is known. arXiv's default licence gives no right to redistribute."""
_WORK = ".pagefork-selecting"  # It outlives a job that is stopped, so that a rerun does not read the labels again.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("datasets", nargs="+", metavar="DATASET", help="folders or URLs; of two copies, the earlier dataset's stays")
    add("-o", "--output", required=True, metavar="DATASET", help="a folder or a URL")
    add_licence_argument(parser)
    add_filter_arguments(parser)
    add("--pages", type=positive, metavar="N", help="take the N rarest pages, or with --results the N most wrong")
    add("--results", metavar="PARSED", help="the files or the shards that `parse` made of the datasets' pages")
    add("--keep-copies", action="store_true", help="keep near-copies, such as filled copies of one form")
    add("--unverified", action="store_true", help="also keep the pages that cannot train")


def run(args: argparse.Namespace) -> None:
    from pagefork.dataset.licences import check_licences
    from pagefork.dataset.writer import DatasetWriter
    from pagefork.selection.criteria import Criteria
    from pagefork.selection.inputs import Inputs
    from pagefork.storage import files

    check_licences(args.licence)
    if args.results and not (args.pages or args.per_paper):
        raise PageforkError("--results ranks the pages, so it needs --pages or --per-paper")
    writer, locations = DatasetWriter(lasting_output(args.output), _ABOUT), list(map(absolute, args.datasets))
    if writer.folder in locations:
        raise PageforkError(f"{writer.folder} is an input too; give another output")
    error = _error if args.results else None
    criteria = Criteria(
        page_filters(args), frozenset(args.licence), args.unverified, args.keep_copies, args.pages, error
    )
    results = _parsed(absolute(args.results)) if args.results else ()
    inputs = Inputs(locations, criteria, results, work := writer.location(_WORK))
    with writer.held():
        writer.begin(inputs.settings())
        # A job is finished once every page of its inputs is either in the output or counted as dropped.
        if not writer.labelled or writer.dataset.page_count() + writer.dataset.dropped().total() < inputs.page_count():
            if args.results:
                inputs.hand_out_results()
            with ray_cluster():
                from pagefork.selection.job import select

                check_shared(writer, "CPU")
                select(inputs.shards, criteria, writer)
        files.remove_tree(work)
    print(f"Pages: {writer.dataset.page_count():,}, of {len(writer.labelled):,} papers.")
    if dropped := writer.dataset.dropped().most_common():
        print("Pages dropped, by reason:", *(f"{count:9,}  {reason}" for reason, count in dropped), sep="\n")


def _parsed(location: str) -> Iterator["Page"]:
    from pagefork.dataset.results import open_results

    results = open_results(location)
    yield from (page for result in results.read(results.skipped) for page in result.pages)
    for line in results.skipped.lines():
        print(line, file=sys.stderr)


def _error(truth: "Page", predicted: "Page") -> float:
    """One less the score by which a training run follows its model."""
    from pagefork.evaluation.summary import summary

    return 1 - summary([(truth, predicted)])["score"]


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["select", *sys.argv[1:]])
