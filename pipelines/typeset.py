"""Set Markdown, HTML, DOCX and EPUB documents in many styles, as a dataset of labelled pages."""

import argparse
from functools import partial

from pagefork.errors import PageforkError
from pagefork.pipelines.cluster import lasting_output
from pagefork.pipelines.labelling import MAX_VARIANTS, add_job_arguments, check_job_arguments, run_job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="a document or a folder of them, here or at a URL")
    add("-o", "--output", required=True, metavar="DATASET", help="a folder or a URL")
    add(
        "--styles",
        action="extend",
        type=lambda text: [name.strip() for name in text.split(",") if name.strip()],
        metavar="NAMES",
        help="our styles or your own .tex templates, such as report,slides,mine.tex (default: all of ours)",
    )
    add("--variants", type=int, default=1, metavar="N", help="how many ways to set each document (default: 1)")
    add("--seed", type=int, default=0, metavar="S", help="the seed of the styles' choices (default: 0)")
    add_job_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from pagefork.dataset.writer import FROM_DOCUMENTS, DatasetWriter
    from pagefork.weak_labels.corpus.listing import Listing
    from pagefork.weak_labels.corpus.selection import Filters, Selection
    from pagefork.weak_labels.typesetting.documents import find_documents, read_document
    from pagefork.weak_labels.typesetting.style import load_styles
    from pagefork.weak_labels.typesetting.variant import in_styles

    if not 1 <= args.variants <= MAX_VARIANTS:
        raise PageforkError(f"--variants must be from 1 to {MAX_VARIANTS}")
    check_job_arguments(args)
    styles = load_styles(args.styles)
    writer = DatasetWriter(lasting_output(args.output), FROM_DOCUMENTS)
    listing = Listing(args.inputs, Selection(Filters()), find_documents)
    settings = {"styles": {style.name: style.digest for style in styles}, "seed": args.seed}
    run_job(args, writer, listing, read_document, partial(in_styles, styles, args.variants, args.seed), settings)
