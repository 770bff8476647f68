"""Runs the labelling job, for both `label` and `typeset`."""

import argparse
from collections import Counter
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from pagefork.dataset.variants import source_of
from pagefork.errors import PageforkError
from pagefork.pipelines.cluster import ask_nodes, check_shared, ray_cluster

if TYPE_CHECKING:
    from pagefork.dataset.filters import PageFilters
    from pagefork.dataset.writer import DatasetWriter
    from pagefork.weak_labels.corpus.listing import Listing
    from pagefork.weak_labels.paper import Labeller
    from pagefork.weak_labels.tasks import Reader

# Increase this whenever the same paper would get other labels, so that no dataset mixes the two.
LABELLER_VERSION = 4
MAX_VARIANTS = 1000


def add_job_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--timeout", type=float, default=300, metavar="S", help="the time for one paper or variant (default: 300)")
    add("--workers", type=int, metavar="N", help="papers at once (default: one for each CPU of the cluster)")


def check_job_arguments(args: argparse.Namespace) -> None:
    if not 0 < args.timeout < 1e6:
        raise PageforkError("--timeout must be a positive number of seconds, under a million")
    if args.workers is not None and args.workers < 1:
        raise PageforkError("--workers must be at least 1")


def run_job(
    args: argparse.Namespace,
    writer: "DatasetWriter",
    listing: "Listing",
    read: "Reader",
    papers: Callable[[str], Mapping[str, "Labeller"]],
    settings: Mapping[str, Any],
    filters: "PageFilters | None" = None,
) -> None:
    with writer.held(), ray_cluster():
        from pagefork.weak_labels.job import LabelJob, Recipe

        tex = _usual_tex()
        check_shared(writer, "CPU")
        writer.begin({"labeller": LABELLER_VERSION, "tex": tex, **settings})
        for paper_id in writer.labelled if settings.get("exclude") else ():
            if listing.selection.exclusions.excludes(source_of(paper_id)):
                raise PageforkError(
                    f"{writer.folder} already has {paper_id}, which {args.exclude} excludes; give another output"
                )
        report = LabelJob(listing, Recipe(read, papers, filters), writer, tex, args.timeout, args.workers).run()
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
