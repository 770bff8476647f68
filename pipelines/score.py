"""Score a parser's output against truth."""

import argparse
import json
import sys
from dataclasses import replace
from typing import TYPE_CHECKING

from pagefork.errors import PageforkError
from pagefork.pipelines.arguments import add_split_arguments, chosen_split

if TYPE_CHECKING:
    from pagefork.dataset.labels import Pages
    from pagefork.evaluation.scores import Scores

_KINDS = {
    "layout": "PaDoc's PageIoU",
    "text": "OmniDocBench's end-to-end scores",
    "markdown": "DP-Bench's scores of whole Markdown files",
    "structure": "DocParser's mAP and relation F1",
    "tables": "ICDAR 2013's adjacency F1",
}
_TRUTH = "a dataset, corrected pages, OmniDocBench's or DP-Bench's JSON, DocParser's annotations or ICDAR's XML"
_PREDICTED = "parse results, a folder of Markdown, or OmniDocBench's detections"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True, metavar="KIND")
    for kind, meaning in _KINDS.items():
        own = kinds.add_parser(kind, help=meaning, description=meaning)
        add = own.add_argument
        truth, predicted = ("a folder of Markdown",) * 2 if kind == "markdown" else (_TRUTH, _PREDICTED)
        add("--truth", required=True, help=truth)
        add("--predicted", required=True, help=predicted)
        add("--baseline", metavar="OTHER", help="other predictions to compare with, page by page")
        add("--json", action="store_true", help="print one object")
        add("--workers", type=int, metavar="N", help="processes (default: one for each core)")
        if kind != "markdown":  # Its truth is never a dataset.
            add_split_arguments(own)
        if kind == "layout":
            add(
                "--coverage",
                choices=("countable", "binary"),
                default="countable",
                help="whether duplicate boxes lower the score",
            )
            add(
                "--mode",
                choices=("acceptable", "ignore-acceptable"),
                default="acceptable",
                help="how optional boxes are scored",
            )
        if kind == "text":
            add("--no-cdm", action="store_true", help="leave out CDM, which needs TeX, and the overall score")


def run(args: argparse.Namespace) -> None:
    from pagefork.dataset.labels import read_side
    from pagefork.evaluation.report import as_json, as_table
    from pagefork.evaluation.scores import compare, on_too_few_pages

    if args.workers is not None and args.workers < 1:
        raise PageforkError("--workers must be at least 1")
    split = None if args.kind == "markdown" else chosen_split(args)
    truth = read_side(args.truth, *split) if split else _read(args.kind, args.truth, is_truth=True)
    truth = _trusted(args.kind, truth)
    scores, counts = _score(args, truth, args.predicted)
    differences, unjudged = {}, set[str]()
    if args.baseline:
        baseline, other = _score(args, truth, args.baseline)
        differences, counts["baseline_missing"] = compare(scores, baseline), other["missing"]
        unjudged = on_too_few_pages(scores, baseline)
    if args.json:
        print(json.dumps(counts | as_json(scores, differences, unjudged)))
        return
    notes = {
        "missing": "missing or failed, scored as empty",
        "baseline_missing": "missing from the baseline",
        "unpaired": "predicted and not in the truth",
        "unverified": "unverified in the truth, left out",
    }
    opening = f"{_KINDS[args.kind]}, on {counts['pages']:,} {'documents' if args.kind == 'tables' else 'pages'}"
    print("; ".join([opening, *(f"{counts[key]:,} {note}" for key, note in notes.items() if counts.get(key))]) + ".\n")
    print(as_table(scores, differences, unjudged))


def _read(kind: str, location: str, *, is_truth: bool) -> "Pages":
    from pagefork.dataset.labels import read
    from pagefork.evaluation.markdown import read_texts

    pages = read_texts(location, is_truth=is_truth) if kind == "markdown" else read(location, is_truth=is_truth)
    for line in pages.complaints():
        print(line, file=sys.stderr)
    return pages


def _trusted(kind: str, truth: "Pages") -> "Pages":
    """A corrected page on which a new box was left without text is the truth of boxes alone."""
    lacking = {own for own, page in truth.by_key.items() if page.doubtful_blocks and kind in ("text", "tables")}
    by_key = {own: page for own, page in truth.by_key.items() if own not in lacking}
    if not by_key:
        cause = (
            "whose blocks all have their content" if lacking else "that is verified; predictions need correcting first"
        )
        raise PageforkError(f"{truth.location} has no page {cause}")
    return replace(truth, by_key=by_key, unverified=truth.unverified | lacking)


def _score(args: argparse.Namespace, truth: "Pages", location: str) -> tuple["Scores", dict[str, int]]:
    from pagefork.evaluation import layout, markdown, pairs, structure, tables
    from pagefork.evaluation.text.score import score_text

    predicted = _read(args.kind, location, is_truth=False)
    _require_what_is_scored(args.kind, truth, predicted)
    if args.kind == "tables":
        truth, predicted = pairs.as_documents(truth, predicted)
    paired = pairs.pair(truth, predicted)
    match args.kind:
        case "layout":
            protocol = layout.Protocol(args.coverage == "countable", args.mode == "acceptable")
            scores = layout.score_layout(paired, protocol, args.workers)
        case "text":
            if not args.no_cdm and any(block.category == "formula" for pair in paired for block in pair.truth.blocks):
                _require_tex()
            scores = score_text(paired, with_cdm=not args.no_cdm, workers=args.workers)
        case "markdown":
            scores = markdown.score_markdown(paired, args.workers)
        case "structure":
            scores = structure.score_structure(paired, args.workers)
        case _:
            scores = tables.score_tables(paired, args.workers)
    scored = set(scores.names)
    return scores, {
        "pages": len(scored),
        "missing": sum(pair.is_missing and pair.truth.name in scored for pair in paired),
        "unpaired": len(predicted.by_key.keys() - truth.by_key.keys() - truth.unverified),
        "unverified": len(truth.unverified),
    }


def _require_what_is_scored(kind: str, *sides: "Pages") -> None:
    for side in sides:
        regions = [region for page in side.by_key.values() for region in page.regions if region.category != "graphic"]
        if kind in ("layout", "structure") and not side.has_boxes:
            raise PageforkError(f"{side.location} is Markdown, which has no boxes to score")
        if kind in ("text", "tables") and regions and all(region.content is None for region in regions):
            raise PageforkError(f"{side.location} has only boxes, and no content to score")


def _require_tex() -> None:
    from pagefork.sandbox.tex import tex_version

    try:
        tex_version()
    except PageforkError as error:
        raise PageforkError(f"CDM needs TeX, and {error}; --no-cdm gives the other scores") from error
