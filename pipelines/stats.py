#!/usr/bin/env python3
"""Count what a dataset holds: its yield, problems, categories, scripts and styles."""

import argparse
import json
import sys
from collections.abc import Iterator
from typing import Any

from pagefork.dataset import Dataset
from pagefork.dataset.stats import NO_STYLE, stats
from pagefork.pipelines.cluster import absolute

_KINDS_SHOWN = 30
_TABLES = {
    "failures": "Failed papers, by reason",
    "problems": "Unverified pages, by problem",
    "categories": "Regions, by category",
    "scripts": "Pages, by script",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", help="a folder or a URL")
    parser.add_argument("--json", action="store_true", help="print one object, with every kind of problem")


def run(args: argparse.Namespace) -> None:
    figures = stats(Dataset(absolute(args.dataset)))
    print(json.dumps(figures) if args.json else "\n".join(_lines(figures)))


def _lines(figures: dict[str, Any]) -> Iterator[str]:
    yield f"Papers: {figures['labelled']:,} labelled, {figures['failed']:,} failed. Yield: {_share(figures['yield'])}."
    yield (
        f"Pages: {figures['pages']:,}, of which {figures['verified']:,} are verified "
        f"({_share(figures['verified_share'])})."
    )
    for key, title in _TABLES.items():
        if counts := list(figures[key].items()):
            yield f"{title}:"
            yield from (f"{count:9,}  {kind}" for kind, count in counts[:_KINDS_SHOWN])
        if len(counts) > _KINDS_SHOWN:
            yield f"{'':9}  and {len(counts) - _KINDS_SHOWN:,} more, which --json lists"
    if figures["styles"].keys() - {NO_STYLE}:
        yield "Styles:"
        yield f"{'labelled':>9}{'failed':>9}{'pages':>11}{'verified':>10}"
        for style, own in figures["styles"].items():
            columns = f"{own['labelled']:9,}{own['failed']:9,}{own['pages']:11,}"
            yield f"{columns}{_share(own['verified_share']):>10}  {style}"


def _share(share: float | None) -> str:
    return "none" if share is None else f"{share:.1%}"


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["stats", *sys.argv[1:]])
