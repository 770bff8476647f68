#!/usr/bin/env python3
"""Write one HTML file that shows a dataset's labels or a parser's results, and opens offline."""

import argparse
import hashlib
import sys
from statistics import fmean
from typing import TYPE_CHECKING, Any

from pagefork.errors import PageforkError
from pagefork.page import Page
from pagefork.pipelines.arguments import positive
from pagefork.pipelines.cluster import absolute

if TYPE_CHECKING:
    from pagefork.dataset.labels import Pages


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        metavar="DATASET|RESULT",
        help="a dataset, parse results, or anything that `eval` reads",
    )
    add("-o", "--output", required=True, metavar="FILE.html")
    add("--truth", help="show it beside the result, the worst pages first")
    add("--files", nargs="+", default=[], metavar="FILE", help="the PDFs and images that were parsed, or their folders")
    add("--sample", type=positive, default=60, metavar="N", help="pages to show, at about 200 KB each (default: 60)")


def run(args: argparse.Namespace) -> None:
    from pagefork.dataset import Dataset
    from pagefork.dataset.labels import is_dataset
    from pagefork.viewer.file import ViewerFile
    from pagefork.viewer.overview import overview

    source, output = absolute(args.source), absolute(args.output)
    if not output.lower().endswith((".html", ".htm")):
        raise PageforkError(f"the output must be a file that ends in .html, and not {args.output}")
    with ViewerFile(output).held() as file:
        shows_dataset = is_dataset(source) and not args.truth
        data = overview(Dataset(source), args.sample) if shows_dataset else _results(source, args)
        # The browser keeps the pages that are marked as wrong under this name, so a later view has them too.
        identity = hashlib.sha256(source.rstrip("/").encode(errors="replace")).hexdigest()[:16]
        file.save({"title": source.rstrip("/").rpartition("/")[2], "identity": identity, **data})
    print(f"{output}: {len(data['sheets']):,} pages")


def _results(source: str, args: argparse.Namespace) -> dict[str, Any]:
    from pagefork.dataset.labels import is_dataset, key, read, read_shards, sized
    from pagefork.dataset.results import result_shards
    from pagefork.viewer.originals import Wanted, find_images
    from pagefork.viewer.overview import some_files, summary_of_results
    from pagefork.viewer.problems import renumbered
    from pagefork.viewer.sample import Traits, choose
    from pagefork.viewer.sheet import sheet

    shards = [] if args.truth else result_shards(source)
    if len(sampled := some_files(shards)) < len(shards):
        print(f"The sample and its counts are from {len(sampled)} of the {len(shards):,} shards.", file=sys.stderr)
    found = read_shards(source, sampled) if shards else read(source, is_truth=False, keeps_namesakes=not args.truth)
    truth = args.truth and read(absolute(args.truth), is_truth=True)
    for line in found.complaints():
        print(line, file=sys.stderr)
    if not is_dataset(source):
        found.by_key = {own: renumbered(page) for own, page in found.by_key.items()}
    summary = None
    if truth:
        rows = {key(sides["Truth"].name): (sides, note) for sides, note in _worst_first(truth, found)[: args.sample]}
    else:
        keys = list(found.by_key)
        traits = [Traits.of(page.problems, (r.category for r in page.regions)) for page in found.by_key.values()]
        chosen = choose(traits, args.sample)
        summary = summary_of_results(traits, chosen)
        rows = {keys[index]: ({"Parsed": found.by_key[keys[index]]}, "") for index in chosen}
    wanted = {
        own: Wanted(key(sides["Parsed"].name), found.sha256.get(own), found.sources.get(own))
        for own, (sides, _) in rows.items()
    }
    labels = [source, absolute(args.truth)] if args.truth else [source]
    images = find_images(set(wanted.values()), labels, args.files)
    if missing := sorted(page.name for page in wanted.values() if page not in images):
        print(
            f"{len(missing)} pages, such as {missing[0]}, have no image, since the file that was parsed was not found; "
            "name it with --files",
            file=sys.stderr,
        )
    sheets = []
    for own, (sides, note) in rows.items():
        image = images.get(wanted[own])
        fitted = {title: sized(page, image.size) if image else page for title, page in sides.items()}
        sheets.append(sheet(fitted, image, note=note, with_markdown=True))
    return {"summary": summary, "sheets": sheets}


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
        known = {name: values[index] for name, values in scores.items()}
        own = {name: value for name, value in known.items() if value is not None}
        note = ", ".join(f"{name} {value:.2f}" for name, value in own.items())
        rows.append((sum(own.values()) / len(own) if own else 1, {"Truth": page, "Parsed": guess}, note))
    return [(sides, note) for _, sides, note in sorted(rows, key=lambda row: row[0])]


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["view", *sys.argv[1:]])
