"""The `pagefork` command."""

import argparse
import signal
import sys
from collections.abc import Sequence

from pagefork.errors import PageforkError
from pagefork.pipelines import compare, fetch, import_pages, parse, score, serve, sweep, train, weak_label

_COMMANDS = {
    "fetch": fetch,
    "label": weak_label,
    "import": import_pages,
    "train": train,
    "sweep": sweep,
    "compare": compare,
    "serve": serve,
    "parse": parse,
    "eval": score,
}
_EXTRAS = {"train": "train", "sweep": "train", "compare": "train", "serve": "serve", "parse": "serve"}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="pagefork", description="Label papers, train a parser on them, serve it.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    args = parser.parse_args(argv)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # so that a job cleans up
    try:
        _COMMANDS[args.command].run(args)
    except (PageforkError, FileExistsError, NotADirectoryError, PermissionError) as error:
        sys.exit(f"pagefork {args.command}: {error}")
    except ImportError as error:  # fsspec's names the package that a URL needs
        hint = f" (this command needs pagefork's `{_EXTRAS[args.command]}` extra)" if args.command in _EXTRAS else ""
        sys.exit(f"pagefork {args.command}: {error}{hint}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
