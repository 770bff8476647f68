"""Whether our labels make a pretrained model better, by other people's truth.

The model is fine-tuned as the README says. It, and the model as it was, then read each set of pages. `pdfs` and
`images` are pdf-parse-bench's, with and without their text layer, and `dpbench` is read as images. `papers` is the
displays and tables of papers that were kept out, against our own labels, and is what settings are chosen on.
A rerun resumes, so give other code or other settings another --output.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from parts import held_out
from parts.corpus import DATA, add_corpus_arguments, labelled_corpus, pagefork
from parts.reading import read_pages
from parts.repairs import repair_totals

from pagefork import Dataset, Document, Options
from pagefork.dataset.labels import Pages, key, read
from pagefork.evaluation import markdown, pairs
from pagefork.evaluation.scores import Scores, compare
from pagefork.evaluation.text.score import score_text
from pagefork.model.backbone import load_model
from pagefork.model.card import DEFAULT_MODEL
from pagefork.model.codec import Codec
from pagefork.serving.engines.local import stream
from pagefork.storage.hub import find_model

_SETS = {
    "papers": Options(categories=("formula", "tabular")),
    "pdfs": Options(),
    "images": Options(no_text_layer=True),
    "dpbench": Options(no_text_layer=True),
}
# The last two are the trained model with its weights rounded as a GPU's engines round them, and with no drafts.
_SYSTEMS = ("untrained", "trained", "bf16", "no-drafts")
_PAPER_PAGES, _IMAGE_PAGES, _DPBENCH_PAGES = 20, 60, 30
_RECOMBINE = Path(__file__).resolve().parents[1] / "scripts/recombine.py"


class PageSet(NamedTuple):
    files: Sequence[Path]
    score: Callable[[Path], Scores]  # It takes the folder of a system's results.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add_corpus_arguments(parser)
    add("--data", type=Path, default=DATA, help="has parse-bench/ and dpbench/")
    add("--output", type=Path, default=Path("out/quality"))
    add("--model", type=Path, help="a model that is trained already, without the pages in OUTPUT/held-out.txt")
    add("--sets", nargs="+", choices=list(_SETS), default=list(_SETS))
    add("--only", choices=_SYSTEMS, help="run this one and score nothing, to share the work out")
    add("--json", action="store_true", help="print one object as the last line")
    args, result = parser.parse_args(), dict[str, Any]()
    args.output.mkdir(parents=True, exist_ok=True)
    with labelled_corpus(args, args.output / "papers") as papers:
        sets = _page_sets(args, Dataset(str(papers)))
        for system in [args.only] if args.only else _SYSTEMS:
            for name in args.sets if system in _SYSTEMS[:2] else {"papers"} & set(args.sets):
                cache = args.output / "features" if name != "papers" else None  # Only the papers are timed.
                model, results = _model(system, args, papers), args.output / system / name
                with patch.object(stream, "propose", lambda *_: ()) if system == "no-drafts" else nullcontext():
                    read_pages(model, sets[name].files, results, _SETS[name], cache)
    for name in () if args.only else args.sets:
        result[name] = _report(sets[name], args.output / "untrained" / name, args.output / "trained" / name)
        for system in _SYSTEMS[2:] if name == "papers" else ():
            result[system] = _report(sets[name], args.output / "trained" / name, args.output / system / name)
    print(json.dumps(result, indent=None if args.json else 2))


def _page_sets(args: argparse.Namespace, papers: Dataset) -> dict[str, PageSet]:
    """Also writes `held-out.txt`, which keeps every page of a third of the papers from training."""
    test = held_out.test_pages(list(papers.labels()))
    (args.output / "held-out.txt").write_text("".join(f"{page.name}\n" for page in test))
    own = held_out.save(papers, held_out.sample(test, _PAPER_PAGES), args.output / "held-out")
    outside = sorted((args.data / "parse-bench").glob("*/pdfs/*.pdf"))
    images = outside[:_IMAGE_PAGES]
    dpbench = sorted((args.data / "dpbench").glob("pdfs/*.pdf"))[::3][:_DPBENCH_PAGES]
    return {
        "papers": PageSet(own, partial(_against_labels, args.output / "held-out/truth.json")),
        "pdfs": PageSet(outside, partial(_against_parse_bench, args.data, outside)),
        "images": PageSet(images, partial(_against_parse_bench, args.data, images)),
        "dpbench": PageSet(dpbench, partial(_against_dpbench, args.data, dpbench)),
    }


def _model(system: str, args: argparse.Namespace, papers: Path) -> Path:
    if system == "untrained":
        return find_model(DEFAULT_MODEL)
    trained = args.model or _train(args.output, papers)
    if system == "bf16" and not (rounded := args.output / "bf16/model").exists():
        load_model(trained, torch.bfloat16).save_pretrained(rounded)
        Codec.load(trained).save(rounded)
    return rounded if system == "bf16" else trained


def _train(output: Path, papers: Path) -> Path:
    """These are the README's commands, with the held-out papers left out."""
    if (model := output / "run/model").exists():
        return model
    left_out = "--exclude-pages", output / "held-out.txt"
    if not (sources := output / "recombined").exists():
        subprocess.run([sys.executable, _RECOMBINE, papers, "-o", sources, *left_out], check=True)
    pagefork("label", sources, "-o", output / "formulas")
    datasets = "--dataset", output / "formulas", "--weight", 3, "--dataset", papers, "--weight", 1
    kinds = "--pages-with", "formula", "--pages-with", "tabular"
    pagefork("train", "granite-docling-sheets", *datasets, *left_out, *kinds, "--output", output / "run")
    return model


def _against_labels(truth: Path, results: Path) -> Scores:
    paired = pairs.pair(read(str(truth), is_truth=True), read(_as_markdown(results), is_truth=False))
    return score_text(paired, with_cdm=True)


def _as_markdown(results: Path) -> str:
    """Every system is scored by its Markdown."""
    (folder := results.with_name(f"{results.name}-markdown")).mkdir(exist_ok=True)
    for file in results.glob("*.json"):
        (folder / f"{file.stem}.md").write_text(Document.load(file).to_markdown())
    return str(folder)


def _against_parse_bench(data: Path, pdfs: Sequence[Path], results: Path) -> Scores:
    formulas, tables = (
        read(str(data / f"parse-bench/{own}/markdown"), is_truth=True) for own in ("formulas", "tables")
    )
    both = replace(formulas, by_key=formulas.by_key | tables.by_key)
    truth, predicted = pairs.as_documents(both, read(_as_markdown(results), is_truth=False))
    scores = score_text(pairs.pair(_only(truth, pdfs), predicted), with_cdm=True)

    def total(weights: np.ndarray) -> dict[str, float]:
        own = scores.total(weights)
        return own | {"mean_of_three": (own["formula_cdm"] + own["teds"] + 1 - own["inline_edit"]) / 3}

    return scores._replace(total=total)


def _against_dpbench(data: Path, pdfs: Sequence[Path], results: Path) -> Scores:
    truth = _only(markdown.read_texts(str(data / "dpbench/markdown"), is_truth=True), pdfs)
    return markdown.score_markdown(pairs.pair(truth, markdown.read_texts(_as_markdown(results), is_truth=False)))


def _only(truth: Pages, pdfs: Sequence[Path]) -> Pages:
    return replace(truth, by_key={key(pdf.stem): truth.by_key[key(pdf.stem)] for pdf in pdfs})


def _report(pages: PageSet, before: Path, after: Path) -> dict[str, Any]:
    """Each score before, its change, and the paired 95% interval of that change."""
    differences = compare(pages.score(after), pages.score(before))
    report: dict[str, Any] = {name: [round(each, 4) for each in own] for name, own in differences.items()}
    for folder in (before, after):
        results = [json.loads((folder / f"{file.stem}.json").read_bytes()) for file in pages.files]
        report[folder.parent.name] = {"repairs": repair_totals(each.get("repairs", ()) for each in results)}
        if all("cpu_s" in each for each in results):
            report[folder.parent.name]["cpu_s"] = fmean(each["cpu_s"] for each in results)
    return {"pages": len(pages.files), **report}


if __name__ == "__main__":
    main()
