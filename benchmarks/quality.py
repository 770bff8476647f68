"""Whether the labels teach a pretrained model, and whether branching costs it anything.

The model is fine-tuned twice on the same pages, as trees and as sequences. Each, and the model as it was, then reads
pages of papers that were kept out, and OmniDocBench's English pages. A rerun of the same code resumes.
"""

import argparse
import hashlib
import json
import random
from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from parts.corpus import DATA, add_corpus_arguments, labelled_corpus, pagefork
from parts.reading import read_pages
from parts.repairs import repair_totals
from parts.steps import steps_by_markup

from pagefork import Document, Page
from pagefork.dataset import Dataset
from pagefork.dataset.labels import read
from pagefork.dataset.split import is_held_out
from pagefork.evaluation.layout import Protocol, score_layout
from pagefork.evaluation.pairs import pair
from pagefork.evaluation.scores import Scores, averaged, compare
from pagefork.evaluation.text.score import score_text
from pagefork.model.markups import doctags
from pagefork.storage.hub import find_model
from pagefork.training.config import read_config

_TEST_SHARE = 0.2
_SYSTEMS = ("untrained-sequential", "untrained-branching", "trained-sequential", "trained-branching")
_FIGURES = ("text_edit", "formula_cdm", "teds", "order_edit", "overall", "f1", "valid", "steps", "seconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_corpus_arguments(parser)
    parser.add_argument("--omnidocbench", type=Path, default=DATA / "omnidocbench")
    parser.add_argument("--output", type=Path, default=Path("out/quality"))
    parser.add_argument("--config", default="granite-docling-cpu", help="or qwen3-vl-2b, on GPUs")
    parser.add_argument("--steps", type=int, default=80, help="each of the configuration's global_batch pages")
    parser.add_argument("--workers", default="1")
    parser.add_argument("--pages", type=int, default=20, help="of the papers that are kept out")
    parser.add_argument(
        "--only", nargs="+", choices=_SYSTEMS, help="run these and score nothing, to share the work out"
    )
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    args = parser.parse_args()
    _claim(args.output, f"--config {args.config} --steps {args.steps} and the code {_code_hash()}")
    base = find_model(read_config(args.config, {"dataset": "", "output": ""}).model)
    knows_doctags = doctags.VOCABULARY.is_in(base)
    systems = args.only or (_SYSTEMS if knows_doctags else _SYSTEMS[2:])  # Other models know no markup untrained.

    with labelled_corpus(args, args.output / "labels") as dataset:
        sets = {"papers": _kept_out(dataset, args.pages, args.output / "papers")}
        if args.omnidocbench.is_dir():
            sets["omnidocbench"] = _english(args.omnidocbench, args.output / "omnidocbench")
        images = [image for own in sets.values() for image in own]
        for system in systems:
            model = base if system.startswith("untrained") else _train(args, dataset, system)
            is_sequential = system.endswith("sequential")
            read_pages(
                model, images, args.output / system / "parsed", args.output / "features", sequential=is_sequential
            )
    if args.only:
        return

    result: dict[str, Any] = {name: _report(args.output, name, systems) for name in sets}
    ours, theirs = (result["papers"][system] for system in ("trained-branching", "trained-sequential"))
    result |= {"overall": ours["overall"], "f1": ours["f1"], "step_share": ours["steps"] / theirs["steps"]}
    if knows_doctags:
        result["steps_by_markup"] = steps_by_markup(base, Document.load(args.output / "papers/truth.json").pages)
    print(json.dumps(result, indent=None if args.json else 2))


def _code_hash() -> str:
    """A run keeps its models and its results, which other code might not have given."""
    package, digest = Path(__file__).resolve().parents[1] / "pagefork", hashlib.sha256()
    for folder in [Path(__file__).parent / "parts", *sorted(package.iterdir())]:
        for file in [folder] if folder.suffix == ".py" else sorted(folder.rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()[:12]


def _claim(output: Path, settings: str) -> None:
    output.mkdir(parents=True, exist_ok=True)
    if not (file := output / "settings.txt").exists():
        file.write_text(settings)
    if file.read_text() != settings:
        raise SystemExit(f"{output} holds a run with {file.read_text()}; give another --output")


def _kept_out(dataset: Path, count: int, folder: Path) -> list[Path]:
    """Saves the held-out pages, taking those with a table, with a formula and with neither in turn.

    The Overall score weighs those three alike.
    """
    pages = [
        page
        for page in sorted(Dataset(str(dataset)).labels(), key=lambda page: page.name)
        if page.blocks and not page.problems and is_held_out(page.name.rpartition("_")[0], _TEST_SHARE)
    ]
    kinds: dict[str, list[Page]] = {"tabular": [], "formula": [], "": []}
    for page in random.Random(0).sample(pages, len(pages)):
        kinds[next(kind for kind in kinds if kind in {"", *(block.category for block in page.blocks)})].append(page)
    chosen = {page.name: page for page in list(filter(None, chain(*zip_longest(*kinds.values()))))[:count]}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "truth.json").write_text(Document(tuple(chosen.values())).to_json())
    for page, png in Dataset(str(dataset)).named(lambda name: name in chosen):
        if not (folder / f"{page.name}.png").exists():
            (folder / f"{page.name}.png").write_bytes(png)
    return [folder / f"{name}.png" for name in chosen]


def _english(sample: Path, folder: Path) -> list[Path]:
    pages = json.loads((sample / "OmniDocBench_demo.json").read_bytes())
    english = [page for page in pages if page["page_info"]["page_attribute"]["language"] == "english"]
    folder.mkdir(exist_ok=True)
    (folder / "truth.json").write_text(json.dumps(english))
    return [sample / "images" / page["page_info"]["image_path"] for page in english]


def _train(args: argparse.Namespace, dataset: Path, system: str) -> Path:
    """Trains without packing, since packed steps would hold different pages under the two objectives."""
    settings = {
        "objective": "sequential" if system.endswith("sequential") else "tree",
        "packing": False,
        "dataset": dataset,
        "output": args.output / system,
        "feature-cache": args.output / "features",
        "steps": args.steps,
        "workers": args.workers,
        "validation-share": _TEST_SHARE,
        "validation-pages": 1,
    }
    if not (model := args.output / system / "model").exists():
        pagefork("train", args.config, *(f"--{name}={value}" for name, value in settings.items()))
    return model


def _report(output: Path, name: str, systems: Sequence[str]) -> dict[str, Any]:
    """Each system's figures, and how far the trained branching model is from each of the others."""
    scores = {system: _score(output / name / "truth.json", output / system / "parsed") for system in systems}
    ours, report = scores["trained-branching"], dict[str, Any]()
    for system, own in scores.items():
        report[system] = {key: value for key, value in own.figures().items() if key in _FIGURES}
        results = (json.loads((output / system / "parsed" / f"{page}.json").read_bytes()) for page in own.names)
        report[system]["repairs"] = repair_totals(result["repairs"] for result in results)
        if own is not ours:
            gains = {key: gain[1:] for key, gain in compare(ours, own).items() if key in _FIGURES}
            report[system]["trained_branching_gains_low_high"] = gains
    return {"pages": len(ours.names), **report}


def _score(truth: Path, parsed: Path) -> Scores:
    pairs = pair(read(str(truth), is_truth=True), read(str(parsed), is_truth=False))
    costs = [
        json.loads((parsed / f"{guess.name}.json").read_bytes())["cost"] | {"valid": not guess.problems}
        for _, guess, _ in pairs
    ]
    totals = score_text(pairs, with_cdm=True).total, score_layout(pairs, Protocol()).total, averaged(costs, [*costs[0]])
    names = [truth.name for truth, _, _ in pairs]
    return Scores(names, costs, lambda weights: {k: v for total in totals for k, v in total(weights).items()})


if __name__ == "__main__":
    main()
