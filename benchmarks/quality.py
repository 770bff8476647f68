"""Whether the labels teach a pretrained model.

The model is fine-tuned on papers and typeset manuals. It, and the model as it was, then read pages of papers that were
kept out and pages of DP-Bench, from their images alone. A rerun of the same code resumes.
"""

import argparse
import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from parts import held_out
from parts.corpus import DATA, add_corpus_arguments, english_manuals, labelled_corpus, pagefork, paper_of
from parts.reading import read_pages
from parts.repairs import repair_totals
from parts.steps import steps_by_markup

from pagefork import Document
from pagefork.dataset import Dataset
from pagefork.dataset.labels import read
from pagefork.dataset.split import is_held_out
from pagefork.evaluation.layout import Protocol, score_layout
from pagefork.evaluation.markdown import score_texts
from pagefork.evaluation.pairs import pair
from pagefork.evaluation.scores import Scores, averaged, compare
from pagefork.evaluation.text.score import score_text
from pagefork.model.markups import doctags
from pagefork.storage.hub import find_model
from pagefork.training.config import read_config

_VALIDATION_SHARE = 0.15
_TEST_PAGES, _VALIDATION_PAGES, _DPBENCH_PAGES = 45, 15, 30
_SYSTEMS = ("untrained-branching", "trained-branching", "untrained-sequential", "trained-sequential")
_COSTS = ("steps", "seconds", "repairs", "repaired", "valid")


class PageSet(NamedTuple):
    files: Sequence[Path]
    score: Callable[[Path], Scores]  # It takes the folder of a system's results.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_corpus_arguments(parser)
    parser.add_argument("--dpbench", type=Path, default=DATA / "dpbench", help="has pdfs/ and markdown/")
    parser.add_argument("--output", type=Path, default=Path("out/quality"))
    parser.add_argument("--config", default="granite-docling-cpu", help="a recipe's name or file")
    parser.add_argument("--validation", action="store_true", help="read the pages that settings are chosen on instead")
    parser.add_argument("--full", action="store_true", help="train and read as sequences too")
    parser.add_argument(
        "--only", nargs="+", choices=_SYSTEMS, help="run these and score nothing, to share the work out"
    )
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    args = parser.parse_args()
    config = read_config(args.config, {"dataset": "", "output": ""})
    _claim(args.output, f"the settings {config} and the code {_code_hash()}")
    base = find_model(config.model)
    knows_doctags = doctags.VOCABULARY.is_in(base)  # Other models know no markup untrained.
    systems = args.only or [s for s in _SYSTEMS[: None if args.full else 2] if knows_doctags or "untrained" not in s]

    with labelled_corpus(args, args.output / "papers") as papers:
        sets = _page_sets(args, Dataset(str(papers)))
        for system in systems:
            model = base if system.startswith("untrained") else _train(args, papers, system)
            for name, (files, _) in sets.items():
                results, cache = args.output / system / name, args.output / "features"
                read_pages(model, files, results, cache, sequential=system.endswith("sequential"))
    if args.only:
        return

    result: dict[str, Any] = {
        name: _report({system: args.output / system / name for system in systems}, own) for name, own in sets.items()
    }
    if not args.validation:
        result |= {key: result["test"]["trained-branching"][key] for key in ("overall", "f1")}
        if knows_doctags:
            result["steps_by_markup"] = steps_by_markup(base, Document.load(args.output / "test/truth.json").pages)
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


def _page_sets(args: argparse.Namespace, papers: Dataset) -> dict[str, PageSet]:
    """Also writes `test-papers.txt`, which keeps every page of the test papers from training."""
    pages = list(papers.labels())
    test_papers = held_out.test_papers(pages)
    test = [page for page in pages if paper_of(page) in test_papers]
    (args.output / "test-papers.txt").write_text("".join(f"{page.name}\n" for page in test))
    if args.validation:
        validation = (page for page in pages if is_held_out(paper_of(page), _VALIDATION_SHARE))
        name, chosen = "validation", held_out.sample(validation, _VALIDATION_PAGES)
    else:
        name, chosen = "test", held_out.sample(test, _TEST_PAGES)
    images = held_out.save(papers, chosen, args.output / name)
    sets = {name: PageSet(images, lambda results: _against_labels(args.output / name / "truth.json", results))}
    if args.dpbench.is_dir() and not args.validation:
        pdfs = sorted(args.dpbench.glob("pdfs/*.pdf"))[::3][:_DPBENCH_PAGES]
        sets["dpbench"] = PageSet(pdfs, lambda results: _against_markdown(args.dpbench / "markdown", results))
    return sets


def _train(args: argparse.Namespace, papers: Path, system: str) -> Path:
    """This is the README's command, with the test and validation papers kept out."""
    if not (model := args.output / system / "model").exists():
        pagefork("typeset", *english_manuals(), "-o", manuals := args.output / "manuals")
        pagefork(
            *("train", args.config, "--output", args.output / system, "--feature-cache", args.output / "features"),
            *("--dataset", papers, "--weight", 4, "--dataset", manuals, "--weight", 1),
            *("--pages-with", "tabular", "--pages-with", "formula"),
            *("--exclude-pages", args.output / "test-papers.txt", "--validation-share", _VALIDATION_SHARE),
            *(("--objective", "sequential", "--prose-share", 1) if system.endswith("sequential") else ()),
        )
    return model


def _against_labels(truth: Path, results: Path) -> Scores:
    pairs = pair(read(str(truth), is_truth=True), read(str(results), is_truth=False))
    text, layout = score_text(pairs, with_cdm=True), score_layout(pairs, Protocol())
    return text._replace(total=lambda weights: text.total(weights) | {"f1": layout.total(weights)["f1"]})


def _against_markdown(truth: Path, results: Path) -> Scores:
    files = sorted(results.glob("*.json"))
    by_page = [score_texts((truth / f"{f.stem}.md").read_text(), Document.load(f).to_markdown()) for f in files]
    return Scores([file.stem for file in files], by_page, averaged(by_page, ("overall", "nid", "teds", "mhs")))


def _report(results: Mapping[str, Path], pages: PageSet) -> dict[str, Any]:
    """Each system's figures, and how far the trained branching model is from each of the others."""
    scores = {system: _with_costs(pages.score(folder), folder) for system, folder in results.items()}
    ours, report = scores["trained-branching"], dict[str, Any]()
    for system, own in scores.items():
        repairs = (json.loads(file.read_bytes())["repairs"] for file in results[system].glob("*.json"))
        report[system] = own.figures() | {"by_repair": repair_totals(repairs)}
        if own is not ours:
            gains = {key: gain[1:] for key, gain in compare(ours, own).items()}
            report[system]["trained_branching_gains_low_high"] = gains
    return {"pages": len(ours.names), **report}


def _with_costs(scores: Scores, results: Path) -> Scores:
    """Adds a page's steps, seconds and repairs, and the shares of pages that had a repair and that have no problem."""

    def costs(file: Path) -> dict[str, float]:
        result, (page,) = json.loads(file.read_bytes()), Document.load(file).pages
        repairs = sum(tried for _, tried, _ in result["repairs"])
        return result["cost"] | {"repairs": repairs, "repaired": repairs > 0, "valid": not page.problems}

    means = averaged([costs(results / f"{name}.json") for name in scores.names], _COSTS)
    return scores._replace(total=lambda weights: scores.total(weights) | means(weights))


if __name__ == "__main__":
    main()
