"""How well whole documents are read: their text, their tree of headings, their footnotes and their long tables.

It prints 30 excerpts of Debian's manuals with TeX, LibreOffice and Chromium, and scores each parser's Markdown.
"""

import argparse
import json
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import pymupdf
from parts.command import run_pagefork, run_peer
from parts.manuals import excerpts, printed
from parts.whole_scores import Scores, score

_PEERS = ("liteparse", "pymupdf4llm")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--system", choices=("fast", "default"), default="fast", help="pagefork's settings")
    parser.add_argument("--peer-python", type=Path, help=f"a Python that has {' and '.join(_PEERS)}")
    parser.add_argument("--part", type=int, default=0, help="1 or 2 takes later excerpts of the chapters, to debug on")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keeps the PDFs and the peers' Markdown for a rerun")
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (args.keep or Path(scratch)).absolute() / f"part-{args.part}").mkdir(parents=True, exist_ok=True)
        documents = list(excerpts(args.part))
        pdfs = [printed(excerpt, folder) for excerpt in documents]
        pages = [[page.get_text() for page in pymupdf.open(pdf)] for pdf in pdfs]
        shutil.rmtree(folder / (ours := f"pagefork-{args.system}"), ignore_errors=True)
        run_pagefork(args.system, pdfs, folder / ours)
        for peer in _PEERS if args.peer_python else ():
            if missing := [pdf for pdf in pdfs if not (folder / peer / f"{pdf.stem}.md").exists()]:
                run_peer(peer, args.peer_python, missing, folder / peer)
        values: dict[str, Scores] = defaultdict(lambda: defaultdict(list))
        for system in (ours, *(_PEERS if args.peer_python else ())):
            for excerpt, texts in zip(documents, pages, strict=True):
                for name, own in score((folder / system / f"{excerpt.name}.md").read_text(), excerpt, texts).items():
                    values[system][name] += own
    counts = {"documents": len(pdfs), "pages": sum(map(len, pages))}
    counts |= {"footnotes": len(values[ours]["notes_tied"]), "long_tables": len(values[ours]["tables_joined"])}
    means = {system: {name: fmean(each) for name, each in own.items() if each} for system, own in values.items()}
    if args.json:
        print(json.dumps(counts | {"scores": means}))
        return
    print(", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.items()))
    print(" " * 18 + "".join(f"{name:>19}" for name in means[ours]))
    for system, figures in means.items():
        print(f"{system:<18}" + "".join(f"{value:>19.3f}" for value in figures.values()))


if __name__ == "__main__":
    main()
