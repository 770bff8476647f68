#!/usr/bin/env python3
"""Write one HTML file that shows a dataset's labels or a parser's results, and opens offline."""

import argparse
import io
import random
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from pagefork.errors import PageforkError
from pagefork.page import Page
from pagefork.pipelines.arguments import positive
from pagefork.pipelines.cluster import absolute

if TYPE_CHECKING:
    from PIL import Image

    from pagefork.labels import Pages


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="DATASET|RESULT", help="a dataset, a parse result, or anything that `eval` reads")
    add("-o", "--output", required=True, metavar="FILE.html")
    add("--truth", help="show it beside the result, the worst pages first")
    add("--files", nargs="+", default=[], metavar="FILE", help="the PDFs and images that were parsed, or their folders")
    add("--sample", type=positive, default=60, metavar="N", help="pages to show, at about 200 KB each (default: 60)")


def run(args: argparse.Namespace) -> None:
    from pagefork.dataset import Dataset
    from pagefork.labels import is_dataset
    from pagefork.viewer.overview import overview
    from pagefork.viewer.sheet import to_html

    source, output = absolute(args.source), Path(absolute(args.output))
    if output.suffix.lower() not in (".html", ".htm"):
        raise PageforkError(f"the output must be a file that ends in .html, and not {args.output}")
    if output.exists() and b'<script type="application/json" id="data">' not in output.read_bytes():
        raise PageforkError(f"{output} exists, and `view` did not write it; give another name")
    data = overview(Dataset(source), args.sample) if is_dataset(source) and not args.truth else _results(source, args)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(to_html({"title": source.rstrip("/").rpartition("/")[2], **data}), "utf-8")
    print(f"{output}: {len(data['sheets']):,} pages")


def _results(source: str, args: argparse.Namespace) -> dict[str, Any]:
    from pagefork.labels import key, read, sized
    from pagefork.viewer.sheet import sheet

    found, truth = read(source, is_truth=False), args.truth and read(absolute(args.truth), is_truth=True)
    for file, reason in found.unreadable.items():
        print(f"{file} cannot be read: {reason}", file=sys.stderr)
    if truth:
        rows = _worst_first(truth, found)[: args.sample]
    else:
        pages = list(found.by_key.values())
        chosen = sorted(random.Random(0).sample(range(len(pages)), min(args.sample, len(pages))))
        rows = [({"Parsed": pages[index]}, "") for index in chosen]
    names = {key(page.name) for sides, _ in rows for page in sides.values()}
    images = dict(_images(names, [source, *filter(None, [args.truth])], args.files))
    if missing := names - images.keys():
        print(
            f"{len(missing)} pages, such as {min(missing)}, have no image; --files names their files", file=sys.stderr
        )
    sheets = []
    for sides, note in rows:
        image = images.get(key(next(iter(sides.values())).name))
        fitted = {title: sized(page, image.size) if image else page for title, page in sides.items()}
        sheets.append(sheet(fitted, image, note=note))
    return {"sheets": sheets}


def _worst_first(truth: "Pages", found: "Pages") -> list[tuple[dict[str, Page], str]]:
    from pagefork.evaluation.layout import Protocol, score_layout
    from pagefork.evaluation.pairs import pair
    from pagefork.evaluation.text.score import score_text

    pairs, scores = pair(truth, found), {}
    if truth.has_boxes and found.has_boxes:
        by_class = (
            [v for k, v in page.items() if k.endswith(".iou")]
            for page in score_layout(pairs, Protocol(True, True)).by_page
        )
        scores["PageIoU"] = [fmean(own) if own else None for own in by_class]
    if all(any(block.content for page in side.by_key.values() for block in page.blocks) for side in (truth, found)):
        edits = (page.get("text_edit") for page in score_text(pairs, with_cdm=False).by_page)
        scores["text similarity"] = [None if edit is None else 1 - edit for edit in edits]
    rows = []
    for index, (page, guess, _) in enumerate(pairs):
        own = {name: value for name, values in scores.items() if (value := values[index]) is not None}
        note = ", ".join(f"{name} {value:.2f}" for name, value in own.items())
        rows.append((sum(own.values()) / len(own) if own else 1, {"Truth": page, "Parsed": guess}, note))
    return [(sides, note) for _, sides, note in sorted(rows, key=lambda row: row[0])]


def _images(names: set[str], labels: Sequence[str], files: Sequence[str]) -> Iterator[tuple[str, "Image.Image"]]:
    """A result does not say where its file is. Without `files`, it is sought beside the labels, and here."""
    from PIL import Image

    from pagefork.dataset import Dataset
    from pagefork.labels import is_dataset, key
    from pagefork.render import SUFFIXES, open_pages

    wanted = set(names)
    for location in filter(is_dataset, labels):
        for page, image in Dataset(location).named(lambda name: key(name) in wanted):
            wanted.discard(key(page.name))
            yield key(page.name), Image.open(io.BytesIO(image))
    near = [folder for path in map(Path, labels) for folder in (path, path.parent, path.parent / "images")]
    named = [found for path in map(Path, files) for found in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    for file in named or [found for folder in (*near, Path()) for found in sorted(folder.glob("*"))]:
        stem = key(file.stem)
        own = [name for name in wanted if name == stem or name.rpartition("_")[0] == stem]
        try:
            for name in own if file.suffix.lower() in SUFFIXES else ():
                pages, index = open_pages(file), name.removeprefix(stem).lstrip("_") or "0"
                if index.isdecimal() and int(index) < pages.count and (name == stem or not pages.is_one_image):
                    yield name, pages.draw(int(index)).image
                    wanted.remove(name)
        except (PageforkError, FileNotFoundError) as error:
            print(f"{file}: {error}", file=sys.stderr)


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["view", *sys.argv[1:]])
