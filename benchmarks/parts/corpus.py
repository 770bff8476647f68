"""The labelled corpus, as a dataset, and the manuals that are typeset."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pagefork import Page

DATA = Path(__file__).resolve().parents[3] / "shared/data"
_HANDBOOK, _REFERENCE = Path("/usr/share/doc/debian-handbook/html"), Path("/usr/share/debian-reference")


def add_corpus_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--papers", type=Path, default=DATA / "papers", help="a folder of LaTeX sources to label")
    parser.add_argument("--dataset", type=Path, help="those papers, if they are labelled already")


@contextmanager
def labelled_corpus(args: argparse.Namespace, folder: Path | None = None) -> Iterator[Path]:
    """The dataset of the corpus. It is kept in `folder` for a rerun, or else made in a temporary folder."""
    if not (args.dataset or args.papers.is_dir()):
        raise SystemExit(f"{args.papers} is not a folder; name a folder of papers with --papers")
    with tempfile.TemporaryDirectory() as scratch:
        dataset = args.dataset or folder or Path(scratch, "dataset")
        if not args.dataset:
            pagefork("label", args.papers, "-o", dataset)
        yield dataset


def paper_of(page: Page) -> str:
    return page.name.rpartition("_")[0]


def manuals() -> list[Path]:
    """Half of The Debian Administrator's Handbook in five scripts, and six chapters of the Debian Reference."""
    _require_manuals()
    languages = ("en-US", "ru-RU", "ar-MA", "zh-CN", "ja-JP")
    sections = (file for language in languages for file in sorted(_HANDBOOK.glob(f"{language}/sect.[a-m]*.html")))
    return [*sections, *sorted(_REFERENCE.glob("ch0[3-8].en.html"))]


def _require_manuals() -> None:
    if not (_HANDBOOK.is_dir() and (_REFERENCE / "index.en.html").is_file()):
        raise SystemExit("install Debian's packages debian-handbook and debian-reference-en")


def pagefork(*words: object) -> str:
    """Runs the command as a user would, and returns the last line that it printed."""
    command = [str(Path(sys.executable).with_name("pagefork")), *map(str, words)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()[-1]
