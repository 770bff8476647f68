"""The detector's experiments, with pagefork's own commands. They train, and a rerun with one --output resumes.

pages   A detector from weak labels alone, scored on papers that it did not see, and on OmniDocBench's sample.
tables  Table structure on ICDAR 2013, from clean labels, from weak ones, and from weak then clean.
mixed   Papers alone against papers with typeset manuals, for equal steps, on DP-Bench, OmniDocBench and papers.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from parts.corpus import DATA, add_corpus_arguments, labelled_corpus, manuals, pagefork, paper_of

from pagefork import Document
from pagefork.dataset import Dataset
from pagefork.dataset.split import is_held_out
from pagefork.page import BLOCKS

_TEST_SHARE = 0.2
_VALIDATE_ONCE = ("--validate-every", 10**9, "--validation-pages", 8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("experiment", choices=("pages", "tables", "mixed"), nargs="?", default="pages")
    add_corpus_arguments(parser)
    parser.add_argument("--omnidocbench", type=Path, default=DATA / "omnidocbench")
    parser.add_argument("--icdar", type=Path, default=DATA / "icdar2013")
    parser.add_argument("--dpbench", type=Path, default=DATA / "dpbench")
    parser.add_argument("--manuals", type=Path, help="for `mixed`, the typeset manuals, if they are labelled already")
    parser.add_argument("--steps", default="1400", help="for `mixed`, the steps of each run")
    parser.add_argument("--output", type=Path, default=Path("out/detector"))
    parser.add_argument("--workers", default="2")
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    args = parser.parse_args()
    with labelled_corpus(args, args.output / "weak-labels") as dataset:
        result = {"pages": pages, "tables": tables, "mixed": mixed}[args.experiment](args, dataset)
    print(json.dumps(result, indent=None if args.json else 2))


def pages(args: argparse.Namespace, dataset: Path) -> dict[str, Any]:
    """The held-out papers choose nothing: the run does not stop early, and its last weights are scored."""
    run, model = args.output / "pages", args.output / "pages/model"
    once_on_all = ("--validate-every", 10**9, "--validation-pages", 10**9)
    settings = ("--validation-share", _TEST_SHARE, *once_on_all, "--workers", args.workers)
    pagefork("train", "detector-cpu", "--dataset", dataset, "--output", run, *settings)
    detected = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])["validation_map_50"]
    pagefork("parse", *_kept_out(dataset, run), "-o", run / "parsed", "--model", model, "--no-text-layer")
    structure, layout = (_scores(kind, run / "truth.json", run / "parsed") for kind in ("structure", "layout"))
    precisions = {name: own["ap_50"] for name, own in structure.items() if isinstance(own, dict) and "ap_50" in own}
    blocks = [precision for name, precision in precisions.items() if name in BLOCKS]
    result = {
        "map_50": detected,
        "parsed_map_50": sum(blocks) / len(blocks),
        "relation_f1": structure["relation_f1"],
        "page_iou_f1": layout["f1"],
    }
    if args.omnidocbench.is_dir():
        pagefork("parse", *sorted(args.omnidocbench.glob("images/*")), "-o", run / "omnidocbench", "--model", model)
        scores = _scores("layout", args.omnidocbench / "OmniDocBench_demo.json", run / "omnidocbench")
        result["omnidocbench_page_iou_f1"] = scores["f1"]
    return result | {"pages": structure["pages"], "ap_50": precisions}


def mixed(args: argparse.Namespace, dataset: Path) -> dict[str, Any]:
    """PageIoU F1 of both runs on each test set, with the paired interval of their difference."""
    typeset = args.manuals or args.output / "manuals"
    if not args.manuals:
        pagefork("typeset", *manuals(), "-o", typeset)
    tests = {
        "dpbench": (args.dpbench / "reference.json", sorted(args.dpbench.glob("pdfs/*.pdf"))),
        "omnidocbench": (args.omnidocbench / "OmniDocBench_demo.json", sorted(args.omnidocbench.glob("images/*"))),
        "papers": (args.output / "truth.json", _kept_out(dataset, args.output)),
    }
    both = ("--dataset", dataset, "--weight", 1, "--dataset", typeset, "--weight", 1)
    runs = {"papers": ("--dataset", dataset), "mixed": both}
    settings = ("--steps", args.steps, "--validation-share", _TEST_SHARE, "--workers", args.workers)
    for name, data in runs.items():
        run = args.output / name
        pagefork("train", "detector-cpu", *data, "--output", run, *settings, *_VALIDATE_ONCE)
        for test, (_, files) in tests.items():
            pagefork("parse", *files, "-o", run / f"parsed-{test}", "--model", run / "model", "--no-text-layer")
    result = {}
    for test, (truth, _) in tests.items():
        baseline, predicted = (args.output / name / f"parsed-{test}" for name in runs)
        scores = _scores("layout", truth, predicted, "--baseline", baseline)
        result[test] = {"f1": scores["f1"], **scores["baseline"]["f1"]}
    return result


def tables(args: argparse.Namespace, dataset: Path) -> dict[str, Any]:
    clean, credit = args.output / "icdar", "the ICDAR 2013 table competition (Göbel, Hassan, Oro and Orsi)"
    pagefork("import", args.icdar, "--labels", args.icdar, "--credit", credit, "-o", clean)
    settings = ("--weak", dataset, "--dataset", clean, "--output", args.output / "tables", "--workers", args.workers)
    arms = json.loads(pagefork("compare", "detector-tables-cpu", *settings, "--json"))
    return {"f1": arms["weak-then-clean"]["f1"], **arms}


def _kept_out(dataset: Path, folder: Path) -> list[Path]:
    """Writes the PDFs of the held-out papers, which it returns, and their verified pages as `truth.json`."""
    (folder / "pdfs").mkdir(parents=True, exist_ok=True)
    for paper_id, pdf in Dataset(str(dataset)).pdfs(lambda paper_id: is_held_out(paper_id, _TEST_SHARE)):
        (folder / f"pdfs/{paper_id}.pdf").write_bytes(pdf)
    own = (page for page in Dataset(str(dataset)).labels() if is_held_out(paper_of(page), _TEST_SHARE))
    (folder / "truth.json").write_text(Document(tuple(page for page in own if not page.problems)).to_json())
    return sorted(folder.glob("pdfs/*"))


def _scores(kind: str, truth: Path, predicted: Path, *options: object) -> dict[str, Any]:
    return json.loads(pagefork("eval", kind, "--truth", truth, "--predicted", predicted, *options, "--json"))


if __name__ == "__main__":
    main()
