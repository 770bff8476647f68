"""The `pagefork` command."""

import argparse
import signal
import sys
import tempfile
from collections.abc import Sequence
from importlib import import_module

from pagefork.errors import PageforkError, naming_a_full_disk
from pagefork.extras import install_line

# Each is a module of this package, which is imported only when it is asked for.
_COMMANDS = {
    "fetch": ("fetch", "download arXiv sources"),
    "label": ("weak_label", "compile LaTeX papers into labelled pages"),
    "typeset": ("typeset", "set your own documents in many styles, as labelled pages"),
    "import": ("import_pages", "make a dataset from your own labelled pages"),
    "select": ("select_pages", "choose a training mix, without near-copies or benchmarks' papers"),
    "stats": ("stats", "count a dataset's yield, problems, categories, scripts, styles and tokens"),
    "export": ("export", "write a dataset in another trainer's format"),
    "train": ("train", "train a model or a detector"),
    "sweep": ("sweep", "time training on more and more nodes"),
    "compare": ("compare", "compare detectors from clean, weak, and weak then clean labels"),
    "serve": ("serve", "serve a model over HTTP"),
    "parse": ("parse", "parse PDFs and images"),
    "eval": ("score", "score a parser's output"),
    "view": ("view", "show labels or results in a browser"),
    "doctor": ("doctor", "check what each node lacks"),
}


def main(argv: Sequence[str] | None = None) -> None:
    words = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="pagefork", description="Label papers, train a parser on them, serve it.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (file, summary) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if name in words[:1]:
            module = import_module(f"pagefork.pipelines.{file}")
            command.description = module.__doc__
            module.add_arguments(command)
    args = parser.parse_args(words)
    # SIGTERM becomes an exception, so that a job cleans up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        # Each output reports its own disk, which leaves the temporary folder's.
        with naming_a_full_disk(tempfile.gettempdir()):
            module.run(args)
    except (PageforkError, OSError) as error:
        sys.exit(f"pagefork {args.command}: {error}")
    except ImportError as error:  # fsspec's ImportError names the package that a URL needs.
        hint = f": {install_line('s3')}" if "s3fs" in str(error) else ""
        sys.exit(f"pagefork {args.command}: {error}{hint}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
