#!/usr/bin/env python3
"""Parse PDFs and images into Markdown and JSON."""

import argparse
import asyncio
import hashlib
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tqdm import tqdm

from pagefork.client import Client
from pagefork.document import Document
from pagefork.errors import PageforkError
from pagefork.model.card import DEFAULT_MODEL, find_model
from pagefork.pipelines.cluster import lasting_output
from pagefork.pipelines.privacy import private_home
from pagefork.pipelines.serve import add_model_arguments

Parse = Callable[[Path, str | None], Document]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="gets STEM.md and STEM.json")
    parser.add_argument("--pages", help="counted from 1, as in 1,5-10 (default: all)")
    parser.add_argument("--server", metavar="URL", help="send the files to `pagefork serve`")
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.server and (args.model or args.engine):
        raise PageforkError("--server uses the server's model and engine; leave out --model and --engine")
    if "://" in args.output:
        raise PageforkError("the output must be a folder")
    output = Path(lasting_output(args.output))
    output.mkdir(parents=True, exist_ok=True)
    files = list({file.resolve(): file for file in args.files}.values())
    failed = 0
    with _parser(args) as parse, tqdm(_stems(files), total=len(files), unit="file", disable=len(files) < 2) as progress:
        for file, stem in progress:
            try:
                document = parse(file, args.pages)
                (output / f"{stem}.md").write_text(document.to_markdown(), "utf-8")
                (output / f"{stem}.json").write_text(document.to_json(), "utf-8")
            except (PageforkError, OSError) as error:
                progress.write(f"{file}: {error}", sys.stderr)
                failed += 1
                continue
            for page in document.pages:
                if page.problems:
                    progress.write(f"{file}, page {page.page_index + 1}: {'; '.join(page.problems)}", sys.stderr)
    if failed:
        raise PageforkError(f"{failed} of {len(files)} files could not be parsed")


def _stems(files: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    """Files that share a stem get a hash of their path after it, so that neither overwrites the other."""
    counts = Counter(file.stem.casefold() for file in files)
    for file in files:
        tag = hashlib.sha256(bytes(file.resolve())).hexdigest()[:8]
        yield file, file.stem if counts[file.stem.casefold()] == 1 else f"{file.stem}~{tag}"


@contextmanager
def _parser(args: argparse.Namespace) -> Iterator[Parse]:
    if args.server:
        yield Client(args.server).parse
        return
    folder = find_model(args.model or DEFAULT_MODEL)
    with ExitStack() as stack:
        stack.enter_context(private_home())
        from pagefork.serving.parser import Parser, choose_engine, load_engine

        loop = stack.enter_context(asyncio.Runner())
        parser = Parser(load_engine(choose_engine(args.engine), folder))
        stack.callback(parser.engine.close)

        def parse(file: Path, pages: str | None) -> Document:
            with tqdm(desc=file.name, unit="page", leave=False) as progress:
                return loop.run(parser.parse(file.read_bytes(), file.name, pages, progress.update))

        yield parse


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["parse", *sys.argv[1:]])
