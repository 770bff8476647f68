"""Options and kinds of value that several commands take."""

import argparse

from pagefork.dataset.split import SPLITS, VALIDATION_SHARE
from pagefork.errors import PageforkError


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return int(text)


def counts(text: str) -> list[int]:
    """Parses a list of counts, such as `1,2,4`."""
    return sorted(set(map(positive, text.replace(",", " ").split() or [text])))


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
