"""Download the sources of arXiv papers."""

import argparse
from collections import Counter
from pathlib import Path

from pagefork.errors import FullDiskError, PageforkError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID", help="such as 1707.08043, 1707.08043v2 or hep-th/9901001")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="DIR")
    parser.add_argument("--server", metavar="URL", help="a mirror of arXiv (default: https://export.arxiv.org)")


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from pagefork.dataset.arxiv import parse_id
    from pagefork.weak_labels.corpus.fetch import SERVER, Fetcher

    if args.server and not args.server.startswith(("http://", "https://")):
        raise PageforkError("--server must begin with http:// or https://")
    folder = args.output.expanduser()
    fetcher, counts = Fetcher(folder, args.server or SERVER), Counter[str]()
    for typed in tqdm([word for text in args.ids for word in text.split(",") if word.strip()], unit=" papers"):
        try:
            if not (paper := parse_id(typed)):
                raise PageforkError("this is not an arXiv id, such as 1707.08043 or hep-th/9901001")
            counts["fetched" if fetcher.fetch(paper) else "kept"] += 1
        except FullDiskError:
            raise
        except PageforkError as error:
            counts["failed"] += 1
            tqdm.write(f"{typed.strip()}: {error}")
    print(f"Papers: {counts['fetched']} fetched, {counts['failed']} failed, {counts['kept']} already in {folder}.")
    if counts["failed"]:
        raise PageforkError("not every paper was fetched; a rerun tries only the missing ones")
