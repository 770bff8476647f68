"""What sheets save Qwen3-VL-2B on the pages of papers. These are counts, not timings, and need no weights.

A scan's sheet is made from its image, and a PDF's by the very plan that serving makes. Tokens are the default model's.
"""

import argparse
import io
import json
import random
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import torch
from parts.corpus import add_corpus_arguments, labelled_corpus, paper_of
from parts.shapes import IMAGE_PX, SHEETS, SPECIAL, TOKEN_PX, Shape, qwen_sizes
from parts.stepper import BUDGET, example, packs
from PIL import Image
from transformers import AutoModelForImageTextToText, Qwen3VLConfig

from pagefork import Dataset, Options, Page
from pagefork.model.card import DEFAULT_MODEL
from pagefork.model.codec import Codec
from pagefork.model.families.family import Grid
from pagefork.model.markups.grammar import Grammar
from pagefork.model.sheets import Sheet, cropped, squeezed
from pagefork.reading.ink import Ink
from pagefork.reading.render import open_pages
from pagefork.serving.analysis.steps import Pending, analyse
from pagefork.serving.page_parser import Models
from pagefork.storage.hub import find_model
from pagefork.training.branches.flops import Flops, tower_flops

_GRID = Grid((IMAGE_PX, IMAGE_PX), TOKEN_PX, TOKEN_PX)
_SAVED = 160
_WHOLE_SHARE = 0.1  # The pages that training keeps whole, in the count of a pack.


class Shapes(NamedTuple):
    """One page, as each kind of model reads it. A PDF that needs no model has None."""

    scan: Shape
    scan_as_sheet: Shape
    pdf: Shape | None
    pdf_as_sheet: Shape | None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_corpus_arguments(parser)
    parser.add_argument("--save-shapes", action="store_true", help="also save the sheets that gpu.py replays")
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    args = parser.parse_args()
    with labelled_corpus(args) as dataset:
        pages = list(_shapes(Dataset(str(dataset))))
    random.Random(0).shuffle(pages)
    if args.save_shapes:
        saved = {
            "scan": [page.scan_as_sheet for page in pages[:_SAVED]],
            "pdf": [page.pdf_as_sheet for page in pages if page.pdf_as_sheet][:_SAVED],
        }
        SHEETS.write_text(json.dumps(saved, separators=(",", ":")) + "\n")
    tflop = dict(zip(Shapes._fields, map(_mean_tflop, zip(*pages, strict=True)), strict=True))
    mixed = [
        page.scan if number < _WHOLE_SHARE * len(pages) else page.scan_as_sheet for number, page in enumerate(pages)
    ]
    random.Random(0).shuffle(mixed)
    result = {
        "scan_flops_ratio": tflop["scan_as_sheet"] / tflop["scan"],
        "pdf_flops_ratio": tflop["pdf_as_sheet"] / tflop["pdf"],
        "pack_pages_ratio": _pages_a_pack(mixed) / _pages_a_pack([page.scan for page in pages]),
        "pages": len(pages),
        "tflop_a_page": tflop,
        "pdfs_that_need_the_model": {
            "whole": sum(bool(page.pdf) for page in pages),
            "as_sheets": sum(bool(page.pdf_as_sheet) for page in pages),
        },
    }
    print(json.dumps(result, indent=None if args.json else 2))


def _shapes(dataset: Dataset) -> Iterator[Shapes]:
    grammar = Codec.load(find_model(DEFAULT_MODEL)).markup.grammar
    with tempfile.TemporaryDirectory() as folder:
        for paper, pdf in dataset.pdfs(lambda _: True):
            Path(folder, f"{paper}.pdf").write_bytes(pdf)
        for page, png in dataset.pages():
            if page.blocks and not page.problems:
                yield _shapes_of(page, Image.open(io.BytesIO(png)), Path(folder, f"{paper_of(page)}.pdf"), grammar)


def _shapes_of(page: Page, image: Image.Image, pdf: Path, grammar: Grammar) -> Shapes:
    lengths = [0 if block.category == "graphic" else len(grammar.branch_tokens(block)) for block in page.blocks]
    scan = Shape(round(page.width), round(page.height), lengths)
    scan_as_sheet = scan._replace(sheet=_tokens_of(squeezed(image.size, Ink(image), _GRID)))
    drawn, size, words = (opened := open_pages(pdf)).draw(page.page_index, opened.furniture(page.page_index))
    blank = Page(page.name, page.page_index, *size)
    before, after = (analyse(blank, drawn, words, Options(), Models(reads_crops=each)) for each in (False, True))

    def unknown(pending: Pending) -> Shape:
        """The whole trunk, with a branch for each block whose words the layer lacks."""
        known = pending.task.words
        is_known = [bool(known and known.hint(block).is_known) for block in page.blocks]
        return scan._replace(branches=[0 if own else length for own, length in zip(is_known, lengths, strict=True)])

    def as_sheet(pending: Pending) -> Shape:
        asked = [hint for hint in pending.task.layout if not hint.is_known]
        if not (sheet := cropped(drawn.size, [hint.region.bbox for hint in asked], _GRID)):
            return unknown(pending)._replace(sheet=None if asked else scan_as_sheet.sheet)
        # A block is as long as the label that it overlaps most, and an inline formula as the layer's reading of it.
        read = (
            region if is_inline else max(page.blocks, key=lambda block: block.bbox.iou(region.bbox))
            for region, _, _, is_inline, _ in asked
        )
        branches = [len(grammar.branch_tokens(replace(each, content=each.content or ""))) for each in read]
        return scan._replace(branches=branches, sheet=_tokens_of(sheet), is_given=True)

    return Shapes(
        scan,
        scan_as_sheet,
        unknown(before) if isinstance(before, Pending) else None,
        as_sheet(after) if isinstance(after, Pending) else None,
    )


def _tokens_of(sheet: Sheet | None) -> tuple[int, int] | None:
    return (sheet.size[1] // TOKEN_PX, sheet.size[0] // TOKEN_PX) if sheet else None


def _mean_tflop(shapes: Sequence[Shape | None]) -> float:
    """The tower, the prefill and the decoding of a page. A forward pass is a third of what training counts."""
    text, vision = qwen_sizes(is_full=True)
    with torch.device("meta"):
        model = AutoModelForImageTextToText.from_config(
            Qwen3VLConfig(text_config=text, vision_config=vision, **SPECIAL)
        )
    flops = Flops(model)

    def of_page(shape: Shape) -> float:
        rows, columns = shape.grid
        return tower_flops(model, rows * columns) + flops([example(shape).tree]) / 3

    return fmean(of_page(shape) if shape else 0 for shape in shapes) / 1e12


def _pages_a_pack(shapes: Sequence[Shape]) -> float:
    return fmean(map(len, islice(packs(list(map(example, shapes)), BUDGET), 512)))


if __name__ == "__main__":
    main()
