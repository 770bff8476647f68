"""How far `pagefork eval text` is from OmniDocBench's official v1.5 scorer, on damaged predictions.

One set is OmniDocBench's sample with another parser's Markdown. It has formulas on only two pages, so the other set
is pages of papers with formulas, whose own Markdown is damaged.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

from parts import held_out
from parts.corpus import DATA, add_corpus_arguments, labelled_corpus
from parts.damage import DAMAGES, damaged
from rapidfuzz.distance import Levenshtein

from pagefork import Document, Page, Region
from pagefork.dataset import Dataset
from pagefork.dataset.labels import read
from pagefork.evaluation.pairs import pair
from pagefork.evaluation.text.score import score_text

_PAPER_PAGES = 12
_SCORES = {"text_block": "text_edit", "display_formula": "formula_edit", "reading_order": "order_edit"}
_CATEGORIES = {
    "formula": "equation_isolated", "formula_number": "equation_caption", "graphic": "figure",
    "footnote": "page_footnote", "figure_caption": "figure_caption", "table_caption": "table_caption",
    "header": "header", "footer": "footer", "page_number": "page_number",
}  # fmt: skip

# This runs in the scorer's folder, and saves its matches. It imports two large libraries that matching does not use.
# Mending drops the blocks that are only punctuation before the scorer numbers them; see docs/evaluation.md.
_OFFICIAL = """
import json, sys, unittest.mock
sys.modules.update(mmeval=unittest.mock.Mock(), evaluate=unittest.mock.Mock())
from dataset.end2end_dataset import End2EndDataset
from utils import match_quick
scorer, truth, *folders = sys.argv[1:]
lines = match_quick.get_gt_pred_lines
if scorer == "mended":
    match_quick.get_gt_pred_lines = lambda true, said, kind: lines(
        [one for one in true if lines([one], [], kind)[0]], [one for one in said if lines([], [one], kind)[3]], kind
    )
for folder in folders:
    found = End2EndDataset({"dataset": {"ground_truth": {"data_path": truth}, "prediction": {"data_path": folder}}})
    with open(f"{folder}.{scorer}", "w") as file:
        json.dump({kind: own.samples for kind, own in found.samples.items()}, file, default=str)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_corpus_arguments(parser)
    parser.add_argument("--sample", type=Path, default=DATA / "omnidocbench", help="a truth file beside end2end/")
    parser.add_argument("--scorer", type=Path, required=True, help="a clone of OmniDocBench at v1.5")
    parser.add_argument("--scorer-python", required=True, help="a Python with the scorer's requirements")
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    args = parser.parse_args()
    with labelled_corpus(args) as dataset:
        labels = Dataset(str(dataset)).labels()
        pages = held_out.sample(filter(_has_formulas_and_no_table, labels), _PAPER_PAGES)
    sample_truth = json.loads(next(args.sample.glob("*.json")).read_bytes())
    sets = {
        "sample": (sample_truth, {file.stem: file.read_text() for file in args.sample.glob("end2end/*.md")}),
        "papers": (list(map(_as_truth, pages)), {page.name: Document((page,)).to_markdown() for page in pages}),
    }
    rows: list[dict[str, Any]] = [row | {"set": name} for name, own in sets.items() for row in _compare(args, *own)]
    for row in rows:
        gaps = (f"{key} {row['ours'][key]:.3f} {_gap(row, 'official', key):+.3f}" for key in _SCORES.values())
        print(f"{row['set']:8}{row['damage']:20}", *gaps, sep="  ")
    largest = {
        scorer: {key: max(abs(_gap(row, scorer, key)) for row in rows) for key in _SCORES.values()}
        for scorer in ("official", "mended")
    }
    print(json.dumps({"largest_gap": largest, "rows": rows}) if args.json else f"The largest gaps: {largest}")


def _has_formulas_and_no_table(page: Page) -> bool:
    return {block.category for block in page.blocks} & {"formula", "tabular"} == {"formula"}


def _as_truth(page: Page) -> dict[str, Any]:
    def item(number: int, block: Region) -> dict[str, Any]:
        x0, y0, x1, y1 = block.bbox
        content = {"latex": f"$${block.content}$$"} if block.category == "formula" else {"text": block.content or ""}
        place = {"anno_id": number, "order": number, "poly": [x0, y0, x1, y0, x1, y1, x0, y1]}
        return {"category_type": _CATEGORIES.get(block.category, "text_block"), **place, **content}

    return {
        "page_info": {"image_path": f"{page.name}.png", "width": 1, "height": 1},
        "layout_dets": [item(number, block) for number, block in enumerate(page.blocks, 1)],
        "extra": {"relation": []},
    }


def _compare(args: argparse.Namespace, truth: list[dict[str, Any]], texts: dict[str, str]) -> Iterable[dict[str, Any]]:
    """For each damage, our scores, the official ones, and the official ones once mended."""
    with tempfile.TemporaryDirectory() as scratch:
        (truth_file := Path(scratch, "truth.json")).write_text(json.dumps(truth))
        folders = [Path(scratch, damage) for damage in DAMAGES]
        for folder in folders:
            folder.mkdir()
            for name, text in texts.items():
                (folder / f"{name}.md").write_text(damaged(text, folder.name, seed=name))
        for scorer in ("official", "mended"):
            command = [args.scorer_python, "-c", _OFFICIAL, scorer, truth_file, *folders]
            subprocess.run(command, cwd=args.scorer, stdout=subprocess.DEVNULL, check=True)
        true_pages = read(str(truth_file), is_truth=True)
        for folder in folders:
            pairs = pair(true_pages, read(str(folder), is_truth=False))
            theirs = {scorer: _page_means(Path(f"{folder}.{scorer}")) for scorer in ("official", "mended")}
            yield {"damage": folder.name, "ours": score_text(pairs, with_cdm=False).figures(), **theirs}


def _page_means(matches: Path) -> dict[str, float]:
    """Totals the scorer's matches as it does: a page's edits over its longer lengths, averaged over pages."""
    means, by_kind = {}, json.loads(matches.read_bytes())
    for kind, key in _SCORES.items():
        edits, lengths = Counter[str](), Counter[str]()
        for match in by_kind[kind]:
            true, said = (match.get(f"norm_{side}") or match[side] for side in ("gt", "pred"))
            edits[match["img_id"]] += Levenshtein.distance(true, said)
            lengths[match["img_id"]] += max(len(true), len(said))
        means[key] = fmean(edits[page] / length for page, length in lengths.items())
    return means


def _gap(row: dict[str, Any], scorer: str, key: str) -> float:
    return row["ours"][key] - row[scorer][key]


if __name__ == "__main__":
    main()
