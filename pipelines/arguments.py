"""Options and kinds of value that several commands take."""

import argparse
import sys
from typing import TYPE_CHECKING

from pagefork.dataset.split import SPLITS, VALIDATION_SHARE
from pagefork.errors import PageforkError

if TYPE_CHECKING:
    from pagefork.dataset.filters import PageFilters


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return int(text)


def counts(text: str) -> list[int]:
    """Parses a list of counts, such as `1,2,4`."""
    return sorted(set(map(positive, text.replace(",", " ").split() or [text])))


def names(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def add_names_argument(parser: argparse.ArgumentParser, *flags: str, help: str) -> None:
    parser.add_argument(*flags, action="extend", type=names, default=[], metavar="NAMES", help=help)


def add_licence_argument(parser: argparse.ArgumentParser) -> None:
    add_names_argument(parser, "--licence", "--license", help="keep only these, such as cc-by,cc0")


def add_filter_arguments(parser: argparse.ArgumentParser) -> None:
    add_names_argument(parser, "--script", help="keep pages in any of these, such as latin,han")
    add_names_argument(parser, "--category", help="keep pages with any of these regions, such as formula,tabular")
    parser.add_argument("--per-paper", type=positive, metavar="N", help="keep at most N pages of each paper")
    parser.add_argument(
        "--not-like",
        action="append",
        metavar="PATH",
        help="drop papers that share text with this benchmark's PDFs, Markdown, labels or dataset; may be repeated",
    )


def page_filters(args: argparse.Namespace) -> "PageFilters":
    """The filters that `add_filter_arguments` read."""
    from pagefork.dataset.filters import PageFilters
    from pagefork.dataset.overlap import Benchmarks

    benchmarks = Benchmarks(args.not_like) if args.not_like else None
    for line in benchmarks.skipped.lines() if benchmarks else ():
        print(line, file=sys.stderr)
    return PageFilters(frozenset(args.script), frozenset(args.category), args.per_paper, benchmarks)


def add_split_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--split", choices=SPLITS, help="only the verified pages on this side of a dataset")
    parser.add_argument(
        "--validation-share",
        type=float,
        metavar="SHARE",
        help=f"the share of papers that are held out, as in `train` (default: {VALIDATION_SHARE})",
    )


def chosen_split(args: argparse.Namespace) -> tuple[str, float] | None:
    """The side and the share that `add_split_arguments` read, if a side was named."""
    if args.validation_share is None:
        return (args.split, VALIDATION_SHARE) if args.split else None
    if not args.split:
        raise PageforkError("--validation-share goes with --split")
    return args.split, args.validation_share
