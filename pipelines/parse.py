#!/usr/bin/env python3
"""Parse PDFs and images into JSON, Markdown and HTML. The same command resumes."""

import argparse
import os
import sys
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain

from pagefork.client import Client
from pagefork.errors import PageforkError
from pagefork.options import Options
from pagefork.pipelines.arguments import positive
from pagefork.pipelines.cluster import (
    check_shared,
    joins_a_cluster,
    lasting_output,
    ray_cluster,
    replica_resources,
)
from pagefork.pipelines.privacy import private_home
from pagefork.pipelines.serve import add_model_arguments, checked_model

_SHOWN = 50  # files whose trouble is printed; the results have all of it


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="files or folders, here or at an fsspec URL")
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="gets STEM.json, STEM.md and STEM.html")
    parser.add_argument("--manifest", metavar="FILE", help="a path or a URL a line; implies --parquet")
    parser.add_argument("--parquet", action="store_true", help="write shards, with a row for each document")
    parser.add_argument("--pages", help="counted from 1, as in 1,5-10 (default: all)")
    parser.add_argument("--sequential", action="store_true", help="the baseline: one token a step")
    parser.add_argument("--layout-only", action="store_true", help="boxes and categories, and no content")
    parser.add_argument("--categories", default="", metavar="A,B", help="the blocks whose content is wanted")
    parser.add_argument("--server", metavar="URL", help="send the files to `pagefork serve`")
    parser.add_argument("--replicas", type=positive, metavar="N", help="default: one a GPU, or else one a node")
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from pagefork.hub import fingerprint
    from pagefork.serving.batch import runners, storage
    from pagefork.serving.batch.inputs import Inputs, read_manifest, search
    from pagefork.serving.batch.outputs import Outcome, Shards
    from pagefork.serving.batch.worker import Job

    if args.server and (args.model or args.engine or args.replicas):
        raise PageforkError("--server uses the server's model; leave out --model, --engine and --replicas")
    is_parquet = bool(args.parquet or args.manifest)
    options = Options(args.pages, args.sequential, args.layout_only, (args.categories,), figures=not is_parquet)
    output, locations = lasting_output(args.output).rstrip("/"), list(map(_absolute_input, args.files))
    inputs = Inputs(
        chain(*map(search, locations), read_manifest(_absolute_input(args.manifest)) if args.manifest else ())
    )
    if not len(inputs):
        raise PageforkError("there is no PDF or image to parse: name files, folders or a --manifest")
    if args.server:
        client = Client(args.server)
        job = Job(output, options, client.model()["fingerprint"], client=client)
    else:
        model = checked_model(args.model, args.engine)
        job = Job(output, options, fingerprint(model), model, args.engine)
    is_batch = args.manifest or args.replicas or any(fs.isdir(path) for fs, path in map(storage.locate, locations))
    counts, total = Counter[str](), len(inputs)

    with ExitStack() as stack:
        if on_ray := not args.server and (is_batch or joins_a_cluster()):
            stack.enter_context(ray_cluster())
            replicas, resources = replica_resources(args.replicas, 0 if joins_a_cluster() else args.replicas or 1)
            check_shared(output, "GPU" if "num_gpus" in resources else "CPU")
        elif not args.server:
            stack.enter_context(private_home())
        if storage.is_local(output):
            fs, path = storage.locate(output)
            fs.makedirs(path, exist_ok=True)
        if is_parquet:
            job = replace(job, shards=(shards := Shards(output, job.settings)))
            counts["already done"] = sum(map(inputs.discard, shards.done()))
        progress = stack.enter_context(tqdm(total=total, initial=counts.total(), unit="file", mininterval=1))

        def report(outcome: Outcome) -> None:
            counts.update([outcome.status, *["troubled"] * bool(outcome.reason or outcome.problems)])
            for trouble in filter(None, (*outcome.problems[:_SHOWN], outcome.reason)):
                if counts["troubled"] <= _SHOWN or (trouble is outcome.reason and not is_parquet):
                    progress.write(f"{outcome.source}: {trouble}", sys.stderr)
            on_pages(outcome.page_count if on_ray else 0)
            progress.update()

        def on_pages(count: int = 1) -> None:
            counts["pages"] += count
            progress.set_postfix(pages=counts["pages"], refresh=not on_ray)

        if on_ray and len(inputs):
            runners.run_on_ray(job, inputs, report, replicas, resources)
        else:
            runners.run_here(job, inputs, report, on_pages)
    print(", ".join(f"{counts[status]:,} {status}" for status in ("parsed", "failed", "already done")))
    if counts["failed"]:
        listed = f"; {output}/failed has the reasons" * is_parquet
        raise PageforkError(f"{counts['failed']:,} of {total:,} files could not be parsed{listed}")


def _absolute_input(location: str) -> str:
    """A link keeps its own name, which its results take."""
    return location if "://" in location else os.path.abspath(location)  # noqa: PTH100


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["parse", *sys.argv[1:]])
