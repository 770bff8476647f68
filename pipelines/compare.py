#!/usr/bin/env python3
"""DocParser's experiment: detectors from clean labels, from weak ones, and from weak then clean. A rerun resumes it."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from pagefork.errors import PageforkError
from pagefork.page import Page, Word
from pagefork.pipelines import cluster, train
from pagefork.pipelines.arguments import counts
from pagefork.training.config import Config, DetectorConfig

if TYPE_CHECKING:
    from PIL import Image

_TEST_SHARE = 0.5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--weak", required=True, metavar="DATASET", help="from `pagefork label`; --dataset is the clean"
    )
    parser.add_argument(
        "--documents", type=counts, help="counts of clean documents to learn from, as in 5,20 (default: all)"
    )
    parser.add_argument("--tuning-steps", metavar="N", help="on clean labels after weak ones (default: as --steps)")
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    train.add_settings(parser)


def run(args: argparse.Namespace) -> None:
    """Half of the clean documents are the test set. No run stops early, since that would select on the test set."""
    base = train.configure(args, validation_share=args.validation_share or _TEST_SHARE)
    if not isinstance(base, DetectorConfig) or len(base.dataset) > 1:
        raise PageforkError("give a detector's configuration, and one --dataset with clean labels")

    def arm(name: str, **settings: Any) -> Config:
        return DetectorConfig.model_validate(
            base.model_dump() | {"patience": 0, "output": f"{base.output}/{name}"} | settings
        )

    # A share of the weak labels is held out too only if they contain documents of the test set.
    weak = cluster.absolute(args.weak)
    arms = {"weak": arm("weak", dataset=weak, validation_share=base.validation_share * _overlap(weak, base.dataset[0]))}
    tuning = {
        "model": f"{base.output}/weak/model",
        "steps": train.configure(args, steps=args.tuning_steps or base.steps).steps,
        "epochs": None if args.tuning_steps else base.epochs,
    }
    for papers in args.documents or [None]:
        end = f"-{papers}" if papers else ""
        arms[f"clean{end}"] = arm(f"clean{end}", papers=papers)
        arms[f"weak-then-clean{end}"] = arm(f"weak-then-clean{end}", papers=papers, **tuning)
    for config in arms.values():
        if config.output in (weak, base.dataset[0]):
            raise PageforkError(
                f"{config.output} is a dataset, and one of the runs needs that name; give another --output"
            )
    train.train_in_turn(list(arms.values()))
    scores = {name: score(base, Path(config.output, "model")) for name, config in arms.items()}
    if base.subject == "tables":
        scores["no-detector"] = score(base, Path(base.output))
    rows = (f"{name:24}" + "  ".join(f"{k} {v:.3f}" for k, v in own.items()) for name, own in scores.items())
    print(json.dumps(scores) if args.json else "\n".join(rows))


def score(config: DetectorConfig, model: Path) -> dict[str, float]:
    """Scores the model on the papers that `config` holds out. Each table's box is given, and its words come from the
    PDF.

    If `model` has no detector of tables, the cells are found from those words alone.
    """
    from pagefork.dataset.labels import Pages
    from pagefork.evaluation import pairs, structure, tables
    from pagefork.formats.grid import grid_html
    from pagefork.hierarchy.cells import find_cells
    from pagefork.hierarchy.tree import Hierarchy
    from pagefork.model.card import Detectors
    from pagefork.reading.ink import Ink
    from pagefork.serving.engines.detector import DetectorEngine
    from pagefork.serving.flow import Flow

    engine = DetectorEngine(model, Detectors.load(model) or Detectors())
    truth, predicted, flow, hierarchy = Pages("the truth"), Pages(str(model)), Flow(), Hierarchy()
    for page, image, words in tqdm(_test_pages(config), f"Scoring {model}", unit=" pages"):
        regions = []
        if config.subject == "tables":
            for table in (region for region in page.regions if region.category == "tabular"):
                own = [word for word in words if word.is_in(table.bbox)]
                cells = find_cells(engine.table_parts(image, table.bbox), own, image.width / image.height)
                regions.append(replace(table, content=grid_html(cells) if own else None))
            found = replace(page, regions=tuple(regions), problems=())
        else:
            # The boxes stay the detector's own. Their words only give the headings their levels.
            answer = engine.detect(image, Ink(image))
            for order, block in enumerate(each.region for each in answer.blocks):
                text = " ".join(word.text for word in words if word.is_in(block.bbox))
                regions.append(replace(block, order=order, content=text or None))
            flow, hierarchy = (flow, hierarchy) if page.page_index else (Flow(), Hierarchy())
            found = hierarchy.add(flow.add(replace(page, regions=(*answer.containers, *regions), problems=()), words))
        if not page.problems:
            truth.add(page)
            predicted.add(found)
    if not truth.by_key:
        raise PageforkError(f"{config.dataset[0]} has too few documents to keep any out for the test")
    if config.subject == "tables":
        return tables.score_tables(pairs.pair(*pairs.as_documents(truth, predicted))).figures()
    figures = structure.score_structure(pairs.pair(truth, predicted)).figures()
    return {name: figures[name] for name in ("map_50", "map_65", "relation_f1")}


def _overlap(weak: str, clean: str) -> bool:
    from pagefork.dataset import Dataset

    names = ({entry.paper_id for _, own in Dataset(location).index() for entry in own} for location in (weak, clean))
    return bool(set.intersection(*names))


def _test_pages(config: Config) -> Iterator[tuple[Page, "Image.Image", tuple[Word, ...]]]:
    from pagefork.dataset import Dataset
    from pagefork.dataset.page_list import PageList
    from pagefork.dataset.split import is_held_out
    from pagefork.reading.render import open_pages
    from pagefork.training.data.augment import Sample

    dataset, excluded = Dataset(config.dataset[0]), PageList.read(config.exclude_pages)
    with tempfile.TemporaryDirectory() as folder:
        pdfs: dict[str, Path] = {}
        for paper_id, pdf in dataset.pdfs(lambda paper_id: is_held_out(paper_id, config.validation_share)):
            pdfs.setdefault(paper_id, Path(folder, f"{len(pdfs)}.pdf")).write_bytes(pdf)
        for group, entries in dataset.index():
            rows = [row for row, entry in enumerate(entries) if is_held_out(entry.paper_id, config.validation_share)]
            rows = [row for row in rows if entries[row].name not in excluded]
            for row, (page, file) in zip(rows, dataset.read(group._replace(rows=rows)) if rows else (), strict=True):
                path = pdfs.get(entries[row].paper_id)
                yield page, Sample(page, file).image(), open_pages(path).draw(page.page_index).words if path else ()


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["compare", *sys.argv[1:]])
