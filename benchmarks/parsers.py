"""Scores and CPU time of pagefork, its last release and its peers, on five sets of PDFs, in one run."""

import argparse
import json
import random
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pymupdf
from parts import held_out
from parts.command import PEERS, SYSTEMS, run_pagefork, run_peer
from parts.corpus import DATA, add_corpus_arguments, labelled_corpus, paper_of

from pagefork.dataset import Dataset
from pagefork.dataset.labels import key, read
from pagefork.dataset.split import is_held_out
from pagefork.dataset.variants import style_of
from pagefork.evaluation import markdown, pairs, tables
from pagefork.evaluation.text.score import score_text

_SETS = ("dpbench", "tables", "formulas", "icdar", "papers")
_FIGURES = {
    "dpbench": ("overall", "nid", "teds", "mhs"),
    "tables": ("teds",),
    "formulas": ("formula_cdm", "inline_edit"),
    "icdar": ("f1",),
    "papers": ("text_edit", "formula_edit", "teds", "order_edit"),
}
_HELD_OUT = 0.21  # The shipped layout model never trained on this share of the papers.
_PAPER_PAGES = 36


def files_of(name: str, args: argparse.Namespace, folder: Path) -> tuple[list[Path], Path]:
    """The set's PDFs, and its truth."""
    if name == "papers":
        if not (own := folder / "paper-pages").exists():
            with labelled_corpus(args, folder / "dataset") as dataset:
                _save_unseen_pages(Dataset(dataset), own)
        return sorted(own.glob("*.pdf")), own / "truth.json"
    if name == "icdar":
        pdfs = sorted((own := args.data / "icdar2013").rglob("*.pdf"))
        return [pdf for pdf in pdfs if tables.first_truth(pdf.stem) == pdf.stem], own
    own = args.data / ("dpbench" if name == "dpbench" else f"parse-bench/{name}")
    return sorted((own / "pdfs").glob("*.pdf")), own / "markdown"


def _save_unseen_pages(dataset: Dataset, folder: Path) -> None:
    """Verified pages, drawn at random, each as a PDF of its own."""
    unseen = [page for page in dataset.labels() if is_held_out(paper_of(page), _HELD_OUT)]
    usable = sorted((p for p in unseen if not p.problems and not style_of(paper_of(p))), key=lambda page: page.name)
    held_out.save(dataset, random.Random(0).sample(usable, min(_PAPER_PAGES, len(usable))), folder)


def scores_of(name: str, truth_at: Path, pdfs: Sequence[Path], output: Path) -> dict[str, float]:
    """Every system is scored by its Markdown."""
    with tempfile.TemporaryDirectory() as texts:
        for pdf in pdfs:
            shutil.copy(output / f"{pdf.stem}.md", texts)
        reader = markdown.read_texts if name == "dpbench" else read
        truth, predicted = reader(str(truth_at), is_truth=True), reader(texts, is_truth=False)
    if name not in ("dpbench", "papers"):  # Their truth is named by page, and Markdown by file.
        truth, predicted = pairs.as_documents(truth, predicted)
    stems = {key(pdf.stem) for pdf in pdfs}
    wanted = {own: page for own, page in truth.by_key.items() if key(tables.first_truth(page.name)) in stems}
    truth = replace(truth, by_key=wanted)
    paired = pairs.pair(truth, predicted)
    if name in ("dpbench", "icdar"):
        scores = (markdown.score_markdown if name == "dpbench" else tables.score_tables)(paired)
    else:
        scores = score_text(paired, with_cdm=name == "formulas")
    figures = scores.figures()
    return {figure: round(figures[figure], 4) for figure in _FIGURES[name]}


def measure(name: str, system: str, args: argparse.Namespace, folder: Path) -> dict[str, Any]:
    pdfs, truth = files_of(name, args, folder)
    pdfs, output = pdfs[:: args.every], folder / f"{name}-{system}-{args.every}"
    if not (record := output.with_suffix(".json")).exists():
        shutil.rmtree(output, ignore_errors=True)
        is_peer = system in PEERS
        cpu_s, _ = run_peer(system, args.peer_python, pdfs, output) if is_peer else run_pagefork(system, pdfs, output)
        count = sum(len(pymupdf.open(pdf)) for pdf in pdfs)
        parsed = [page for file in output.glob("*.json") for page in json.loads(file.read_bytes())["pages"]]
        figures = {"pages": count, "cpu_s_a_page": round(cpu_s / count, 3), **scores_of(name, truth, pdfs, output)}
        record.write_text(json.dumps(figures | {"routes": Counter(page["route"] for page in parsed)}))
    return json.loads(record.read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add_corpus_arguments(parser)
    add("--data", type=Path, default=DATA, help="has dpbench/, parse-bench/ and icdar2013/")
    add("--sets", nargs="+", choices=_SETS, default=_SETS)
    add("--systems", nargs="+", choices=[*SYSTEMS, *PEERS], help="default: default, fast, and any peers")
    add("--peer-python", type=Path, help=f"a Python that has {', '.join(PEERS)}")
    add("--every", type=int, default=4, metavar="N", help="take every Nth file (default: 4)")
    add("--full", action="store_const", const=1, dest="every", help="every file")
    add("--keep", type=Path, metavar="DIR", help="keeps the results, so that a rerun resumes")
    add("--json", action="store_true")
    args, result = parser.parse_args(), dict[str, dict[str, Any]]()
    systems = args.systems or ["default", "fast", *(PEERS if args.peer_python else ())]
    if not args.peer_python and not PEERS.keys().isdisjoint(systems):
        parser.error("a peer needs --peer-python")
    args.data = args.data.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (args.keep or Path(scratch)).resolve()).mkdir(exist_ok=True)
        for name in args.sets:
            for system in systems:
                result.setdefault(name, {})[system] = measure(name, system, args, folder)
                print(name, system, result[name][system], flush=True)
    if args.json:
        print(json.dumps(result))


if __name__ == "__main__":
    main()
