#!/usr/bin/env python3
"""Count what a dataset holds: its yield, problems, categories, scripts, styles and tokens."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache
from tokenizers import Tokenizer

from pagefork.dataset import Dataset
from pagefork.dataset.stats import NO_STYLE, stats
from pagefork.errors import PageforkError
from pagefork.model.card import DEFAULT_MODEL
from pagefork.pipelines.cluster import absolute
from pagefork.storage.hub import find_model

_KINDS_SHOWN = 30
_TABLES = {
    "failures": "Failed papers, by reason",
    "problems": "Unverified pages, by problem",
    "categories": "Regions, by category",
    "scripts": "Pages, by script",
    "dropped": "Pages that filters dropped, by reason",
    "tokens": "Tokens of content, by category",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", help="a folder or a URL")
    parser.add_argument("--model", help=f"the model whose tokens are counted (default: {DEFAULT_MODEL})")
    parser.add_argument("--json", action="store_true", help="print one object, with every kind of problem")


def run(args: argparse.Namespace) -> None:
    figures = stats(Dataset(absolute(args.dataset)), _tokenizer(args.model))
    print(json.dumps(figures) if args.json else "\n".join(_lines(figures)))


def _tokenizer(model: str | None) -> Tokenizer | None:
    """Only a model that the user names is downloaded, so that counting works with no network."""
    file = (
        find_model(model, weights=False) / "tokenizer.json"
        if model
        else try_to_load_from_cache(DEFAULT_MODEL, "tokenizer.json")
    )
    if not isinstance(file, str | Path):
        print(f"Tokens are not counted. `--model {DEFAULT_MODEL}` downloads its tokenizer.", file=sys.stderr)
        return None
    if not Path(file).is_file():
        raise PageforkError(f"the model {model} has no tokenizer.json")
    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def _lines(figures: dict[str, Any]) -> Iterator[str]:
    yield f"Papers: {figures['labelled']:,} labelled, {figures['failed']:,} failed. Yield: {_share(figures['yield'])}."
    yield (
        f"Pages: {figures['pages']:,}, of which {figures['verified']:,} are verified "
        f"({_share(figures['verified_share'])}) and {figures['can_train']:,} can train."
    )
    if tokens := sum((figures["tokens"] or {}).values()):
        yield f"Tokens of content: {tokens:,}, or {tokens / figures['pages']:,.0f} a page."
    for key, title in _TABLES.items():
        if counts := list((figures[key] or {}).items()):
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
