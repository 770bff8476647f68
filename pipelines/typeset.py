"""Set Markdown, HTML, DOCX and EPUB documents in many styles, as a dataset of labelled pages."""

import argparse
from functools import partial

from pagefork.errors import PageforkError
from pagefork.pipelines.cluster import lasting_output
from pagefork.pipelines.labelling import MAX_VARIANTS, add_job_arguments, check_job_arguments, run_job

_PRINTED = " Those in the style `browser` were printed by Chromium instead, and labelled from the PDF's tags."
_INVENTED = "Documents that pagefork made up and printed through Chromium, and labelled from the PDF's tags."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="*", metavar="INPUT", help="a document or a folder of them, here or at a URL")
    add("-o", "--output", required=True, metavar="DATASET", help="a folder or a URL")
    add(
        "--styles",
        action="extend",
        type=lambda text: [name.strip() for name in text.split(",") if name.strip()],
        metavar="NAMES",
        help="our styles or your own .tex templates, such as report,browser,mine.tex (default: all but browser)",
    )
    add("--invent", type=int, metavar="N", help="make up N documents in the style browser, in place of any INPUT")
    add("--variants", type=int, default=1, metavar="N", help="how many ways to set each document (default: 1)")
    add("--seed", type=int, default=0, metavar="S", help="the seed of the styles' choices (default: 0)")
    add_job_arguments(parser)


def run(args: argparse.Namespace) -> None:
    check_job_arguments(args)
    if (args.invent is None) == (not args.inputs):
        raise PageforkError("give either documents or --invent N")
    if args.inputs:
        _set_documents(args)
    else:
        _invent(args)


def _set_documents(args: argparse.Namespace) -> None:
    from pagefork.dataset.writer import FROM_DOCUMENTS, DatasetWriter
    from pagefork.weak_labels.corpus.listing import Listing
    from pagefork.weak_labels.corpus.selection import Filters, Selection
    from pagefork.weak_labels.typesetting.documents import find_documents, read_document
    from pagefork.weak_labels.typesetting.style import BROWSER, load_styles
    from pagefork.weak_labels.typesetting.variant import in_styles

    if not 1 <= args.variants <= MAX_VARIANTS:
        raise PageforkError(f"--variants must be from 1 to {MAX_VARIANTS}")
    styles = load_styles(args.styles)
    writer = DatasetWriter(lasting_output(args.output), FROM_DOCUMENTS + _PRINTED * (BROWSER in styles))
    listing = Listing(args.inputs, Selection(Filters()), find_documents)
    settings = {"styles": {style.name: style.digest for style in styles}, "seed": args.seed}
    run_job(args, writer, listing, read_document, partial(in_styles, styles, args.variants, args.seed), settings)


def _invent(args: argparse.Namespace) -> None:
    from pagefork.dataset.writer import DatasetWriter
    from pagefork.weak_labels.corpus.listing import Listing
    from pagefork.weak_labels.corpus.selection import Filters, Selection
    from pagefork.weak_labels.printing.variant import as_invented, invented_inputs, read_invented
    from pagefork.weak_labels.typesetting.style import BROWSER

    if args.invent < 1:
        raise PageforkError("--invent must be at least 1")
    if args.variants != 1 or {name.lower() for name in args.styles or ()} - {BROWSER.name}:
        raise PageforkError("an invented document is set once, in the style browser; leave out --styles and --variants")
    writer = DatasetWriter(lasting_output(args.output), _INVENTED)
    listing = Listing([], Selection(Filters()), lambda *_: invented_inputs(args.invent, args.seed))
    settings = {"styles": {BROWSER.name: BROWSER.digest}, "seed": args.seed}
    run_job(args, writer, listing, read_invented, as_invented, settings)
