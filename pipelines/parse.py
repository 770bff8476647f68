#!/usr/bin/env python3
"""Parse PDFs and images into JSON, Markdown and HTML. The same command resumes."""

import argparse
import os
import sys
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

from pagefork import extras
from pagefork.api.client import Client
from pagefork.api.options import PASSWORD_VARIABLE, REPAIR_NAMES, Options
from pagefork.errors import PageforkError
from pagefork.pipelines.arguments import add_split_arguments, chosen_split, positive
from pagefork.pipelines.cluster import (
    check_shared,
    joins_a_cluster,
    lasting_output,
    ray_cluster,
    replica_resources,
)
from pagefork.pipelines.privacy import private_home
from pagefork.pipelines.serve import add_model_arguments
from pagefork.reading.skipped import Skipped

if TYPE_CHECKING:
    from pagefork.serving.batch.inputs import InputFiles
    from pagefork.serving.batch.rerun import Rerun
    from pagefork.serving.batch.worker import ParseJob

_SHOWN = 50  # Problems are printed for this many files. The results hold all of them.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="files, folders or datasets, here or at an fsspec URL")
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="gets STEM.json, STEM.md and STEM.html")
    parser.add_argument("--manifest", metavar="FILE", help="a path or a URL a line; implies --parquet")
    parser.add_argument("--parquet", action="store_true", help="write shards, with a row for each document")
    parser.add_argument("--pages", help="counted from 1, as in 1,5-10 (default: all)")
    add_split_arguments(parser)
    parser.add_argument("--sequential", action="store_true", help="the baseline: one token a step")
    parser.add_argument("--layout-only", action="store_true", help="boxes and categories, and no content")
    parser.add_argument("--categories", default="", metavar="A,B", help="the blocks whose content is wanted")
    parser.add_argument(
        "--effort",
        default="auto",
        metavar="fast|auto|full",
        help="what the model reads: nothing, only what a PDF's text layer lacks (default), or everything",
    )
    parser.add_argument("--no-text-layer", action="store_true", help="read a PDF as images, with the model alone")
    parser.add_argument(
        "--furniture", action="store_true", help="keep headers, footers and page numbers in Markdown and HTML"
    )
    parser.add_argument(
        "--disable-repair",
        action="append",
        default=[],
        metavar="NAME",
        help=f"turn off a repair of the model's mistakes; repeat it for more: {', '.join(REPAIR_NAMES)}",
    )
    parser.add_argument("--password", help=f"of locked PDFs; {PASSWORD_VARIABLE} keeps it out of `ps`")
    parser.add_argument("--server", metavar="URL", help="send the files to `pagefork serve`")
    parser.add_argument("--replicas", type=positive, metavar="N", help="default: one a GPU, or else one a node")
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from pagefork.serving.batch.inputs import InputFiles, pages_of, read_manifest, search

    if args.server and (args.model or args.engine or args.layout_model or args.replicas):
        raise PageforkError(
            "--server uses the server's model; leave out --model, --engine, --layout-model and --replicas"
        )
    if (split := chosen_split(args)) and args.manifest:
        raise PageforkError("--split takes its pages from datasets; leave out --manifest")
    is_parquet = bool(args.parquet or args.manifest)
    options = Options(
        args.pages,
        args.sequential,
        args.layout_only,
        (args.categories,),
        not is_parquet,
        tuple(args.disable_repair),
        no_text_layer=args.no_text_layer,
        furniture=args.furniture,
        effort=args.effort,
        password=args.password,
    ).with_own_password()
    os.environ.pop(PASSWORD_VARIABLE, None)  # Ray's processes would inherit it, and they get it with the options.
    output, skipped = lasting_output(args.output).rstrip("/"), Skipped()
    locations = map(_absolute_input, args.files)
    if split:
        from pagefork.dataset.labels import side_of  # It loads PyMuPDF, which only the readers need otherwise.
    named = [pages_of(side_of(location, *split)) if split else search(location, skipped) for location in locations]
    inputs = InputFiles(chain(*named, read_manifest(_absolute_input(args.manifest)) if args.manifest else ()))
    for line in skipped.lines():
        print(line, file=sys.stderr)
    if not (total := len(inputs)):
        raise PageforkError("there is no PDF or image to parse: name files, folders or a --manifest")
    counts = _parse(args, _checked_job(args, output, options, inputs), inputs)
    print(", ".join(f"{counts[status]:,} {status}" for status in ("parsed", "failed", "already done")))
    if counts["failed"]:
        listed = f"; {output}/failed has the reasons" if is_parquet else ""
        raise PageforkError(f"{counts['failed']:,} of {total:,} files could not be parsed{listed}")


def _checked_job(args: argparse.Namespace, output: str, options: Options, inputs: "InputFiles") -> "ParseJob":
    """Raises if a file that is not this job's is in the way."""
    from tqdm import tqdm

    from pagefork.serving.batch.results import ResultFiles
    from pagefork.serving.batch.settings import ParseSettings
    from pagefork.serving.batch.shards import Shards
    from pagefork.serving.batch.worker import ParseJob
    from pagefork.serving.local_model import checked_model, layout_weights, models_of
    from pagefork.serving.page_parser import Models
    from pagefork.storage import files
    from pagefork.storage.hub import Weights

    client = Client(args.server) if args.server else None
    uses_model = not client and options.effort != "fast"
    if client:
        served = client.model()
        weights = Weights(served["id"], served["fingerprint"], served.get("stamp", served["fingerprint"]))
    elif options.effort == "fast":
        weights = Weights("none", "none", "none")
    else:
        weights = Weights.of(checked_model(args.model, args.engine))
    layout = layout_weights(args.layout_model)
    models = models_of(weights.name, layout) if uses_model else Models(layout=layout)
    settings = ParseSettings(options, weights, served.get("layout_model") if client else models.layout_digest)
    job = ParseJob(output, settings, args.engine, client, models=models)
    if args.parquet or args.manifest:
        return replace(job, shards=Shards(output, settings))
    if files.exists(output):
        listed = tqdm(inputs, "Checking the output", unit=" files", delay=2)
        files.for_each(lambda item: ResultFiles.of(output, item, None, settings).check_unclaimed(), listed)
    return job


def _parse(args: argparse.Namespace, job: "ParseJob", inputs: "InputFiles") -> Counter[str]:
    """Returns how many files ended in each status."""
    from tqdm import tqdm

    from pagefork.serving.batch import runners
    from pagefork.serving.batch.rerun import Rerun
    from pagefork.serving.batch.worker import FileOutcome
    from pagefork.storage.output import Scratch

    counts, total, rerun = Counter[str](), len(inputs), None
    with ExitStack() as stack:
        # The same command has the same lock, so it clears the scratch folder that a killed run of it left.
        held = stack.enter_context((job.shards or Scratch(job.output, f"{inputs.tag()} batch")).held())
        if job.shards:
            job.shards.begin()
            rerun = stack.enter_context(closing(Rerun(job.shards, inputs)))
            counts["already done"] = rerun.done
            _say_what_is_kept(rerun)
        is_fast, replicas, resources = job.settings.options.effort == "fast", 0, dict[str, float]()
        # One process keeps all of a machine's cores busy, so there Ray is only needed to share out the GPUs.
        if on_ray := not args.server and len(inputs) > 0 and (joins_a_cluster() or (_is_batch(args) and not is_fast)):
            extras.require("serve")
            stack.enter_context(ray_cluster())
            if not is_fast:
                replicas, resources = replica_resources(args.replicas, 0 if joins_a_cluster() else args.replicas or 1)
            check_shared(held, "CPU")
        elif not args.server:
            stack.enter_context(private_home())
        progress = stack.enter_context(tqdm(total=total, initial=counts.total(), unit="file", mininterval=1))

        def report(outcome: FileOutcome) -> None:
            counts[outcome.status] += 1
            counts["troubled"] += bool(outcome.reason or outcome.problems)
            for trouble in filter(None, (*outcome.problems[:_SHOWN], outcome.reason)):
                if counts["troubled"] <= _SHOWN or (trouble is outcome.reason and not job.shards):
                    progress.write(f"{outcome.source}: {trouble}", sys.stderr)
            if rerun and outcome.status == "parsed":
                rerun.succeed(outcome.source)
            on_pages(outcome.page_count if on_ray else 0)
            progress.update()

        def on_pages(count: int = 1) -> None:
            counts["pages"] += count
            progress.set_postfix(pages=counts["pages"], refresh=not on_ray)

        if on_ray:
            runners.run_on_ray(job, inputs, report, held.scratch, replicas, resources)
        else:
            runners.run_here(job, inputs, report, on_pages)
    return counts


def _is_batch(args: argparse.Namespace) -> bool:
    from pagefork.storage import files

    return bool(args.manifest or args.replicas) or any(files.is_folder(_absolute_input(name)) for name in args.files)


def _say_what_is_kept(rerun: "Rerun") -> None:
    if rerun.gone:
        print(f"{rerun.gone:,} files are no longer there, and keep their earlier rows", file=sys.stderr)
    if rerun.of_other_weights:
        print(
            f"{rerun.of_other_weights:,} rows are from the model's earlier weights, and this run does not name their "
            "files; name them to parse them again",
            file=sys.stderr,
        )


def _absolute_input(location: str) -> str:
    """The absolute location. Links are not resolved, since the results are named after the link."""
    return location if "://" in location else os.path.abspath(os.path.expanduser(location))  # noqa: PTH100, PTH111


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["parse", *sys.argv[1:]])
