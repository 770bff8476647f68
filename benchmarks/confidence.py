"""The share of the wrong blocks that the least confident fifth of blocks holds, on three sets of real pages.

Every other file of a set is for tuning the confidence, and the rest are for the figures that are published.
"""

import argparse
import asyncio
import json
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from parts.corpus import DATA
from parts.memo import MemoEngine
from parts.wrong_blocks import fault, formula_fault

from pagefork import Options, Page
from pagefork.dataset.labels import key, read
from pagefork.events import PageDone
from pagefork.model.card import DEFAULT_MODEL
from pagefork.serving.batch.images import parser_of
from pagefork.serving.parser import FileParser
from pagefork.serving.reader import Readers
from pagefork.storage.hub import find_model

_HALVES = ("tuning", "reported")
# Each set's files, its truth, its effort, and how many files of a half are taken without `--full`.
_SETS: dict[str, tuple[str, str, Options, int | None]] = {
    "dpbench": ("dpbench/pdfs", "dpbench/reference.json", Options(effort="fast"), None),
    "omnidocbench": ("omnidocbench/images", "omnidocbench/OmniDocBench_demo.json", Options(), 9),
    "formulas": ("parse-bench/formulas/pdfs", "parse-bench/formulas/markdown", Options(), 8),
}


class Judged(NamedTuple):
    score: float
    fault: str | None


async def _first_page(parser: FileParser, file: Path, options: Options) -> Page:
    events = parser.parse(file, file.name, replace(options, pages="1"))
    (done,) = [event async for event in events if isinstance(event, PageDone)]
    if done.failed:
        raise RuntimeError(f"{file}: {done.page.problems}")
    return done.page


async def judge(name: str, parser: FileParser, args: argparse.Namespace) -> list[Judged]:
    """Only its displays are judged on a page of `formulas`, whose truth has no boxes."""
    folder, truth_at, options, most = _SETS[name]
    truths, judged = read(str(args.data / truth_at), is_truth=True).by_key, []
    for file in sorted((args.data / folder).iterdir())[_HALVES.index(args.half) :: 2][: None if args.full else most]:
        page = await _first_page(parser, file, options)
        truth = truths.get(key(page.name)) or truths[key(file.stem)]
        displays = [block for block in truth.blocks if block.category == "formula"]
        for block in page.blocks:
            assert block.score is not None
            if name != "formulas":
                judged.append(Judged(block.score, fault(block, truth)))
            elif block.category == "formula":
                judged.append(Judged(block.score, formula_fault(block, displays)))
    return judged


def figures(judged: Sequence[Judged]) -> dict[str, Any]:
    """Blocks that tie at the edge of the fifth count in proportion. Chance gives 0.2, and an `auroc` of 0.5."""
    scores, is_wrong = np.array([each.score for each in judged]), np.array([bool(each.fault) for each in judged])
    fifth, wrong = len(scores) / 5, int(is_wrong.sum())
    counts = {"blocks": len(scores), "wrong": wrong, "faults": Counter(each.fault for each in judged if each.fault)}
    if not 0 < wrong < len(scores):
        return counts
    edge = np.sort(scores)[int(fifth)]
    found = is_wrong[scores < edge].sum() + is_wrong[scores == edge].mean() * (fifth - (scores < edge).sum())
    return counts | {
        "wrong_in_lowest_fifth": round(float(found / wrong), 3),
        "most_possible": round(min(fifth / wrong, 1), 3),
        "auroc": round(float(np.sign(scores[~is_wrong][:, None] - scores[is_wrong]).mean() + 1) / 2, 3),
    }


async def measure(args: argparse.Namespace, cache: Path) -> dict[str, Any]:
    result, every = {}, list[Judged]()
    with closing(MemoEngine(find_model(DEFAULT_MODEL), cache)) as engine, closing(Readers(1)) as readers:
        parser = parser_of(engine, readers)
        for name in args.sets:
            every += (judged := await judge(name, parser, args))
            result[name] = figures(judged)
            print(name, result[name], flush=True)
    print("all", together := figures(every))
    return together | result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, default=DATA, help="has dpbench/, omnidocbench/ and parse-bench/")
    add("--sets", nargs="+", choices=_SETS, default=list(_SETS))
    add("--half", choices=_HALVES, default="reported")
    add("--cache", type=Path, metavar="DIR", help="keeps what the model wrote, so that a rerun is quick")
    add("--full", action="store_true", help="every page of the half")
    add("--json", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        result = asyncio.run(measure(args, args.cache or Path(scratch)))
    if args.json:
        print(json.dumps(result))


if __name__ == "__main__":
    main()
